"""The commands that measure and show."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

import tyro

import pixelenv
from pixelenv.cli.command import Command
from pixelenv.cli.upscaling import Overwrite, Scale
from pixelenv.outputs import claiming

Crop = Annotated[tuple[int, int, int, int] | None, tyro.conf.arg(metavar="LEFT TOP WIDTH HEIGHT")]


@dataclass(frozen=True, kw_only=True)
class Benchmark(Command):
    """Compare policies on folders of true images.

    Example: pixelenv benchmark Set14/ --policy bicubic espcn runs/mine --report report/
    """

    data: Annotated[tuple[str, ...], tyro.conf.Positional, tyro.conf.arg(metavar="DIR...")]
    """Folders of true images. `embedded` is two photos that come installed."""
    policy: tuple[str, ...] = ("bicubic", "photo")
    """Runs, checkpoints, photo, fast, seven, actions' names, random or greedy-oracle."""
    scale: tuple[Scale, ...] = (4,)
    degradation: tuple[str, ...] = ()
    """Default: what the first trained policy was trained on, else clean."""
    inputs: tuple[str, ...] = ()
    """For each folder, one of inputs with the same names, in place of a degradation."""
    protocol: Literal["standard", "rgb", "three-plane", "grey"] | None = None
    """Default: standard, which is Y without a border; or grey, with a policy for grey images."""
    as_upscaled: bool = False
    """Score exactly what `upscale` writes, with its tiles and its care for flat and grey areas."""
    baseline: str | None = None
    """One of the policies, or best-single-action, to test the others against."""
    patch: int | None = None
    """Test over patches of this side, and not over images."""
    vgg: Annotated[tuple[str, ...] | None, tyro.conf.arg(metavar="[NAME]")] = None
    """Add the VGG distance. Alone it means vgg19; it also takes vgg16 or a file."""
    lpips: bool = False
    """Add LPIPS. It needs the `lpips` extra, and downloads VGG-16."""
    effort: float | None = None
    """As for upscale. Default: 1, or with --as-upscaled the same as there."""
    precision: Literal["fast", "float32"] = "fast"
    """fast runs light networks in int8, and others in bfloat16 where the hardware has it."""
    seed: int = 0
    """For the noise."""
    json: Path | None = None
    csv: Path | None = None
    markdown: Path | None = None
    latex: Path | None = None
    report: Path | None = None
    """A folder for a page with plots and crops, and the table in all four formats."""
    overwrite: Overwrite = False

    def run(self, flags: list[str]) -> None:
        from pixelenv.scoring.tables import print_results

        vgg = None if self.vgg is None else " ".join(self.vgg) or "vgg19"
        others = self.arguments("policy", "vgg")
        rows = pixelenv.benchmark(policies=self.policy, vgg=vgg, **others)
        print_results(rows)
        if self.report:
            print(f"\nReport: {self.report / 'index.html'}")


@dataclass(frozen=True, kw_only=True)
class Compare(Command):
    """Say whether one training setting beats another, over seeds.

    Example: pixelenv compare runs/plain runs/one-step --report comparison/
    """

    groups: tyro.conf.Positional[tuple[Path, ...]]
    """Folders of runs that differ in the seed, from `train --seeds`. The first is the baseline."""
    report: Path | None = None
    """A folder for a page with learning curves, and for its tables and figures."""
    overwrite: Overwrite = False

    def run(self, flags: list[str]) -> None:
        from pixelenv.terminal import print_table

        comparison = pixelenv.compare(**self.arguments("device"))
        for table in (comparison.scores, comparison.settings):
            if table.rows:
                print_table(table.caption, table.heads, table.lines)
                print()
        if self.report:
            print(f"Report: {self.report / 'index.html'}")


@dataclass(frozen=True, kw_only=True)
class Visualize(Command):
    """Draw each step's action map, image and rewards.

    Example: pixelenv visualize photo.png --out maps/ --policy runs/mine --degradation noise:15
    """

    image: tyro.conf.Positional[str]
    """A true image to degrade. `embedded:astronaut` is one that comes installed."""
    out: Path
    """A folder for the sheet, the GIF, the arrays and the page."""
    policy: str = "seven"
    scale: Scale = 4
    degradation: str | None = None
    """Default: clean. noise:15/clean makes two halves."""
    as_is: bool = False
    """The image is a low-resolution input, with no truth."""
    truth: str | None = None
    """The image is the input of a real pair, and this file is its truth."""
    reward: Literal["rgb", "luma", "ssim", "lpips"] = "rgb"
    """The error whose fall the reward maps show."""
    crop: Crop = None
    """The part of the image to show."""
    seed: int = 0
    """For the noise."""
    overwrite: Overwrite = False

    def run(self, flags: list[str]) -> None:
        for name, path in pixelenv.visualize(**self.arguments()).items():
            print(f"{name}: {path}")


@dataclass(frozen=True, kw_only=True)
class Analyze(Command):
    """Draw a backbone's receptive field, attribution map and feature spectrum.

    Example: pixelenv analyze adfsr photo.png --out analysis/ --layer body.11.high
    """

    backbone: tyro.conf.Positional[str]
    """A network from `pixelenv actions`, or a run of `train backbone`."""
    image: tyro.conf.Positional[str] = "embedded:astronaut"
    """A true image, whose middle is used."""
    out: Path
    scale: Scale = 4
    layer: str | None = None
    """Whose spectrum to draw; analysis.json lists them. Default: the last before the tail."""
    crop: Crop = None
    """The part of the image to use."""
    overwrite: Overwrite = False

    def run(self, flags: list[str]) -> None:
        result = pixelenv.analyze(**self.arguments())
        print(f"diffusion index: {result['diffusion_index']:.2f}\npicture: {result['picture']}")


@dataclass(frozen=True, kw_only=True)
class Actions(Command):
    """List the actions, with their parameters and cost.

    Example: pixelenv actions --plugin mine.py --check
    """

    check: bool = False
    """Try each on small images, and name what is wrong."""

    def run(self, flags: list[str]) -> int:
        from pixelenv.actions.checking import first_fault
        from pixelenv.actions.lookup import registered_actions
        from pixelenv.hardware import choose_device
        from pixelenv.terminal import print_table

        actions, device = registered_actions().values(), choose_device(self.device)
        faults = {action: first_fault(action, device) for action in actions if self.check}
        rows = [
            (a.name, " ".join(a.reads), " ".join(map(str, a.scales)), a.origin)
            + (("", "") if faults.get(a) else (f"{a.parameters:,}", f"{a.cost:.3g}"))
            + ("FAILS" if faults.get(a) else "ok",) * self.check
            for a in actions
        ]
        heads = ["action", "reads", "scales", "from", "parameters", "cost"] + ["check"] * self.check
        print_table("Cost: billions of multiply-adds to make 1280x720 at x4", heads, rows, text=4)
        for action, fault in faults.items():
            if fault:
                print(f"{action.name}: {fault}")
        return int(any(faults.values()))


@dataclass(frozen=True, kw_only=True)
class Speed(Command):
    """Time every feature through the interfaces that users call.

    Example: pixelenv speed --only upscale env --json speed.json
    """

    only: tuple[str, ...] = ()
    """Run just the cases whose names hold one of these words."""
    policy: tuple[str, ...] = ()
    """Time just upscaling, with these policies or actions."""
    large: bool = False
    """Add the large inputs: 12 megapixels, and a folder of 5,000 images."""
    seconds: float = 30.0
    """How long each trainer runs."""
    data: Path | None = None
    """A folder to train on. Default: the embedded photos."""
    vgg: str = "vgg19"
    """For the fine-tuning case, which downloads it."""
    json: Path | None = None
    overwrite: Overwrite = False

    def run(self, flags: list[str]) -> None:
        from pixelenv.api.speed.report import report_speed

        with claiming([self.json] if self.json else [], self.policy, self.overwrite):
            report_speed(**self.arguments("overwrite"))
