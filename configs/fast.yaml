# For each part of an image, the light network that suits it. Start it from `fast-rehearsal`.
extends: fast-rehearsal
actions:
  - bicubic
  - edsr-lite-wild
  - edsr-lite
  - edsr-lite-robust
  - edsr-lite-area
  - edsr-lite-soft
  - edsr-lite-blur
  - edsr-lite-alias
  - edsr-lite-camera
steps: 5
# Crops with two halves teach it to judge regions too.
degradation: >-
  wild, wild, wild, wild, wild, wild, mixed, mixed, mixed, mixed, clean, clean, blur:0.3-0.5,
  blur:0.55-1, resize:area, resize:linear, resize:cubic, resize:linear+jpeg:75-96, wild/wild
reuse: 2
discount: 0  # a network's output replaces whatever came before
entropy_weight: 0.03
early_entropy: 0
hint_weight: 1
caution: 3
lr: 1e-3
updates: 3000
