"""The actions that come with the package, registered as a user's would be."""

from collections.abc import Callable
from functools import partial

from torch import Tensor

from pixelenv.actions import filters
from pixelenv.actions.registry import register_action, registering_from
from pixelenv.images.resize import enlarge, gaussian_blur
from pixelenv.sr_backbones.catalogue import BACKBONES, pretrained

SEVEN = ("minus-one", "keep", "plus-one", "espcn", "vdsr", "msrcnn", "sharpen")
LEVEL = 1 / 255

# The seven have Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = {
    "minus-one": "#0072B2",
    "keep": "#DDDDDD",
    "plus-one": "#D55E00",
    "espcn": "#F0E442",
    "vdsr": "#009E73",
    "msrcnn": "#CC79A7",
    "sharpen": "#56B4E9",
    "gaussian": "#000000",
    "gaussian-0.5": "#F0E442",
    "gaussian-1.5": "#E69F00",
    "bilateral-0.1": "#009E73",
    "bilateral-1.0": "#56B4E9",
    "median-5": "#CC79A7",
    "box-5": "#000000",
    "bicubic": "#888888",
    "srcnn": "#999933",
    "edsr-lite": "#88EEDD",
    "edsr-lite-robust": "#882255",
    "drfan": "#664411",
    "adfsr": "#E69F00",
    "adfsr-robust": "#332288",
    "srcnn-per-scale": "#777711",
    "edsr-lite-wild": "#44AA99",
    "edsr-lite-blur": "#AA4499",
    "edsr-lite-area": "#DDCC77",
    "edsr-lite-soft": "#FFCCCC",
    "edsr-lite-alias": "#EE6677",
    "edsr-lite-camera": "#66CCEE",
    "edsr-tiny-wild": "#117733",
    "adfsr-wild": "#4477AA",
    "adfsr-blur": "#AA3377",
    "adfsr-area": "#EEDD88",
    "adfsr-soft": "#BBAAEE",
    "adfsr-alias": "#CC3311",
}


def keep(image: Tensor) -> Tensor:
    return image


def nudge(image: Tensor, by: float) -> Tensor:
    return image + by


def sharpen(image: Tensor, scale: int) -> Tensor:
    return image.lerp(gaussian_blur(image, scale / 2), -0.1)


def _register_filters() -> None:
    with_margins: dict[str, tuple[Callable[..., Tensor], int]] = {
        "minus-one": (partial(nudge, by=-LEVEL), 0),
        "keep": (keep, 0),
        "plus-one": (partial(nudge, by=LEVEL), 0),
        "sharpen": (sharpen, 1),  # two of its sigmas
        "gaussian": (partial(gaussian_blur, sigma=0.5), 2),
        "gaussian-0.5": (partial(filters.gaussian, sigma=0.5), filters.REACH),
        "gaussian-1.5": (partial(filters.gaussian, sigma=1.5), filters.REACH),
        "bilateral-0.1": (partial(filters.bilateral, sigma=0.1), filters.REACH),
        "bilateral-1.0": (partial(filters.bilateral, sigma=1.0), filters.REACH),
        "median-5": (filters.median, filters.REACH),
        "box-5": (filters.box, filters.REACH),
    }
    for name, (function, margin) in with_margins.items():
        _register(name, function, colour=COLOURS[name], margin=margin)
    _register("bicubic", enlarge, reads="input", colour=COLOURS["bicubic"], margin=2)


def _register_networks() -> None:
    for name, backbone in BACKBONES.items():
        register = partial(
            _register,
            function=partial(pretrained, name),
            lazy=True,
            colour=COLOURS[name],
            scales=backbone.scales,
            channels=3,
            cost=backbone.gmac,
            bfloat16=True,
            backbone=name,
        )
        register(name, reads="input" if backbone.enlarges else "base", lighter=backbone.lighter)
        if not backbone.enlarges:
            register(f"{name}-current", reads="current")  # as in PixelCraftSR


_register = partial(register_action, in_place=False, mend=True)
with registering_from("built-in"):
    _register_filters()
    _register_networks()
