# PixelRL's own network and settings (Furuta et al. 2020), with its recurrent layer and its reward map
# convolution. It started from a trained denoiser, and this starts from nothing.
extends: filters-25
network: paper
crop: 70
batch: 8
accumulate: 8  # 64 crops an update
unplayed: 0
estimate_weight: 0
relative: false
reward_scale: 255
discount: 0.95
entropy_weight: 0.01
value_weight: 0.25
optimizer: adam
lr: 1e-3  # its rate falls as (1 - t) ** 0.9, which the linear schedule is nearest to
gradient_clip: 1e6
validation_crops: 16
updates: 30000
