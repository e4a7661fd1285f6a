"""A policy network with its task: what training makes, and what a checkpoint holds."""

import torch
from torch import Tensor, nn
from torch.utils.flop_counter import FlopCounterMode

from pixelenv.agents.networks.base import WORTH
from pixelenv.agents.networks.registry import build_network
from pixelenv.checkpoint import Checkpoint, grouped
from pixelenv.errors import PixelenvError
from pixelenv.hardware import move, seeded
from pixelenv.task.episode import Episode
from pixelenv.task.observation import Observation
from pixelenv.task.policy import Player
from pixelenv.task.scene import Scene
from pixelenv.task.task import Task


class Agent(Player):
    def __init__(self, network_name: str, task: Task, seed: int = 0) -> None:
        super().__init__("policy", task)
        self.network_name = network_name
        with seeded(seed):
            self.network = build_network(network_name, task).eval()
        self.steady, self.reach = self.network.steady, self.network.reach
        self.least_margin = self.network.least_margin
        self.parameters = sum(p.numel() for p in self.network.parameters())
        if self.network.knows_worth and any(action.lighter for action in task.actions):
            self.worth = self._worth

    @classmethod
    def from_checkpoint(cls, checkpoint: Checkpoint) -> Agent:
        if checkpoint.header["network"] is None:
            raise PixelenvError(f"{checkpoint.path} holds a backbone, not a policy")
        agent = cls(checkpoint.header["network"], Task.from_checkpoint(checkpoint))
        checkpoint.load_into(agent.network, "network")
        return agent

    def checkpoint(self) -> Checkpoint:
        checkpoint = self.task.checkpoint(self.network_name)
        checkpoint.tensors |= grouped("network", self.network.state_dict())
        return checkpoint

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def decide(self, episode: Episode) -> Tensor:
        return self.decide_and_value(episode)[0]

    def decide_and_value(self, episode: Episode) -> tuple[Tensor, Tensor]:
        move(self.network, episode.scene.input.device)
        return self.network(episode.observe())

    def _worth(self, observation: Observation) -> Tensor:
        move(self.network, observation.input.device)
        return self.network.remembered(observation)[WORTH]

    def modules(self) -> list[nn.Module]:
        return [self.network]

    def multiply_adds(self) -> float:
        side, task = 32, self.task
        episode = Episode(
            Scene(task, torch.zeros(1, task.channels, side, side, device=self.device))
        )
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            for episode.steps_taken in range(task.steps):
                self.decide(episode)
        return counter.get_total_flops() / 2 / (side * task.scale) ** 2
