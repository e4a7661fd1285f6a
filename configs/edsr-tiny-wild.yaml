# The tiny generalist: the quickest network that is safe on any input. It starts untrained.
extends: edsr-lite-wild
init: null
options: {width: 32, depth: 4}
lr: 5e-3
validation_crops: 56
validate_every: 2000
updates: 18000
