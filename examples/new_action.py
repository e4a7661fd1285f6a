"""Three kinds of action. Use them with `--plugin examples/new_action.py`."""

import cv2
from torch import nn

import pixelenv


@pixelenv.register_action("darken")
def darken(image):  # torch, (N, 3, H, W), RGB in [0, 1]
    return image * 0.98


@pixelenv.register_action("bilateral", reads="base", takes="float32")
def bilateral(image, scale):  # numpy, (H, W, 3)
    return cv2.bilateralFilter(image, 3 * scale + 1, sigmaColor=0.3, sigmaSpace=scale)


class Residual(nn.Conv2d):
    """It has weights, so `--finetune` and `train backbone` can train it."""

    def forward(self, image):
        return image + 0.01 * super().forward(image)


pixelenv.register_action("residual", Residual(3, 3, 5, padding=2), reads="base")
