"""Effort: a light network everywhere, and the heavy one only where there is most to gain."""

import math
from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.images.tensors import luma

CELL = 24
MARGIN = 3
SHEET_CELLS = 64
"""Cells that the heavy network takes at once: about as much as stays in a CPU's cache."""


def refine(
    light: Tensor,
    base: Tensor,
    source: Tensor,
    scale: int,
    share: float,
    heavy: Callable[[Tensor], Tensor],
) -> Tensor:
    """`light`, with `heavy`'s result on that share of the cells which `light` changed most.

    All are (1, 3, H, W), and `source` is what `heavy` reads. The cells are laid side by side as one
    image, which gives image-wide pooling more to go by than a batch of small ones would.
    """
    side, margin = CELL * scale, MARGIN * scale
    change = F.avg_pool2d(luma(light - base).square_(), side, ceil_mode=True, divisor_override=1)[0]
    chosen = change.flatten().topk(round(share * change.numel())).indices.sort().values.tolist()
    if not chosen:
        return light
    growth = light.shape[2] // source.shape[2]
    step, rim = side // growth, margin // growth
    padded = F.pad(source, (rim, rim + step, rim, rim + step), mode="replicate")[0]
    windows = padded.unfold(1, step + 2 * rim, step).unfold(2, step + 2 * rim, step)
    per_sheet = math.ceil(len(chosen) / math.ceil(len(chosen) / SHEET_CELLS))
    result = light.clone()
    for start in range(0, len(chosen), per_sheet):
        places = [divmod(cell, change.shape[1]) for cell in chosen[start : start + per_sheet]]
        sheet = heavy(torch.cat([windows[:, row, column] for row, column in places], dim=2)[None])
        for cell, (row, column) in zip(sheet.chunk(len(places), dim=3), places, strict=True):
            target = result[..., row * side : (row + 1) * side, column * side : (column + 1) * side]
            target.copy_(
                cell[..., margin : margin + target.shape[2], margin : margin + target.shape[3]]
            )
    return result
