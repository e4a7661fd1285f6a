import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from pixelenv.images.synthetic import with_fabric


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 40), st.integers(1, 4))
def test_fabric_fits_any_photo(seed, height, width, scale):
    photo = np.zeros((height, width, 3), np.uint8)
    covered = with_fabric(photo, scale, np.random.default_rng(seed))
    assert (covered.shape, covered.dtype) == (photo.shape, photo.dtype)
    assert not photo.any()


def test_some_fabric_is_too_fine_for_the_input_and_some_is_not():
    grey, rng, periods = np.full((96, 96, 3), 128, np.uint8), np.random.default_rng(0), []
    frequencies = np.hypot(*np.meshgrid(*[np.fft.fftfreq(96)] * 2))
    for _ in range(40):
        power = np.abs(np.fft.fft2(with_fabric(grey, 4, rng).mean(2))) * (frequencies > 0.05)
        periods.append(1 / frequencies.flat[power.argmax()] / 4)
    assert 0.25 < np.mean(np.less(periods, 2)) < 0.65
