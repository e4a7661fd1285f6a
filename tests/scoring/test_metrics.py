import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

from pixelenv.images.tensors import to_tensor
from pixelenv.scoring.metrics import PROTOCOLS, batch_psnr, psnr, ssim
from pixelenv.scoring.statistics import paired_comparison


@pytest.mark.parametrize(("protocol", "expected"), [("standard", 49.45), ("rgb", 48.13)])
def test_one_level_of_grey(protocol, expected):
    a, b = (PROTOCOLS[protocol].planes(np.full((20, 20, 3), n, np.uint8), 4) for n in (100, 101))
    assert psnr(a, b) == pytest.approx(expected, abs=0.005)


@given(st.integers(0, 1000), st.integers(1, 40))
def test_equals_scikit_image(photo, seed, sigma):
    truth = photo[:40, :50]
    noisy = np.random.default_rng(seed).normal(truth, sigma).clip(0, 255).astype(np.uint8)
    a, b = (PROTOCOLS["three-plane"].planes(image, 4) for image in (noisy, truth))
    assert np.allclose(a, Image.fromarray(noisy).convert("YCbCr"), atol=1.01)
    y = PROTOCOLS["standard"].planes(noisy, 4)
    assert np.allclose(y, rgb2ycbcr(noisy)[4:-4, 4:-4, :1])
    assert psnr(a, b) == pytest.approx(peak_signal_noise_ratio(b, a, data_range=255))
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": 2}
    assert ssim(a, b) == pytest.approx(
        structural_similarity(a, b, data_range=255, **options), abs=1e-5
    )
    standard = psnr(*(PROTOCOLS["standard"].planes(image, 4) for image in (noisy, truth)))
    assert batch_psnr(to_tensor([noisy]), to_tensor([truth]), 4).item() == pytest.approx(
        standard, abs=1e-3
    )


def test_a_hand_worked_comparison():
    result = paired_comparison([1, 2, 3, 4, 5], [0] * 5)
    assert result["p"] == pytest.approx(2 / 2**5)
    assert result["ci_high"] == pytest.approx(3 + 2.776 * (2.5 / 5) ** 0.5, abs=1e-3)
    assert paired_comparison([1, 2], [1, 2])["p"] == 1
