# The task of filters-25, with noise of sigma 15.
extends: filters-25
degradation: float-noise:15
