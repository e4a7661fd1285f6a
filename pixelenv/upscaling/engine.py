"""Playing a policy on an image of any size, a tile at a time."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

import numpy as np
import psutil
import torch
import torch.nn.functional as F
from torch import Tensor

from pixelenv.errors import PixelenvError
from pixelenv.hardware import Precision, precision
from pixelenv.images.reading import without_alpha
from pixelenv.images.resize import enlarge
from pixelenv.images.tensors import luma, to_array, to_tensor
from pixelenv.task.episode import Episode
from pixelenv.task.policy import Player, play
from pixelenv.upscaling import artefacts
from pixelenv.upscaling.routing import DENSE_FROM
from pixelenv.upscaling.tile_scene import Meter, TileScene
from pixelenv.upscaling.tiles import Box, even_grid

LEAST_MARGIN = 8
SMALLEST_TILE = 8
SMALLEST_RETRY = 32

Place = tuple[slice, slice]
Watcher = Callable[[Episode, Place, Place], None]
"""Plays a tile's episode in the upscaler's stead. It is told which part of the tile counts, and
that part's place in the output."""


@dataclass
class Upscaler:
    player: Player
    device: torch.device
    tile: int | None = None
    """The longest side of a tile, in input pixels. 0 means the whole image."""
    effort: float = 1.0
    """The share of the image that heavy networks run on. Their lighter twins do the rest."""
    precision: Precision = "fast"
    careful: bool = True
    """Mend the built-in networks' known faults (see `artefacts`)."""

    def __post_init__(self) -> None:
        if self.tile and self.tile < SMALLEST_TILE:
            raise PixelenvError(f"a tile must be {SMALLEST_TILE} or more, or 0 for the whole image")
        if not 0 <= self.effort <= 1:
            raise PixelenvError(f"effort must be from 0 to 1, not {self.effort}")
        actions = self.player.actions
        if self.effort < 1 and not any(action.lighter for action in actions):
            raise PixelenvError(
                f"effort changes nothing for {self.player.name}: it has no heavy network"
            )
        if self.effort >= DENSE_FROM:
            self.effort = 1.0
        self.careful = self.careful and needs_mending(self.player)

    @property
    def scale(self) -> int:
        return self.player.task.scale

    def __call__(
        self,
        image: np.ndarray,
        truth: np.ndarray | None = None,
        meter: Meter | None = None,
        watch: Watcher | None = None,
        advance: Callable[[float], None] | None = None,
    ) -> np.ndarray:
        """(H, W) or (H, W, 1 to 4) in, and the same kind of array out."""
        pixels = np.atleast_3d(image)
        check_memory(pixels.nbytes * self.scale**2)
        colour = without_alpha(pixels)
        colours = colour.shape[2]
        height, width, channels = pixels.shape
        output = np.empty((height * self.scale, width * self.scale, channels), pixels.dtype)
        job = _Job(self, colour, truth, meter or Meter(), watch)
        done = 0
        with (
            torch.inference_mode(),
            precision(self.precision if pixels.dtype == np.uint8 else "float32"),
        ):
            for core in self._tiles(height, width):
                job.fill(output[..., :colours], core)
                if channels > colours:
                    output[core.slices(self.scale)][..., -1:] = self._alpha(pixels[..., -1:], core)
                done += core.area
                if advance:
                    advance(done / (height * width))
        return output.reshape(*output.shape[:2], *image.shape[2:])

    @property
    def margin(self) -> int:
        """An action that reads the current image reaches further with each step."""
        actions, steps = self.player.actions, self.player.task.steps
        each_step = max((a.margin for a in actions if "current" in a.reads), default=0)
        of_actions = max(a.margin for a in actions) + (steps - 1) * each_step
        return max(LEAST_MARGIN, of_actions, self.player.reach // self.scale)

    def _tiles(self, height: int, width: int) -> Iterator[Box]:
        if self.tile is not None:
            return even_grid(height, width, self.tile or max(height, width), any_shape=False)
        # About the size whose feature maps stay in a CPU's cache.
        at_output_size = any(
            action.cost and action.reads != ("input",) for action in self.player.actions
        )
        side = 512 // max(self.scale, 2) if at_output_size else 256
        side *= 4 if self.device.type != "cpu" else 2 if self.effort != 1 else 1
        return even_grid(height, width, side, any_shape=True)

    def _alpha(self, alpha: np.ndarray, core: Box) -> np.ndarray:
        window = core.grown(2, *alpha.shape[:2])
        large = enlarge(to_tensor([alpha[window.slices()]]), self.scale)[0]
        rows, columns = core.moved(-window.top, -window.left).slices(self.scale)
        return to_array(large[:, rows, columns], alpha.dtype)


def needs_mending(player: Player) -> bool:
    """It has a network, and no action of a user's, which may mean to change flat or grey areas."""
    return all(a.mend for a in player.actions) and any(a.cost for a in player.actions)


def check_memory(needed: int) -> None:
    if needed > 1 << 28 and needed > (free := psutil.virtual_memory().available):
        raise PixelenvError(
            f"the result needs {needed / 1e9:.1f} GB of memory, and {free / 1e9:.1f} are free"
        )


@dataclass
class _Job:
    """One image's colour planes on their way through an upscaler."""

    upscaler: Upscaler
    colour: np.ndarray
    truth: np.ndarray | None
    meter: Meter
    watch: Watcher | None
    gain: float = field(init=False)

    def __post_init__(self) -> None:
        self.gain = artefacts.exposure_gain(self.colour) if self.upscaler.careful else 1.0

    def fill(self, output: np.ndarray, core: Box) -> None:
        """A tile that does not fit in a GPU's memory is done as smaller ones."""
        try:
            if self.upscaler.careful:
                self._fill_with_care(output, core)
            else:
                self._store(output, core, self._play(core, self._with_margin(core), (0, 0, 0, 0)))
            return
        except torch.OutOfMemoryError as error:
            height, width = core.bottom - core.top, core.right - core.left
            if max(height, width) <= SMALLEST_RETRY:
                raise PixelenvError(f"{self.upscaler.device} is out of memory") from error
        # Outside the handler, whose traceback keeps the tensors alive.
        for part in even_grid(height, width, (max(height, width) + 1) // 2, any_shape=False):
            self.fill(output, part.moved(core.top, core.left))

    def _fill_with_care(self, output: np.ndarray, core: Box) -> None:
        """Copies what is flat, plays on the rest, and mends what the networks made of it."""
        scale, detail = self.upscaler.scale, self._mask(artefacts.detailed, core)
        busy = Box.around(detail).moved(core.top, core.left)
        uncut = self._with_margin(busy)
        window = artefacts.without_canvas(self.colour, uncut)
        busy = busy.within(window)
        if busy != core:
            flat = self.colour[core.slices()]
            output[core.slices(scale)] = flat.repeat(scale, 1).repeat(scale, 0)
        if not busy.area:
            return
        result = self._play(busy, window, artefacts.edge_padding(self.colour, window, uncut))
        if scale > 1 and self.gain == 1:
            limits = to_tensor([self._mask(artefacts.halo_limits, busy)], result.device)
            result = artefacts.clamped(result, limits, scale)
        detail = detail[busy.moved(-core.top, -core.left).slices()]
        colour = self._mask(artefacts.coloured, busy)
        result = artefacts.keep_flat_and_grey(result, self._tensor(busy), detail, colour)
        self._store(output, busy, result)

    def _store(self, output: np.ndarray, box: Box, result: Tensor) -> None:
        planes = luma(result) if output.shape[2] == 1 else result[0]
        planes = planes if self.gain == 1 else planes / self.gain
        output[box.slices(self.upscaler.scale)] = to_array(planes, output.dtype)

    def _with_margin(self, box: Box) -> Box:
        return box.grown(self.upscaler.margin, *self.colour.shape[:2])

    def _mask(self, find: Callable[[np.ndarray], np.ndarray], core: Box) -> np.ndarray:
        window = core.grown(artefacts.FLAT_WINDOW, *self.colour.shape[:2])
        return find(self.colour[window.slices()])[core.moved(-window.top, -window.left).slices()]

    def _tensor(self, box: Box) -> Tensor:
        image = to_tensor([self.colour[box.slices()]], self.upscaler.device) * self.gain
        return image.expand(-1, max(self.upscaler.player.task.channels, image.shape[1]), -1, -1)

    def _play(self, core: Box, window: Box, padding: tuple[int, int, int, int]) -> Tensor:
        upscaler, player, scale = self.upscaler, self.upscaler.player, self.upscaler.scale
        image, truth = F.pad(self._tensor(window), padding, mode="replicate"), None
        channels = image.shape[1]
        if self.truth is not None:
            truth = to_tensor([self.truth[window.slices(scale)]], upscaler.device)
            truth = truth.expand(-1, channels, -1, -1)
        rows, columns = core.moved(padding[2] - window.top, padding[0] - window.left).slices(scale)
        results = []
        # A policy for grey images plays each colour in turn.
        for first in range(0, channels, player.task.channels):
            part = np.s_[:, first : first + player.task.channels]
            scene = TileScene(
                player.task,
                image[part].clamp(0, 1) if player.task.clip else image[part],
                None if truth is None else truth[part],
                place=(window, padding, first, channels),
                meter=self.meter,
                effort=upscaler.effort,
                careful=upscaler.careful,
                final_choices=player.steady,
            )
            episode = Episode(scene)
            if upscaler.effort != 1 and player.worth:
                scene.worth = player.worth(episode.observe()).exp()
            if self.watch:
                self.watch(episode, (rows, columns), core.slices(scale))
            else:
                deque(play(player, episode), maxlen=0)
            results.append(episode.current[:, :, rows, columns])
        return results[0] if len(results) == 1 else torch.cat(results, dim=1)
