# Model C of DRFAN's ablation, sized to the 952 K parameters of its table 1.
extends: drfan
options: {model: C, expansion: 63}
