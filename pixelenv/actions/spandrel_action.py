"""A `.pth` or `.safetensors` file of any architecture that spandrel knows, as an action."""

from dataclasses import dataclass
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from pixelenv.actions.action import COST_PIXELS, OUTSIDE_MARGIN, SCALES, Action
from pixelenv.actions.registry import make_action
from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import move
from pixelenv.pth import read_pth

PICKLED = (".pth", ".pt", ".ckpt")
PROBE_SIDE = 64


@dataclass(eq=False)
class SpandrelModel:
    """Held as its file's tensors, from which spandrel can build it again anywhere."""

    weights: dict[str, Tensor]

    def __reduce__(self) -> tuple[Any, ...]:
        return SpandrelModel, (self.weights,)

    @cached_property
    def descriptor(self) -> Any:
        with torch.inference_mode(False), torch.random.fork_rng(devices=[]):
            return _spandrel().ModelLoader().load_from_state_dict(dict(self.weights)).eval()

    @property
    def parameter_count(self) -> int:
        return sum(weight.numel() for weight in self.descriptor.model.parameters())

    def __call__(self, image: Tensor) -> Tensor:
        move(self.descriptor.model, image.device)
        return torch.cat([self.descriptor(one) for one in image.split(1)])


def read_weights(path: Path) -> dict[str, Tensor]:
    """Only tensors and plain values are unpickled, so loading runs no code."""
    spandrel = _spandrel(path)
    try:
        is_pickled = path.suffix.lower() in PICKLED
        stored = read_pth(path) if is_pickled else load_file(path)
        weights = spandrel.canonicalize_state_dict(stored)
        return {name: value for name, value in weights.items() if isinstance(value, Tensor)}
    except Exception as error:  # torch's advice, to load it unsafely, is left out
        raise PixelenvError(f"{path} is not a file of plain weights") from error


def spandrel_action(name: str, weights: dict[str, Tensor]) -> Action:
    """A model that enlarges reads the input; one of scale 1 reads the base."""
    spandrel, function = _spandrel(), SpandrelModel(weights)
    try:
        model = function.descriptor
    except spandrel.UnsupportedModelError:
        raise PixelenvError(
            f"spandrel does not know the architecture of '{name}': register it, or use ONNX"
        ) from None
    except Exception as error:
        raise PixelenvError(f"spandrel cannot load '{name}': {one_line(error)[:300]}") from error
    is_usable = isinstance(model, spandrel.ImageModelDescriptor) and model.scale in SCALES
    if not (is_usable and model.input_channels == model.output_channels in (1, 3)):
        raise PixelenvError(
            f"'{name}' is for {model.purpose} at x{model.scale}, from {model.input_channels} "
            f"channels to {model.output_channels}: an action is x1 to x4, on grey or RGB"
        )
    with FlopCounterMode(display=False) as counter:
        made = function(torch.zeros(1, model.input_channels, PROBE_SIDE, PROBE_SIDE))
    return make_action(
        name,
        function,
        origin="spandrel",
        channels=model.input_channels,
        reads="input" if model.scale > 1 else "base",
        scales=[model.scale] if model.scale > 1 else SCALES,
        margin=OUTSIDE_MARGIN,
        cost=counter.get_total_flops() / 2 / made[0, 0].numel() * COST_PIXELS / 1e9,
        bfloat16=model.supports_bfloat16,
    )


def _spandrel(subject: object = "this model") -> Any:
    if not find_spec("spandrel"):
        raise PixelenvError(f"{subject} is not a pixelenv checkpoint: it needs the `models` extra")
    import spandrel

    return spandrel
