# MSRCNN's published recipe: Adam, batches of 128, and 100 epochs of train391. The rest is SRCNN's
# (Dong et al.): the squared error (here its root), a rate of 1e-4, and patches of about 33 pixels
# at a stride of 14.
trainer: backbone
name: msrcnn
scale: 2  # its table's figure for SRCNN is the one for x2
crop: 16
batch: 128
optimizer: adam
lr: 1e-4
beta2: 0.999
l1_weight: 0
fft_weight: 0
synthetic: 0
swap_colours: 0
gradient_clip: 1e6
schedule: constant
updates: 190000  # an epoch is 243,000 patches
