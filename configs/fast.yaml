# The shipped `fast` policy: for each part of an image, the light network that suits it.
trainer: a3c
network: router
actions: [bicubic, edsr-lite, edsr-lite-robust]
# More clean crops than `mixed` has, and some with two halves, so that it judges regions too.
degradation: mixed, mixed, mixed, mixed, clean, clean, blur:0.3-0.6, mixed/mixed
grey: 0.15
text: 0.05
crop: 48
reuse: 2
discount: 0  # a network's output replaces whatever came before
entropy_weight: 0.03
hint_weight: 1
value_weight: 0.02
gradient_clip: 1
schedule: linear
updates: 5000
