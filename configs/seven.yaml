# The shipped `seven` policy: the paper's actions, under the `lean` network.
trainer: a3c
crop: 32
batch: 3
reuse: 12
schedule: linear
updates: 16000
