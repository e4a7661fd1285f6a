# The shipped `fast` policy for restoring. At scale 1, `bicubic` leaves the input as it is.
extends: fast
scale: 1
actions: [bicubic, edsr-lite-robust]
updates: 2000
