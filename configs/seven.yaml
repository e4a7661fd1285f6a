# The shipped `seven` policy: the paper's actions, under the `lean` network.
trainer: a3c
reuse: 12
schedule: linear
updates: 16000
