# The shipped `seven` policy: the paper's actions, under the `lean` network.
trainer: a3c
crop: 24
batch: 4
reuse: 16
schedule: linear
updates: 16000
