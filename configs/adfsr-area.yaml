# The heavy twin of edsr-lite-area.
extends: edsr-lite-area
name: adfsr
init: adfsr
crop: 32
batch: 6
lr: 5e-4
freeze: [dilated, directed, spatial]
compile: true
validation_crops: 24
updates: 350
