# The shipped `photo` policy for restoring.
extends: photo
scale: 1
actions: [bicubic, adfsr-robust]
init: fast
lr: 5e-4
updates: 600
