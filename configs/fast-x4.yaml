# The last stage of `fast` at x4, with more of the thumbnails that are most often met.
extends: fast
degradation: >-
  wild, wild, wild, wild, wild, mixed, mixed, mixed, mixed, clean, clean, blur:0.3-0.5, blur:0.55-1,
  resize:area, resize:area, resize:linear, resize:cubic, resize:linear+jpeg:75-96,
  resize:linear+jpeg:75-96, jpeg:80-95, resize:lanczos+webp:60-90, wild/wild
lr: 5e-4
seed: 1
updates: 1300
