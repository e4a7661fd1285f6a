"""The most memory that tensors hold at once."""

import weakref
from typing import Any

from torch import Tensor, UntypedStorage
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves


class PeakMemory(TorchDispatchMode):
    """Counts the tensors made within it. Unlike the process's size, this does not depend on what
    ran before, and means the same on a CPU and a GPU. It slows the code, so never time it."""

    def __init__(self) -> None:
        super().__init__()
        self.peak = 0
        self._live: dict[int, int] = {}

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        given = {storage.data_ptr() for storage in _storages(args)}
        for storage in _storages(result):
            address = storage.data_ptr()
            if address not in given and address not in self._live:
                self._live[address] = storage.nbytes()
                weakref.finalize(storage, self._live.pop, address, None)
        self.peak = max(self.peak, sum(self._live.values()))
        return result


def _storages(values: object) -> list[UntypedStorage]:
    """oneDNN's packed weights show none."""
    tensors = (leaf for leaf in tree_leaves(values) if isinstance(leaf, Tensor))
    return [tensor.untyped_storage() for tensor in tensors if not tensor.is_mkldnn]
