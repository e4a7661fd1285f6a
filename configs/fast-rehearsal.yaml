# The stage before `fast`. The router learns to measure how its input was degraded, which needs no
# super-resolution network, and so sees six times as many crops a minute.
trainer: a3c
network: blind-router
actions: [keep]
steps: 1
# Beside `wild`, more of the kinds that have a specialist and are hard to tell apart.
degradation: >-
  wild, wild, wild, wild, wild, wild, wild, clean, clean, blur:0.3-0.5, blur:0.55-1, resize:area,
  resize:linear, resize:cubic
grey: 0.08
text: 0.04
soft: 0.06
crop: 48
batch: 8
lr: 2e-3
estimate_weight: 1
gradient_clip: 1
schedule: linear
updates: 6000
