# `fast` at x2, from a run of that preset. There are real pairs, and so a camera network, only at x4.
extends: fast
scale: 2
actions:
  - bicubic
  - edsr-lite-wild
  - edsr-lite
  - edsr-lite-robust
  - edsr-lite-area
  - edsr-lite-soft
  - edsr-lite-blur
  - edsr-lite-alias
lr: 5e-4
updates: 500
