"""Drawn images, of kinds that small sets of photos lack."""

import string

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

OVERSAMPLING = 2
PERIODS = (1.3, 10)
"""In input pixels. Below 2, stripes are too fine for the input to hold."""
LETTERS = list(
    string.ascii_lowercase * 3 + string.ascii_uppercase + string.digits + " " * 20 + ".,()"
)


def text_page(size: tuple[int, int], scale: int, rng: np.random.Generator) -> np.ndarray:
    """Lines of random letters, dark on light or light on dark, as (H, W, 3) uint8."""
    tints = rng.normal(0, 20, (2, 3)) * rng.integers(2, size=(2, 1))
    shades = (np.array([[rng.uniform(-10, 60)], [rng.uniform(190, 270)]]) + tints).clip(0, 255)
    paper, ink = (tuple(shade) for shade in rng.permutation(shades).astype(int).tolist())
    page, height = Image.new("RGB", size[::-1], paper), int(rng.integers(7, 20)) * scale
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(height)
    for top in range(-int(rng.integers(height)), size[0], round(height * rng.uniform(1.2, 1.8))):
        line = "".join(rng.choice(LETTERS, 3 * size[1] // height))
        pen.text((-int(rng.integers(height)), top), line, ink, font)
    return np.array(page)


def periodic_pattern(side: int, scale: int, rng: np.random.Generator) -> np.ndarray:
    """Stripes or a grid in perspective, as (side, side, 3) uint8. Networks alias without them."""
    axis = np.linspace(-0.5, 0.5, side * OVERSAMPLING, dtype=np.float32)
    x, y = axis[None], axis[:, None]
    tilt = rng.uniform(-0.5, 0.5, 2).tolist()
    depth = 1 + tilt[0] * x + tilt[1] * y
    index = np.zeros(depth.shape, np.uint8)
    for bit in range(rng.integers(1, 3)):
        angle = rng.uniform(0, np.pi)
        period = scale * np.exp(rng.uniform(*np.log(PERIODS))).item()
        duty = rng.uniform(0.15, 0.85)
        phase = (x * float(np.cos(angle)) + y * float(np.sin(angle))) / depth * (side / period)
        index += (phase - np.floor(phase) < duty).view(np.uint8) << bit
    colours = (
        (rng.uniform(0, 255, (4, 1)) + rng.normal(0, 25, (4, 3))).clip(0, 255).astype(np.uint8)
    )
    sharp = cv2.resize(colours.take(index, axis=0), (side, side), interpolation=cv2.INTER_AREA)
    return cv2.GaussianBlur(sharp, (0, 0), rng.uniform(0.3, 0.8) * scale / 4)
