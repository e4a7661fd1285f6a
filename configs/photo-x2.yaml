# `photo` at x2.
extends: photo
scale: 2
actions: [bicubic, adfsr-wild, adfsr, adfsr-robust, adfsr-area, adfsr-soft, adfsr-blur, adfsr-alias]
