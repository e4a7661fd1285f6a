# The last stage of `fast` at x2, where reductions with no anti-aliasing are hardest to tell from others.
extends: fast-x2
degradation: >-
  wild, wild, wild, wild, wild, mixed, mixed, mixed, clean, clean, blur:0.3-0.5, blur:0.55-1, resize:area,
  resize:linear, resize:cubic, resize:cubic, resize:cubic, resize:lanczos4, resize:linear+jpeg:75-96, wild/wild
synthetic: 0.12
caution: 8
crop: 40
reuse: 1
seed: 2
minutes: 20
