# The shipped `photo` policy. It starts from `fast`, whose cheap actions have seen far more crops.
extends: fast
actions: [bicubic, adfsr, adfsr-robust]
init: fast
price: 0.0001
reuse: 6
lr: 2e-3
updates: 5000
