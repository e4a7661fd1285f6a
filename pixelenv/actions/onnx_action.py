"""From an ONNX file to an action: finding out what the model takes, does and costs."""

import math
from collections.abc import Collection
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch.nn.functional as F
from torch import Tensor

from pixelenv.actions.action import COST_PIXELS, OUTSIDE_MARGIN, SCALES, Action
from pixelenv.actions.onnx_model import OnnxModel, session_for
from pixelenv.actions.registry import make_action
from pixelenv.errors import PixelenvError, one_line
from pixelenv.images.reading import read_rgb
from pixelenv.images.sources import embedded
from pixelenv.images.tensors import to_tensor

LEVELS = {"0-1": (0, 1), "0-255": (0, 255), "signed": (-1, 1)}
DECLARATIONS = (*LEVELS, "bgr")
DECLARED = "pixelenv.declared"
"""The key in a model's metadata, so that what was declared travels with its bytes."""
PROBE_SIDES = (32, 64, 224)
FAITHFUL = 0.05
"""A result that is this near its input, on average and once reduced again, shows that input."""
# Each of these multiplies two of its inputs. The numbers are their places.
PRODUCTS = {"Conv": (0, 1), "ConvTranspose": (0, 1), "MatMul": (0, 1), "Gemm": (0, 1)}
PRODUCTS |= {"ConvInteger": (0, 1), "QLinearConv": (0, 3)}


def read_onnx(path: Path, declared: Collection[str]) -> bytes:
    """The model with its weights, which may lie in a second file beside it."""
    try:
        model = _onnx().load(path)
        if declared:
            model.metadata_props.add(key=DECLARED, value=" ".join(declared))
        return model.SerializeToString()
    except Exception as error:  # protobuf and onnx each have their own kinds
        raise PixelenvError(f"{path}: {one_line(error)}") from None


def onnx_action(name: str, model: bytes) -> Action:
    """A model that enlarges reads the input; one that keeps the size reads the base."""
    try:
        function, cost = _examined(model)
    except Exception as error:
        raise PixelenvError(
            f"the ONNX action '{name}' cannot be used: {one_line(error)}"
        ) from error
    enlarges = function.growth > 1
    return make_action(
        name,
        function,
        origin="onnx",
        channels=function.channels,
        reads="input" if enlarges else "base",
        scales=[function.growth] if enlarges else SCALES,
        margin=OUTSIDE_MARGIN,
        cost=cost,
        in_place=False,
    )


def _onnx() -> Any:
    if not (find_spec("onnx") and find_spec("onnxruntime")):
        raise PixelenvError("ONNX actions need pixelenv's `onnx` extra")
    import onnx.inliner

    return onnx


def _examined(model: bytes) -> tuple[OnnxModel, float]:
    proto = _onnx().load_from_string(model)
    constants = (a.t for n in proto.graph.node for a in n.attribute if a.HasField("t"))
    weights = [*proto.graph.initializer, *constants]
    if any(weight.external_data for weight in weights):  # they would be sought in any folder
        raise PixelenvError("its weights were in a second file, which was not stored with it")
    declared = [word for p in proto.metadata_props if p.key == DECLARED for word in p.value.split()]
    function = OnnxModel(model, is_bgr="bgr" in declared)
    indices = (_onnx().TensorProto.INT64, _onnx().TensorProto.INT32)
    function.parameter_count = sum(math.prod(w.dims) for w in weights if w.data_type not in indices)
    if function.channels not in (1, 3):
        raise PixelenvError(f"it takes {function.channels} channels, not 1 or 3")
    probe = _measure_growth(function)
    stated = [LEVELS[word] for word in declared if word in LEVELS]
    function.levels = stated[-1] if stated else _levels_of(function, probe)
    pixels = probe[0, 0].numel() * function.growth**2
    return function, _multiply_adds(proto, function, probe) / pixels * COST_PIXELS / 1e9


def _photo(function: OnnxModel, side: int) -> Tensor:
    size = [fixed or side for fixed in function.fixed_size]
    photo = to_tensor([read_rgb(embedded(["astronaut.png"])[0])])[:, : function.channels]
    return F.interpolate(photo, size, mode="bilinear", antialias=True)


def _measure_growth(function: OnnxModel) -> Tensor:
    """Sets its growth and its border, and returns an input that it takes."""
    for side in PROBE_SIDES[:-1]:
        with suppress(Exception):
            # Most models add less than they cut, so a small image tells both.
            if function.run(probe := _photo(function, side)).shape[3] % probe.shape[3] == 0:
                break
    else:
        probe = _photo(function, PROBE_SIDES[-1])
    given, made = probe.shape[2:], function.run(probe).shape[2:]
    function.growth = math.ceil(made[1] / given[1])
    function.border = (given[1] - made[1] // function.growth) // 2
    expected = [(side - 2 * function.border) * function.growth for side in given]
    if list(made) != expected or function.growth not in SCALES:
        raise PixelenvError(
            f"it makes {made[1]}x{made[0]} of {given[1]}x{given[0]}, which is not x1 to x4"
        )
    return probe


def _levels_of(function: OnnxModel, probe: Tensor) -> tuple[float, float]:
    """The range in which its result looks like its input, or else 0 to 1 if that gives an image."""
    inner, errors = F.pad(probe, [-function.border] * 4), {}
    for function.levels in LEVELS.values():
        result = F.avg_pool2d(function.run(probe), function.growth)
        errors[function.levels] = (result - inner).abs().mean().nan_to_num(math.inf).item()
    best = min(errors, key=errors.__getitem__)
    if errors[best] < min(FAITHFUL, errors[0, 1] / 3):
        return best
    if errors[0, 1] > 0.5:
        raise PixelenvError("its result is not its input's picture, in 0 to 1, 0 to 255 or -1 to 1")
    return 0, 1


def _multiply_adds(proto: Any, function: OnnxModel, probe: Tensor) -> int:
    """From the shapes that its layers really have, seen by making each of them an output."""
    proto = _onnx().inliner.inline_local_functions(proto)
    layers = [
        (node.op_type, *(node.input[place] for place in PRODUCTS[node.op_type]), node.output[0])
        for node in proto.graph.node
        if node.op_type in PRODUCTS
    ]
    shapes = {weight.name: tuple(weight.dims) for weight in proto.graph.initializer}
    feed = function.feed(probe)
    shapes |= {name: array.shape for name, array in feed.items()}
    wanted = sorted({name for _, *names in layers for name in names} - shapes.keys())
    for name in set(wanted) - {output.name for output in proto.graph.output}:
        proto.graph.output.add(name=name)
    arrays = session_for(proto.SerializeToString()).run(wanted, feed) if wanted else []
    shapes |= {name: array.shape for name, array in zip(wanted, arrays, strict=True)}
    return sum(
        math.prod(shapes[given if kind == "ConvTranspose" else made])
        * (math.prod(shapes[weight][1:]) if "Conv" in kind else shapes[given][-1])
        for kind, given, weight, made in layers
    )
