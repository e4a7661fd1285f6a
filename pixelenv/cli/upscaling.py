"""`pixelenv upscale` and `pixelenv export`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

import pixelenv
from pixelenv.cli.command import Command

Scale = Literal[1, 2, 3, 4]
Overwrite = Annotated[bool, tyro.conf.arg(help="Also replace files that pixelenv did not write.")]


@dataclass(frozen=True, kw_only=True)
class Upscale(Command):
    """Enlarge photos, or whole folders of them.

    Example: pixelenv upscale photos/ --out big/ --scale 2
    """

    inputs: Annotated[tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="INPUT...")]
    """Image files, and folders with their subfolders."""
    out: Annotated[str, tyro.conf.arg(aliases=["-o"], metavar="PATH")]
    """A folder, or a file for one image."""
    scale: float | None = None
    """Any number up to 16. 1 restores without enlarging. Default: 4."""
    width: int | None = None
    """In pixels, in place of a scale. Alone, it keeps the picture's proportions."""
    height: int | None = None
    """The same. With both, the result has exactly that size."""
    strength: float = 1.0
    """How far to go from bicubic (0) to the policy's result (1)."""
    policy: str = "photo"
    """photo, fast, seven, a run, a checkpoint, or any action's name."""
    format: Literal["png", "jpg", "jpeg", "webp", "tif", "tiff"] | None = None
    """Default: png, or what --out ends in."""
    quality: int = 95
    """For JPEG and WebP."""
    overwrite: bool = False
    """Replace results that exist. Otherwise finished ones are skipped."""
    strip: bool = False
    """Leave out all metadata, such as the date and the place, but what colour needs."""
    effort: float | None = None
    """The share of the image that the heavy networks get. Light ones do the rest. 1 gives the best
    picture. Default: a small share for photo, and 1 for any other policy."""
    tile: int | None = None
    """A tile's side in input pixels, or 0 for the whole image. Default: what runs fastest."""
    precision: Literal["fast", "float32"] = "fast"
    """fast runs light networks in int8, and others in bfloat16 where the hardware has it."""

    def run(self, flags: list[str]) -> int:
        outcome = pixelenv.upscale(self.inputs, **self.arguments("inputs"))
        parts = [f"{len(outcome.written)} written to {self.out}"]
        if outcome.skipped:
            parts.append(f"{len(outcome.skipped)} already finished (--overwrite makes them again)")
        if outcome.failed:
            parts.append(f"{len(outcome.failed)} failed")
        print(", ".join(parts))
        return 1 if outcome.failed else 0


@dataclass(frozen=True, kw_only=True)
class Export(Command):
    """Write a backbone or a whole policy as one ONNX file.

    Example: pixelenv export fast --out fast-x4.onnx
    """

    policy: tyro.conf.Positional[str]
    """A backbone's name, a shipped policy, a run or a checkpoint."""
    out: Path
    """The .onnx file."""
    scale: Scale = 4
    overwrite: Overwrite = False

    def run(self, flags: list[str]) -> None:
        print(pixelenv.export(**self.arguments("device")))
