import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.metrics import peak_signal_noise_ratio as psnr

import pixelenv
from pixelenv.actions.lookup import find_action
from pixelenv.images.tensors import to_tensor

OPENCV = {
    "gaussian-0.5": lambda image: cv2.GaussianBlur(image, (5, 5), 0.5),
    "gaussian-1.5": lambda image: cv2.GaussianBlur(image, (5, 5), 1.5),
    "bilateral-0.1": lambda image: cv2.bilateralFilter(image, 5, 0.1, 5),
    "bilateral-1.0": lambda image: cv2.bilateralFilter(image, 5, 1.0, 5),
    "median-5": lambda image: cv2.medianBlur(image, 5),
    "box-5": lambda image: cv2.boxFilter(image, -1, (5, 5)),
}


@pytest.mark.parametrize("name", OPENCV)
@given(st.integers(1, 24), st.integers(1, 24), st.sampled_from([1, 3]))
def test_each_filter_equals_opencvs(name, height, width, channels):
    image = np.random.default_rng(height).normal(0.5, 0.2, (height, width, channels)).astype("f4")
    ours = find_action(name)(to_tensor([image]), scale=1, clip=False)[0].permute(1, 2, 0)
    assert np.allclose(ours, np.atleast_3d(OPENCV[name](image)), atol=1e-4)


@pytest.mark.parametrize("sigma", [15, 25, 50])
@pytest.mark.parametrize("channels", [1, 3])
def test_a_shipped_policy_cleans_an_8_bit_photo_better_than_any_filter(photo, sigma, channels):
    truth = photo[:70, :91, :channels]
    noisy = np.random.default_rng(0).normal(truth, sigma).round().clip(0, 255).astype(np.uint8)
    once = (np.atleast_3d(each(noisy / np.float32(255))) for each in OPENCV.values())
    best = max(psnr(truth / 255, result, data_range=1) for result in once)
    assert psnr(truth, pixelenv.upscale(noisy, 1, f"filters-{sigma}")) > best + 0.5


def test_denoising_in_tiles_leaves_no_seams(photo):
    truth = photo[:120, :150, 1]
    noisy = np.random.default_rng(0).normal(truth, 25).round().clip(0, 255).astype(np.uint8)
    whole, tiled = (pixelenv.upscale(noisy, 1, "filters-25", tile=tile) for tile in (0, 50))
    assert psnr(truth, tiled) == pytest.approx(psnr(truth, whole), abs=0.1)


@pytest.mark.slow
@pytest.mark.parametrize(("sigma", "pixelrl"), [(15, 31.40), (25, 28.84), (50, 25.89)])
def test_the_shipped_policies_pass_pixelrls_table(shared, sigma, pixelrl):
    row, _ = pixelenv.benchmark(shared / "data/BSD68", [f"filters-{sigma}"], scale=1)
    assert row["psnr"] > pixelrl
