from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

import pixelenv
from pixelenv import PixelenvError
from pixelenv.agents.backbone.trainer import supervised_losses
from pixelenv.agents.runs.config import BackboneConfig
from pixelenv.images.resize import shrink
from pixelenv.sr_backbones.catalogue import pretrained


def test_hand_worked_losses():
    losses = supervised_losses(
        torch.full((1, 3, 4, 4), 0.5), torch.zeros(1, 3, 4, 4), BackboneConfig()
    )
    # The spectrum is 0.5 x 4 at frequency zero: one of 4 x 3 bins, each of two parts.
    assert [loss.item() for loss in losses.values()] == pytest.approx([0.5, 2 * 2 / 24, 0.5])


def test_learns_from_nothing_and_is_an_action_and_a_policy_at_once(quick, photo):
    run = pixelenv.train("backbone", name="espcn", scale=2, crop=16, updates=120, out="mine")
    ours, bicubic = pixelenv.benchmark("embedded", [run, "bicubic"], 2)
    assert ours["psnr"] > bicubic["psnr"] + 0.5
    with pytest.raises(PixelenvError, match="works at x2, not at x4"):
        pixelenv.load_policy(run, 4)
    policy = pixelenv.train(**quick | {"actions": [run]}, scale=2, workers=1, updates=1)
    expected = pixelenv.upscale(photo, 2, run)
    run.best.unlink()  # the policy carries it
    assert np.array_equal(pixelenv.upscale(photo, 2, policy), expected)


def test_fine_tunes_on_paired_folders(photos):
    Path("inputs").mkdir()
    for path in photos.iterdir():
        Image.fromarray(shrink(np.asarray(Image.open(path)), 2) // 10 * 9).save(
            f"inputs/{path.stem}x2.png"
        )
    run = pixelenv.train(
        "backbone",
        name="espcn",
        init="espcn",
        data=photos,
        inputs="inputs",
        scale=2,
        crop=16,
        updates=60,
    )
    tuned, shipped = pixelenv.benchmark(photos, [run, "espcn"], 2, inputs="inputs")
    assert tuned["psnr"] > shipped["psnr"] + 3


def test_a_variant_is_stored_with_its_options(cli, photos):
    flags = ("--data", photos, "--crop", 8, "--updates", 1, "--out", "two")
    assert cli("train", "backbone", "msrcnn", "--options", "{blocks: 2}", *flags)[0] == 0
    assert len(pixelenv.load_policy("two").actions[0].module.body) == 2


def test_a_network_first_loaded_for_upscaling_can_still_be_analysed(photo):
    pixelenv.register_action("late", lambda: pretrained("espcn"), reads="input", lazy=True, cost=1)
    pixelenv.upscale(photo[:8, :8], 2, "late")
    assert pixelenv.analyze("late", photo[:32, :32], "out", 2)["diffusion_index"] > 0


def test_trains_a_users_module(photos):
    module = torch.nn.Conv2d(3, 3, 3, padding=1)
    pixelenv.register_action("mine", module, reads="base")
    run = pixelenv.train("backbone", name="mine", data=photos, crop=8, updates=60, lr=0.02)
    trained, untrained = pixelenv.benchmark(photos, [run, "mine"])
    assert trained["psnr"] > untrained["psnr"] + 3


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"name": "keep"}, "no weights"),
        ({"name": "espcn", "init": "adfsr"}, "do not fit"),
        ({"name": "drfan", "options": {"model": "E"}}, "A, B, C or D"),
        ({"name": "vdsr", "options": {"depth": 3}}, "bad options"),
        ({"name": "adfsr", "options": {"width": 10**6}}, "from 1 to 256"),
        ({"name": "drfan", "options": {"width": 50}}, "multiple of the 6 heads"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(PixelenvError, match=message):
        pixelenv.train("backbone", updates=1, **settings)
