# PixelCraftSR's ablation: a bilinear base.
extends: paper
base: bilinear
