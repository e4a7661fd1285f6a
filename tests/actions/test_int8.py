import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio as psnr
from torch import nn

import pixelenv
from pixelenv.actions.int8 import int8_form
from pixelenv.actions.int8_layers import Coding, Int8Conv, has_int8, largest_weight
from pixelenv.actions.lookup import find_action
from pixelenv.images.resize import shrink

pytestmark = pytest.mark.skipif(not has_int8(), reason="needs an x86 CPU with AVX2")


@given(st.integers(1, 40), st.integers(1, 40), st.integers(1, 9), st.sampled_from([0, 128]))
@torch.no_grad()
def test_whole_numbers_convolve_exactly_even_at_their_extremes(inputs, outputs, side, zero):
    most, layer = largest_weight(), nn.Conv2d(inputs, outputs, 3, padding=1)
    layer.weight.copy_(torch.randint(-1, 2, layer.weight.shape) * most)
    layer.weight[:, 0, 0, 0] = most
    image = (torch.randint(2, (2, inputs, side, 5)) * 255 - zero).float()
    coding = Coding(torch.ones(inputs), zero)
    result = Int8Conv(layer, coding, None, most, in_floats=True)(coding.encode(image))
    assert torch.allclose(result, layer(image), atol=0.5)


@pytest.mark.parametrize("name", ["edsr-lite", "vdsr", "msrcnn"])
def test_it_runs_by_default_and_costs_next_to_nothing(photo, name):
    truth = photo[:128, :128]
    with torch.no_grad():
        assert int8_form(find_action(name).module, torch.zeros(1, 3, 8, 8), 4) is not None
    fast, exact = (
        pixelenv.upscale(shrink(truth, 4), 4, name, precision=precision, device="cpu")
        for precision in ("fast", "float32")
    )
    assert (fast != exact).any()
    assert psnr(truth, fast) == pytest.approx(psnr(truth, exact), abs=0.04)


@pytest.mark.parametrize("policy", ["fast", "edsr-lite"])
def test_a_sky_shows_no_bands(policy):
    ramp = np.linspace((70, 120, 200), (110, 150, 225), 256)[:, None].repeat(128, 1)
    truth = np.random.default_rng(0).normal(ramp, 1.5).round().astype(np.uint8)
    sky = pixelenv.upscale(shrink(truth, 4), 4, policy, device="cpu")
    rows = (sky - ramp)[8:-8, 8:-8].mean(1)
    assert np.abs(rows - rows.mean(0)).max() < 1


@pytest.mark.parametrize("dtype", [np.uint16, np.float32])
def test_deep_images_keep_full_precision(photo, dtype):
    deep = (photo[:24, :24] * (257.0 if dtype == np.uint16 else 1 / 255)).astype(dtype)
    usual, exact = (
        pixelenv.upscale(deep, 2, "edsr-lite", precision=p) for p in ("fast", "float32")
    )
    assert np.array_equal(usual, exact)


@torch.no_grad()
def test_the_fast_form_follows_a_users_own_weights():
    action = find_action("edsr-lite").with_own_weights()
    grey = torch.full((1, 3, 8, 8), 100 / 255)
    before = action(grey, scale=2)
    action.module.tails["x2"].bias += 0.25
    assert torch.allclose(action(grey, scale=2), before + 0.25, atol=4e-3)  # of bfloat16


@pytest.mark.parametrize("name", ["edsr-lite", "vdsr", "msrcnn"])
def test_dithering_which_would_overflow_a_byte_comes_out_right(photo, name):
    image = photo[:32, :48].copy()
    image[8:24, 8:24] = np.array(Image.fromarray(photo[:16, :16]).convert("1").convert("RGB"))
    fast, exact = (pixelenv.upscale(image, 4, name, precision=p) for p in ("fast", "float32"))
    assert np.abs(exact - fast.astype(float)).max() < 8


def test_deblurring_is_not_rounded_to_bytes(photo, monkeypatch):
    monkeypatch.setattr("pixelenv.hardware._has_bfloat16", lambda device: False)
    fast, exact = (
        pixelenv.upscale(photo[:32, :32], 4, "edsr-lite-blur", precision=precision, device="cpu")
        for precision in ("fast", "float32")
    )
    assert np.array_equal(fast, exact)
