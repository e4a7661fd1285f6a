"""What all our figures share."""

import base64
import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from pixelenv.atomic import replacing, write_text
from pixelenv.images.reading import to_8_bit

DPI = 170
PLOT_INCHES = 4.2
"""Narrow enough to read on a phone."""
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "text.parse_math": False,  # names are text, dollar signs and all
    "pdf.fonttype": 42,  # journals refuse Type 3
}


@contextmanager
def new_figure(width: float, height: float) -> Iterator[Figure]:
    """In inches. It leaves pyplot, and so the user's own figures, alone."""
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield Figure((width, height), DPI, layout="constrained")


def show(axes: Axes, image: np.ndarray, title: str = "", **options: Any) -> Any:
    axes.set(xticks=[], yticks=[], title=title)
    axes.spines[:].set(visible=True, linewidth=0.4, color="#888888")
    options.setdefault("interpolation", "nearest" if max(image.shape) < 160 else "auto")
    image = image.repeat(3, axis=2) if image.shape[2:] == (1,) else image
    return axes.imshow(image, **options)


def save_figure(figure: Figure, path: Path) -> Path:
    with replacing(path) as stream:
        figure.savefig(stream, format=path.suffix[1:], bbox_inches="tight")
    return path


def data_address(picture: Figure | np.ndarray) -> str:
    """A PNG that a page can hold within itself."""
    stream = io.BytesIO()
    if isinstance(picture, Figure):
        picture.savefig(stream, format="png", bbox_inches="tight")
    else:
        Image.fromarray(to_8_bit(picture)).save(stream, "PNG", compress_level=3)
    return "data:image/png;base64," + base64.b64encode(stream.getvalue()).decode()


def write_page(template: str, path: Path, **values: Any) -> Path:
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return write_text(path, pages.get_template(template).render(values))
