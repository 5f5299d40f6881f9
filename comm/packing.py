"""Moving many regions of an array to and from a packed buffer, in one launch on any device."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from motes.backend.cpu import Cpu
from motes.backend.device import Device
from motes.backend.memory import DeviceArray, address_of
from motes.comm import packing_cpu, packing_gpu
from motes.comm.boxes import Box
from motes.comm.messages import region_of
from motes.comm.regions import Action, Placed, in_words
from motes.comm.strided import Strided

__all__ = ["Placed", "packer", "summing_unpacker", "unpacker"]

_BYTES_PER_THREAD = 1 << 19  # fewer are not worth waking one for


class _CpuLaunch:
    """Each share of the regions has a thread."""

    def __init__(
        self, cpu: Cpu, array: DeviceArray, packed: DeviceArray, shares: list[list[Placed]], action: Action
    ) -> None:
        routines = [packing_cpu.for_regions(cpu, share, action, array.dtype) for share in shares]
        self._cpu, self._held = cpu, (array, packed, routines)  # their addresses must stay valid
        self._calls = [partial(routine, address_of(array), address_of(packed)) for routine in routines]

    def __call__(self) -> None:
        if len(self._calls) == 1:
            self._calls[0]()
        else:
            self._cpu.side_by_side(self._calls)


def _useful_threads(cpu: Cpu, size: int) -> int:
    return max(1, min(cpu.threads, size // _BYTES_PER_THREAD))


def _portions(region: Strided, at: int, most: int) -> Iterator[Placed]:
    """Consecutive portions of a region, of at most so many bytes."""
    if region.size <= most:
        yield region, at
        return
    (count, stride), *inner = region.levels or [(region.run, 1)]
    item = Strided(region.offset, region.run if region.levels else 1, tuple(inner))
    step = max(1, most // item.size)
    for first in range(0, count, step):
        portion = item.shifted(first * stride).repeated([(min(step, count - first), stride)])
        yield from _portions(portion, at + first * item.size, most)


def _even_shares(cpu: Cpu, placed: Sequence[Placed]) -> list[list[Placed]]:
    size = sum(region.size for region, _ in placed)
    threads = _useful_threads(cpu, size)
    if threads == 1:
        return [list(placed)]
    shares: list[list[Placed]] = [[] for _ in range(threads)]
    done, most = 0, _BYTES_PER_THREAD // 4 * (size // threads // _BYTES_PER_THREAD)
    for portion in (
        portion for region, at in placed if region.run for portion in _portions(region, at, most)
    ):
        shares[done * threads // size].append(portion)
        done += portion[0].size
    return shares


def _require_inside(array: DeviceArray, packed: DeviceArray, placed: Sequence[Placed]) -> None:
    for region, at in placed:
        low, high = region.bounds
        if region.run and (min(low, at) < 0 or high > array.nbytes or at + region.size > packed.nbytes):
            raise ValueError(f"{region}, packed from byte {at}, leaves its array or its buffer")


def _like(array: DeviceArray, packed: DeviceArray) -> DeviceArray:
    return packed if packed.dtype == array.dtype else packed.view(array.dtype)


def _bind(
    device: Device, array: DeviceArray, packed: DeviceArray, placed: Sequence[Placed], action: Action
) -> Callable[[], None]:
    _require_inside(array, packed, placed)
    if isinstance(device, Cpu):
        return _CpuLaunch(device, array, packed, _even_shares(device, placed), action)
    return packing_gpu.for_regions(device, array, _like(array, packed), placed, action)


def packer(
    device: Device, array: DeviceArray, packed: DeviceArray, placed: Sequence[Placed]
) -> Callable[[], None]:
    """Regions, and their places in the buffer, consist of whole elements of the array."""
    return _bind(device, array, packed, placed, Action.PACK)


def unpacker(
    device: Device, array: DeviceArray, packed: DeviceArray, placed: Sequence[Placed], add: bool
) -> Callable[[], None]:
    """The regions must not overlap."""
    return _bind(device, array, packed, placed, Action.ADD if add else Action.UNPACK)


def _region(array: DeviceArray, box: Box, components: range) -> Strided:
    return region_of(array, Box((components.start, *box.lower), (components.stop, *box.upper)))


def _slab(array: DeviceArray, pieces: Sequence[tuple[Box, int]], start: int, stop: int) -> Iterator[Placed]:
    """What the pieces have between two planes across the first axis."""
    for box, at in pieces:
        part = box.cut(0, max(box.lower[0], start), min(box.upper[0], stop))
        skipped = box.cut(0, box.lower[0], part.lower[0]).size
        for component in range(len(array) if part.size else 0):
            region = _region(array, part, range(component, component + 1))
            yield region, at + (component * box.size + skipped) * array.itemsize


def _slabs(cpu: Cpu, array: DeviceArray, pieces: Sequence[tuple[Box, int]]) -> list[list[Placed]]:
    """Shares that have no element in common."""
    threads = _useful_threads(cpu, sum(box.size for box, _ in pieces) * len(array) * array.itemsize)
    if threads == 1:
        return [[(_region(array, box, range(len(array))), at) for box, at in pieces]]
    cuts = sorted({array.shape[1] * thread // threads for thread in range(threads + 1)})
    return [list(_slab(array, pieces, start, stop)) for start, stop in pairwise(cuts)]


def summing_unpacker(
    device: Device, array: DeviceArray, packed: DeviceArray, pieces: Sequence[tuple[Box, int]]
) -> Callable[[], None]:
    """Adds pieces that may overlap. Each element sums its contributions in the order of the pieces.

    The array is indexed [component, x, y, z]. A piece is a box of its indices, with all components, and
    the byte of the buffer from which they are packed in C order.
    """
    pieces = [(box, at) for box, at in pieces if box.size]
    if not pieces:
        return lambda: None
    corners = np.array([[(0, *box.lower), (len(array), *box.upper)] for box, _ in pieces]).swapaxes(0, 1)
    packed_at = in_words(np.array([at for _, at in pieces]), array.itemsize)
    packed_end = (packed_at + (corners[1] - corners[0]).prod(axis=1)) * array.itemsize
    outside = (corners[0] < 0).any() or (corners[1] > array.shape).any()
    if outside or packed_at.min() < 0 or packed_end.max() > packed.nbytes:
        raise ValueError("a piece leaves its array or its buffer")
    if isinstance(device, Cpu):
        return _CpuLaunch(device, array, packed, _slabs(device, array, pieces), Action.ADD)
    return packing_gpu.for_sums(device, array, _like(array, packed), array.shape, corners, packed_at)
