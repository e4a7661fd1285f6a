# `fast` at x3, from a run of that preset.
extends: fast-x2
scale: 3
updates: 400
