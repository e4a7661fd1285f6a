"""Running players over one set of images, and noting all that the tables need."""

import os
import zlib
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from pixelenv.actions.action import Action
from pixelenv.errors import PixelenvError
from pixelenv.hardware import Precision
from pixelenv.images.crops import with_channels
from pixelenv.images.degrade import Degradation, degrade, name_of, parse_degradation
from pixelenv.images.opening import read_header
from pixelenv.images.reading import as_rgb, hidden_pixels, read_pixels, read_rgb, to_8_bit
from pixelenv.images.resize import crop_to_multiple
from pixelenv.images.tensors import to_tensor
from pixelenv.scoring.memory import PeakMemory
from pixelenv.scoring.metrics import Protocol, psnr, ssim
from pixelenv.task.policy import Player
from pixelenv.upscaling.engine import Upscaler
from pixelenv.upscaling.tile_scene import Meter, clock

Distance = Callable[[Tensor, Tensor], Tensor]
PAIRED = "paired"
TILE = 512
"""The usual test images fit in one, so their scores compare with published ones."""
FLAT_LEVELS = 2
SAMPLE_IMAGES = 2
SAMPLE_SIDE = 96


@dataclass
class Dataset:
    name: str
    truths: list[Path]
    inputs: list[Path] | None = None


@dataclass
class Truth:
    pixels: np.ndarray
    planes: np.ndarray
    """What the protocol compares."""
    visible: np.ndarray
    """Of the planes, as (H, W, 1). What has an alpha of 0 is not scored."""

    @property
    def is_flat(self) -> bool:
        """Its score would be near infinity, and would decide the mean."""
        shown = self.planes[self.visible[..., 0]]
        return not shown.size or np.ptp(shown, axis=0).max() <= FLAT_LEVELS


@dataclass
class Measured:
    """One player under one condition, with an entry for each image."""

    psnr: list[float] = field(default_factory=list)
    ssim: list[float | None] = field(default_factory=list)
    seconds: list[float] = field(default_factory=list)
    multiply_adds: list[float] = field(default_factory=list)
    patch_psnr: list[float] = field(default_factory=list)
    distances: dict[str, list[float]] = field(default_factory=dict)
    ran: set[Action] = field(default_factory=set)
    peak_bytes: int = 0
    left_out: int = 0
    """The count of flat images."""
    samples: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)
    """A crop of the result and of the truth, for the first few images."""


@dataclass
class Bench:
    protocol: Protocol
    device: torch.device
    precision: Precision = "fast"
    effort: float | None = None
    patch: int | None = None
    seed: int = 0
    distances: Mapping[str, Distance] = field(default_factory=dict)
    """Further figures, by their keys in a row."""
    as_upscaled: bool = False
    """Score what `upscale` writes, with its tiles and its mending."""

    def measure(
        self,
        dataset: Dataset,
        scale: int,
        conditions: Sequence[str | Degradation],
        players: Sequence[Player],
        advance: Callable[[], None],
    ) -> dict[tuple[Player, str], Measured]:
        """By player and the condition's name."""
        upscalers = [self._upscaler(player) for player in players]
        of_action = cache(lambda action: action.multiply_adds(scale))
        of_player = cache(lambda player: player.multiply_adds())
        results = {key: Measured() for key in product(players, map(name_of, conditions))}
        sizes = [(header.height * header.width) for header in map(read_header, dataset.truths)]
        largest = sizes.index(max(sizes))
        # First, so that it also warms each player up before any is timed.
        truth = self._truth(dataset, largest, scale).pixels
        image = self._input(dataset, largest, truth, scale, conditions[0])
        for upscaler in upscalers:
            with PeakMemory() as memory:
                upscaler(image, truth)
            for condition in conditions:
                results[upscaler.player, name_of(condition)].peak_bytes = memory.peak

        for index, path in enumerate(dataset.truths):
            reference = self._truth(dataset, index, scale)
            if reference.is_flat:
                for measured in results.values():
                    measured.left_out += 1
                continue
            truth = reference.pixels
            sample = _busiest(truth) if index < SAMPLE_IMAGES else None
            for condition in conditions:
                image = self._input(dataset, index, truth, scale, condition)
                shared: dict[Hashable, tuple[Tensor, float]] = {}
                for upscaler in upscalers:
                    player, meter = upscaler.player, Meter(shared)
                    started = clock(self.device)
                    result = upscaler(image, truth if player.needs_truth else None, meter)
                    measured, result = results[player, name_of(condition)], to_8_bit(result)
                    measured.seconds.append(clock(self.device) - started + meter.seconds_saved)
                    by_actions = sum(
                        of_action(action) * pixels for action, pixels in meter.pixels.items()
                    )
                    measured.multiply_adds.append(
                        by_actions + of_player(player) * truth[..., 0].size
                    )
                    measured.ran |= set(meter.pixels)
                    self._score(measured, self.protocol.planes(result, scale), reference)
                    for name, distance in self.distances.items():
                        pair = to_tensor([result, truth], self.device).split(1)
                        measured.distances.setdefault(name, []).append(distance(*pair).item())
                    if sample:
                        measured.samples[path.name] = result[sample].copy(), truth[sample].copy()
                advance()
        if not all(measured.psnr for measured in results.values()):
            raise PixelenvError(f"every image of {dataset.name} is one flat colour")
        return results

    def _upscaler(self, player: Player) -> Upscaler:
        effort = player.effort if self.as_upscaled else 1.0
        if self.effort is not None and any(action.lighter for action in player.actions):
            effort = self.effort
        careful = self.as_upscaled and not player.needs_truth
        tile = None if self.as_upscaled else TILE
        return Upscaler(player, self.device, tile, effort, self.precision, careful)

    def _truth(self, dataset: Dataset, index: int, scale: int) -> Truth:
        stored = crop_to_multiple(read_pixels(dataset.truths[index]), scale)
        if min(stored.shape[:2]) <= 2 * scale * self.protocol.trims_border:
            raise PixelenvError(f"{dataset.truths[index]} is too small to score at x{scale}")
        pixels, hidden = (
            with_channels(as_rgb(stored), self.protocol.channels),
            hidden_pixels(stored),
        )
        visible = np.ones(pixels.shape[:2], bool) if hidden is None else ~hidden
        planes = self.protocol.planes(pixels, scale)
        return Truth(pixels, planes, self.protocol.trimmed(visible[..., None], scale))

    def _input(
        self,
        dataset: Dataset,
        index: int,
        truth: np.ndarray,
        scale: int,
        condition: str | Degradation,
    ) -> np.ndarray:
        if dataset.inputs:
            return with_channels(read_rgb(dataset.inputs[index]), self.protocol.channels)
        # By name, so that an image gets the same noise in any folder and any company.
        rng = np.random.default_rng(
            [self.seed, zlib.crc32(os.fsencode(dataset.truths[index].stem))]
        )
        return degrade(parse_degradation(condition), truth, scale, rng)

    def _score(self, measured: Measured, planes: np.ndarray, truth: Truth) -> None:
        measured.psnr.append(psnr(planes, truth.planes, truth.visible))
        measured.ssim.append(ssim(planes, truth.planes, truth.visible))
        if side := self.patch:
            for top, left in product(
                *(range(0, length - side + 1, side) for length in planes.shape[:2])
            ):
                patch = np.s_[top : top + side, left : left + side]
                part = Truth(truth.pixels, truth.planes[patch], truth.visible[patch])
                if not part.is_flat:
                    measured.patch_psnr.append(psnr(planes[patch], part.planes, part.visible))


def _busiest(truth: np.ndarray) -> tuple[slice, slice]:
    """The crop with the most fine detail."""
    edges = np.abs(cv2.Laplacian(with_channels(truth, 1), cv2.CV_32F))
    detail = cv2.boxFilter(
        edges, -1, (SAMPLE_SIDE,) * 2, anchor=(0, 0), borderType=cv2.BORDER_CONSTANT
    )
    rows, columns = (max(length - SAMPLE_SIDE, 0) + 1 for length in detail.shape)
    top, left = divmod(int(detail[:rows, :columns].argmax()), columns)
    return slice(top, top + SAMPLE_SIDE), slice(left, left + SAMPLE_SIDE)
