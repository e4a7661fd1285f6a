"""Scoring a policy, while it trains, on fixed crops."""

import time
from collections.abc import Callable, Sequence
from statistics import fmean

import numpy as np
import torch
from torch import Tensor, nn

from pixelenv.actions.action import Action
from pixelenv.actions.colours import paint
from pixelenv.agents.common.crop_scores import batched_scenes, bicubic_psnr, mean_psnr
from pixelenv.agents.common.setup import Setup
from pixelenv.agents.runs.monitor import Validation
from pixelenv.checkpoint import Checkpoint
from pixelenv.images.crops import Pair
from pixelenv.images.tensors import to_array
from pixelenv.task.choice import argmax
from pixelenv.task.episode import Episode
from pixelenv.task.scene import Scene, on_grid


class PolicyModel:
    """A policy as the monitor sees it. Its frozen actions' outputs on the validation crops are
    computed the first time, and kept."""

    def __init__(
        self,
        setup: Setup,
        optimiser_state: Callable[[], dict[str, Tensor]],
        pairs: Sequence[Pair],
        device: torch.device,
    ) -> None:
        self.setup, self.agent, self._optimiser_state = setup, setup.agent, optimiser_state
        self.scenes = batched_scenes(self.agent.task, pairs, device)
        self._bicubic = bicubic_psnr(self.scenes)
        self._alone: dict[Action, float] = {}

    def modules(self) -> list[nn.Module]:
        return self.setup.modules()

    def checkpoint(self) -> Checkpoint:
        return self.agent.checkpoint()

    def load(self, checkpoint: Checkpoint) -> None:
        checkpoint.load_into(self.agent.network, "network")
        for action in self.setup.tuned:
            assert action.module is not None
            checkpoint.load_into(action.module, f"actions/{self.agent.task.sources[action][0]}")

    def optimiser_state(self) -> dict[str, Tensor]:
        return self._optimiser_state()

    @torch.no_grad()
    def validate(self) -> Validation:
        tuned, network = self.setup.tuned, self.agent.network
        started = time.monotonic()
        self._score_alone(
            [a for a in self.agent.actions if a not in self._alone and a.source not in tuned]
        )
        one_off_seconds = time.monotonic() - started
        was_training = network.training
        network.eval()
        for scene in self.scenes:
            scene.forget(tuned)
        results, objectives, maps = zip(*map(self._play, self.scenes), strict=True)
        network.train(was_training)
        self._score_alone([action for action in self.agent.actions if action.source in tuned])
        best = max(self._alone, key=self._alone.__getitem__)
        psnr = {
            "policy": mean_psnr(results, self.scenes),
            f"best single action ({best.name})": self._alone[best],
            "bicubic": self._bicubic,
        }
        picture = self._picture(results[0], maps[0])
        return Validation(fmean(objectives), psnr, picture, one_off_seconds)

    def _score_alone(self, actions: Sequence[Action]) -> None:
        for action in actions:
            alone = [Episode(scene).outcome(action) for scene in self.scenes]
            self._alone[action] = mean_psnr(alone, self.scenes)

    def _play(self, scene: Scene) -> tuple[Tensor, float, list[Tensor]]:
        episode, objective, choices = Episode(scene), 0.0, []
        while not episode.done:
            choices.append(argmax(self.agent.decide(episode)))
            objective += episode.step(choices[-1]).mean().item()
        if self.setup.tuned:
            objective = -sum(loss.item() for loss in self.setup.finetuning_losses(episode).values())
        return episode.current, objective, choices

    def _picture(self, results: Tensor, choices: Sequence[Tensor]) -> np.ndarray:
        """A row for each crop: the base, each step's action map, the result."""
        maps = on_grid(torch.stack(list(choices), dim=1), results).cpu().numpy()
        bases, results = (
            images.expand(-1, 3, -1, -1) for images in (self.scenes[0].start, results)
        )
        rows = zip(bases, paint(maps, self.agent.actions), results, strict=True)
        return np.vstack(
            [np.hstack([to_array(a), *painted, to_array(b)]) for a, painted, b in rows]
        )
