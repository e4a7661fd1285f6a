"""Plots quality against time for ADFSR's efforts: python effort_curve.py OUT.png TRUE_IMAGES..."""

import sys
import time
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

import pixelenv
from pixelenv.images.reading import read_rgb
from pixelenv.images.resize import crop_to_multiple, shrink
from pixelenv.images.sources import find_images
from pixelenv.scoring.metrics import PROTOCOLS, psnr

EFFORTS = (1, 0.6, 0.4, 0.29, 0.2, 0.1, 0)


def measure(truth, effort):
    """(seconds, PSNR). The faster of two runs, since the first meets new sizes."""
    small, times = shrink(truth, 4), []
    for _ in range(2):
        started = time.perf_counter()
        large = pixelenv.upscale(small, 4, "adfsr", effort=effort)
        times.append(time.perf_counter() - started)
    return min(times), psnr(*(PROTOCOLS["standard"].planes(image, 4) for image in (large, truth)))


out, *folders = sys.argv[1:]
figure = Figure((6, 3.4), dpi=130, layout="constrained")
axes = figure.subplots(subplot_kw={"xlabel": "share of dense ADFSR's time", "ylabel": "dB from it"})
for folder in folders:
    truths = [crop_to_multiple(read_rgb(path), 4) for path in find_images(folder)]
    seconds, scores = np.mean([[measure(truth, e) for e in EFFORTS] for truth in truths], axis=0).T
    shares, losses = seconds / seconds[0], scores - scores[0]
    axes.plot(shares, losses, "o-", label=Path(folder).name)
    for effort, share, loss in zip(EFFORTS, shares, losses, strict=True):
        axes.annotate(f"{effort:g}", (share, loss), (4, -10), textcoords="offset points", size=7)
        print(f"{folder}, effort {effort}: {share:.2f} of the time, {loss:+.3f} dB")
axes.legend(title="each point is an --effort")
figure.savefig(out)
