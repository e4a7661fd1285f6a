"""A policy network of your own: `--plugin examples/own_network.py --network small`."""

from torch import nn

import pixelenv


@pixelenv.register_network("small")
class Small(nn.Module):
    def __init__(self, actions):
        super().__init__()
        self.layers = nn.Sequential(
            nn.Conv2d(10, 16, 3, padding=1), nn.ReLU(), nn.Conv2d(16, actions + 1, 1)
        )

    def forward(self, observation):  # (N, 10, H, W)
        out = self.layers(observation - 0.5)
        return out[:, :-1], out[:, -1]  # logits (N, actions, H, W), and values (N, H, W)
