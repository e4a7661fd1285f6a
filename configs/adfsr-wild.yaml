# The heavy generalist: safe on any input, and what `photo` falls back on.
extends: edsr-lite-wild
name: adfsr
init: adfsr-robust
crop: 32
batch: 6
lr: 1e-3
# The wide filters are few weights, but their gradients take a third of the time.
freeze: [dilated, directed, spatial]
compile: true
validation_crops: 48
updates: 1400
