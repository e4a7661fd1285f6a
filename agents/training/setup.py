"""From settings to all that a policy trainer needs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from pixelenv.agents.policies.agent import SHIPPED, Agent, shipped_file
from pixelenv.agents.runs.config import A3CConfig, PolicyConfig
from pixelenv.agents.training.data import open_libraries
from pixelenv.agents.training.vgg import VGGDistance
from pixelenv.checkpoint import Checkpoint, read_checkpoint
from pixelenv.errors import PixelenvError
from pixelenv.images.crops import Crops, Pair
from pixelenv.images.degrade import Degradation, conditions, parse_degradation
from pixelenv.task.action import Action
from pixelenv.task.lookup import ActionLike, find_actions
from pixelenv.task.reward import Payoff


@dataclass
class Setup:
    config: PolicyConfig
    agent: Agent
    crops: Crops
    payoff: Payoff
    tuned: list[Action]
    vgg: VGGDistance | None

    def modules(self) -> list[torch.nn.Module]:
        """All that learns: the policy first, then the tuned actions."""
        return [self.agent.network, *(action.module for action in self.tuned if action.module)]

    def to(self, device: torch.device) -> None:
        for module in [*self.modules(), *([self.vgg] if self.vgg else [])]:
            module.to(device)


@dataclass
class HeldOut:
    pairs: list[Pair]
    image: np.ndarray
    """A whole one, for the run's picture."""


def prepare(
    config: PolicyConfig,
    resumed: Checkpoint | None = None,
    actions: Sequence[ActionLike] | None = None,
    degradation: Degradation | None = None,
) -> tuple[Setup, HeldOut]:
    """The setup and the validation crops. `actions` and `degradation` are the objects, if any,
    that the settings only name."""
    spec = degradation or config.degradation
    training_degradation = parse_degradation(spec)
    agent = Agent.from_checkpoint(resumed) if resumed else _new_agent(config, actions)
    side = config.crop * config.scale
    training, validation = open_libraries(config, side)
    held_out = Crops(validation, config.scale, (side, side), training_degradation)
    crops = replace(held_out, truths=training, grey=config.grey, text=config.text)
    pairs = held_out.fixed(config.validation_crops, list(map(parse_degradation, conditions(spec))))
    hinted = isinstance(config, A3CConfig) and config.hint_weight
    if hinted and sum(action.reads != "current" for action in agent.actions) < 2:
        raise PixelenvError(
            "the hint compares actions that read the input or the base: it needs two"
        )
    tuned, vgg = [], None
    if isinstance(config, A3CConfig) and config.finetune:
        agent.actions = [a.with_own_weights() if a.module else a for a in agent.actions]
        tuned = [action for action in agent.actions if action.module]
        if not tuned:
            raise PixelenvError("--finetune needs an action with weights, and none of these has")
        vgg = VGGDistance(config.vgg)
    payoff = Payoff(config.reward, config.relative, config.price)
    _, image = validation.draw(np.random.default_rng(0))
    return Setup(config, agent, crops, payoff, tuned, vgg), HeldOut(pairs, image)


def _new_agent(config: PolicyConfig, wanted: Sequence[ActionLike] | None) -> Agent:
    actions = find_actions(wanted or config.actions, config.scale)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        agent = Agent(config.network, actions, config.scale, config.base, config.degradation)
    if config.init is not None:
        shipped = config.init in SHIPPED
        source = shipped_file(config.init, config.scale) if shipped else config.init
        read_checkpoint(source).load_into(agent.network, "network")
    return agent
