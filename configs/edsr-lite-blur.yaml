# The light specialist for plainly blurred input with no noise.
extends: edsr-lite-soft
init: edsr-lite-wild
degradation: blur:0.55-1, blur:0.6-0.95, blur:0.6-0.95, blur:0.6-0.95, lens:1-1.6
scale: [4, 4, 2, 4, 3, 1]
lr: 1.5e-3
updates: 2200
