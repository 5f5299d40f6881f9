"""The least that a GPU must offer. CUDA and its emulation each give it, and share everything above it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import DTypeLike, NDArray

from motes.backend.device import Lattice
from motes.backend.marks import BlockKernel, Kernel
from motes.backend.memory import DeviceArray

MOST_THREADS = 256  # in a block; kernels are compiled to fit as many
WIDEST_LOAD = 16  # bytes, whose address must be a multiple of as many


@dataclass(frozen=True)
class Card:
    name: str
    identity: str  # differs between the cards of a node
    multiprocessors: int
    shared_bytes: int  # the most that a block may ask for


@dataclass(frozen=True)
class Binding:
    """A kernel with all that it needs but the range of its indices."""

    kernel: Kernel | BlockKernel
    arguments: tuple[Any, ...]
    threads: int
    lattice: Lattice | None = None
    shared_size: int = 0
    shared_type: DTypeLike = np.uint8

    @property
    def shared_bytes(self) -> int:
        return self.shared_size * np.dtype(self.shared_type).itemsize


class Runtime(Protocol):
    """All work goes in order into one queue. An event marks a place in it."""

    name: str
    card: Card

    def zeros(self, size: int, dtype: DTypeLike) -> DeviceArray:
        """Raises MemoryError."""

    def empty(self, size: int, dtype: DTypeLike) -> DeviceArray: ...

    def free_bytes(self) -> int: ...

    def pinned(self, size: int) -> NDArray[np.uint8]: ...

    def mapped(self, size: int) -> tuple[NDArray[np.uint8], DeviceArray]:
        """Pinned bytes, as the host and as kernels see them. The host must wait before it touches them."""

    def queue_download(self, host: NDArray[Any], array: DeviceArray) -> None:
        """`host` is pinned, and holds the values only once a later event has been waited for."""

    def queue_upload(self, array: DeviceArray, host: NDArray[Any]) -> None:
        """`host` is pinned, and must not change until a later event has been waited for."""

    def event(self) -> Any: ...

    def wait(self, event: Any) -> None: ...

    def seconds_between(self, start: Any, end: Any) -> float:
        """Both have been waited for."""

    def load(self, binding: Binding) -> Callable[[int, int], None]:
        """Compile. The result queues threads: it takes the index of the first, and their count."""
