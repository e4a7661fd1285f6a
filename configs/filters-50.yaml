# The task of filters-25, with noise of sigma 50.
extends: filters-25
degradation: float-noise:50
