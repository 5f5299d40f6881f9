"""Arrays for kernels."""

from __future__ import annotations

import ctypes
import itertools
import mmap
import weakref
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

DeviceArray = NDArray[Any]  # NumPy's on the CPU, and CuPy's on a GPU

_LINE, _PAGE = 64, 4096
_allocations = itertools.count()


def address_of(array: Any) -> int:
    if not array.flags.c_contiguous:
        raise TypeError("compiled code takes contiguous arrays only")
    return int(array.__array_interface__["data"][0] if isinstance(array, np.ndarray) else array.data.ptr)


def zeros(size: int, dtype: DTypeLike) -> NDArray[Any]:
    """A flat array on a cache line. Its pages take no memory until they are written."""
    length = size * np.dtype(dtype).itemsize
    raw = np.zeros(length + _PAGE, np.uint8)
    # Arrays that are read side by side would compete for one cache set if all began a page.
    wanted = next(_allocations) * 7 * _LINE
    skip = (wanted - address_of(raw)) % _PAGE
    return raw[skip : skip + length].view(dtype)


def discard(array: NDArray[Any]) -> None:
    """Return the whole pages within an array to the system."""
    address, page = address_of(array), mmap.PAGESIZE
    start, stop = -(-address // page) * page, (address + array.nbytes) // page * page
    if start < stop:
        ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(stop - start), mmap.MADV_DONTNEED)


def return_freed_memory() -> None:
    """To the system, where glibc would keep it."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(ctypes.c_size_t(0))


class GrowingArray:
    """A flat array that can be replaced by a longer one. Kernels that were bound to it follow."""

    def __init__(self, allocate: Callable[[int, DTypeLike], DeviceArray], dtype: DTypeLike) -> None:
        self.dtype, self._allocate = np.dtype(dtype), allocate
        self.values = allocate(0, dtype)
        self._followers: list[tuple[weakref.ref[NDArray[np.int64]], int]] = []

    def follow(self, slots: weakref.ref[NDArray[np.int64]], slot: int) -> None:
        """Keep this array's address in a slot for as long as the slots live."""
        self._followers.append((slots, slot))
        self._publish()

    def view(self, dtype: DTypeLike) -> GrowingView:
        return GrowingView(self, dtype)

    def reserve(self, size: int, keep: int = 0) -> None:
        """Have room for `size` elements, of which the first `keep` hold their values."""
        if size > self.values.size:
            longer = self._allocate(size + min(size // 4, max(size // 16, 1 << 20)), self.dtype)
            longer[:keep] = self.values[:keep]
            self.replace(longer)

    def replace(self, values: DeviceArray) -> None:
        self.values = values
        self._publish()

    def _publish(self) -> None:
        self._followers = [(slots, slot) for slots, slot in self._followers if slots() is not None]
        for reference, slot in self._followers:
            if (slots := reference()) is not None:
                slots[slot] = address_of(self.values)


class GrowingView:
    """The bytes of a growing array as another type, for kernels."""

    def __init__(self, base: GrowingArray, dtype: DTypeLike) -> None:
        self.base, self.dtype, self.follow = base, np.dtype(dtype), base.follow

    @property
    def values(self) -> DeviceArray:
        raw = self.base.values.view(np.uint8)
        return raw[: raw.size - raw.size % self.dtype.itemsize].view(self.dtype)
