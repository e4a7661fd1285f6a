# DRFAN's published recipe, for `train backbone`.
trainer: backbone
name: drfan
scale: 4
crop: 64
batch: 32
optimizer: adam
lr: 2e-4
beta2: 0.999
fft_weight: 0
rmse_weight: 0
synthetic: 0
swap_colours: 0
gradient_clip: 1e6  # the paper does not clip
schedule: steps
milestones: [250000, 400000, 450000, 475000]
updates: 500000
