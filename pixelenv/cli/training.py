"""`pixelenv train`."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

import tyro

import pixelenv
from pixelenv.agents.runs.config import A3CConfig, BackboneConfig, PPOConfig
from pixelenv.cli.command import Command

if TYPE_CHECKING:
    from pixelenv.agents.runs.run import Run


@dataclass(frozen=True, kw_only=True)
class Train(Command):
    kind: ClassVar[str]

    config: str | None = None
    """A preset's name or a YAML file. Flags override it."""
    out: Path | None = None
    """The run's folder. Default: a new one in runs/."""
    resume: Path | None = None
    """A run to go on with or, with --seeds, a folder of them."""
    seeds: tuple[int, ...] | None = None
    """Train a run for each, in turn, as OUT/seed-0 and so on. `pixelenv compare` reads them."""

    def settings(self, flags: list[str]) -> dict[str, Any]:
        """Only those that were typed, so that the others come from the preset."""
        typed = {
            flag[2:].partition("=")[0].replace("-", "_") for flag in flags if flag.startswith("--")
        }
        return {k: v for k, v in self.arguments().items() if {k, f"no_{k}"} & typed}

    def run(self, flags: list[str]) -> None:
        from pixelenv.hardware import rank_and_world

        trained = pixelenv.train(self.kind, **self.settings(flags))
        if not rank_and_world()[0]:
            for run in trained if isinstance(trained, list) else [trained]:
                _report(run)


def _report(run: Run) -> None:
    from pixelenv.terminal import print_table

    summary = run.summary
    speed = f"{summary['pixel_steps_per_second'] / 1e6:.3g} million pixel-steps a second"
    print(f"{summary['updates']:,} updates in {summary['seconds']:.0f} s, {speed}\n")
    rows = [(name, f"{psnr:.2f}") for name, psnr in reversed(summary["validation_psnr"].items())]
    print_table("Validation crops, standard protocol", ("", "PSNR (dB)"), rows)
    print(f"\nRun: {run}")
    if run.picture.exists():
        print(f"Action maps: {run.picture}")


@dataclass(frozen=True, kw_only=True)
class TrainA3C(Train, A3CConfig):
    """Train a policy with asynchronous workers.

    Example: pixelenv train a3c --data photos/ --minutes 5 --out runs/mine
    """

    kind: ClassVar[str] = "a3c"


@dataclass(frozen=True, kw_only=True)
class TrainPPO(Train, PPOConfig):
    """Train a policy with Stable-Baselines3's PPO.

    Example: pixelenv train ppo --data photos/ --minutes 5 --out runs/ppo
    """

    kind: ClassVar[str] = "ppo"


@dataclass(frozen=True, kw_only=True)
class TrainBackbone(Train, BackboneConfig):
    """Train or fine-tune one super-resolution network.

    Example: pixelenv train backbone edsr-lite --init edsr-lite --data leaves/ --out runs/leaves
    """

    kind: ClassVar[str] = "backbone"

    name: tyro.conf.Positional[str] = ""
    """A network from `pixelenv actions`."""
    options: Annotated[str, tyro.conf.arg(metavar="YAML")] = "{}"  # type: ignore[assignment]
    """The network's variant: '{model: B}', '{blocks: 3}', '{assa: false}'."""

    def settings(self, flags: list[str]) -> dict[str, Any]:
        from pixelenv.agents.runs.presets import parse_yaml

        settings = super().settings(flags)
        if "options" in settings:
            settings["options"] = parse_yaml(self.options, "--options")
        return settings | ({"name": self.name} if self.name else {})
