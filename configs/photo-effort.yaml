# The last stage of `photo`: it keeps its choices, and learns where a heavy network is worth its time.
extends: photo
network: effort-router
init: photo
freeze: [survey, head, estimate, decide]
crop: 40
batch: 1
reuse: 8
hint_weight: 0
estimate_weight: 0
worth_weight: 1
gradient_clip: 5
lr: 1e-3
validation_crops: 12
validate_every: 100000
minutes: 14
