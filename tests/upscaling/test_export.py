import os

import cv2
import numpy as np
import pytest

import pixelenv
from pixelenv import PixelenvError
from pixelenv.images.tensors import to_tensor
from pixelenv.sr_backbones.catalogue import BACKBONES, pretrained
from pixelenv.upscaling import artefacts, graph_mending

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
IN_CI = ("espcn",)


@pytest.mark.parametrize(
    "policy",
    [
        pytest.param(name, marks=[] if name in IN_CI else pytest.mark.slow)
        for name in (*BACKBONES, "fast", "seven", "photo", "a run", "a short drfan")
    ],
)
def test_onnx_runtime_agrees_with_torch_at_other_sizes(photo, policy, request, monkeypatch):
    # An exported graph does not mend stripes.
    monkeypatch.setattr("pixelenv.upscaling.tile_scene.is_for_aliased_input", lambda action: False)
    import onnxruntime

    policy = request.getfixturevalue("run") if policy == "a run" else policy
    if policy == "a short drfan":
        short = pretrained("drfan")
        del short.body[1:]
        pixelenv.register_action(policy, short, reads="input", scales=[4])
    session = onnxruntime.InferenceSession(pixelenv.export(policy, "model.onnx"))
    for height, width in ((31, 18), (64, 70), (2, 3)):
        image = photo[:height, :width].astype(np.float32) / 255
        [[result]] = session.run(None, {"image": image.transpose(2, 0, 1)[None]})
        expected = pixelenv.upscale(image, 4, policy, effort=1, precision="float32")
        assert np.abs(result.transpose(1, 2, 0) - expected).mean() < 0.3 / 255
    if policy != "a short drfan":  # which, as a user's action, is not mended
        red = np.zeros((1, 3, 20, 20), np.float32) + np.float32([1, 0, 0])[:, None, None]
        assert np.array_equal(session.run(None, {"image": red})[0], red.repeat(4, 2).repeat(4, 3))


def test_a_numpy_action_cannot_be_exported():
    pixelenv.register_action("plain", lambda image: image, takes="uint8")
    with pytest.raises(PixelenvError, match="'plain' is not written in torch"):
        pixelenv.export("plain", "model.onnx")


def test_an_onnx_file_is_an_action_that_travels_in_the_run(quick, photo, tmp_path):
    pixelenv.export("espcn", "mine.onnx")
    (tmp_path / "preset.yaml").write_text("actions: [keep, mine.onnx]")
    ours, theirs = (
        pixelenv.upscale(photo, 4, p, precision="float32") for p in ("espcn", "mine.onnx")
    )
    assert np.abs(ours - theirs.astype(float)).mean() < 0.1
    settings = {key: value for key, value in quick.items() if key != "actions"}
    run = pixelenv.train(config="preset.yaml", **settings, workers=1, updates=2)
    (tmp_path / "mine.onnx").unlink()
    assert [action.name for action in pixelenv.load_policy(run).actions] == ["keep", "mine"]


def drawing(photo):
    image = np.full((48, 64, 3), (255, 0, 0), np.uint8)
    image[:20, :30], image[28:, :30] = photo[:20, :30], photo[:20, :30, :1]
    return cv2.putText(image, "Ab", (36, 30), cv2.FONT_HERSHEY_PLAIN, 1, (255, 255, 255))


@pytest.mark.parametrize("mask", ["detailed", "coloured", "halo_limits"])
def test_a_graph_finds_the_masks_that_the_upscaler_does(photo, mask):
    image = drawing(photo)
    found = getattr(graph_mending, mask)(to_tensor([image]))[0].permute(1, 2, 0)
    assert np.allclose(found, np.atleast_3d(getattr(artefacts, mask)(image)), atol=1e-6)
