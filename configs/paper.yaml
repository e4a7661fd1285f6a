# PixelCraftSR as published, at x4. What the paper leaves out is from PixelRL-SR: see docs/papers.md.
trainer: a3c
network: paper
actions: [minus-one, keep, plus-one, espcn, vdsr-current, msrcnn-current, sharpen]
scale: 4
crop: 15  # 60x60 at the output
degradation: blur:0.1375  # sigma 0.55 at the output
batch: 8
accumulate: 8  # 64 crops an update
reuse: 1
relative: false
reward_scale: 255
discount: 0.95
entropy_weight: 0.01
early_entropy: 0
value_weight: 0.25
lr: 1e-3
schedule: constant
gradient_clip: 40
finetune: true
validation_crops: 16
updates: 10000
