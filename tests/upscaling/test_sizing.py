import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import pixelenv
from pixelenv import PixelenvError


@given(
    st.integers(1, 160),
    st.integers(1, 4),
    st.sampled_from([np.uint8, np.uint16, np.float32]),
    st.booleans(),
)
def test_every_size_is_exact_and_a_plain_colour_stays(width, channels, dtype, both):
    image = np.full((15, 10, channels), 0.5 if dtype == np.float32 else 200, dtype)
    result = pixelenv.upscale(image, policy="bicubic", width=width, height=77 if both else None)
    assert result.shape == (77 if both else int(1.5 * width + 0.5), width, channels)
    assert result.dtype == dtype and np.allclose(result, image[0, 0], atol=1e-5)


@pytest.mark.parametrize("scale", [1.5, 2.5, 8])
def test_a_ramp_lands_in_its_place(scale):
    ramp = np.tile((np.arange(20, dtype=np.float32) + 0.5) / 20, (4, 1))
    [row, *_] = pixelenv.upscale(ramp, scale, "bicubic")
    expected = (np.arange(20 * scale) + 0.5) / (20 * scale)
    assert np.abs(row - expected)[int(4 * scale) : -int(4 * scale)].max() < 0.002


def test_strength_goes_from_bicubic_to_the_policy(photo):
    image = photo[:24, :24].astype(np.float32) / 255
    none, half, full = (pixelenv.upscale(image, 2, "espcn", strength=s) for s in (0, 0.5, 1))
    assert np.array_equal(none, pixelenv.upscale(image, 2, "bicubic"))
    assert np.allclose(half, (none + full) / 2, atol=1e-6)


def test_a_file_gets_its_size_and_density_and_is_finished_only_at_that_size(cli, photo):
    Image.fromarray(photo[:20, :40]).save("a.jpg", dpi=(100, 100))
    command = ("upscale", "a.jpg", "--out", "b.jpg", "--policy", "espcn", "--width", 60)
    assert cli(*command, "--height", 100)[0] == 0
    assert (Image.open("b.jpg").size, Image.open("b.jpg").info["dpi"]) == ((60, 100), (150, 500))
    assert "already finished" in cli(*command, "--height", 100)[1]
    assert cli(*command)[0] == 1


def test_a_run_of_one_scale_reaches_any_size(run, photo):
    assert pixelenv.upscale(photo[:10, :10], 1.5, run).shape == (15, 15, 3)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"scale": 17}, "16"),
        ({"scale": 0}, "scale"),
        ({"scale": float("nan")}, "scale"),
        ({"width": 200}, "more than 16 times"),
        ({"width": 0}, "width"),
        ({"scale": 2, "width": 20}, "not both"),
        ({"strength": 2}, "strength"),
    ],
)
def test_a_size_that_cannot_be_had_is_refused(asked, message):
    with pytest.raises(PixelenvError, match=message):
        pixelenv.upscale(np.zeros((8, 8), np.uint8), policy="bicubic", **asked)
