"""Run by `make test-models`."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

import pixelenv
from pixelenv import PixelenvError
from pixelenv.actions.lookup import find_action
from pixelenv.images.tensors import to_array, to_tensor

spandrel = pytest.importorskip("spandrel")


def saved(kind, name):
    from spandrel.architectures import ESRGAN, Compact, DnCNN

    network = {
        "compact": lambda: Compact.Compact(num_feat=8, num_conv=2, upscale=2),
        "unshuffling": lambda: ESRGAN.ESRGAN(
            in_nc=12, num_filters=8, num_blocks=1, shuffle_factor=2
        ),
        "grey denoiser": lambda: DnCNN.DnCNN(in_nc=1, out_nc=1, nc=8, nb=17, act_mode="R"),
    }[kind]()
    if name.endswith(".pth"):
        torch.save({"params_ema": network.state_dict()}, name)
    else:
        save_file(network.state_dict(), name)
    return spandrel.ModelLoader().load_from_file(name)


@pytest.mark.parametrize("name", ["m.pth", "m.safetensors"])
@pytest.mark.parametrize("kind", ["compact", "unshuffling", "grey denoiser"])
def test_a_file_gives_spandrels_own_picture_tiled_or_whole(photo, kind, name):
    model = saved(kind, name)
    image = photo[:64, :81, : model.input_channels]
    expected = to_array(model(to_tensor([image]))[0]).astype(float)
    for tile in (0, 41):
        result = pixelenv.upscale(image, model.scale, name, tile=tile, precision="float32")
        assert np.abs(result - expected).mean() < 0.05


def test_a_model_of_scale_1_works_on_the_enlarged_image():
    saved("grey denoiser", "m.pth")
    action = find_action("m.pth")
    assert (action.reads, action.scales) == (("base",), (1, 2, 3, 4))
    assert action.cost == pytest.approx((2 * 72 + 15 * 576) * 1280 * 720 / 1e9)


def test_a_run_carries_its_models(quick, photo):
    saved("compact", "m.pth")
    alone = pixelenv.upscale(photo, 2, "m.pth")
    run = pixelenv.train(**quick | {"actions": ["m.pth"]}, scale=2, workers=1, updates=2)
    Path("m.pth").unlink()
    assert np.array_equal(pixelenv.upscale(photo, 2, run), alone)


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.filterwarnings("ignore")
def test_loading_runs_no_code():
    torch.save({"weight": Payload()}, "pickled.pth")
    torch.save({"weight": Payload()}, "old.pth", _use_new_zipfile_serialization=False)
    for name in ("pickled.pth", "old.pth"):
        with pytest.raises(PixelenvError, match="not a file of plain weights"):
            find_action(name)
    assert not Path("ran").exists()


def test_an_unknown_architecture_is_named():
    torch.save({"weight": torch.zeros(1)}, "odd.pth")
    with pytest.raises(PixelenvError, match="does not know the architecture of 'odd'"):
        find_action("odd.pth")
