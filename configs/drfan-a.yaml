# Model A of DRFAN's ablation, sized to the 1,035 K parameters of its table 1.
extends: drfan
options: {model: A, growth: 42, expansion: 128}
