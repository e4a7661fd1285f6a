"""An episode on one sheet, as a before and after, and as an animation."""

from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.patches import Patch
from PIL import Image, ImageColor, ImageDraw, ImageFont

from pixelenv.actions.colours import paint, palette
from pixelenv.atomic import replacing
from pixelenv.images.reading import Photo, to_8_bit
from pixelenv.images.writing import write_photo
from pixelenv.pictures.figures import new_figure, save_figure, show
from pixelenv.pictures.trace import Trace

PANEL_INCHES = 1.9
REWARD_COLOURS = colormaps["PuOr"]
FRAME_SIDE = 384
FRAME_MILLISECONDS = 900


def reward_limit(rewards: np.ndarray) -> float:
    return max(float(np.percentile(np.abs(rewards), 98, axis=(1, 2)).max()), 1e-6)


def paint_rewards(rewards: np.ndarray) -> np.ndarray:
    """On a square-root scale: the first step's rewards are many times those of the nudges."""
    signed = np.sign(rewards) * np.sqrt(np.abs(rewards) / reward_limit(rewards))
    return REWARD_COLOURS(signed / 2 + 0.5, bytes=True)[..., :3]


def draw_sheet(story: Trace, path: Path) -> Path:
    """A column for each step: the image, the action map and, if the truth is known, the rewards."""
    height, width = story.choices.shape[1:]
    aspect = float(np.clip(height / width, 0.25, 3.0))
    panel = PANEL_INCHES / aspect**0.4  # a wide image gets wider panels, and a tall one narrower
    rows, columns = 2 if story.rewards is None else 3, story.steps + 1
    per_line = max(min(len(story.actions), int(columns * 1.2), 8), 1)
    legend_lines = -(-len(story.actions) // per_line)
    size = (
        columns * panel + 1.1,
        rows * (panel * aspect + 0.1) + 0.75 + 0.2 * legend_lines,
    )
    with new_figure(*size) as figure:
        grid = figure.subplots(rows, columns)
        figure.suptitle(story.title)
        for step, image in enumerate(story.images):
            score = f": {story.psnr[step]:.2f} dB" if story.psnr else ""
            show(grid[0, step], image, (f"step {step}" if step else "base") + score)
        for axes, painted in zip(grid[1, 1:], paint(story.choices, story.actions), strict=True):
            show(axes, painted)
        _draw_shares(grid[1, 0], story, aspect)
        grid[0, 0].set_ylabel("image")
        grid[1, 1].set_ylabel("action")
        if story.rewards is not None and story.truth is not None:
            show(grid[2, 0], story.truth)
            for axes, painted in zip(grid[2, 1:], paint_rewards(story.rewards), strict=True):
                show(axes, painted)
            grid[2, 0].set_ylabel("truth")
            grid[2, 1].set_ylabel("reward")
            limit, ticks = reward_limit(story.rewards), [-1, -0.5, 0, 0.5, 1]
            bar = figure.colorbar(
                ScalarMappable(Normalize(-1, 1), REWARD_COLOURS),
                cax=grid[2, -1].inset_axes((1 + 0.06 / panel, 0, 0.1 / panel, 1)),
            )
            bar.set_ticks(
                ticks,
                labels=[f"{tick * abs(tick) * limit:+.1g}" if tick else "0" for tick in ticks],
                size=7,
            )
        patches = [
            Patch(facecolor=colour, edgecolor="#555555", linewidth=0.4, label=action.name)
            for action, colour in zip(story.actions, palette(story.actions), strict=True)
        ]
        figure.legend(handles=patches, loc="outside lower center", ncols=per_line)
        return save_figure(figure, path)


def _draw_shares(axes: Axes, story: Trace, aspect: float) -> None:
    steps, percent = np.arange(1, story.steps + 1), 100 * story.shares
    for share, top, colour in zip(
        percent.T, percent.cumsum(1).T, palette(story.actions), strict=True
    ):
        axes.bar(steps, share, bottom=top - share, color=colour, width=0.85)
    axes.set(
        xticks=steps,
        yticks=[0, 50, 100],
        ylim=(0, 100),
        ylabel="% of pixels",
        box_aspect=aspect * 0.9,
    )
    axes.tick_params(labelsize=7, length=2, pad=1)


def draw_comparison(story: Trace, path: Path) -> Path:
    """The base and the result side by side, pixel for pixel."""
    gap = np.ones((story.images.shape[1], 6, 3), np.float32)
    write_photo(path, Photo(to_8_bit(np.hstack([story.images[0], gap, story.images[-1]]))))
    return path


def draw_animation(story: Trace, path: Path) -> Path:
    """The image beside its action map, over a legend."""
    height, width = story.choices.shape[1:]
    zoom = FRAME_SIDE / max(height, width)
    size = (max(round(width * zoom), 1), max(round(height * zoom), 1))
    font, line, per_line = ImageFont.load_default(14), 22, 4
    legend_top = size[1] + line + 6
    maps = [np.full((height, width, 3), 255, np.uint8), *paint(story.choices, story.actions)]
    frames = []
    for step, (image, painted) in enumerate(zip(story.images, maps, strict=True)):
        frame = Image.new(
            "RGB", (2 * FRAME_SIDE, legend_top + line * -(-len(story.actions) // per_line)), "white"
        )
        smooth = Image.Resampling.LANCZOS if zoom < 1 else Image.Resampling.NEAREST
        frame.paste(
            Image.fromarray(to_8_bit(image)).resize(size, smooth), (FRAME_SIDE - size[0], line)
        )
        frame.paste(
            Image.fromarray(painted).resize(size, Image.Resampling.NEAREST), (FRAME_SIDE, line)
        )
        pen = ImageDraw.Draw(frame)
        score = f": {story.psnr[step]:.2f} dB" if story.psnr else ""
        pen.text((4, 2), (f"step {step}" if step else "base") + score, "black", font)
        for index, (action, colour) in enumerate(
            zip(story.actions, palette(story.actions), strict=True)
        ):
            x, y = (
                4 + index % per_line * frame.width // per_line,
                legend_top + index // per_line * line,
            )
            pen.rectangle((x, y, x + 14, y + 14), colour, "grey")
            pen.text((x + 20, y), action.name, "black", font)
        frames.append(_with_exact_colours(frame, palette(story.actions)))
    with replacing(path) as stream:
        frames[0].save(
            stream,
            "GIF",
            save_all=True,
            append_images=frames[1:],
            duration=FRAME_MILLISECONDS,
            loop=0,
        )
    return path


def _with_exact_colours(frame: Image.Image, colours: list[str]) -> Image.Image:
    """A GIF has 256 colours, and the actions' must be among them."""
    exact = [
        level for colour in {*colours, "white", "black"} for level in ImageColor.getrgb(colour)
    ]
    table = frame.quantize(256 - len(exact) // 3)
    table.putpalette((exact + (table.getpalette() or []))[:768])
    return frame.quantize(palette=table, dither=Image.Dither.NONE)
