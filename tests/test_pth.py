import pickle
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from pixelenv.pth import DTYPES, read_pth

FILE = Path("model.pth")


def save(value, is_zip):
    torch.save(value, FILE, _use_new_zipfile_serialization=is_zip)


@given(st.lists(st.integers(0, 5), max_size=4), st.sampled_from([*DTYPES.values()]), st.booleans())
def test_both_formats_give_what_was_saved(shape, dtype, is_zip):
    layer, shared = torch.nn.Conv2d(2, 3, 3), torch.rand(4, 6)
    weights = layer.state_dict() | {"any": (torch.rand(shape) * 9).to(dtype), "own": layer.bias}
    weights |= {"whole": shared, "view": shared[1:, ::2].T}
    save({"params": weights, "epoch": 3}, is_zip)
    read = read_pth(FILE)
    assert read["epoch"] == 3
    torch.testing.assert_close(dict(read["params"]), dict(weights), rtol=0, atol=0)


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran").absolute(),)


@pytest.mark.parametrize("is_zip", [False, True])
def test_reading_runs_no_code(is_zip):
    save({"weight": Payload()}, is_zip)
    with pytest.raises(pickle.UnpicklingError):
        read_pth(FILE)
    assert not Path("ran").exists()


def test_an_old_file_that_is_cut_off_is_refused():
    save({"weight": torch.rand(100)}, is_zip=False)
    FILE.write_bytes(FILE.read_bytes()[:-4])
    with pytest.raises(pickle.UnpicklingError, match="cut off"):
        read_pth(FILE)
