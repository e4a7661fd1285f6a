"""The policy network of PixelCraftSR: 487,177 parameters with seven actions."""

from typing import ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.agents.networks.base import PolicyNetwork
from pixelenv.hardware import reduced_precision
from pixelenv.task.observation import Observation
from pixelenv.task.task import Task

WIDTH = 64
SPREAD = 33


def dilated(inputs: int, *dilations: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for dilation in dilations:
        layer = nn.Conv2d(WIDTH if layers else inputs, WIDTH, 3, 1, dilation, dilation)
        nn.init.kaiming_normal_(layer.weight, nonlinearity="relu")
        layers += [layer, nn.ReLU(inplace=True)]
    return nn.Sequential(*layers)


class ConvGRU(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.from_input, self.from_state = (
            nn.ModuleList(nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False) for _ in range(3))
            for _ in range(2)
        )

    def forward(self, x: Tensor, state: Tensor | None) -> Tensor:
        update, reset, candidate = self.from_input
        if state is None:  # zeros, so the state's three convolutions and the reset gate drop out
            return update(x).sigmoid() * candidate(x).tanh()
        update_state, reset_state, candidate_state = self.from_state
        kept = (reset(x) + reset_state(state)).sigmoid() * state
        proposal = (candidate(x) + candidate_state(kept)).tanh()
        return state.lerp(proposal, (update(x) + update_state(state)).sigmoid())


class Paper(PolicyNetwork):
    """The paper gives only the count of parameters. The layers are those of PixelRL-SR, which has
    the same count: a dilated trunk on the current image, a recurrent policy head, a value head,
    and a learnt kernel that spreads each return over the neighbours."""

    recurrent = True
    action_axes: ClassVar = {"logits.weight": 0, "logits.bias": 0}

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.trunk = dilated(task.channels, 1, 2, 3, 4)
        self.actor = dilated(WIDTH, 3, 2)
        self.gru = ConvGRU()
        self.logits = nn.Conv2d(WIDTH, len(task.actions), 3, padding=1)
        self.critic = nn.Sequential(dilated(WIDTH, 3, 2), nn.Conv2d(WIDTH, 1, 3, padding=1))
        self.kernel = nn.Parameter(F.pad(torch.ones(1, 1), [SPREAD // 2] * 4))

    def forward(self, observation: Observation) -> tuple[Tensor, Tensor]:
        image = (observation.current - 0.5).contiguous(memory_format=torch.channels_last)
        with reduced_precision(image.device):
            features = self.trunk(image)
            state = self.gru(self.actor(features), observation.memory.get("state"))
            logits, values = self.logits(state), self.critic(features)
        observation.memory["state"] = state
        return logits.float().contiguous(), values[:, 0].float()

    def spread(self, returns: Tensor) -> Tensor:
        """A convolution with `kernel`, by FFT: a direct one this wide is slower than the trunk."""
        reach, (height, width) = SPREAD // 2, returns.shape[1:]
        size = (height + 2 * reach, width + 2 * reach)
        product = torch.fft.rfft2(returns, size) * torch.fft.rfft2(self.kernel, size)
        return torch.fft.irfft2(product, size)[:, reach : reach + height, reach : reach + width]
