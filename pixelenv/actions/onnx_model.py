"""Running an ONNX model of any common shape as if it took (N, C, H, W) float32 RGB in [0, 1]."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pixelenv.errors import PixelenvError
from pixelenv.images.resize import mirror_padded

TYPES = {
    "tensor(float)": np.float32,
    "tensor(float16)": np.float16,
    "tensor(double)": np.float64,
    "tensor(uint8)": np.uint8,
}
TILE_OVERLAP = 16


def session_for(model: bytes) -> Any:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4  # its failures reach us as exceptions
    return onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])


@dataclass(eq=False)
class OnnxModel:
    """Held as bytes, so that it travels to workers and into checkpoints."""

    model: bytes
    levels: tuple[float, float] = (0, 1)
    """What it takes for black and white."""
    is_bgr: bool = False
    growth: int = 1
    border: int = 0
    """The input pixels that it cuts from each side, as unpadded convolutions do."""
    parameter_count: int = 0

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "session"}

    @cached_property
    def session(self) -> Any:
        return session_for(self.model)

    @cached_property
    def shape(self) -> list[int | None]:
        """Its input's, with None for a free axis."""
        inputs = self.session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) not in (3, 4) or inputs[0].type not in TYPES:
            found = " and ".join(f"{each.type} {each.shape}" for each in inputs)
            raise PixelenvError(f"it must take one image, of floats or bytes, not {found}")
        return [size if isinstance(size, int) and size > 0 else None for size in inputs[0].shape]

    @property
    def channels_last(self) -> bool:
        return self.shape[-3] not in (1, 3) and self.shape[-1] in (1, 3)

    @property
    def channels(self) -> int:
        return self.shape[-1 if self.channels_last else -3] or 3

    @property
    def fixed_size(self) -> list[int | None]:
        return self.shape[-3:-1] if self.channels_last else self.shape[-2:]

    def __call__(self, image: Tensor) -> Tensor:
        singles = image.detach().cpu().split(1)  # exported models often fix the batch at 1
        return torch.cat([self._any_size(one) for one in singles]).to(image.device)

    def feed(self, image: Tensor) -> dict[str, np.ndarray]:
        """What the session is given for a (1, C, H, W) image."""
        [declared], (black, white) = self.session.get_inputs(), self.levels
        image = (image.flip(1) if self.is_bgr else image) * (white - black) + black
        array = (image.permute(0, 2, 3, 1) if self.channels_last else image).numpy()
        array = array.round().clip(0, 255) if TYPES[declared.type] == np.uint8 else array
        batch = array[0] if len(self.shape) == 3 else array.repeat(self.shape[0] or 1, axis=0)
        return {declared.name: np.ascontiguousarray(batch, TYPES[declared.type])}

    def run(self, image: Tensor) -> Tensor:
        """On (1, C, H, W), of a size that it takes."""
        array = self.session.run(None, self.feed(image))[0].astype(np.float32)
        result, (black, white) = torch.from_numpy(array).reshape(-1, *array.shape[-3:]), self.levels
        if result.shape[1] != self.channels:
            result = result.permute(0, 3, 1, 2)
        result = (result[:1] - black) / (white - black)
        return result.flip(1) if self.is_bgr else result

    def _any_size(self, image: Tensor) -> Tensor:
        if not any(self.fixed_size):
            return self.run(mirror_padded(image, [self.border] * 4))
        # Tiles of the one size that it takes, which overlap.
        size, zoom, border = image.shape[2:], self.growth, self.border
        sides = [
            (f or side + 2 * border) - 2 * border
            for f, side in zip(self.fixed_size, size, strict=True)
        ]
        spare = [max(side - whole, 0) for side, whole in zip(sides, size, strict=True)]
        padded = mirror_padded(image, [border, border + spare[1], border, border + spare[0]])
        result = image.new_empty(1, self.channels, size[0] * zoom, size[1] * zoom)
        for rows, columns in product(*map(_tiles_along, size, sides, strict=True)):
            (top, y), (left, x) = rows, columns
            window = padded[..., top:, left:][..., : sides[0] + 2 * border, : sides[1] + 2 * border]
            kept = result[..., y * zoom :, x * zoom :]
            piece = self.run(window)[..., (y - top) * zoom :, (x - left) * zoom :]
            piece = piece[..., : kept.shape[2], : kept.shape[3]]
            kept[..., : piece.shape[2], : piece.shape[3]] = piece
        return result


def _tiles_along(length: int, side: int) -> list[tuple[int, int]]:
    """Where each tile starts, and from where on it replaces the one before."""
    overlap = min(TILE_OVERLAP, side // 4)
    count = math.ceil(max(length - side, 0) / (side - 2 * overlap))
    starts = [index * (length - side) // count for index in range(1, count + 1)]
    return [(0, 0), *((start, start + overlap) for start in starts)]
