"""The scenes that training plays, each reused with its frozen networks' outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from pixelenv.images.crops import Crops, Pair
from pixelenv.task.scene import Scene
from pixelenv.task.task import Task

POOL_PIXELS = 3_000_000
"""Of a task with seven actions, at about 80 bytes each. A CUDA card holds four times as many."""


@dataclass
class SceneStream:
    """The scene of episode `n` follows from the seed and `n` alone, so a resumed run sees what an
    unbroken one would. A new scene joins a pool every `reuse` episodes, and the oldest leaves."""

    task: Task
    crops: Crops
    batch: int
    seed: Sequence[int]
    device: torch.device
    reuse: int = 1
    jitter: int = 0
    """Each input is trimmed by this many pixels, shared at random between its sides."""
    pool: dict[int, Scene] = field(default_factory=dict)

    def __getitem__(self, episode: int) -> Scene:
        height, width = self.crops.size
        pixels = POOL_PIXELS * (4 if self.device.type == "cuda" else 1) if self.reuse > 1 else 0
        pixels *= 7 if len(self.task.actions) == 1 else 1
        room = max(pixels // (self.batch * height * width), 1)
        newest, repeat = divmod(episode, self.reuse)
        # While the pool fills, it keeps only the newer half of the scenes made so far. Otherwise
        # the first few would be drawn hundreds of times.
        oldest = max(newest - room + 1, newest // 2)
        rng = np.random.default_rng([*self.seed, 0, episode])
        number = int(rng.integers(oldest, newest + 1)) if repeat else newest
        self.pool = {kept: scene for kept, scene in self.pool.items() if kept >= oldest}
        if number not in self.pool:
            rng = np.random.default_rng([*self.seed, 1, number])
            pairs = [self._draw(rng) for _ in range(self.batch)]
            self.pool[number] = Scene.from_pairs(self.task, pairs, self.device)
        return self.pool[number]

    def _draw(self, rng: np.random.Generator) -> Pair:
        image, truth = self.crops.draw(rng)
        top, left = rng.integers(self.jitter + 1, size=2).tolist()
        bottom, right = image.shape[0] - self.jitter + top, image.shape[1] - self.jitter + left
        zoom = self.task.scale
        return image[top:bottom, left:right], truth[
            top * zoom : bottom * zoom, left * zoom : right * zoom
        ]
