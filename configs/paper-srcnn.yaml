# PixelCraftSR's ablation: SRCNN in place of MSRCNN.
extends: paper
actions: [minus-one, keep, plus-one, espcn, vdsr-current, srcnn-current, sharpen]
