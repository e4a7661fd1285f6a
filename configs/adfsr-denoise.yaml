# ADFSR as a colour denoiser at noise 15.
extends: adfsr
scale: 1
degradation: noise:15
