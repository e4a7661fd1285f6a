# The light generalist: safe on any input, and what `fast` falls back on.
trainer: backbone
name: edsr-lite
init: edsr-lite-robust
degradation: wild
scale: [4, 4, 2, 4, 3, 1]
crop: 28
jitter: 7
batch: 12
lr: 2e-3
fft_weight: 0
rmse_weight: 0
luma_weight: 4
grey: 0.05
text: 0.03
synthetic: 0.02
swap_colours: 0.2
soft: 0.06
real: 0.03
validation_crops: 168
updates: 8400
