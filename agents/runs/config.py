"""The settings of each trainer. One definition gives the flags, the presets and the help."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field

from pixelenv.errors import PixelenvError
from pixelenv.settings import (
    Channels,
    Count,
    FromText,
    OneOrMore,
    Positive,
    Scale,
    Share,
    Steps,
    Weight,
)

DEFAULT_MINUTES = 5.0
MOST_PIXELS = 100_000_000
"""In a batch, or in the validation crops."""

Batch = Annotated[int, Field(gt=0, le=65_536)]
Side = Annotated[int, Field(gt=0, le=4096)]
Processes = Annotated[int, Field(gt=0, le=512)]
ValidationCrops = Annotated[int, Field(gt=0, le=10_000)]
Names = Annotated[tuple[str, ...], OneOrMore]
Schedule = Literal["inverse", "linear", "steps", "constant"]


@dataclass(frozen=True)
class TrainConfig:
    kind: ClassVar[str]
    default_degradation: ClassVar[str]

    data: Path | None = None
    """A folder of true images. Default: the embedded photos."""
    validation: Path | None = None
    """A folder of images to validate on. Default: a tenth of the data, held out."""
    inputs: Path | None = None
    """A folder of real inputs, paired with the data by name. They replace the degradation or, if
    one is named too, make up the share `real` of the crops."""
    validation_inputs: Path | None = None
    """The same for the validation folder."""
    real_pairs: Path | None = None
    """A folder that holds `inputs` and `truths`, to mix in beside the degraded data."""
    degradation: str | None = None
    """clean, blur:0.4, resize:area, noise:15, jpeg:50, a chain such as blur:0.3+jpeg:80, mixed or
    wild. Default: mixed for a policy, and clean for a backbone."""
    updates: Count | None = None
    """Stop when the run has made this many updates in all."""
    minutes: Positive | None = None
    """Stop when the run has lasted this long in all. With neither limit: 5 minutes."""
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    """Fixes the first weights, the crops and the sampled actions."""
    init: str | None = None
    """Weights to start from: a run, a checkpoint, or the name of shipped ones."""
    freeze: Names = ()
    """Layers of these names keep their weights."""
    batch: Batch = 4
    """Crops in each worker's batch. On a GPU the default is 64."""
    crop: Side = 24
    """The side of a crop, in input pixels."""
    grey: Share = 0.0
    """The share of crops that is turned grey."""
    text: Share = 0.0
    """The share of crops that is drawn text in place of a photo."""
    soft: Share = 0.0
    """The share of crops whose truth is softened, as a photo that is out of focus is."""
    real: Share = 0.05
    """The share of crops that comes from real pairs, when they are mixed with a degradation."""
    schedule: Schedule = "inverse"
    """The learning rate is divided by 1 + updates / decay-updates; or held for a fifth of the run
    and then taken to zero; or halved at each milestone; or left alone."""
    decay_updates: Count = 2000
    """For the inverse schedule."""
    milestones: Annotated[tuple[int, ...], OneOrMore] = ()
    """For the steps schedule."""
    gradient_clip: Positive = 0.5
    """The largest norm of a gradient."""
    validation_crops: ValidationCrops = 70
    """How many fixed crops validation scores."""
    validate_every: Count | None = None
    """Updates between validations. Default: every 15 seconds, or less often if they are slow."""

    def check(self) -> None:
        """The limits that concern several settings."""
        if self.updates is not None and self.minutes is not None:
            raise PixelenvError("give updates or minutes, not both")
        if self.inputs and not self.data:
            raise PixelenvError("--inputs are paired with true images: name those with --data")
        if self.validation_inputs and not self.validation:
            raise PixelenvError("--validation-inputs need their true images, in --validation")
        side = self.crop * max(self.scales)
        for count in (self.batch, self.validation_crops):
            if count * side * side > MOST_PIXELS:
                raise PixelenvError(
                    f"{count} crops of {side}x{side} are past the limit of {MOST_PIXELS:,} pixels"
                )

    @property
    def scales(self) -> tuple[int, ...]:
        raise NotImplementedError

    @property
    def is_mostly_supervised(self) -> bool:
        """Such training uses up crops far faster than episodes do."""
        return True

    def task_settings(self) -> dict[str, Any]:
        """Those that define the task, as `make_task` takes them."""
        if self.inputs and self.degradation in (None, "clean"):
            return {"inputs": self.inputs, "degradation": None}
        return {"inputs": self.inputs, "degradation": self.degradation or self.default_degradation}


@dataclass(frozen=True)
class PolicyConfig(TrainConfig):
    default_degradation: ClassVar[str] = "mixed"

    scale: Scale = 4
    """From 1 to 4. 1 restores without enlarging."""
    actions: Names = ("minus-one", "keep", "plus-one", "espcn", "vdsr", "msrcnn", "sharpen")
    """Names from `pixelenv actions`, model files, runs of `train backbone`, or blends such as
    espcn@0.5."""
    steps: Steps = 5
    """The length of an episode, from 1 to 64."""
    channels: Channels = 3
    """1 trains on grey images."""
    clip: bool = True
    """Keep the input and the current image between black and white."""
    network: str = "lean"
    """mixer, lean, router, blind-router, effort-router, light-router, unet, gaussian-unet, paper,
    or one that a plug-in registers. Unless one is named, a3c takes mixer where the task suits it.
    With mixer, the preset of that name replaces some of these defaults."""
    base: Literal["bicubic", "bilinear", "nearest"] = "bicubic"
    """How the input is first enlarged."""
    reward: str = "luma"
    """The error whose fall is paid: the squared error of luma or rgb; or ssim or lpips."""
    relative: bool = True
    """Divide each crop's rewards by its base's mean squared error."""
    reward_scale: Weight = 1.0
    """Rewards are multiplied by this."""
    price: Weight = 0.0
    """Subtracted from the reward for each unit of cost of the networks that run."""
    synthetic: Share = 0.0
    """The share of crops that are periodic patterns, whose aliasing misleads the networks."""
    reuse: Count = 16
    """Episodes that each crop serves, with its frozen networks' outputs."""
    lr: Positive = 3e-3
    """The policy's learning rate."""
    discount: Share = 0.6
    """How much the next step's return counts."""
    entropy_weight: Weight = 0.002
    """How much the policy is paid to keep trying every action."""
    early_entropy: Weight = 0.04
    """Added to that weight at first, and then faded out."""
    entropy_half_life: Count = 1000
    """The updates in which the early entropy weight halves."""
    value_weight: Weight = 0.02
    """The weight of the critic's loss."""

    def entropy_weight_at(self, updates: int) -> float:
        return self.entropy_weight + self.early_entropy * 0.5 ** (updates / self.entropy_half_life)

    @property
    def scales(self) -> tuple[int, ...]:
        return (self.scale,)

    @property
    def is_mostly_supervised(self) -> bool:
        return False

    def task_settings(self) -> dict[str, Any]:
        names = ("actions", "scale", "steps", "channels", "clip", "base")
        names += ("reward", "relative", "price")  # type: ignore[assignment]
        return super().task_settings() | {name: getattr(self, name) for name in names}


@dataclass(frozen=True)
class A3CConfig(PolicyConfig):
    kind: ClassVar[str] = "a3c"

    workers: Processes | None = None
    """Default: one for each core, up to 8; on a GPU, 2."""
    threads: Processes | None = None
    """For each worker. Default: its share of the cores."""
    accumulate: Count = 1
    """Batches in each update, for large ones in little memory."""
    optimizer: Literal["adam", "muon"] = "adam"
    """Muon trains the policy's dense layers, and leaves the rest to Adam."""
    estimate_weight: Weight = 0.2
    """The weight of a supervised loss on what the network estimates about the truth."""
    unplayed: Annotated[int, Field(ge=0, le=65_536)] = 0
    """More crops in each batch that serve only that loss, and so cost no episode."""
    hint_weight: Weight = 0.0
    """The weight of a loss that draws the first step towards whichever of the networks scores
    best in each region. It teaches what kind of input this is far sooner than rewards do."""
    caution: Weight = 0.0
    """In that loss, how much more a decibel counts once it is below bicubic."""
    worth_weight: Weight = 0.1
    """The weight of the loss from which a router learns where a heavy action is worth its
    time, over a range of prices. `upscale --effort` follows what it learns."""
    finetune: bool = False
    """Also train the actions that have weights, from the VGG loss and the pixel loss."""
    vgg: str = "vgg19"
    """vgg19 or vgg16 from the model hub, or a safetensors file."""
    vgg_weight: Weight = 1.0
    """The weight of the VGG loss. With 0, no VGG is needed."""
    pixel_weight: Weight = 0.0
    """The weight of the mean squared error beside the VGG loss."""
    backbone_lr: Weight = 1e-4
    """The learning rate of fine-tuning."""

    @property
    def is_mostly_supervised(self) -> bool:
        return self.unplayed > 0


@dataclass(frozen=True)
class PPOConfig(PolicyConfig):
    kind: ClassVar[str] = "ppo"

    entropy_half_life: Count = 500
    """The updates in which the early entropy weight halves."""
    epochs: Count = 1
    """Passes over each batch of episodes."""
    minibatches: Count = 2
    """Gradient steps in each pass."""
    clip_range: Positive = 0.2
    """How far one pixel's probability may move in an update."""


@dataclass(frozen=True)
class BackboneConfig(TrainConfig):
    kind: ClassVar[str] = "backbone"
    default_degradation: ClassVar[str] = "clean"

    name: str = ""
    """A registered network."""
    options: dict[str, Annotated[int | bool | str | tuple[str, ...], FromText]] = field(
        default_factory=dict
    )
    """The network's variant, as YAML: '{model: B}', '{blocks: 3}', '{assa: false}'."""
    scale: Annotated[tuple[Scale, ...], OneOrMore, Field(min_length=1)] = (4, 2, 3)
    """The scales to train. The first gets every other update, and the rest take turns."""
    batch: Batch = 16
    """Crops in each update. On a GPU the default is 64."""
    crop: Side = 32
    """The side of a crop, in input pixels."""
    jitter: Annotated[int, Field(ge=0, le=64)] = 0
    """Crops are cut this much larger and trimmed at random once degraded, so that a network
    cannot tell where JPEG's blocks lie from the crop's border."""
    reuse: Count = 1
    """Updates that each batch serves. A GPU learns from crops faster than a CPU degrades them."""
    optimizer: Literal["muon", "adam"] = "muon"
    """Muon trains the dense layers, and leaves the rest to Adam."""
    lr: Positive | None = None
    """Default: 4e-3, or 1e-3 for a network that reads the base; a tenth of that with --init."""
    beta2: Annotated[float, Field(ge=0, lt=1)] = 0.99
    """Adam's second decay."""
    schedule: Schedule = "linear"
    """As for a policy."""
    l1_weight: Weight = 1.0
    """The weight of the mean absolute error."""
    fft_weight: Weight = 2.0
    """The weight of the L1 distance of the spectra, beside the L1 loss."""
    fft_norm: Literal["ortho", "backward"] = "ortho"
    """An orthonormal transform, or an unscaled one."""
    rmse_weight: Weight = 1.0
    """The weight of each crop's root mean squared error."""
    luma_weight: Weight = 0.0
    """The same for luma alone, which PSNR is usually taken on."""
    compile: bool = False
    """Run torch.compile on the network's blocks. It needs a C++ compiler and a minute or two."""
    synthetic: Share | None = None
    """The share of crops that are periodic patterns. Default: 0.1, or none with --init."""
    swap_colours: Share | None = None
    """The share of crops whose red and blue swap. Default: 0.25, or none with --init."""
    validation_crops: ValidationCrops = 48
    """How many fixed crops validation scores."""

    @property
    def scales(self) -> tuple[int, ...]:
        return self.scale


CONFIGS: dict[str, type[TrainConfig]] = {c.kind: c for c in (A3CConfig, PPOConfig, BackboneConfig)}
