"""What every device offers.

A device's arrays take NumPy's operators, ufuncs and a few of its functions, but never mix with host arrays:
values cross by `upload`, `download` or a mirror. On the CPU those copy nothing.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from motes.backend.marks import Kernel, helper
from motes.backend.memory import DeviceArray, GrowingArray

if TYPE_CHECKING:
    from motes.backend.cpu import Cpu


class Lattice(NamedTuple):
    """Indices into a flat array: planes of rows of consecutive elements."""

    start: int
    planes: int
    rows: int
    length: int
    plane_stride: int
    row_stride: int

    @property
    def points(self) -> int:
        return self.planes * self.rows * self.length


@helper
def lattice_index(point: int, lattice: Lattice) -> int:
    row = point // lattice.length
    plane = row // lattice.rows
    along = (row - plane * lattice.rows) * lattice.row_stride + point - row * lattice.length
    return lattice.start + plane * lattice.plane_stride + along


class Launch(Protocol):
    """A kernel with its arguments."""

    def __call__(self, count: int | None = None, first: int = 0) -> None:
        """Run `count` indices from `first`, or the whole lattice."""


class Mirror:
    """The host's side of copies that recur, made without holding up the device. This is the CPU's."""

    def fetch(self, array: DeviceArray) -> None:
        """Start copying a flat array to the host, as the work launched so far leaves it."""
        self._host = array

    def fetched(self) -> NDArray[Any]:
        """Wait for the copy, if need be. It lasts until the mirror's next use."""
        return self._host

    def space_for(self, array: DeviceArray) -> NDArray[Any]:
        """Host memory to fill with a flat array's next values."""
        return array

    def send(self, part: slice = slice(None)) -> None:
        """Copy the space, or a part of it, to its array, ahead of whatever is launched next."""


class Device(ABC):
    name: str
    threads = 1
    is_gpu = False  # launches are queued, and threads work in blocks

    def __init__(self, description: str) -> None:
        self.description = description
        self.warnings: list[str] = []
        self.compile_seconds = 0.0

    @property
    @abstractmethod
    def host(self) -> Cpu:
        """For kernels that stay on the CPU. The time that it takes to compile counts as this device's."""

    @abstractmethod
    def zeros(self, size: int, dtype: DTypeLike) -> DeviceArray: ...

    @abstractmethod
    def upload(self, values: ArrayLike) -> DeviceArray: ...

    @abstractmethod
    def download(self, array: DeviceArray) -> NDArray[Any]:
        """Waits for the device."""

    @abstractmethod
    def bind(self, kernel: Kernel, *arguments: Any, over: Lattice | None = None) -> Launch: ...

    def discard(self, array: DeviceArray) -> None:  # noqa: B027 (a GPU frees only whole arrays)
        """The values are no longer needed, so their memory may go before the rest of its array."""

    def in_slabs(self, work: Callable[[slice], None], length: int, grain: int) -> None:
        """Operate on arrays along an axis of some length: on a GPU at once, and on the CPU `grain` at a time.

        Threads share the slabs, whose bounds do not depend on them.
        """
        work(slice(0, length))

    def mirror(self) -> Mirror:
        return Mirror()

    def growing(self, dtype: DTypeLike) -> GrowingArray:
        return GrowingArray(self.zeros, dtype)

    def shaped_zeros(self, shape: tuple[int, ...], dtype: DTypeLike) -> DeviceArray:
        return self.zeros(int(np.prod(shape)), dtype).reshape(shape)
