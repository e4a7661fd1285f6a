# The light specialist for reductions that average over each pixel's area, as screens and scanners do.
extends: edsr-lite-wild
init: edsr-lite
degradation: resize:area, resize:area, resize:area, resize:area, resize:gamma, resize:hamming
scale: [4, 4, 2, 4, 3, 4]
jitter: 2
lr: 1e-3
soft: 0.03
real: 0
validation_crops: 56
updates: 1200
