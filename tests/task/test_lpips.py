"""Run by `make test-models`. It downloads VGG-16."""

from pathlib import Path
from unittest.mock import patch

import pytest
import torch
from PIL import Image

import pixelenv
from pixelenv.hardware import precision
from pixelenv.images.tensors import to_tensor
from pixelenv.perception.lpips import shared_lpips
from pixelenv.pth import read_pth
from pixelenv.task.reward import fall_in_error

pytest.importorskip("torchvision")


def reference(spatial):
    from torchmetrics.functional.image.lpips import _LPIPS

    # Its heads are in a format that torch no longer opens by default.
    with patch("torch.load", lambda path, **_: read_pth(Path(path))):
        theirs = _LPIPS(net="vgg", spatial=spatial, pnet_rand=True)
    layers = shared_lpips().features.state_dict().values()
    theirs.net.load_state_dict(dict(zip(theirs.net.state_dict(), layers, strict=True)))
    return theirs


@torch.no_grad()
def test_the_reward_is_the_fall_in_torchmetrics_map(photo):
    before, after, truth = to_tensor([photo[:50, :70] // n * n for n in (64, 16, 1)]).split(1)
    maps = reference(spatial=True)(torch.cat([before, after]), truth, normalize=True)
    with precision("float32"):
        assert torch.allclose(
            fall_in_error("lpips", before, after, truth), maps[0] - maps[1], atol=1e-4
        )


@torch.no_grad()
def test_a_benchmark_gives_torchmetrics_figure(photo):
    Image.fromarray(truth := photo[:50, :70]).save("a.png")
    with precision("float32"):
        [row] = pixelenv.benchmark("a.png", "keep", 1, lambda x, *_: x // 32 * 32, lpips=True)
    expected = reference(spatial=False)(
        *to_tensor([truth // 32 * 32, truth]).split(1), normalize=True
    )
    assert row["lpips"] == pytest.approx(expected.item(), abs=1e-4)
