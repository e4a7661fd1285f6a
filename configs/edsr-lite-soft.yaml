# The light specialist for slightly soft input with no noise.
extends: edsr-lite-area
degradation: blur:0.3-0.5, blur:0.3-0.5, blur:0.25-0.55, resize:bilinear
text: 0
soft: 0
updates: 1400
