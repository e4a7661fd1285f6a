# The shipped `photo` policy. It is the router of `fast`, whose choices pass to the heavy twins. They
# make crops ten times as slowly, and a hundred updates on them did more harm than good.
extends: fast-x4
actions:
  - bicubic
  - adfsr-wild
  - adfsr
  - adfsr-robust
  - adfsr-area
  - adfsr-soft
  - adfsr-blur
  - adfsr-alias
  - edsr-lite-camera
init: fast
lr: 1e-5
updates: 2
