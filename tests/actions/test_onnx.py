import pickle
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch.nn.functional as F
from onnx import helper, numpy_helper

import pixelenv
from pixelenv import PixelenvError
from pixelenv.actions.lookup import find_action

node = helper.make_node
REPEAT = np.repeat(np.eye(3, dtype=np.float32), 4, 0)[..., None, None]


def double(given="x", made="y"):
    """With the weights REPEAT, each pixel becomes four."""
    spread = node("DepthToSpace", ["c"], [made], blocksize=2, mode="CRD")
    return [node("Conv", [given, "w"], ["c"]), spread]


def save(nodes, constants, shape=(1, 3, "h", "w"), kind=np.float32, name="m.onnx", **options):
    kind = helper.np_dtype_to_tensor_dtype(np.dtype(kind))
    ends = [
        [helper.make_tensor_value_info(*end)] for end in (("x", kind, shape), ("y", kind, None))
    ]
    weights = [numpy_helper.from_array(np.asarray(v), key) for key, v in constants.items()]
    graph = helper.make_graph(nodes, "g", *ends, weights)
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    onnx.save(model, name, **options)
    return name


def between(before, after):
    return [
        node(before[0], ["x", *before[1]], ["a"], **before[2]),
        *double("a", "b"),
        node(after[0], ["b", *after[1]], ["y"], **after[2]),
    ]


UNSHUFFLE = [node("SpaceToDepth", ["x"], ["s"], blocksize=4)]
UNSHUFFLE += [node("DepthToSpace", ["s"], ["t"], blocksize=4), *double("t")]
NHWC = between(("Transpose", [], {"perm": [0, 3, 1, 2]}), ("Transpose", [], {"perm": [0, 2, 3, 1]}))
UNPADDED = np.pad(REPEAT, [(0, 0), (0, 0), (3, 3), (3, 3)])
# It rounds, and so shows a wrong range.
LEVELS = [*double(made="d"), node("Round", ["d"], ["y"])]
MODELS = {
    "plain": (double(), {"w": REPEAT}),
    "float16": (double(), {"w": REPEAT.astype(np.float16)}, (1, 3, "h", "w"), np.float16),
    "multiple of 4": (UNSHUFFLE, {"w": REPEAT}),
    "one size": (double(), {"w": REPEAT}, (1, 3, 24, 40)),
    "one size, unpadded": (double(), {"w": UNPADDED}, (1, 3, 32, 32)),
    "batch of 4": (double(), {"w": REPEAT}, (4, 3, "h", "w")),
    "channels last": (NHWC, {"w": REPEAT}, (1, "h", "w", 3)),
    "grey": (double(), {"w": REPEAT[:4, :1]}, ("n", 1, "h", "w")),
    "unpadded": (double(), {"w": UNPADDED}),
    "0 to 255": (LEVELS, {"w": REPEAT}),
    "bytes": (
        between(("Cast", [], {"to": 1}), ("Cast", [], {"to": 2})),
        {"w": REPEAT},
        (1, 3, "h", "w"),
        np.uint8,
    ),
}


@pytest.mark.parametrize("kind", MODELS)
def test_each_common_shape_of_model_runs_on_any_size(photo, kind):
    policy = pixelenv.load_policy(save(*MODELS[kind]), 2)
    for height, width in ((47, 63), (2, 3), (100, 6)):
        image = photo[:height, :width]
        assert np.array_equal(pixelenv.upscale(image, 2, policy), image.repeat(2, 0).repeat(2, 1))


def test_a_second_file_of_weights_is_the_one_beside_the_model(photo, quick):
    Path("new").mkdir()
    apart = {"save_as_external_data": True, "location": "m.onnx.data", "size_threshold": 0}
    for name, gain in (("new/m.onnx", 1), ("m.onnx", 0.5)):
        save(double(), {"w": REPEAT * np.float32(gain)}, name=name, **apart)
    run = pixelenv.train("ppo", **quick | {"actions": ["new/m.onnx"]}, scale=2, updates=1)
    Path("new/m.onnx.data").unlink()
    assert np.array_equal(pixelenv.upscale(photo, 2, run)[::2, ::2], photo)


def test_bgr_is_declared_and_travels(photo):
    without_first = REPEAT * np.float32([0.9, 1, 1])[:, None, None]
    save(double(), {"w": without_first})
    action = pickle.loads(pickle.dumps(find_action("m.onnx:bgr")))
    gains = pixelenv.upscale(photo, 2, action).mean((0, 1)) / photo.mean((0, 1))
    assert gains == pytest.approx([1, 1, 0.9], abs=0.005)
    with pytest.raises(PixelenvError, match="did you mean 'bgr'"):
        find_action("m.onnx:brg")


def test_a_model_that_gives_no_picture_is_refused():
    with pytest.raises(PixelenvError, match="not its input's picture"):
        find_action(save(double(), {"w": REPEAT * 100}))


def test_its_parameters_and_cost_are_real(photos):
    [row] = pixelenv.benchmark(photos, save(double(), {"w": REPEAT}), 2)
    assert (row["parameters"], row["gmac"]) == (36, pytest.approx(36 * 32 * 40 / 1e9))


def test_a_torch_network_that_fails_on_a_size_is_padded(photo):
    def fussy(image):
        halved = F.pixel_unshuffle(F.pad(image, [8] * 4, mode="reflect"), 2)
        return F.interpolate(F.pixel_shuffle(halved, 2)[..., 8:-8, 8:-8], scale_factor=2)

    pixelenv.register_action("fussy", fussy, reads="input", scales=[2])
    for image in (photo[:2, :3], photo[:100, :6], photo[:31, :33]):
        assert np.array_equal(pixelenv.upscale(image, 2, "fussy")[::2, ::2], image)
