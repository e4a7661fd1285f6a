# The heavy twin of edsr-lite-soft.
extends: edsr-lite-soft
name: adfsr
init: adfsr
crop: 32
batch: 6
lr: 6e-4
freeze: [dilated, directed, spatial]
compile: true
validation_crops: 24
updates: 350
