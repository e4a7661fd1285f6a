"""From a policy's scores to each pixel's action, without running a network for next to nothing."""

import torch
from torch import Tensor

from pixelenv.task.episode import Episode
from pixelenv.task.reward import LEAST_SHARE

MASKED = -1e9
"""In place of a logit of minus infinity, which would make entropies and gradients NaN."""

Network = tuple[int, ...]
"""The indices of the actions that need one network's output."""


def argmax(scores: Tensor) -> Tensor:
    """Over the actions, and thirty times as fast on a CPU as torch's. Ties go to the last."""
    places = torch.arange(scores.shape[1], device=scores.device, dtype=scores.dtype)[:, None, None]
    below_best = scores - scores.amax(1, keepdim=True)
    return ((below_best.sign() + 1) * places).amax(1).to(torch.uint8)


def choose(decision: Tensor, episode: Episode, least_margin: float = 0.0) -> Tensor:
    """Each pixel's best action, but a network that few of them want, or that they hardly prefer to
    another that runs, gives way to their next."""
    if not decision.is_floating_point():
        return decision
    scores, sources = decision.float().contiguous(), episode.task.sources
    choice = argmax(scores)
    networks = [source for source in sources if source.cost]
    unpaid = [tuple(sources[source]) for source in networks if not episode.has_cached(source)]
    has_run_one = len(unpaid) < len(networks)
    while len(scores) == 1 and unpaid and not torch.compiler.is_exporting():
        counts = torch.bincount(choice.flatten(), minlength=scores.shape[1]).tolist()
        shares = {each: sum(counts[i] for i in each) / choice.numel() for each in unpaid}
        dropped = _rarest(shares) or _least_missed(scores, shares, least_margin, has_run_one)
        if not dropped:
            break
        unpaid = [network for network in unpaid if network not in dropped]
        scores = _without(scores, dropped)
        choice = argmax(scores)
    return choice


def _rarest(shares: dict[Network, float]) -> list[Network]:
    rare = [network for network, share in shares.items() if 0 < share < LEAST_SHARE]
    return [min(rare, key=shares.__getitem__)] if rare else []


def _least_missed(
    scores: Tensor, shares: dict[Network, float], least_margin: float, has_run_one: bool
) -> list[Network]:
    """The idle networks go with it, or one of them would run in its place."""
    running = [network for network, share in shares.items() if share]
    if not least_margin or len(running) + has_run_one < 2:
        return []
    idle, best = [network for network in shares if network not in running], scores.amax(1)
    margin, weakest = min(
        ((best - _without(scores, [network, *idle]).amax(1)).mean().item(), network)
        for network in running
    )
    return [weakest, *idle] if margin < least_margin else []


def _without(scores: Tensor, networks: list[Network]) -> Tensor:
    """Puts their actions below every one that is allowed, but above those that are masked."""
    scores, indices = scores.clone(), [index for network in networks for index in network]
    scores[:, indices] = scores[:, indices].clamp_max(MASKED / 10)
    return scores
