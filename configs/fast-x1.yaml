# `fast` for restoring, from a run of that preset. At scale 1, `bicubic` leaves the input as it is.
extends: fast
scale: 1
actions: [bicubic, edsr-lite-wild, edsr-lite-robust]
degradation: wild, wild, wild, mixed, mixed, clean, clean, clean, wild/clean
text: 0.1
soft: 0.12
reuse: 1
updates: 900
