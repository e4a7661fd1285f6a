# The shipped `seven` policy: the paper's actions, under the `lean` network.
trainer: a3c
network: lean
reuse: 12
schedule: linear
updates: 16000
