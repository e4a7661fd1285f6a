"""The VGG loss of PixelCraftSR, equation 9: the mean squared distance of conv2_2 features."""

from pathlib import Path

import torch
import torch.nn.functional as F
from safetensors import SafetensorError, safe_open
from torch import Tensor, nn

from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import reduced_precision

HUB = {"vgg19": "timm/vgg19.tv_in1k", "vgg16": "timm/vgg16.tv_in1k"}
IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class VGGDistance(nn.Module):
    """VGG-16 and VGG-19 are alike up to conv2_2, and only those four layers are read.

    The features are taken after that layer's ReLU, as in the work that the paper cites for it.
    """

    def __init__(self, source: str = "vgg19") -> None:
        super().__init__()
        self.features = nn.Sequential(
            *(nn.Conv2d(3, 64, 3, padding=1), nn.ReLU(inplace=True)),
            *(nn.Conv2d(64, 64, 3, padding=1), nn.ReLU(inplace=True)),
            nn.MaxPool2d(2, ceil_mode=True),
            *(nn.Conv2d(64, 128, 3, padding=1), nn.ReLU(inplace=True)),
            *(nn.Conv2d(128, 128, 3, padding=1), nn.ReLU(inplace=True)),
        )
        load_features(self, source)
        self.requires_grad_(False)

    def describe(self, image: Tensor) -> Tensor:
        with reduced_precision(image.device):
            return self.features(normalised(image)).float()

    def forward(self, image: Tensor, truth: Tensor) -> Tensor:
        return F.mse_loss(self.describe(image), self.describe(truth))


def normalised(image: Tensor) -> Tensor:
    mean, deviation = image.new_tensor([IMAGENET_MEAN, IMAGENET_DEVIATION])[..., None, None]
    return ((image - mean) / deviation).contiguous(memory_format=torch.channels_last)


def load_features(network: nn.Module, source: str) -> None:
    """Reads only the layers that the network has."""
    path = _download(source) if source in HUB else Path(source).expanduser()
    try:
        with safe_open(path, "pt") as file:
            network.load_state_dict({name: file.get_tensor(name) for name in network.state_dict()})
    except (SafetensorError, OSError, RuntimeError) as error:
        raise PixelenvError(
            f"--vgg takes vgg19, vgg16 or a safetensors file with features.0, 2, 5 and 7, "
            f"and {path} is none of them: {one_line(error)}"
        ) from None


def _download(name: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(HUB[name], "model.safetensors")
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(HUB[name], "model.safetensors")
        )
    except Exception as error:  # the hub's client raises many kinds, and all mean the same here
        other = next(key for key in HUB if key != name)
        raise PixelenvError(
            f"cannot get {HUB[name]} from huggingface.co ({type(error).__name__}): try --vgg "
            f"{other}, or download its model.safetensors elsewhere and pass --vgg FILE"
        ) from error
