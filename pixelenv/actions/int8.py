"""A frozen network's fast form: a copy with its dense layers in int8, derived from its weights.

A network takes part by having a method `chain(scale)`. That lists residual blocks, or layers of
which each feeds the next, with at most a ReLU between them.
"""

import copy
from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import torch
from torch import Tensor, nn

from pixelenv.actions.int8_layers import Coding, Int8Block, Int8Conv, has_int8, largest_weight
from pixelenv.hardware import wants_speed
from pixelenv.images.reading import read_rgb
from pixelenv.images.resize import enlarge, shrink
from pixelenv.images.sources import EMBEDDED_TRAINING, embedded
from pixelenv.images.synthetic import text_page
from pixelenv.images.tensors import to_tensor
from pixelenv.sr_backbones.layers import ResidualBlock, SubPixelNet

CALIBRATION_SIDE = 56

_FORMS: WeakKeyDictionary[nn.Module, dict[int, tuple[object, nn.Module]]] = WeakKeyDictionary()


def int8_form(network: object, image: Tensor, scale: int) -> nn.Module | None:
    """None where this network, image or CPU does not suit it, or gradients are wanted."""
    if not (isinstance(network, nn.Module) and hasattr(network, "chain") and wants_speed()):
        return None
    if torch.is_grad_enabled() or not (image.is_cpu and has_int8()):
        return None
    forms = _FORMS.setdefault(network, {})
    version = [(weight.data_ptr(), weight._version) for weight in network.parameters()]
    if scale not in forms or forms[scale][0] != version:
        forms[scale] = version, _quantised(network, scale)
    return forms[scale][1]


def _quantised(original: nn.Module, scale: int) -> nn.Module:
    network: Any = copy.deepcopy(original).eval()
    chain, most = network.chain(scale), largest_weight()
    codings = _calibrated(network, chain, scale)
    names = {module: name for name, module in network.named_modules()}
    for link, following in pairwise([*chain, None]):
        source, result, fast = codings[link], codings.get(following), nn.Sequential()
        if isinstance(link, ResidualBlock):
            fast.extend([_Applying(source.in_steps)] if link is chain[0] else [])
            fast.append(Int8Block(link, source, codings[link.second], result, most))
        else:
            assert isinstance(link, nn.Conv2d)
            fast.extend([_Applying(source.encode)] if link is chain[0] else [])
            fast.append(Int8Conv(link, source, result, most, in_floats=result is None))
        network.set_submodule(names[link], fast)
    return network


def _calibrated(network: nn.Module, chain: list[nn.Module], scale: int) -> dict[object, Coding]:
    """How each layer's input is coded, by each channel's range on the calibration images."""
    codings: dict[object, Coding] = {}

    def note(reader: nn.Module, inputs: tuple[Tensor, ...]) -> None:
        is_signed = bool(inputs[0].min() < 0)
        sizes = inputs[0].abs().amax((0, 2, 3)).float().clamp_min(1e-4)
        codings[reader] = Coding(sizes / (127 if is_signed else 255), 128 * is_signed)

    for reader in chain + [link.second for link in chain if isinstance(link, ResidualBlock)]:
        reader.register_forward_pre_hook(note)
    if isinstance(network, SubPixelNet):
        network(_calibration_images(), scale)
    else:
        side = 40 // scale  # these networks are far slower
        network(enlarge(_calibration_images()[..., :side, :side], scale))
    return codings


@cache
def _calibration_images() -> Tensor:
    """Photos, and what is harsher than photos, since a feature past its range is cut off."""
    side, rng, images = CALIBRATION_SIDE, np.random.default_rng(0), []
    for path in embedded(EMBEDDED_TRAINING[:5]):
        images.append(shrink(read_rgb(path)[80:, 144:][: 4 * side, : 4 * side], 4))
    images += [text_page((side, side), 1, rng) for _ in range(3)]
    images.append(rng.normal(images[0], 25).clip(0, 255).astype(np.uint8))
    return to_tensor(images)


class _Applying(nn.Module):
    def __init__(self, function: Callable[[Tensor], Tensor]) -> None:
        super().__init__()
        self.forward = function
