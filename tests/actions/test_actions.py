from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import pixelenv
from pixelenv import PixelenvError
from pixelenv.actions.builtin import SEVEN
from pixelenv.actions.colours import palette
from pixelenv.actions.lookup import find_action, find_actions
from pixelenv.actions.registry import REGISTERED
from pixelenv.agents.runs.config import A3CConfig

IMAGE = torch.rand(1, 3, 6, 7, generator=torch.Generator().manual_seed(0))


def test_the_trainers_default_is_the_seven():
    assert A3CConfig.actions == SEVEN


def test_sharpen_is_an_unsharp_mask_of_a_tenth():
    pixels = IMAGE[0].permute(1, 2, 0).numpy()
    blurred = cv2.GaussianBlur(pixels, (13, 13), 2, borderType=cv2.BORDER_REPLICATE)
    result = find_action("sharpen")(IMAGE, scale=4)[0].permute(1, 2, 0)
    assert np.allclose(result, pixels + 0.1 * (pixels - blurred), atol=1e-6)


@pytest.mark.parametrize("takes", ["uint8", "float32"])
def test_an_opencv_filter_is_an_action(photo, takes):
    pixelenv.register_action("median", lambda image: cv2.medianBlur(image, 3), takes=takes)
    assert np.array_equal(pixelenv.upscale(photo, 1, "median", tile=50), cv2.medianBlur(photo, 3))


def test_an_action_may_write_to_its_argument():
    pixelenv.register_action("halve", lambda image: image.mul_(0.5))
    image = IMAGE.clone()
    assert torch.equal(find_action("halve")(image, scale=1), IMAGE / 2)
    assert torch.equal(image, IMAGE)


@pytest.mark.parametrize(
    ("function", "fault"),
    [
        (lambda image: image[..., 1:], "returned shape"),
        (lambda image: image * torch.nan, "returned NaN"),
        (lambda image: None, "returned NoneType"),
        (lambda image: image.long(), "returned torch.int64"),
        (lambda image: 1 / 0, "failed: ZeroDivisionError"),
    ],
)
def test_a_faulty_action_is_named(photo, function, fault):
    pixelenv.register_action("faulty", function)
    with pytest.raises(PixelenvError, match=f"the action 'faulty' {fault}"):
        pixelenv.upscale(photo, 2, "faulty")


@pytest.mark.parametrize(
    ("name", "properties"),
    [
        ("keep", {}),
        ("a/b", {}),
        ("a", {"reads": "truth"}),
        ("a", {"colour": "red"}),
        ("a", {"scales": [5]}),
    ],
)
def test_a_bad_registration_is_refused(name, properties):
    with pytest.raises(PixelenvError):
        pixelenv.register_action(name, lambda image: image, **properties)


def test_a_modules_cost_is_counted():
    pixelenv.register_action("mix", torch.nn.Conv2d(3, 3, 1))
    action = find_action("mix")
    assert (action.parameters, action.cost) == (12, pytest.approx(9 * 1280 * 720 / 1e9))


def test_colours_in_one_set_differ():
    for name in "ab":
        pixelenv.register_action(name, lambda image: image, colour="#123456")
    assert len(set(palette(find_actions([*SEVEN, "a", "b"])))) == 9


def test_check_names_what_is_wrong(cli):
    for name in [name for name, action in REGISTERED.items() if action.cost > 3]:
        del REGISTERED[name]  # for speed
    Path("mine.py").write_text(
        "import pixelenv\n"
        "pixelenv.register_action('levels', lambda image: image * 255)\n"
        "pixelenv.register_action('no-growth', lambda image: image, reads='input')\n"
        "pixelenv.register_action('fine', lambda image: image)\n"
    )
    status, output, _ = cli("actions", "--check", "--plugin", "mine.py")
    assert status == 1
    assert [line.split()[0] for line in output.splitlines() if "FAILS" in line] == [
        "levels",
        "no-growth",
    ]
    assert "but white is 1" in output
    assert "not (2, 3, 24, 34)" in output
