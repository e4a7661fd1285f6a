# PixelRL's denoising task: five steps with nine plain actions, on grey images with noise of sigma 25.
trainer: a3c
network: unet
actions:
  - minus-one
  - keep
  - plus-one
  - gaussian-0.5
  - gaussian-1.5
  - bilateral-0.1
  - bilateral-1.0
  - median-5
  - box-5
scale: 1
channels: 1
clip: false
degradation: float-noise:25
crop: 64
batch: 1
unplayed: 7
estimate_weight: 1000  # so that the policy gradient's noise stays out of the U-Net
optimizer: muon
lr: 1.6e-3
schedule: linear
gradient_clip: 100
early_entropy: 0
minutes: 30
