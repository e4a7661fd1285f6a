"""Trying an action on small images, to name what would go wrong in a run."""

import torch

from pixelenv.actions.action import Action
from pixelenv.errors import PixelenvError
from pixelenv.images.resize import enlarge

SHAPES = ((2, 3, 12, 17), (1, 3, 3, 2))
"""A batch that is not square, and an image smaller than most kernels."""


@torch.no_grad()
def first_fault(action: Action, device: torch.device) -> str | None:
    generator = torch.Generator().manual_seed(0)
    for scale in action.scales:
        for shape in SHAPES:
            ramp = torch.linspace(0.2, 0.7, shape[3]) + 0.1 * torch.rand(shape, generator=generator)
            where = f"at x{scale}, on {shape[0]} of {shape[3]}x{shape[2]}"
            for image in (ramp, torch.zeros(shape), torch.ones(shape)):
                small = image.to(device)
                images = [
                    small if kind == "input" else enlarge(small, scale) for kind in action.reads
                ]
                try:
                    result, again = (action(*images, scale=scale) for _ in range(2))
                except PixelenvError as error:
                    return f"{where}: {error}"
                if result.abs().max() > 4:
                    return f"{where}: it reaches {result.abs().max():.0f}, but white is 1"
                if not action.reads_current and not torch.allclose(result, again, atol=1e-2):
                    return f"{where}: it is random, but what reads '{action.reads[0]}' is cached"
    return None
