import os

import numpy as np
import pytest

import pixelenv
from pixelenv import PixelenvError
from pixelenv.sr_backbones.catalogue import BACKBONES, pretrained

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
IN_CI = ("espcn", "fast", "a run", "a short drfan")


@pytest.mark.parametrize(
    "policy",
    [
        pytest.param(name, marks=[] if name in IN_CI else pytest.mark.slow)
        for name in (*BACKBONES, "fast", "seven", "photo", "a run", "a short drfan")
    ],
)
def test_onnx_runtime_agrees_with_torch_at_other_sizes(photo, policy, request):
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
        expected = pixelenv.upscale(image, 4, policy, precision="float32")
        assert np.abs(result.transpose(1, 2, 0) - expected).mean() < 0.3 / 255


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
