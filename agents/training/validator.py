"""Scoring a policy, while it trains, on fixed crops."""

from collections.abc import Sequence
from functools import cached_property
from statistics import fmean

import numpy as np
import torch
from torch import Tensor

from pixelenv.agents.runs.monitor import Validation
from pixelenv.agents.training.central import named_state
from pixelenv.agents.training.learner import perceptual_loss
from pixelenv.agents.training.setup import Setup
from pixelenv.checkpoint import Checkpoint
from pixelenv.images.crops import Pair
from pixelenv.images.resize import Interpolation, enlarge
from pixelenv.images.tensors import to_array
from pixelenv.scoring.metrics import batch_psnr
from pixelenv.task.action import Action
from pixelenv.task.colours import paint
from pixelenv.task.episode import STEPS, Episode, Scene, on_grid
from pixelenv.task.policy import highest

BATCH = 8


def batched_scenes(
    pairs: Sequence[Pair], device: torch.device, base: Interpolation = "bicubic"
) -> list[Scene]:
    batches = (pairs[start : start + BATCH] for start in range(0, len(pairs), BATCH))
    return [Scene.from_pairs(batch, device, base) for batch in batches]


def mean_psnr(images: Sequence[Tensor], scenes: Sequence[Scene]) -> float:
    scores = [
        batch_psnr(image, s.truth, s.scale)
        for image, s in zip(images, scenes, strict=True)
        if s.truth is not None
    ]
    return torch.cat(scores).mean().item()


class PolicyTrainee:
    """A policy as the monitor sees it. Its frozen actions' outputs on the validation crops are
    computed the first time, and kept."""

    def __init__(
        self,
        setup: Setup,
        optimiser: torch.optim.Optimizer,
        pairs: Sequence[Pair],
        device: torch.device,
    ) -> None:
        self.setup, self.optimiser = setup, optimiser
        self.scenes = batched_scenes(pairs, device, setup.config.base)
        self._alone: dict[Action, float] = {}

    def checkpoint(self) -> Checkpoint:
        return self.setup.agent.checkpoint()

    def optimiser_state(self) -> dict[str, Tensor]:
        return named_state(self.optimiser)

    @torch.no_grad()
    def validate(self) -> Validation:
        setup, network = self.setup, self.setup.agent.network
        was_training = network.training
        network.eval()
        for scene in self.scenes:
            scene.forget(setup.tuned)
        results, objectives, maps = zip(*map(self._play, self.scenes), strict=True)
        network.train(was_training)
        for action in setup.agent.actions:
            if action in setup.tuned or action not in self._alone:
                alone = [Episode(scene, [action]).outcome(action) for scene in self.scenes]
                self._alone[action] = mean_psnr(alone, self.scenes)
        best = max(self._alone, key=self._alone.__getitem__)
        psnr = {
            "policy": mean_psnr(results, self.scenes),
            f"best single action ({best.name})": self._alone[best],
            "bicubic": self._bicubic,
        }
        return Validation(fmean(objectives), psnr, self._picture(results[0], maps[0]))

    @cached_property
    def _bicubic(self) -> float:
        return mean_psnr([enlarge(scene.input, scene.scale) for scene in self.scenes], self.scenes)

    def _play(self, scene: Scene) -> tuple[Tensor, float, list[Tensor]]:
        setup = self.setup
        episode, objective, choices = Episode(scene, setup.agent.actions), 0.0, []
        for _ in range(STEPS):
            choices.append(highest(setup.agent.decide(episode)))
            objective += setup.payoff.step(episode, choices[-1]).mean().item()
        if setup.tuned:
            objective = -sum(loss.item() for loss in perceptual_loss(setup, episode).values())
        return episode.current, objective, choices

    def _picture(self, results: Tensor, choices: Sequence[Tensor]) -> np.ndarray:
        """A row for each crop: the base, the five action maps, the result."""
        maps = on_grid(torch.stack(list(choices), dim=1), results).cpu().numpy()
        rows = zip(
            self.scenes[0].start, paint(maps, self.setup.agent.actions), results, strict=True
        )
        return np.vstack(
            [np.hstack([to_array(a), *painted, to_array(b)]) for a, painted, b in rows]
        )
