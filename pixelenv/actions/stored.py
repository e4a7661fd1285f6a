"""Actions in checkpoints. Weights are stored or named by their hash; code is never stored."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from pixelenv.actions.action import SCALES, Action
from pixelenv.actions.onnx_action import onnx_action
from pixelenv.actions.onnx_model import OnnxModel
from pixelenv.actions.plugins import load_installed
from pixelenv.actions.registry import REGISTERED, spare_colour
from pixelenv.actions.spandrel_action import SpandrelModel, spandrel_action
from pixelenv.checkpoint import Checkpoint, grouped
from pixelenv.errors import PixelenvError, one_line
from pixelenv.hardware import seeded
from pixelenv.sr_backbones.catalogue import BACKBONES, weights_hash

OPTION_LIMITS = {"width": 256, "depth": 64, "blocks": 64}
OPTION_LIMITS |= {"growth": 256, "expansion": 400}
PROBE_SIDE = 16
PROBE_TOLERANCE = 0.05 / 255

_STORED_HERE: dict[str, list[Action]] = defaultdict(list)
"""The actions that this process has stored, so that it can open its own runs even if they were
never registered, or their names have since been given to others."""


def store_actions(
    actions: Sequence[Action], scale: int, channels: int
) -> tuple[list[dict[str, Any]], dict[str, Tensor]]:
    """A record of each for a checkpoint's header, and the tensors under `actions/INDEX/`."""
    records, tensors, sources = [], dict[str, Tensor](), [action.source for action in actions]
    for index, (action, source) in enumerate(zip(actions, sources, strict=True)):
        record, own = _store(source, scale, channels)
        records.append(record | ({"share": action.share} if action.blend_of else {}))
        if sources.index(source) == index:
            tensors |= grouped(f"actions/{index}", own)
    return records, tensors


def restore_actions(checkpoint: Checkpoint, offered: Sequence[Action] = ()) -> list[Action]:
    """Looks for each action's code among those `offered`, registered, or stored by this process.
    It never imports what a checkpoint names."""
    load_installed()
    sources: dict[str, Action] = {}
    actions = []
    for index, record in enumerate(checkpoint.header["task"]["actions"]):
        if record["name"] not in sources:
            sources[record["name"]] = _restore(checkpoint, f"actions/{index}", record, offered)
        action = sources[record["name"]]
        if "share" in record:
            action = action.blended(record["share"])
            action.colour = spare_colour(action.name)
        actions.append(action)
    return actions


def build_variant(action: Action, options: dict[str, Any], seed: int = 0) -> nn.Module:
    """An untrained network of a shipped one's kind."""
    backbone = action.backbone
    if backbone is None:
        raise PixelenvError(f"'{action.name}' is not a built-in network, so it takes no options")
    for option, most in OPTION_LIMITS.items():
        if options.get(option, 1) not in range(1, most + 1):
            raise PixelenvError(f"the {option} of '{backbone}' must be from 1 to {most}")
    if not set(options.get("scales", ())) <= set(SCALES):
        raise PixelenvError(f"the scales of '{backbone}' must be among {SCALES}")
    try:
        with seeded(seed):
            return BACKBONES[backbone].build(**options).eval()
    except (TypeError, ValueError) as error:
        raise PixelenvError(f"bad options for '{backbone}': {one_line(error)}") from None


def _store(action: Action, scale: int, channels: int) -> tuple[dict[str, Any], dict[str, Tensor]]:
    record: dict[str, Any] = {"name": action.name, "origin": action.origin}
    if action.backbone and action.has_shipped_weights:
        return record | {"sha256": weights_hash(action.backbone)}, {}
    if isinstance(action.function, OnnxModel):
        model = np.frombuffer(action.function.model, np.uint8).copy()
        return record, {"onnx": torch.from_numpy(model)}
    if isinstance(action.function, SpandrelModel):
        return record, action.function.weights
    original = action.derived_from or action.name
    is_ours = action.origin == "built-in"
    if not is_ours and not any(each.load is action.load for each in _STORED_HERE[original]):
        _STORED_HERE[original].insert(0, action)
    if action.module:  # a user's module may start from other weights in another process
        record |= {"source": original, "options": action.options, "scales": action.scales}
        return record, action.module.state_dict()
    probe = None if is_ours else _probe(action, scale, channels)
    return record, {} if probe is None else {"probe": probe}


@lru_cache(maxsize=256)
def _probe(action: Action, scale: int, channels: int) -> Tensor | None:
    """What a function makes of a fixed image. A name cannot tell two closures apart, and this can.
    There is none for a function that is random, or fails on so small an image."""

    def image(kind: str) -> Tensor:
        side = PROBE_SIDE * (1 if kind == "input" else scale)
        ramp = torch.arange(channels * side * side, dtype=torch.float64) + len(kind)
        return (ramp.square().sin() * 0.4 + 0.5).float().view(1, channels, side, side)

    try:
        with torch.no_grad():
            first, second = (action(*map(image, action.reads), scale=scale) for _ in range(2))
    except PixelenvError:
        return None
    return first[..., ::scale, ::scale].clone() if torch.equal(first, second) else None


def _restore(
    checkpoint: Checkpoint, prefix: str, record: dict[str, Any], offered: Sequence[Action]
) -> Action:
    name, origin, own = record["name"], record["origin"], checkpoint.group(prefix)
    if origin == "onnx":
        return onnx_action(name, own["onnx"].numpy().tobytes())
    if origin == "spandrel":
        return spandrel_action(name, own)
    original = record.get("source", name)
    candidates = [
        action
        for action in (*(each.source for each in offered), REGISTERED.get(original))
        if action and (action.derived_from or action.name) == original
        if (action.origin == "built-in") == (origin == "built-in")
    ] + (_STORED_HERE[original] if origin != "built-in" else [])
    if not candidates:
        raise PixelenvError(
            f"{checkpoint.path} needs the action '{original}' (from {origin}), which is not "
            "registered: register it, pass its file with --plugin, or install its package"
        )
    if "sha256" in record:
        shipped = REGISTERED[name]
        if not shipped.backbone or record["sha256"] != weights_hash(shipped.backbone):
            raise PixelenvError(f"{checkpoint.path} was trained with other weights of '{name}'")
        return shipped
    if "source" in record:
        return _with_stored_weights(checkpoint, prefix, record, candidates[0])
    task = checkpoint.header["task"]
    for action in candidates:
        if "probe" not in own:
            return action
        probe = _probe(action, task["scale"], task["channels"])
        if probe is not None and (probe - own["probe"]).abs().mean() < PROBE_TOLERANCE:
            return action
    raise PixelenvError(
        f"the action '{name}' does not do what it did when {checkpoint.path} was trained: "
        "restore its code, or train with it anew"
    )


def _with_stored_weights(
    checkpoint: Checkpoint, prefix: str, record: dict[str, Any], original: Action
) -> Action:
    options = record["options"]
    module = build_variant(original, options) if options else None
    action = original.with_own_weights(module, options=options, scales=tuple(record["scales"]))
    assert action.module is not None
    checkpoint.load_into(action.module, prefix)
    return replace(action, name=record["name"])
