"""The checkpoint file: safetensors, with a versioned JSON header. See docs/formats.md."""

import json
import os
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor, nn

from pixelenv.atomic import replacing
from pixelenv.errors import PixelenvError, one_line

FORMAT_VERSION = 2
BEST = "best.safetensors"
LATEST = "latest.safetensors"


@dataclass
class Checkpoint:
    header: dict[str, Any]
    tensors: dict[str, Tensor]
    path: Path | None = None

    def group(self, prefix: str) -> dict[str, Tensor]:
        start = f"{prefix}/"
        return {k.removeprefix(start): v for k, v in self.tensors.items() if k.startswith(start)}

    def load_into(self, module: nn.Module, prefix: str) -> None:
        try:
            module.load_state_dict(self.group(prefix))
        except RuntimeError as error:
            detail = one_line(error)[:300]
            raise PixelenvError(f"{self.path} does not fit its {prefix}: {detail}") from None

    def write(self, path: Path) -> None:
        _refuse_non_finite(self.tensors, "training diverged, so nothing more is saved")
        tensors = {k: v.detach().cpu().contiguous().clone() for k, v in self.tensors.items()}
        metadata = {"format_version": str(FORMAT_VERSION), "pixelenv": json.dumps(self.header)}
        with replacing(path, durable=True) as stream:
            stream.write(save(tensors, metadata))


def grouped(prefix: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    return {f"{prefix}/{name}": tensor for name, tensor in tensors.items()}


def read_checkpoint(source: str | os.PathLike[str]) -> Checkpoint:
    """A checkpoint file, or a run folder's best one (its latest, before any validation)."""
    path = Path(source)
    if path.is_dir():
        found = [path / name for name in (BEST, LATEST) if (path / name).exists()]
        if not found:
            raise PixelenvError(f"{path} holds no checkpoint")
        path = found[0]
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
            if "format_version" not in metadata:
                raise PixelenvError(f"{path} is a safetensors file but not a pixelenv checkpoint")
            if int(metadata["format_version"]) > FORMAT_VERSION:
                raise PixelenvError(
                    f"{path} has format version {metadata['format_version']}, and this release "
                    f"reads up to {FORMAT_VERSION}: upgrade pixelenv"
                )
            header = json.loads(metadata["pixelenv"])
            # Cloned, so that the file is not left mapped while training replaces it.
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            if int(metadata["format_version"]) == 1:
                header = _from_version_1(header)
        _check_header(header)
    except PixelenvError:
        raise
    except (
        SafetensorError,
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
    ) as error:
        raise PixelenvError(f"{path} is not a readable checkpoint: {one_line(error)}") from None
    _refuse_non_finite(tensors, f"{path} is damaged")
    return Checkpoint(header, tensors, path)


def _from_version_1(header: dict[str, Any]) -> dict[str, Any]:
    """Version 1 had one kind of episode. It did not store the reward, so that is the default."""
    task = {name: header.pop(name) for name in ("actions", "scale", "base", "degradation")}
    if header["network"] is None:
        task |= {"scale": max(task["actions"][0]["scales"]), "steps": 1}
    defaults: dict[str, Any] = {"steps": 5, "channels": 3, "clip": True, "inputs": None}
    defaults |= {"reward": "luma", "relative": True, "price": 0.0}
    return header | {"task": defaults | task}


def _check_header(header: dict[str, Any]) -> None:
    task = header["task"]
    texts = [task["base"], task["reward"], header["network"] or "", task["degradation"] or ""]
    for record in task["actions"]:
        texts += [record["name"], record["origin"], record.get("source", "")]
        if "source" in record:
            texts += map(str, [*record["options"].keys(), *record["scales"]])
    shares = [record.get("share", 1) for record in task["actions"]]
    if not (
        all(isinstance(text, str) for text in texts)
        and 0 < min(shares) <= max(shares) <= 1
        and (task["scale"], task["channels"]) in product((1, 2, 3, 4), (1, 3))
    ):
        raise ValueError("its header is damaged")


def _refuse_non_finite(tensors: dict[str, Tensor], consequence: str) -> None:
    for name, tensor in tensors.items():
        if not tensor.isfinite().all():
            raise PixelenvError(f"{consequence}: {name} holds NaN or infinity")
