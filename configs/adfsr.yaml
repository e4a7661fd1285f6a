# ADFSR's published recipe. The paper gives no batch size, so that stays as DRFAN's.
extends: drfan
name: adfsr
lr: 1e-3
beta2: 0.99
fft_weight: 0.05
fft_norm: backward
milestones: [250000, 450000, 550000, 575000]
updates: 600000
