"""The ADFSR paper's three analyses, for any backbone."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import torch
from matplotlib.patches import Rectangle
from torch import Tensor, nn

from pixelenv.actions.action import Action
from pixelenv.atomic import replacing, write_text
from pixelenv.errors import PixelenvError, unknown
from pixelenv.hardware import precision
from pixelenv.images.resize import gaussian_blur
from pixelenv.images.tensors import to_array
from pixelenv.pictures.figures import new_figure, save_figure, show
from pixelenv.task.scene import Scene
from pixelenv.task.task import Task

INPUT_SIDE = 96
PATCH = 16
"""The side of the attributed patch, in output pixels."""
PATH_STEPS = 12
PATH_SIGMA = 1.2


def _output(action: Action, image: Tensor, scale: int) -> Tensor:
    scene = Scene(Task((action,), scale), image)
    return scene.run(action, *scene.read_by(action))


def _gradient(action: Action, image: Tensor, scale: int, measure: Any) -> Tensor:
    image = image.detach().requires_grad_()
    return torch.autograd.grad(measure(_output(action, image, scale)), image)[0]


def receptive_field(action: Action, image: Tensor, scale: int) -> np.ndarray:
    """How much each input pixel moves the central output pixel (Luo et al. 2016), as the mean
    over the image's four mirror images. The largest is 1."""
    images = torch.cat([image.flip(axes) for axes in ((), (2,), (3,), (2, 3))])
    row, column = (side // 2 * scale + scale // 2 for side in image.shape[2:])
    field = (
        _gradient(action, images, scale, lambda out: out[..., row, column].sum()).abs().mean((0, 1))
    )
    return (field / field.max().clamp_min(1e-30)).cpu().numpy()


def attribution(action: Action, image: Tensor, scale: int) -> np.ndarray:
    """The local attribution map (Gu and Dong 2021): the gradient of the central patch's edge
    strength, integrated along a path from a blurred input to the real one. The largest is 1."""
    top, left = (max(side * scale - PATCH, 0) // 2 for side in image.shape[2:])

    def edges(out: Tensor) -> Tensor:
        patch = out[..., top : top + PATCH, left : left + PATCH].mean(1)
        return (
            (patch.diff(dim=1)[..., :-1].square() + patch.diff(dim=2)[:, :-1].square() + 1e-12)
            .sqrt()
            .sum()
        )

    sigmas = np.linspace(PATH_SIGMA, 0, PATH_STEPS + 1)[:-1]
    path = torch.cat([*(gaussian_blur(image, sigma) for sigma in sigmas), image])
    steps = zip(path[:-1].split(1), path[1:].split(1), strict=True)
    total = sum(
        (_gradient(action, (a + b) / 2, scale, edges) * (b - a) for a, b in steps),
        torch.zeros_like(image),
    )
    weight = total[0].sum(0).abs()
    return (weight / weight.max().clamp_min(1e-30)).cpu().numpy()


def diffusion_index(weights: np.ndarray) -> float:
    """100 x (1 - the Gini coefficient): 100 if all pixels count alike, near 0 if one does."""
    ordered = np.sort(weights.ravel().astype(float))
    count = len(ordered)
    if not ordered.any():
        return 0.0
    return float(
        100 * (1 - (2 * np.arange(1, count + 1) - count - 1) @ ordered / (count * ordered.sum()))
    )


def layer_features(action: Action, image: Tensor, scale: int) -> dict[str, Tensor]:
    """Each layer's map of features, as (channels, H, W), in the order that they are made."""
    assert action.module is not None
    sizes = {tuple(image.shape[2:]), (image.shape[2] * scale, image.shape[3] * scale)}
    features: dict[str, Tensor] = {}

    def keep(name: str, module: nn.Module) -> Any:
        def hook(_module: nn.Module, _inputs: object, out: object) -> None:
            if name and isinstance(out, Tensor) and out.ndim == 4:
                # DRFAN's blocks keep their channels last.
                last = out.shape[1:3] in sizes and out.stride(3) == 1 and out.shape[2:] not in sizes
                if last or out.shape[2:] in sizes:
                    features[name] = (out[0].permute(2, 0, 1) if last else out[0]).clone()

        return module.register_forward_hook(hook)

    hooks = [keep(name, module) for name, module in action.module.named_modules()]
    try:
        with torch.no_grad():
            _output(action, image, scale)
    finally:
        for handle in hooks:
            handle.remove()
    return features


def power_spectrum(features: Tensor) -> np.ndarray:
    """The mean over the channels, each without its mean, with frequency zero in the middle."""
    spectrum = torch.fft.fft2(features - features.mean((1, 2), keepdim=True), norm="ortho")
    return torch.fft.fftshift(spectrum.abs().square().mean(0)).cpu().numpy()


def write_analysis(
    action: Action,
    image: Tensor,
    scale: int,
    layer: str | None,
    summary_file: Path,
    arrays_file: Path,
    picture: Path,
) -> dict[str, Any]:
    if action.module is None:
        raise PixelenvError(
            f"'{action.name}' is not a torch network, so there is nothing to analyse"
        )
    with precision("float32"), torch.enable_grad():
        features = layer_features(action, image, scale)
        trunk = [name for name in features if not name.startswith("tail")] or list(features)
        layer = layer or (trunk[-1] if trunk else "")
        if layer not in features:
            raise unknown("layer", layer, [name for name in features if name.count(".") < 3][:40])
        maps = {
            "receptive_field": receptive_field(action, image, scale),
            "attribution": attribution(action, image, scale),
            "power_spectrum": power_spectrum(features[layer]),
        }
    index = diffusion_index(maps["attribution"])
    summary = {"backbone": action.name, "scale": scale, "layer": layer, "diffusion_index": index}
    write_text(summary_file, json.dumps(summary | {"layers": list(features)}, indent=2) + "\n")
    with replacing(arrays_file) as stream:
        np.savez(stream, allow_pickle=False, **maps)
    return summary | {"picture": _draw(image, maps, summary, picture)}


def _draw(image: Tensor, maps: dict[str, np.ndarray], summary: dict[str, Any], path: Path) -> Path:
    height, width = image.shape[2:]
    side = PATCH / summary["scale"]
    with new_figure(12.5, 3.1) as figure:
        source, field, weights, spectrum = figure.subplots(1, 4)
        figure.suptitle(f"{summary['backbone']} at x{summary['scale']}")
        show(source, to_array(image[0]), "input, and the attributed patch")
        corner = ((width - side - 1) / 2, (height - side - 1) / 2)
        source.add_patch(Rectangle(corner, side, side, fill=False, color="red"))
        power = maps["power_spectrum"]
        panels = (
            (field, maps["receptive_field"], "effective receptive field", "Greens"),
            (
                weights,
                maps["attribution"],
                f"local attribution, DI {summary['diffusion_index']:.2f}",
                "Reds",
            ),
            (
                spectrum,
                power / max(power.max(), 1e-30),
                f"power spectrum of {summary['layer']}",
                "viridis",
            ),
        )
        for axes, values, title, colours in panels:
            drawn = show(axes, np.log10(values.clip(1e-4)), title, cmap=colours, vmin=-4, vmax=0)
            figure.colorbar(drawn, ax=axes, shrink=0.8, ticks=range(-4, 1), format="1e{x:.0f}")
        return save_figure(figure, path)
