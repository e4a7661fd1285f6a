"""Reading the tensors of a `.pth` file, without running any code that it holds."""

import pickle
import struct
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import torch
from torch import Tensor

MAGIC_NUMBER = 0x1950A86A20F9469CFC6C
DTYPES = {
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


def read_pth(path: Path) -> Any:
    """torch reads only its zip format safely, and many models are from before that (torch 1.6)."""
    if zipfile.is_zipfile(path):
        return torch.load(path, "cpu", weights_only=True)
    with path.open("rb") as file:
        if _Unpickler(file).load() != MAGIC_NUMBER:
            raise pickle.UnpicklingError("it is not a torch file")
        _version, _system = _Unpickler(file).load(), _Unpickler(file).load()
        contents = (unpickler := _Unpickler(file)).load()
        storages = {}
        for key in _Unpickler(file).load():
            dtype, (count,) = unpickler.dtypes[key], struct.unpack("<Q", file.read(8))
            if count * dtype.itemsize > path.stat().st_size - file.tell():
                raise pickle.UnpicklingError("it is cut off")
            storages[key] = torch.empty(count, dtype=dtype)
            file.readinto(storages[key].view(torch.uint8).numpy())
    return _with_tensors(contents, storages, depth=2)


class _View(NamedTuple):
    key: str
    offset: int
    size: tuple[int, ...]
    stride: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    """Makes only plain values. A tensor becomes a note of where its numbers lie."""

    def __init__(self, file: BinaryIO) -> None:
        super().__init__(file, encoding="utf-8")
        self.dtypes: dict[str, torch.dtype] = {}

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *parts: _View(*parts[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda view, *_: view
            case (("torch" | "torch.cuda"), _) if name in DTYPES:
                return name
        raise pickle.UnpicklingError(f"it holds a {module}.{name}")

    def persistent_load(self, identifier: Any) -> str:
        kind, storage, key, _device, _count, part = identifier
        if kind != "storage" or part is not None:
            raise pickle.UnpicklingError("it holds more than whole tensors")
        self.dtypes[key] = DTYPES[storage]
        return key


def _with_tensors(value: Any, storages: dict[str, Tensor], depth: int) -> Any:
    if isinstance(value, _View):
        return storages[value.key].as_strided(value.size, value.stride, value.offset)
    if isinstance(value, dict) and depth:
        return {name: _with_tensors(each, storages, depth - 1) for name, each in value.items()}
    return value
