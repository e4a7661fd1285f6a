"""Actions in checkpoints: by name and hash, or with the weights that are theirs alone."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pixelenv.checkpoint import Checkpoint, grouped
from pixelenv.errors import PixelenvError, one_line
from pixelenv.sr_backbones.catalogue import BACKBONES, weights_hash
from pixelenv.task.action import SCALES, Action
from pixelenv.task.builtin import backbone_of
from pixelenv.task.onnx_action import OnnxModel, onnx_action
from pixelenv.task.plugins import load_installed
from pixelenv.task.registry import REGISTERED

OPTION_LIMITS = {"width": 256, "depth": 64, "blocks": 64}


def store_actions(actions: Sequence[Action]) -> tuple[list[dict[str, Any]], dict[str, Tensor]]:
    """A checkpoint's `actions` header, and its tensors under `actions/INDEX/`."""
    records = []
    tensors: dict[str, Tensor] = {}
    for index, action in enumerate(actions):
        record: dict[str, Any] = {"name": action.name, "origin": action.origin}
        own: dict[str, Tensor] = {}
        if isinstance(action.function, OnnxModel):
            own = {"onnx": torch.from_numpy(np.frombuffer(action.function.model, np.uint8).copy())}
        elif action.module and action.origin == "built-in" and not action.derived_from:
            record["sha256"] = weights_hash(backbone_of(action.name))
        elif action.module:  # a user's module may start from other weights in another process
            source = action.derived_from or action.name
            record |= {"source": source, "options": action.options, "scales": action.scales}
            own = action.module.state_dict()
        records.append(record)
        tensors |= grouped(f"actions/{index}", own)
    return records, tensors


def restore_actions(checkpoint: Checkpoint) -> list[Action]:
    """Looks each action up among those registered. It never imports what a checkpoint names."""
    load_installed()
    records = checkpoint.header["actions"]
    return [_restore(checkpoint, f"actions/{i}", record) for i, record in enumerate(records)]


def build_variant(action: Action, options: dict[str, Any]) -> nn.Module:
    """An untrained network of a built-in action's kind."""
    backbone = backbone_of(action.derived_from or action.name)
    if backbone not in BACKBONES or action.origin != "built-in":
        raise PixelenvError(f"'{action.name}' is not a built-in network, so it takes no options")
    for option, most in OPTION_LIMITS.items():
        if options.get(option, 1) not in range(1, most + 1):
            raise PixelenvError(f"the {option} of '{backbone}' must be from 1 to {most}")
    if not set(options.get("scales", ())) <= set(SCALES):
        raise PixelenvError(f"the scales of '{backbone}' must be among {SCALES}")
    try:
        return BACKBONES[backbone].build(**options).eval()
    except (TypeError, ValueError) as error:
        raise PixelenvError(f"bad options for '{backbone}': {one_line(error)}") from None


def _restore(checkpoint: Checkpoint, prefix: str, record: dict[str, Any]) -> Action:
    name, origin = record["name"], record["origin"]
    if origin == "onnx":
        return onnx_action(name, checkpoint.group(prefix)["onnx"].numpy().tobytes())
    source = record.get("source", name)
    if source not in REGISTERED:
        raise PixelenvError(
            f"{checkpoint.path} needs the action '{source}' (from {origin}), which is not "
            "registered: pass its file with --plugin, or install its package"
        )
    action = REGISTERED[source]
    if "sha256" in record and record["sha256"] != weights_hash(backbone_of(name)):
        raise PixelenvError(f"{checkpoint.path} was trained with other weights of '{name}'")
    if "source" not in record:
        return action
    options = record["options"]
    module = build_variant(action, options) if options else None
    action = action.with_own_weights(
        module, name=name, options=options, scales=tuple(record["scales"])
    )
    assert action.module is not None
    checkpoint.load_into(action.module, prefix)
    return action
