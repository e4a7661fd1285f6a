# `filters-25` from rewards alone, with no supervised loss.
extends: filters-25
network: gaussian-unet
estimate_weight: 0
unplayed: 0
batch: 4
lr: 5e-4  # rewards are noisy, and at the usual rate the U-Net diverges
gradient_clip: 1
discount: 0
entropy_weight: 0.02
