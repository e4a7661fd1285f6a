# `photo` for restoring.
extends: fast-x1
actions: [bicubic, adfsr-wild, adfsr-robust]
init: fast
lr: 1e-5
updates: 2
