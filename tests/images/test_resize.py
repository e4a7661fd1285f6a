import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage

from pixelenv.images.reading import read_rgb
from pixelenv.images.resize import crop_to_multiple, enlarge, gaussian_blur, shrink


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_reduction_is_matlabs_value_for_value(shared, scale):
    paths = list((shared / "data/Set5").glob("*.png"))
    assert len(paths) == 5
    for path in paths:
        expected = read_rgb(shared / f"data/Set5_matlab_lr/x{scale}" / path.name)
        assert np.array_equal(shrink(crop_to_multiple(read_rgb(path), scale), scale), expected)


def test_crops_to_a_multiple_of_the_scale():
    assert crop_to_multiple(np.zeros((67, 101, 3)), 3).shape == (66, 99, 3)


def test_an_impulse_enlarges_to_the_cubic_kernel():
    image = torch.zeros(1, 1, 1, 7)
    image[..., 3] = 1
    expected = torch.tensor([-3, -9, 29, 111, 111, 29, -9, -3]) / 128
    assert torch.allclose(enlarge(image, 2)[0, 0, 0, 3:11], expected)


@given(st.integers(1, 9), st.integers(1, 9), st.integers(1, 4), st.integers(0, 255))
def test_flat_stays_flat(height, width, scale, level):
    small = shrink(np.full((height * scale, width * scale, 3), level, np.uint8), scale)
    assert np.array_equal(small, np.full((height, width, 3), level))
    large = enlarge(torch.full((1, 3, height, width), level / 255), scale)
    assert torch.allclose(large, torch.full((1, 3, height * scale, width * scale), level / 255))


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_bilinear_is_torchs(scale):
    image = torch.rand(2, 3, 5, 6)
    expected = torch.nn.functional.interpolate(image, scale_factor=scale, mode="bilinear")
    assert torch.allclose(enlarge(image, scale, "bilinear"), expected, atol=1e-6)


def test_blur_is_scipys():
    image = torch.rand(2, 3, 9, 20)
    expected = ndimage.gaussian_filter(image.numpy(), 2, mode="nearest", truncate=3, axes=(2, 3))
    assert np.allclose(gaussian_blur(image, 2), expected, atol=1e-6)
