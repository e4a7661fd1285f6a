# The shipped `fast` policy: for each part of an image, the light network that suits it.
trainer: a3c
network: router
actions: [bicubic, edsr-lite, edsr-lite-robust]
# More of the kinds that are hard to tell apart, and crops with two halves, to judge regions too.
degradation: mixed, mixed, mixed, mixed, clean, clean, blur:0.3-0.6, jpeg:80-95, mixed/mixed
grey: 0.15
text: 0.08
crop: 48
batch: 8
reuse: 2
discount: 0  # a network's output replaces whatever came before
entropy_weight: 0.03
hint_weight: 1
early_entropy: 0
gradient_clip: 1
schedule: linear
updates: 4000
