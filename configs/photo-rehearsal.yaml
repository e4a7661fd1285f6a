# The stage before `photo`. Telling blur from a soft scene takes more crops than ADFSR can make in
# minutes, so the router learns it on two cheap networks that differ as the two ADFSRs do. For the
# third action, pass an ESPCN that was tuned on degraded input: see the model card.
extends: fast
actions: [bicubic, espcn, edsr-lite-robust]
degradation: clean, clean, blur:0.3-0.5, blur:0.3-0.5, mixed, mixed/mixed
init: fast
text: 0.04
reuse: 1
updates: 7000
