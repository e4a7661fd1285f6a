"""Supervised losses beside the policy gradient. They teach a network to see, which rewards alone
do slowly: a few strong edges carry most of their weight."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.actions.lookup import lighter_of
from pixelenv.agents.common.setup import Setup
from pixelenv.agents.networks.base import DEGRADATION, ESTIMATE, WORTH
from pixelenv.agents.runs.config import A3CConfig
from pixelenv.images.resize import gaussian_blur
from pixelenv.images.tensors import luma
from pixelenv.task import reward
from pixelenv.task.episode import Episode
from pixelenv.task.scene import Scene
from pixelenv.upscaling.routing import change_by

BLOCK = 4
REGION = 7
"""In blocks, each of BLOCK input pixels a side."""
ERROR_FLOOR = 2e-5
"""47 dB. Differences among errors below this hardly count."""
MOST_REGRET = 3.0
"""In dB. Or a few flat regions would outweigh all the others."""
BAND_SIGMAS = (0.45, 0.8, 1.6)
BORDER = 3
USUAL_GAIN = 2e-5
"""The unit of prices: about what ADFSR takes off a light network's squared error."""
USUAL_CHANGE = 4e-4
"""About how much the light network changes the image where that is so."""
PRICES = torch.logspace(-1.5, 1.5, 7)
MOST_MISSED = 30
"""Times the price. Or the strongest edges would be all that it learns from."""


def auxiliary_losses(setup: Setup, episode: Episode, first_logits: Tensor) -> dict[str, Tensor]:
    """For a finished episode, each loss that the settings ask for and the network allows."""
    config, scene, memory = setup.config, episode.scene, episode.observe().memory
    assert isinstance(config, A3CConfig)
    losses = setup.finetuning_losses(episode) if setup.tuned else {}
    if config.hint_weight:
        losses["loss/hint"] = config.hint_weight * hint_loss(scene, first_logits, config.caution)
    if config.worth_weight and WORTH in memory and any(a.lighter for a in scene.task.actions):
        gains, changes = heavy_gains(scene, first_logits, memory[WORTH])
        worth = memory[WORTH] + (changes / USUAL_CHANGE + 1e-3).log()
        losses["loss/worth"] = config.worth_weight * worth_loss(worth, gains)
    share = config.batch / (config.batch + config.unplayed)
    return losses | estimate_losses(memory, scene, share * config.estimate_weight)


def estimate_losses(memory: dict[str, Tensor], scene: Scene, weight: float) -> dict[str, Tensor]:
    """On each estimate that a network has made of this scene."""
    losses = {}
    if weight and ESTIMATE in memory:
        losses["loss/estimate"] = weight * estimate_loss(memory[ESTIMATE], scene)
    if weight and DEGRADATION in memory:
        guess = memory[DEGRADATION]
        actual = degradation_statistics(scene)[..., None, None].expand_as(guess)
        losses["loss/degradation"] = weight * F.smooth_l1_loss(guess, actual, beta=0.1)
    return losses


def estimate_loss(estimate: Tensor, scene: Scene) -> Tensor:
    """The squared error of a guess at the truth's luma less the base's, relative to guessing 0."""
    assert scene.truth is not None
    actual = luma(scene.truth - scene.start)
    missed, whole = ((error.square().mean((1, 2))) for error in (estimate - actual, actual))
    return (missed / (whole + reward.ERROR_FLOOR)).mean()


def hint_loss(scene: Scene, logits: Tensor, caution: float) -> Tensor:
    """Ranks the actions that do not read the current image, by their PSNR in each region.

    Each pair has a logistic loss, weighted by what the worse one would cost. So of two actions,
    the one whose expected cost is lower gets the higher logit, and a policy that is unsure
    prefers an action that is never bad to one that is usually best.
    """
    fixed = [index for index, action in enumerate(scene.task.actions) if not action.reads_current]
    with torch.no_grad():
        outputs = [scene.output(scene.task.actions[index]) for index in fixed]
        base, *others = (_regional_psnr(image, scene) for image in (scene.base, *outputs))
        psnr = torch.stack(others, dim=1)
        regret = (psnr.amax(1, keepdim=True) - psnr).clamp_max(MOST_REGRET)
        cost = regret + caution * (base[:, None] - psnr).clamp(0, MOST_REGRET)
    scores = F.adaptive_avg_pool2d(logits[:, fixed], (cost.shape[2], cost.shape[3]))
    allowed = scores.detach() > -1e3  # not masked
    weights = (cost[:, None] - cost[:, :, None]).relu() * (allowed[:, None] & allowed[:, :, None])
    return (weights * F.softplus(scores[:, None] - scores[:, :, None])).sum(1).mean()


@torch.no_grad()
def heavy_gains(scene: Scene, logits: Tensor, grid: Tensor) -> tuple[Tensor, Tensor]:
    """How much less the squared error is with the policy's actions than with their lighter twins,
    in units of `USUAL_GAIN`; and how much the twins changed the image. Both are on the grid."""
    assert scene.truth is not None
    size, totals = (grid.shape[2], grid.shape[3]), torch.zeros_like(grid).repeat(1, 2, 1, 1)
    chances = F.adaptive_avg_pool2d(logits.softmax(1), size).split(1, dim=1)
    for action, chance in zip(scene.task.actions, chances, strict=True):
        if action.lighter and not action.reads_current:
            results = [scene.output(each) for each in (lighter_of(action), action)]
            light, heavy = (luma(each.clamp(0, 1).sub_(scene.truth)).square_() for each in results)
            maps = (light - heavy)[:, None] / USUAL_GAIN, change_by(results[0], scene.input)
            totals += chance * torch.cat([F.adaptive_avg_pool2d(each, size) for each in maps], 1)
    gains, changes = F.avg_pool2d(totals, 3, 1, 1, count_include_pad=False).split(1, dim=1)
    return gains, changes


def worth_loss(worth: Tensor, gains: Tensor) -> Tensor:
    """At each price, an agent runs the heavy network with probability sigmoid(worth - log price).
    Either mistake is weighted by what it would lose, so `worth` rises with the gain to be
    expected, and one number serves every price."""
    prices = PRICES.to(worth.device)[:, None, None]
    logits, profits = worth - prices.log(), (gains / prices - 1).clamp(-MOST_MISSED, MOST_MISSED)
    return (profits.abs() * F.softplus(-profits.sign() * logits)).mean()


def _regional_psnr(image: Tensor, scene: Scene) -> Tensor:
    assert scene.truth is not None
    error = luma(image.clamp(0, 1).sub_(scene.truth)).square_()
    error = F.avg_pool2d(error, BLOCK * scene.task.scale, ceil_mode=True)
    error = F.avg_pool2d(error, REGION, 1, REGION // 2, count_include_pad=False)
    return -10 * (error + ERROR_FLOOR).log10()


@torch.no_grad()
def degradation_statistics(scene: Scene) -> Tensor:
    """(N, 6): how each input differs from the clean reduction of its truth.

    The difference is fitted, by least squares, with three bands of that reduction's frequencies
    and with the aliasing that point sampling would add. Those four gains are followed by the log
    of what is left in luma, and of the difference in chroma: noise and compression. They are
    measured, not read from a degradation's settings, so real pairs have them too.
    """
    assert scene.truth is not None
    size = scene.input.shape[2:]
    clean = F.interpolate(scene.truth, size, mode="bicubic", antialias=True)
    difference, grey = scene.input - clean, luma(clean)[:, None]
    sampled = F.interpolate(luma(scene.truth)[:, None], size, mode="bilinear")
    blurred = [grey, *(gaussian_blur(grey, sigma) for sigma in BAND_SIGMAS)]
    parts = [*(finer - coarser for finer, coarser in pairwise(blurred)), sampled - grey]
    border = min(BORDER, (min(size) - 1) // 2)

    def inner(image: Tensor) -> Tensor:
        return F.pad(image, [-border] * 4).flatten(2)

    basis, target = inner(torch.cat(parts, dim=1)), inner(luma(difference)[:, None]).mT
    gram = basis @ basis.mT / basis.shape[2]
    # The bands overlap, so the ridge keeps their gains from cancelling each other.
    ridge = torch.diag_embed(0.05 * gram.diagonal(dim1=1, dim2=2) + 2e-6)
    gains = torch.linalg.solve(gram + ridge, basis @ target / basis.shape[2])
    left = (target - basis.mT @ gains, inner(difference - luma(difference)[:, None]))
    sizes = [(each.square().mean((1, 2)) + 4e-6).log() / 4 + 2.2 for each in left]
    return torch.cat([2 * gains[..., 0].clamp(-1.5, 1.5), torch.stack(sizes, dim=1)], dim=1)
