# `photo` for restoring.
extends: fast-x1
actions: [bicubic, adfsr-wild, adfsr-robust]
init: fast
lr: 1e-4
updates: 30
