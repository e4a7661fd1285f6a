"""Any output size, from policies that enlarge by whole numbers."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Annotated

import cv2
import numpy as np
from PIL import Image
from pydantic import Field

from pixelenv.actions.lookup import find_action
from pixelenv.errors import PixelenvError
from pixelenv.settings import Count, Share
from pixelenv.task.policy import SingleAction
from pixelenv.upscaling.engine import Upscaler, check_memory

MOST_ZOOM = 16


@dataclass(frozen=True)
class Target:
    """A scale; or a width, a height or both."""

    scale: Annotated[float, Field(gt=0, le=MOST_ZOOM)] | None = None
    width: Count | None = None
    height: Count | None = None
    strength: Share = 1.0
    """How far to go from bicubic to the policy's result."""

    def size_for(self, height: int, width: int) -> tuple[int, int]:
        down = Fraction(self.height or 0, height)
        across = Fraction(str(self.scale or 0)) or Fraction(self.width or 0, width) or down
        down = down or across
        if max(across, down) > MOST_ZOOM:
            raise PixelenvError(f"{width}x{height} cannot grow by more than {MOST_ZOOM} times")
        return max(math.floor(height * down + 0.5), 1), max(math.floor(width * across + 0.5), 1)


@dataclass
class Enlarger:
    """Plays the policy of the least scale that is enough, and resamples to the exact size."""

    upscalers: Mapping[int, Upscaler]
    target: Target

    def __call__(
        self, image: np.ndarray, advance: Callable[[float], None] | None = None
    ) -> np.ndarray:
        height, width = self.target.size_for(*image.shape[:2])
        zoom = max(height / image.shape[0], width / image.shape[1])
        scale = min((s for s in self.upscalers if s >= zoom), default=max(self.upscalers))
        upscaler, strength = self.upscalers[scale], self.target.strength
        check_memory(image.nbytes * (scale**2 * (1 + (strength < 1)) + zoom**2 * (zoom != scale)))
        large = upscaler(image, advance=advance)
        if strength < 1:
            bicubic = SingleAction(find_action("shipped:bicubic"), upscaler.player.task)
            plain = replace(upscaler, player=bicubic, effort=1.0)(image)
            large = cv2.addWeighted(large, strength, plain, 1 - strength, 0).reshape(large.shape)
        return large if large.shape[:2] == (height, width) else _resampled(large, height, width)


def _resampled(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """Plane by plane, since Pillow has more than 8 bits only in grey."""
    result = np.empty((height, width, *image.shape[2:]), image.dtype)
    for index, plane in enumerate(np.atleast_3d(image).transpose(2, 0, 1)):
        resized = Image.fromarray(plane).resize((width, height), Image.Resampling.LANCZOS)
        np.atleast_3d(result)[..., index] = resized
    return result.clip(0, 1, out=result) if image.dtype.kind == "f" else result
