"""The settings of each trainer. One definition gives the flags, the presets and the help."""

from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import ClassVar, Literal

from pixelenv.errors import PixelenvError

DEFAULT_MINUTES = 5.0
MOST_PIXELS = 100_000_000
"""In a batch, or in the validation crops."""
POSITIVE = {"updates", "minutes", "batch", "crop", "lr", "decay_updates", "validation_crops"}
POSITIVE |= {
    "reuse",
    "workers",
    "threads",
    "accumulate",
    "epochs",
    "minibatches",
    "clip_range",
    "gradient_clip",
}
MOST = {
    "batch": 65_536,
    "crop": 4096,
    "workers": 512,
    "threads": 512,
    "discount": 1,
    "synthetic": 1,
    "grey": 1,
    "swap_colours": 1,
    "text": 1,
}
MOST |= {"validation_crops": 10_000, "seed": 2**63 - 1}


@dataclass(frozen=True)
class TrainConfig:
    kind: ClassVar[str]

    data: Path | None = None
    """A folder of true images. Default: the embedded photos."""
    validation: Path | None = None
    """A folder of images to validate on. Default: a tenth of the data, held out."""
    updates: int | None = None
    """Stop when the run has made this many updates in all."""
    minutes: float | None = None
    """Stop when the run has lasted this long in all. With neither limit: 5 minutes."""
    degradation: str = "mixed"
    """clean, blur:0.4, motion:3, noise:15, jpeg:50, a chain such as blur:0.3+jpeg:80, or mixed."""
    seed: int = 0
    """Fixes the first weights, the crops and the sampled actions."""
    init: str | None = None
    """Weights to start from: a run, a checkpoint, or the name of shipped ones."""
    batch: int = 4
    """Crops in each worker's batch. On a GPU the default is 64."""
    crop: int = 24
    """The side of a crop, in input pixels."""
    schedule: Literal["inverse", "linear", "steps", "constant"] = "inverse"
    """The learning rate is divided by 1 + updates / decay-updates; or held for a fifth of the run
    and then taken to zero; or halved at each milestone; or left alone."""
    decay_updates: int = 2000
    """For the inverse schedule."""
    milestones: tuple[int, ...] = ()
    """For the steps schedule."""
    gradient_clip: float = 0.5
    """The largest norm of a gradient."""
    validation_crops: int = 70
    """How many fixed crops validation scores."""

    def check(self) -> None:
        if self.updates is not None and self.minutes is not None:
            raise PixelenvError("give updates or minutes, not both")
        for name, value in ((f.name, getattr(self, f.name)) for f in fields(self)):
            if isinstance(value, int | float):
                least, most = "above 0" if name in POSITIVE else "0 or more", MOST.get(name, 1e12)
                if not 0 <= value <= most or (name in POSITIVE and value == 0):
                    limit = f" and at most {most}" if name in MOST else ""
                    raise PixelenvError(f"{name} must be {least}{limit}, not {value}")
        side = self.crop * max(self.scales)
        for count in (self.batch, self.validation_crops):
            if count * side * side > MOST_PIXELS:
                raise PixelenvError(
                    f"{count} crops of {side}x{side} are past the limit of {MOST_PIXELS:,} pixels"
                )

    @property
    def scales(self) -> tuple[int, ...]:
        raise NotImplementedError


@dataclass(frozen=True)
class PolicyConfig(TrainConfig):
    scale: Literal[1, 2, 3, 4] = 4
    """1 restores without enlarging."""
    actions: tuple[str, ...] = (
        "minus-one",
        "keep",
        "plus-one",
        "espcn",
        "vdsr",
        "msrcnn",
        "sharpen",
    )
    """Names from `pixelenv actions`, ONNX files, or runs of `train backbone`."""
    network: str = "lean"
    """lean, router, paper, or one that a plug-in registers."""
    base: Literal["bicubic", "bilinear", "nearest"] = "bicubic"
    """How the input is first enlarged."""
    grey: float = 0.0
    """The share of crops that is turned grey."""
    text: float = 0.0
    """The share of crops that is drawn text in place of a photo."""
    reward: Literal["luma", "rgb"] = "luma"
    """What the squared error is taken on."""
    relative: bool = True
    """Divide each crop's rewards by its base's mean squared error."""
    reward_scale: float = 1.0
    """Rewards are multiplied by this."""
    price: float = 0.0
    """Subtracted from the reward for each unit of cost of the networks that run."""
    reuse: int = 16
    """Episodes that each crop serves, with its frozen networks' outputs."""
    lr: float = 3e-3
    """The policy's learning rate."""
    discount: float = 0.6
    """How much the next step's return counts."""
    entropy_weight: float = 0.002
    """How much the policy is paid to keep trying every action."""
    early_entropy: float = 0.04
    """Added to that weight at first, and halved every 500 updates of a worker."""
    value_weight: float = 0.02
    """The weight of the critic's loss."""

    def entropy_weight_at(self, updates: int) -> float:
        return self.entropy_weight + self.early_entropy * 0.5 ** (updates / 500)

    @property
    def scales(self) -> tuple[int, ...]:
        return (self.scale,)


@dataclass(frozen=True)
class A3CConfig(PolicyConfig):
    kind: ClassVar[str] = "a3c"

    workers: int | None = None
    """Default: one for each core, up to 8; on a GPU, 2."""
    threads: int | None = None
    """For each worker. Default: its share of the cores."""
    accumulate: int = 1
    """Batches in each update, for large ones in little memory."""
    estimate_weight: float = 0.2
    """The weight of a loss on `lean`'s estimate of the truth, which shows it which way to nudge."""
    hint_weight: float = 0.0
    """The weight of a loss that draws the first step towards whichever of the networks scores
    best in each region. It teaches what kind of input this is far sooner than rewards do."""
    finetune: bool = False
    """Also train the actions that have weights, from the VGG loss."""
    vgg: str = "vgg19"
    """vgg19 or vgg16 from the model hub, or a safetensors file."""
    pixel_weight: float = 0.0
    """The weight of the mean squared error beside the VGG loss."""
    backbone_lr: float = 1e-4
    """The learning rate of fine-tuning."""


@dataclass(frozen=True)
class PPOConfig(PolicyConfig):
    kind: ClassVar[str] = "ppo"

    epochs: int = 1
    """Passes over each batch of episodes."""
    minibatches: int = 2
    """Gradient steps in each pass."""
    clip_range: float = 0.2
    """How far one pixel's probability may move in an update."""


@dataclass(frozen=True)
class BackboneConfig(TrainConfig):
    kind: ClassVar[str] = "backbone"

    name: str = ""
    """A registered network."""
    options: dict[str, bool | int | str | tuple[str, ...]] = field(default_factory=dict)
    """The network's variant, as YAML: '{model: B}', '{blocks: 3}', '{assa: false}'."""
    inputs: Path | None = None
    """A folder of inputs, paired with the data by name, in place of a degradation."""
    validation_inputs: Path | None = None
    """The same for the validation folder."""
    scale: tuple[Literal[1, 2, 3, 4], ...] = (4, 2, 3)
    """The scales to train. The first gets half of each batch."""
    degradation: str = "clean"
    """clean, blur:0.4, motion:3, noise:15, jpeg:50, a chain such as blur:0.3+jpeg:80, or mixed."""
    batch: int = 16
    """Crops in each update. On a GPU the default is 64."""
    crop: int = 32
    """The side of a crop, in input pixels."""
    optimizer: Literal["muon", "adam"] = "muon"
    """Muon trains the dense layers, and leaves the rest to Adam."""
    lr: float | None = None
    """Default: 4e-3, or 1e-3 for a network that reads the base; a tenth of that with --init."""
    beta2: float = 0.99
    """Adam's second decay."""
    schedule: Literal["inverse", "linear", "steps", "constant"] = "linear"
    """As for a policy."""
    fft_weight: float = 2.0
    """The weight of the L1 distance of the spectra, beside the L1 loss."""
    fft_norm: Literal["ortho", "backward"] = "ortho"
    """An orthonormal transform, or an unscaled one."""
    rmse_weight: float = 1.0
    """The weight of each crop's root mean squared error."""
    synthetic: float = 0.1
    """The share of crops that are periodic patterns. None with paired inputs or --init."""
    swap_colours: float = 0.25
    """The share of crops whose red and blue swap. None with paired inputs or --init."""
    validation_crops: int = 48
    """How many fixed crops validation scores."""

    @property
    def scales(self) -> tuple[int, ...]:
        if not self.scale:
            raise PixelenvError("scale needs at least one value")
        return self.scale


CONFIGS: dict[str, type[TrainConfig]] = {c.kind: c for c in (A3CConfig, PPOConfig, BackboneConfig)}
