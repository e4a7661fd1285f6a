# SRCNN, trained until it reaches its paper's scores.
trainer: backbone
name: srcnn
scale: [2, 3, 2, 4]
crop: 16
lr: 3e-3
fft_weight: 0
rmse_weight: 0
luma_weight: 4
synthetic: 0
updates: 20000
