import io

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from pixelenv import PixelenvError
from pixelenv.images.degrade import degrade, parse_degradation
from pixelenv.images.resize import shrink

GREY = np.full((256, 256, 3), 128, np.uint8)


def applied(spec, image, scale=2, seed=0):
    return parse_degradation(spec)(image, scale, np.random.default_rng(seed))


def test_noise_has_its_sigma_in_the_input():
    assert applied("noise:15", GREY).std() == pytest.approx(15, abs=0.3)


def test_blur_has_its_sigma_in_input_pixels():
    wave = np.broadcast_to(128 + 100 * np.cos(np.arange(256) * 2 * np.pi / 32)[:, None], GREY.shape)
    clean, blurred = (
        applied(s, wave.round().astype(np.uint8), 4)[:, 8:-8].std() for s in ("clean", "blur:1")
    )
    assert blurred / clean == pytest.approx(np.exp(-2 * np.pi**2 / 8**2), abs=0.01)


def test_motion_smears_a_point_along_its_length():
    point = np.zeros((41, 41, 3), np.uint8)
    point[20, 20] = 255
    smear = applied("motion:9", point, 1)[..., 0]
    spreads = np.linalg.eigvalsh(
        np.cov(np.indices(smear.shape).reshape(2, -1), fweights=smear.ravel())
    )
    assert spreads[0] < 0.3
    assert spreads[1] == pytest.approx(9**2 / 12, rel=0.1)


def test_jpeg_is_pillows(photo):
    stream = io.BytesIO()
    Image.fromarray(shrink(photo, 2)).save(stream, "JPEG", quality=50)
    assert np.abs(applied("jpeg:50", photo) - np.asarray(Image.open(stream), float)).mean() < 0.5


def test_halves_and_alternatives():
    halves = applied("noise:15/clean", GREY)
    assert halves[:, :64].std() > 10
    assert halves[:, 64:].std() == 0
    noisy = [applied("mixed", GREY[:16, :16], seed=seed).std() > 0.5 for seed in range(400)]
    assert np.mean(noisy) == pytest.approx(0.25, abs=0.06)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("blurr:1", "did you mean 'blur'"),
        ("blur", "needs a strength"),
        ("jpeg:0", "from 1 to 100"),
        ("noise:nan", "needs a strength"),
        ("noise:-3", "needs a strength"),
        ("noise:1+noise:2", "twice"),
        ("mixed+jpeg:3", "chain"),
    ],
)
def test_bad_degradations_are_named(spec, message):
    with pytest.raises(PixelenvError, match=message):
        parse_degradation(spec)


def test_a_users_degradation_is_checked():
    with pytest.raises(PixelenvError, match=r"\(128, 128, 3\)"):
        degrade(lambda truth, scale, rng: truth, GREY, 2, np.random.default_rng())


@pytest.mark.parametrize(
    ("name", "method"),
    [("linear", cv2.INTER_LINEAR), ("cubic", cv2.INTER_CUBIC), ("area", cv2.INTER_AREA)],
)
def test_opencvs_reductions(photo, name, method):
    expected = cv2.resize(photo, (64, 48), interpolation=method)
    assert np.array_equal(applied(f"resize:{name}", photo, 4), expected)


def test_pillows_reduction_and_webp(photo):
    small, stream = Image.fromarray(photo).resize((64, 48), Image.Resampling.LANCZOS), io.BytesIO()
    small.save(stream, "WEBP", quality=75)
    assert np.array_equal(applied("resize:lanczos+webp:75", photo, 4), Image.open(stream))


def test_float_noise_is_neither_rounded_nor_clipped():
    noisy = applied("float-noise:25", GREY[..., :1] * 0, 1) * 255
    assert (noisy.mean(), noisy.std()) == pytest.approx((0, 25), abs=0.3)
    assert len(np.unique(noisy)) > 60_000


def test_poisson_and_salt_and_pepper_have_their_strengths():
    assert applied("poisson:100", GREY, 1).var() == pytest.approx(128 * 255 / 100, rel=0.03)
    hit = applied("salt-and-pepper:0.2", GREY, 1)
    assert [(hit == level).mean() for level in (0, 255)] == pytest.approx([0.1, 0.1], abs=0.005)


@given(st.integers(0, 10**6), st.integers(1, 4), st.sampled_from([1, 3]), st.integers(1, 20))
@settings(max_examples=150)
def test_any_wild_draw_is_a_seeded_input_of_the_right_size(photo, seed, scale, channels, side):
    truth, wild = photo[: side * scale, : 24 * scale, :channels], parse_degradation("wild")
    first, second = (degrade(wild, truth, scale, np.random.default_rng(seed)) for _ in range(2))
    assert np.array_equal(first, second)
    assert abs(first.mean() - truth.mean()) < 12
