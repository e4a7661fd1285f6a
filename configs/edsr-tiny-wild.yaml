# The tiny generalist: the quickest network for any kind of input. It starts untrained.
extends: edsr-lite-wild
name: edsr-tiny-wild
init: null
lr: 5e-3
validation_crops: 56
validate_every: 2000
updates: 24000
