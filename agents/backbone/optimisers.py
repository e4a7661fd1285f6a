"""The optimisers of backbone training."""

import torch
from torch import Tensor, nn

from pixelenv.agents.common.muon import Muon, is_dense
from pixelenv.agents.common.optimisation import load_named_state, named_state
from pixelenv.agents.runs.config import BackboneConfig
from pixelenv.checkpoint import Checkpoint, grouped

TAIL_RATE = 0.1


class BackboneOptimiser:
    """Adam for everything; or Muon for the dense layers, and a tenth of the rate for the tails."""

    def __init__(self, network: nn.Module, config: BackboneConfig) -> None:
        dense, tails, rest = [], [], []
        for name, weight in network.named_parameters():
            if config.optimizer == "muon" and name.startswith("tail"):
                tails.append(weight)
            elif config.optimizer == "muon" and is_dense(weight):
                dense.append(weight)
            else:
                rest.append(weight)
        groups = [{"params": rest, "share": 1.0}, {"params": tails, "share": TAIL_RATE}]
        self.parts: dict[str, torch.optim.Optimizer] = {
            "adam": torch.optim.Adam(groups, betas=(0.9, config.beta2), foreach=True)
        }
        if dense:
            self.parts["muon"] = Muon([{"params": dense, "share": 1.0}])

    def step(self, rate: float) -> None:
        for optimiser in self.parts.values():
            for group in optimiser.param_groups:
                group["lr"] = rate * group["share"]
            optimiser.step()

    def state(self) -> dict[str, Tensor]:
        states = (grouped(name, named_state(part)) for name, part in self.parts.items())
        return {key: tensor for state in states for key, tensor in state.items()}

    def load(self, checkpoint: Checkpoint) -> None:
        for name, part in self.parts.items():
            load_named_state(part, checkpoint.group(f"optimiser/{name}"))
