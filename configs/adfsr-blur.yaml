# The heavy twin of edsr-lite-blur.
extends: edsr-lite-blur
name: adfsr
init: adfsr-wild
crop: 32
batch: 6
lr: 1e-3
freeze: [dilated, directed, spatial]
compile: true
validation_crops: 24
updates: 600
