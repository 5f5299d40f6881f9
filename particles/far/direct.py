"""The sum over all pairs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from motes.backend.cpu import Cpu
from motes.backend.device import Device
from motes.backend.marks import Flat, helper, kernel
from motes.backend.memory import DeviceArray, GrowingArray
from motes.backend.tables import aligned_four
from motes.comm.communicator import Communicator
from motes.comm.rows import as_bytes
from motes.particles.far.direct_lanes import TERMS, TILE, pull_both_ways, pull_one_way, tile_waves
from motes.particles.far.points import SPARE, Numbers, Points
from motes.particles.far.pulls import FLOOR_2, SOFTENING_2, Sums, from_to, nearness, with_star
from motes.particles.vectors import vector_at

PAIRS_PER_THREAD = 1 << 20  # less work than this does not repay waking a thread
ITEMS = 1024  # that threads share a list of targets in
_VISITORS = 1 << 18  # stars of other ranks that are held at once, unless one rank has more
_GPU_THREADS, _MOST_SHARES = 1 << 18, 32


@helper
def with_stars(sums: Sums, target: Flat, stars: Flat, first: int, end: int, own: int, limits: Flat) -> Sums:
    """Adds a range of stars, but for the one that is the target's `own`."""
    softening_2, floor_2 = limits[SOFTENING_2], limits[FLOOR_2]
    star = first
    while star < end:  # a `range` would add half as many instructions again
        point = aligned_four(stars, 4 * star, 0)
        d = from_to(target, point[:3])
        near = nearness(d, softening_2, floor_2)
        sums = with_star(sums, d, point[3], 0.0 if star == own else near)
        star += 1
    return sums


@kernel()
def _sum_share(index: int, targets: Flat, shares: Flat, stars: Flat, counts: Flat, limits: Flat) -> None:
    """`counts` has the numbers of targets, stars and shares, and whether the targets are the stars."""
    share = index // counts[0]
    target = index - share * counts[0]
    position, own = vector_at(targets, 4 * target), target if counts[3] else -1
    x = y = z = potential = np.float64(0)
    for first in range(share * TERMS, counts[1], counts[2] * TERMS):
        end = min(first + TERMS, counts[1])
        sums = with_stars((0.0, 0.0, 0.0, 0.0), position, stars, first, end, own, limits)
        x, y, z, potential = x + sums[0], y + sums[1], z + sums[2], potential + sums[3]
    shares[4 * index], shares[4 * index + 1], shares[4 * index + 2] = x, y, z
    shares[4 * index + 3] = potential


Pull = Callable[[int], None]  # takes the number of stars


def _on_gpu(gpu: Device, targets: Points, stars: GrowingArray, limits: DeviceArray) -> Pull:
    """Several threads share a target's stars, since a cluster has too few targets to fill a card."""
    counts, parts = Numbers(gpu, 4, np.int64), gpu.growing(np.float64)
    launch = gpu.bind(_sum_share, targets.values, parts, stars, counts.array, limits)

    def pull(count: int) -> None:
        shares = max(1, min(_GPU_THREADS // targets.count, _MOST_SHARES, count // TERMS))
        size = 4 * targets.count
        counts.set(targets.count, count, shares, stars is targets.values)
        parts.reserve(shares * size)
        launch(shares * targets.count)
        targets.sums.values[:size] += parts.values[: shares * size].reshape(shares, size).sum(axis=0)

    return pull


def _one_way(cpu: Cpu, targets: Points, stars: GrowingArray, limits: DeviceArray) -> Pull:
    counts, items = np.zeros(2, np.int64), ITEMS if cpu.threads > 1 else 1
    arguments = targets.values, targets.sums, stars, counts, limits
    launch = cpu.bind_driver(pull_one_way, items, *arguments, waves=[items])

    def pull(count: int) -> None:
        counts[:] = targets.count, count
        launch(targets.count * count // PAIRS_PER_THREAD)

    return pull


def _both_ways(cpu: Cpu, stars: Points, limits: DeviceArray) -> Pull:
    counts, launches = np.zeros(1, np.int64), dict[int, Callable[[int], None]]()

    def pull(count: int) -> None:
        counts[0], tiles = count, -(-count // TILE)
        if tiles not in launches:
            launches.clear()
            arguments = stars.values, stars.sums, counts, limits
            launches[tiles] = cpu.bind_driver(pull_both_ways, None, *arguments, waves=tile_waves(tiles))
        launches[tiles](min(count * count // PAIRS_PER_THREAD, tiles // 2))

    return pull


class Direct:
    def __init__(
        self, ranks: Communicator, device: Device, stars: Points, tracers: Points, limits: DeviceArray
    ) -> None:
        self._ranks, self._device, self._limits = ranks, device, limits
        self._stars, self._tracers, self._visitors = stars, tracers, device.growing(np.float32)
        self._pulls: dict[tuple[Points, GrowingArray], Pull] = {}
        self.scratch = [self._visitors]

    def _bind(self, targets: Points, stars: GrowingArray) -> Pull:
        if self._device.is_gpu:
            return _on_gpu(self._device, targets, stars, self._limits)
        if stars is targets.values:
            return _both_ways(self._device.host, targets, self._limits)
        return _one_way(self._device.host, targets, stars, self._limits)

    def _pull(self, stars: GrowingArray, count: int) -> None:
        for targets in (self._stars, self._tracers):
            if count and targets.count:
                if (targets, stars) not in self._pulls:
                    self._pulls[targets, stars] = self._bind(targets, stars)
                self._pulls[targets, stars](count)

    def _others(self, counts: Sequence[int]) -> Iterator[NDArray[np.float32]]:
        """The stars of the other ranks, from some ranks at a time, and then the spare points."""
        rank, size = self._ranks.rank, self._ranks.size
        at_once = max(1, _VISITORS // max(*counts, 1))
        for first in range(1, size, at_once):
            shifts = range(first, min(first + at_once, size))
            senders = [(rank - shift) % size for shift in shifts]
            ends = 16 * np.cumsum([counts[sender] for sender in senders])
            received = np.zeros(ends[-1] + 16 * SPARE, np.uint8)
            own = as_bytes(self._stars.on_host)
            places = dict(zip(senders, np.split(received, ends)[:-1], strict=True))
            self._ranks.exchange({(rank + shift) % size: own for shift in shifts}, places)
            yield received.view(np.float32)

    def add_forces(self, counts: Sequence[int]) -> float:
        """`counts` has each rank's number of stars. Returns the work among stars, over all ranks."""
        self._pull(self._stars.values, self._stars.count)
        for visitors in self._others(counts):
            self._visitors.replace(self._device.upload(visitors))
            self._pull(self._visitors, visitors.size // 4 - SPARE)
        return float(sum(counts)) ** 2
