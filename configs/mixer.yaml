# The defaults for the `mixer` network. Most of what it learns comes from crops that are not played.
trainer: a3c
network: mixer
batch: 1
unplayed: 12
estimate_weight: 1
optimizer: muon
lr: 8e-3
decay_updates: 150
