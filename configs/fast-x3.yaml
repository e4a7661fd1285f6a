# `fast` at x3, from a run of `fast-x4`, and with its mix.
extends: fast-x2
scale: 3
updates: 400
caution: 5
degradation: >-
  wild, wild, wild, wild, wild, mixed, mixed, mixed, mixed, clean, clean, blur:0.3-0.5, blur:0.55-1,
  resize:area, resize:area, resize:linear, resize:cubic, resize:linear+jpeg:75-96,
  resize:linear+jpeg:75-96, jpeg:80-95, resize:lanczos+webp:60-90, wild/wild
