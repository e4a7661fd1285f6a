# Model B of DRFAN's ablation, sized to the 1,087 K parameters of its table 1.
extends: drfan
options: {model: B, growth: 48, expansion: 88}
