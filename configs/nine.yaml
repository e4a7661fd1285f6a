# DRFAN and ADFSR beside the paper's seven actions.
extends: seven
actions: [minus-one, keep, plus-one, espcn, vdsr, msrcnn, sharpen, drfan, adfsr]
