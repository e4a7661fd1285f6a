"""LPIPS (Zhang et al. 2018), version 0.1 on VGG-16, for each pixel or for a whole image."""

from functools import cache
from importlib.util import find_spec
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from pixelenv.errors import PixelenvError
from pixelenv.hardware import move, reduced_precision
from pixelenv.perception.vgg import load_features, normalised
from pixelenv.pth import read_pth

STAGES = ((64, 2), (128, 2), (256, 3), (512, 3), (512, 3))
"""VGG-16's, as (channels, convolutions)."""
LEAST_SIDE = 16


class LPIPS(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.features, self.ends, given = nn.Sequential(), [], 3
        for channels, count in STAGES:
            for _ in range(count):
                self.features.extend([nn.Conv2d(given, channels, 3, padding=1), nn.ReLU(True)])
                given = channels
            self.ends.append(len(self.features))
            self.features.append(nn.MaxPool2d(2))
        heads = read_pth(_heads_file())
        load_features(self, "vgg16")
        self.heads = nn.ParameterList(heads[f"lin{i}.model.1.weight"] for i in range(len(STAGES)))
        self.requires_grad_(False)

    @torch.no_grad()
    def describe(self, image: Tensor) -> list[Tensor]:
        """Each stage's features, of unit length at each place."""
        if min(image.shape[2:]) < LEAST_SIDE:
            raise PixelenvError(f"LPIPS needs images of {LEAST_SIDE} pixels a side or more")
        move(self, image.device)
        x, stages = normalised(image), []
        with reduced_precision(image.device):
            for start, end in zip([0, *self.ends], self.ends, strict=False):
                x = self.features[start:end](x)
                stages.append(x)
        return [F.normalize(stage.float(), eps=1e-10) for stage in stages]

    def distances(self, image: Tensor, truth: list[Tensor]) -> list[Tensor]:
        """For each stage, (N, 1, h, w). `truth` is already described."""
        stages = zip(self.describe(image), truth, self.heads, strict=True)
        return [F.conv2d((ours - theirs).square_(), head) for ours, theirs, head in stages]

    def map(self, image: Tensor, truth: list[Tensor]) -> Tensor:
        """(N, H, W)."""
        stages = self.distances(image, truth)
        return torch.cat(
            [F.interpolate(s, image.shape[2:], mode="bilinear") for s in stages], 1
        ).sum(1)

    def forward(self, image: Tensor, truth: Tensor) -> Tensor:
        return torch.stack([s.mean() for s in self.distances(image, self.describe(truth))]).sum()


@cache
def shared_lpips() -> LPIPS:
    with torch.inference_mode(False), torch.random.fork_rng(devices=[]):
        return LPIPS()


def _heads_file() -> Path:
    """The authors' linear layers, which torchmetrics ships. Its own LPIPS needs torchvision."""
    package = find_spec("torchmetrics")
    if package is None or package.origin is None:
        raise PixelenvError("LPIPS needs pixelenv's `lpips` extra")
    return Path(package.origin).parent / "functional/image/lpips_models/vgg.pth"
