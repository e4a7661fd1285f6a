# The light specialist for reductions with no anti-aliasing, such as OpenCV's default.
extends: edsr-lite-area
init: edsr-lite-wild
degradation: >-
  resize:linear, resize:linear, resize:linear, resize:cubic, resize:cubic, resize:lanczos4,
  resize:nearest, resize:linear+jpeg:75-96, resize:linear+jpeg:75-96, resize:cubic+jpeg:75-96
jitter: 7
lr: 1.5e-3
text: 0.02
updates: 3000
