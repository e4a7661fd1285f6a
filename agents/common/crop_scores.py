"""The validation crops as scenes, and their PSNR."""

from collections.abc import Sequence

import torch
from torch import Tensor

from pixelenv.images.crops import Pair
from pixelenv.images.resize import enlarge
from pixelenv.scoring.metrics import batch_psnr
from pixelenv.task.scene import Scene
from pixelenv.task.task import Task

BATCH = 8


def batched_scenes(task: Task, pairs: Sequence[Pair], device: torch.device) -> list[Scene]:
    batches = (pairs[start : start + BATCH] for start in range(0, len(pairs), BATCH))
    return [Scene.from_pairs(task, batch, device) for batch in batches]


def mean_psnr(images: Sequence[Tensor], scenes: Sequence[Scene]) -> float:
    scores = [
        batch_psnr(image, scene.truth, scene.task.scale)
        for image, scene in zip(images, scenes, strict=True)
        if scene.truth is not None
    ]
    return torch.cat(scores).mean().item()


def bicubic_psnr(scenes: Sequence[Scene]) -> float:
    return mean_psnr([enlarge(scene.input, scene.task.scale) for scene in scenes], scenes)
