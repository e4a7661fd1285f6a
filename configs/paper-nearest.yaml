# PixelCraftSR's ablation: a nearest base.
extends: paper
base: nearest
