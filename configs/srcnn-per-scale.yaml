# SRCNN, trained until it reaches its paper's scores.
trainer: backbone
name: srcnn-per-scale
scale: [2, 3, 4]
crop: 16
batch: 8
lr: 3e-3
fft_weight: 0
rmse_weight: 0
luma_weight: 4
synthetic: 0
updates: 16000
