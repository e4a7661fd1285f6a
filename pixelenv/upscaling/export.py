"""A backbone, or a whole policy with its actions and steps, as one ONNX file."""

import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from pixelenv.atomic import replacing
from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import precision
from pixelenv.task.episode import Episode
from pixelenv.task.policy import Player, play
from pixelenv.task.scene import Scene
from pixelenv.upscaling.engine import needs_mending
from pixelenv.upscaling.graph_mending import mended

OPSET = 18


class WholeEpisode(nn.Module):
    """(1, C, H, W) in [0, 1] to the same, enlarged."""

    def __init__(self, player: Player) -> None:
        super().__init__()
        self.player = player
        held = [*player.modules(), *(action.function for action in player.actions)]
        self.parts = nn.ModuleList(part for part in held if isinstance(part, nn.Module))

    def forward(self, image: Tensor) -> Tensor:
        episode = Episode(Scene(self.player.task, image))
        for _ in play(self.player, episode):
            pass
        if needs_mending(self.player):
            return mended(episode.current, image, self.player.task.scale)
        return episode.current


def export_onnx(player: Player, path: Path) -> Path:
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise PixelenvError("exporting needs pixelenv's `onnx` extra")
    if path.suffix.lower() != ".onnx":
        raise PixelenvError(f"{path} must end in .onnx")
    for action in player.actions:
        if action.takes != "tensor" or action.origin in ("onnx", "spandrel"):
            raise PixelenvError(
                f"the action '{action.name}' is not written in torch, or is a model file, "
                "so it cannot be exported"
            )
    model = WholeEpisode(player).cpu().eval()
    example = torch.rand(
        1, player.task.channels, 75, 141, generator=torch.Generator().manual_seed(0)
    )
    free = {2: "height", 3: "width"}
    for chatty in ("torch.onnx", "onnxscript", "onnx_ir"):  # each operator that they pass over
        logging.getLogger(chatty).setLevel(logging.ERROR)
    try:
        with torch.no_grad(), precision("float32"), warnings.catch_warnings(action="ignore"):
            model(example[..., :8, :8])  # a user's mistake reads better from outside the tracer
            program = torch.onnx.export(
                model,
                (example,),
                input_names=["image"],
                output_names=["upscaled"],
                dynamic_shapes={"image": free},
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = one_line(error.__cause__ or error)[:300]
        raise PixelenvError(f"{player.name} cannot be exported: {cause}") from error
    assert program is not None
    proto = program.model_proto
    if not all(side.dim_param for side in proto.graph.input[0].type.tensor_type.shape.dim[2:]):
        raise PixelenvError(f"{player.name} cannot be exported: it works only at a fixed size")
    for node in proto.graph.node:
        node.ClearField("metadata_props")  # stack traces, with this machine's paths
    with replacing(path) as stream:
        stream.write(proto.SerializeToString())
    return path
