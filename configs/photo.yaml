# The shipped `photo` policy. It was started, with --init, from a run of `photo-rehearsal`.
extends: fast
actions: [bicubic, adfsr, adfsr-robust]
# Blur counts twice, since missing it costs six times what a false alarm does.
degradation: mixed, mixed, mixed, clean, clean, blur:0.3-0.5, blur:0.3-0.5, jpeg:80-95, mixed/mixed
init: photo
price: 0.0001
reuse: 6
lr: 7e-4
updates: 1800
