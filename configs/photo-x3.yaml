# `photo` at x3.
extends: photo-x2
scale: 3
