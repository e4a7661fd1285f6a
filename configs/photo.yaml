# The shipped `photo` policy. It starts from `fast`, whose choices pass to the heavy twins.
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
lr: 1e-4
seed: 2
updates: 120
