"""An ONNX model as an action."""

import os
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from pixelenv.actions.action import SCALES, Action
from pixelenv.actions.registry import make_action
from pixelenv.errors import PixelenvError, one_line


class OnnxModel:
    """Held as bytes, so that it travels to workers and into checkpoints."""

    def __init__(self, model: bytes) -> None:
        self.model = model

    def __reduce__(self) -> tuple[Any, ...]:
        return OnnxModel, (self.model,)

    @cached_property
    def session(self) -> Any:
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
        try:
            import onnxruntime
        except ImportError:
            raise PixelenvError("ONNX actions need pixelenv's `onnx` extra") from None
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = torch.get_num_threads()
        return onnxruntime.InferenceSession(self.model, options, ["CPUExecutionProvider"])

    def __call__(self, image: Tensor) -> Tensor:
        name = self.session.get_inputs()[0].name
        singles = image.detach().cpu().split(1)  # exported models often fix the batch at 1
        results = [self.session.run(None, {name: one.numpy()})[0] for one in singles]
        return torch.cat([torch.from_numpy(result) for result in results]).to(image.device)


def onnx_action(name: str, model: bytes) -> Action:
    """A model that enlarges reads the input; one that keeps the size reads the base."""
    function = OnnxModel(model)
    try:
        growth = function(torch.zeros(1, 3, 24, 32)).shape[-1] // 32
    except Exception as error:
        raise PixelenvError(
            f"the ONNX action '{name}' must take (1, 3, H, W) of any size: {one_line(error)}"
        ) from error
    if growth == 1:
        return make_action(name, function, origin="onnx", channels=3, reads="base", scales=SCALES)
    return make_action(name, function, origin="onnx", channels=3, reads="input", scales=[growth])
