import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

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
