# PixelCraftSR's ablation: a Gaussian filter of sigma 0.5 as an eighth action.
extends: paper
actions: [minus-one, keep, plus-one, espcn, vdsr-current, msrcnn-current, sharpen, gaussian]
