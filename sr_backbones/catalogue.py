"""The shipped networks: how each is built, what it costs, and where its weights are."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import nn

from pixelenv.sr_backbones.adfsr import ADFSR
from pixelenv.sr_backbones.drfan import DRFAN
from pixelenv.sr_backbones.edsr_lite import EDSRLite
from pixelenv.sr_backbones.espcn import ESPCN
from pixelenv.sr_backbones.layers import SCALES
from pixelenv.sr_backbones.msrcnn import MSRCNN
from pixelenv.sr_backbones.srcnn import SRCNN, SRCNNPerScale
from pixelenv.sr_backbones.vdsr import VDSR

WEIGHTS = Path(__file__).parent / "weights"
RESTORING = (1, *SCALES)


@dataclass(frozen=True)
class Backbone:
    build: Callable[..., nn.Module]
    gmac: float
    """Billions of multiply-adds to make 1280x720 at x4."""
    scales: tuple[int, ...] = SCALES
    enlarges: bool = True
    """It reads the input and is told the scale; otherwise it refines an enlargement."""
    lighter: str | None = None
    """A cheaper network for the same kind of input."""
    int8: bool = True
    """It may run in int8, if it has such a form. Deblurring would amplify the rounding."""
    meets_aliasing: bool = False
    """It is for input that may not have been filtered, whose stripes may have a false period."""


BACKBONES = {
    "espcn": Backbone(ESPCN, 2.1),
    "vdsr": Backbone(VDSR, 615, enlarges=False, lighter="edsr-lite"),
    "msrcnn": Backbone(MSRCNN, 359, enlarges=False, lighter="edsr-lite"),
    "srcnn": Backbone(SRCNN, 18, enlarges=False),
    "srcnn-per-scale": Backbone(SRCNNPerScale, 18, enlarges=False),
    "edsr-lite": Backbone(EDSRLite, 13),
    "drfan": Backbone(DRFAN, 78, lighter="edsr-lite"),
    "adfsr": Backbone(ADFSR, 30, lighter="edsr-lite"),
}
# Light and heavy twins for each kind of input, with the scales that they were trained at.
KINDS: dict[str, tuple[int, ...]] = {"robust": RESTORING, "wild": RESTORING, "blur": RESTORING}
KINDS |= {"area": SCALES, "soft": SCALES, "alias": SCALES}
for _kind, _scales in KINDS.items():
    _light = f"edsr-lite-{_kind}"
    _twin = partial(Backbone, scales=_scales, meets_aliasing=_kind in ("wild", "alias"))
    BACKBONES[_light] = _twin(partial(EDSRLite, scales=_scales), 13, int8=_kind != "blur")
    BACKBONES[f"adfsr-{_kind}"] = _twin(partial(ADFSR, scales=_scales), 30, lighter=_light)
BACKBONES["edsr-lite-camera"] = Backbone(partial(EDSRLite, scales=(4,)), 13, (4,))
BACKBONES["edsr-tiny-wild"] = Backbone(
    partial(EDSRLite, scales=RESTORING, width=32, depth=4), 5.1, RESTORING, meets_aliasing=True
)


def weights_file(name: str) -> Path:
    return WEIGHTS / f"{name}.safetensors"


@cache
def weights_hash(name: str) -> str:
    return hashlib.sha256(weights_file(name).read_bytes()).hexdigest()


def pretrained(name: str) -> nn.Module:
    """A new float32 copy of a shipped network."""
    with torch.random.fork_rng(devices=[]):  # loading must not move the caller's random stream
        network = BACKBONES[name].build()
    network.load_state_dict(load_file(weights_file(name)))
    return network.eval()
