"""From a job to all that a policy trainer needs."""

from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.agents.common.data import Data
from pixelenv.agents.common.optimisation import freeze
from pixelenv.agents.networks.transfer import transfer_weights
from pixelenv.agents.policies.agent import Agent
from pixelenv.agents.policies.lookup import policy_checkpoint
from pixelenv.agents.runs.config import A3CConfig, PolicyConfig
from pixelenv.agents.runs.job import Job
from pixelenv.errors import PixelenvError
from pixelenv.images.crops import Crops, Pair
from pixelenv.perception.vgg import VGGDistance
from pixelenv.task.episode import Episode


@dataclass
class Setup:
    """What learns, and what it learns from. Each A3C worker gets a copy."""

    config: PolicyConfig
    agent: Agent
    crops: Crops
    tuned: list[Action]
    """The actions whose weights are fine-tuned."""
    vgg: VGGDistance | None

    def modules(self) -> list[torch.nn.Module]:
        """All that learns: the policy first, then the tuned actions."""
        return [self.agent.network, *(action.module for action in self.tuned if action.module)]

    def to(self, device: torch.device) -> None:
        for module in [*self.modules(), *([self.vgg] if self.vgg else [])]:
            module.to(device)

    def finetuning_losses(self, episode: Episode) -> dict[str, Tensor]:
        """On the episode's result, so each action learns from the pixels that chose it."""
        truth, config = episode.scene.truth, self.config
        assert truth is not None and isinstance(config, A3CConfig)
        losses = {"loss/pixel": config.pixel_weight * F.mse_loss(episode.current, truth)}
        if self.vgg:
            losses["loss/vgg"] = config.vgg_weight * self.vgg(episode.current, truth)
        return losses


@dataclass
class HeldOut:
    pairs: list[Pair]
    image: np.ndarray
    """A whole truth, for the run's picture."""
    input: np.ndarray | None
    """Its real input, if it has one."""


def prepare(job: Job[PolicyConfig]) -> tuple[Setup, HeldOut]:
    config, task, tuned, vgg = job.config, job.task, [], None
    if isinstance(config, A3CConfig):
        if config.hint_weight and sum(not action.reads_current for action in task.actions) < 2:
            raise PixelenvError(
                "the hint compares actions that read the input or the base: it needs two"
            )
        if config.finetune:
            copies = {source: source.with_own_weights() for source in task.sources if source.module}
            task, tuned = task.with_sources(copies), list(copies.values())
            if not tuned:
                raise PixelenvError(
                    "--finetune needs an action with weights, and none of these has"
                )
            if not (config.vgg_weight or config.pixel_weight):
                raise PixelenvError("--finetune needs a --vgg-weight or a --pixel-weight above 0")
            vgg = VGGDistance(config.vgg) if config.vgg_weight else None

    agent = Agent(config.network, task, config.seed)
    if job.resumed:
        job.resumed.load_into(agent.network, "network")
    elif config.init is not None:
        transfer_weights(policy_checkpoint(config.init, task.scale), agent.network, task)
    if config.freeze:
        freeze(agent.network, config.freeze, config.network)

    data = Data.open(config, config.crop * task.scale, task.scale)
    crops = data.crops(task, config.crop, synthetic=config.synthetic)
    setup = Setup(config, agent, crops, tuned, vgg)
    index, image = data.validation.draw(np.random.default_rng(0))
    inputs = data.held_out(task).inputs
    return setup, HeldOut(data.validation_pairs(task), image, inputs[index] if inputs else None)
