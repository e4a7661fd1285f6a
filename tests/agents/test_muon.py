import torch
from torch import nn

from pixelenv.agents.common.muon import WEIGHT_DECAY, Muon


def test_it_takes_the_steps_that_torchs_muon_takes():
    torch.manual_seed(0)
    start = torch.randn(16, 8, 3, 3) / 10
    ours, theirs = nn.Parameter(start.clone()), nn.Parameter(start.flatten(1).clone())
    optimisers = (
        Muon([{"params": [ours], "lr": 0.01}]),
        torch.optim.Muon([theirs], 0.01, WEIGHT_DECAY, adjust_lr_fn="match_rms_adamw"),
    )
    for _ in range(3):
        ours.grad = torch.randn_like(ours)
        theirs.grad = ours.grad.flatten(1).clone()
        for optimiser in optimisers:
            optimiser.step()
    moved = (theirs - start.flatten(1)).norm()
    assert (ours.flatten(1) - theirs).norm() < 0.03 * moved  # theirs computes in bfloat16
