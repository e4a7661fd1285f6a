"""A policy network with its actions: what training makes, and what a checkpoint holds."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from pixelenv.agents.networks.registry import build_network
from pixelenv.checkpoint import Checkpoint, grouped
from pixelenv.errors import PixelenvError
from pixelenv.hardware import move
from pixelenv.images.resize import Interpolation
from pixelenv.task.action import SCALES, Action
from pixelenv.task.episode import STEPS, Episode, Scene
from pixelenv.task.policy import Player
from pixelenv.task.stored import restore_actions, store_actions

SHIPPED = ("photo", "fast", "seven")


class Agent(Player):
    def __init__(
        self,
        network_name: str,
        actions: Sequence[Action],
        scale: int,
        base: Interpolation,
        degradation: str | None,
    ) -> None:
        super().__init__("policy", actions)
        self.network_name, self.scale = network_name, scale
        self.base, self.degradation = base, degradation
        self.network = build_network(network_name, len(actions), scale).eval()
        self.steady = self.network.steady
        self.parameters = sum(p.numel() for p in self.network.parameters())

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> "Agent":
        header = checkpoint.header
        if header["network"] is None:
            raise PixelenvError(f"{checkpoint.path} holds a backbone, not a policy")
        actions = restore_actions(checkpoint)
        with torch.random.fork_rng(devices=[]):
            agent = cls(
                header["network"], actions, header["scale"], header["base"], header["degradation"]
            )
        checkpoint.load_into(agent.network, "network")
        return agent

    def checkpoint(self) -> Checkpoint:
        records, tensors = store_actions(self.actions)
        header = {
            "network": self.network_name,
            "scale": self.scale,
            "base": self.base,
            "degradation": self.degradation,
            "actions": records,
        }
        return Checkpoint(header, tensors | grouped("network", self.network.state_dict()))

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def decide(self, episode: Episode) -> Tensor:
        move(self.network, episode.scene.input.device)
        return self.network(episode.observe())[0]

    def modules(self) -> list[nn.Module]:
        return [self.network]

    def multiply_adds(self, scale: int) -> float:
        side = 32
        episode = Episode(Scene(torch.zeros(1, 3, side, side, device=self.device), scale), [])
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            for episode.steps_taken in range(STEPS):
                self.decide(episode)
        return counter.get_total_flops() / 2 / (side * scale) ** 2


def shipped_file(name: str, scale: int) -> Path:
    folder = Path(__file__).parent
    path = folder / f"{name}-x{scale}.safetensors"
    if not path.exists():
        scales = [f"x{s}" for s in SCALES if (folder / f"{name}-x{s}.safetensors").exists()]
        raise PixelenvError(f"the policy '{name}' works at {', '.join(scales)}, not at x{scale}")
    return path
