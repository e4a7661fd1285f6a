# `filters-25` from rewards alone, with no supervised loss.
extends: filters-25
estimate_weight: 0
unplayed: 0
batch: 4
