# PixelCraftSR at x2, with the same crop and blur in output pixels.
extends: paper
scale: 2
crop: 30
degradation: blur:0.275
