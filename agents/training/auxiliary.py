"""Supervised losses beside the policy gradient. They teach a network to see, which rewards alone
do slowly: a few strong edges carry most of their weight."""

import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.images.tensors import luma
from pixelenv.task import reward
from pixelenv.task.episode import Episode, Scene

BLOCK = 4
REGION = 7
"""In blocks, each of BLOCK input pixels a side."""
DECISIVE_DECIBELS = 0.07
"""A lead of this much makes an action e times as likely."""
ERROR_FLOOR = 2e-6


def estimate_loss(estimate: Tensor, scene: Scene) -> Tensor:
    """The squared error of a guess at the truth's luma less the base's, relative to guessing 0."""
    assert scene.truth is not None
    actual = luma(scene.truth - scene.start)
    missed, whole = ((error.square().mean((1, 2))) for error in (estimate - actual, actual))
    return (missed / (whole + reward.ERROR_FLOOR)).mean()


def hint_loss(episode: Episode, log_probabilities: Tensor) -> Tensor:
    """Cross-entropy with a softmax of each region's PSNR under the actions that are cached.

    Every region counts alike, and a confident wrong choice still has a gradient.
    """
    scene = episode.scene
    assert scene.truth is not None
    fixed = [index for index, action in enumerate(episode.actions) if action.reads != "current"]
    with torch.no_grad():
        outcomes = (episode.outcome(episode.actions[index]).clamp(0, 1) for index in fixed)
        errors = torch.stack([luma(outcome - scene.truth).square_() for outcome in outcomes], dim=1)
        errors = F.avg_pool2d(errors, BLOCK * scene.scale, ceil_mode=True)
        errors = F.avg_pool2d(errors, REGION, 1, REGION // 2, count_include_pad=False)
        target = (-10 * (errors + ERROR_FLOOR).log10() / DECISIVE_DECIBELS).softmax(1)
        target = F.interpolate(target, log_probabilities.shape[2:])
    # Among themselves: it says nothing of whether a network beats a nudge.
    return -(target * log_probabilities[:, fixed].log_softmax(1)).sum(1).mean()
