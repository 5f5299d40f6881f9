"""Measuring each part of a message's way, for the table that chooses among the transports."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from motes.backend.memory import DeviceArray
from motes.comm.boxes import Box
from motes.comm.messages import Buffer, Regions, region_of
from motes.comm.packing import packer, unpacker
from motes.comm.table import (
    DEVICE_WIRE,
    DOWNLOAD,
    HOST_WIRE,
    LIBRARY_PACK,
    LINKS,
    MAPPED_PACK,
    MAPPED_UNPACK,
    PACK,
    RUNS,
    SIZES,
    TYPED_WIRE,
    UNPACK,
    UPLOAD,
)
from motes.comm.transports import Transports

Work = Callable[[], None]
Times = dict[str, NDArray[np.float64]]

_ROUNDS = 5
_MOST_REPEATS = 16
_TOO_SLOW = 0.02  # seconds for one exchange with datatypes, beyond which it is not repeated
_GAP = 136  # bytes between runs; no power of two, so that they do not crowd into a few cache sets
_WORD = np.dtype(np.float64)
_SHAPES = [(size, run) for size in SIZES for run in RUNS]


class _Trial(NamedTuple):
    size: int
    work: Work


def _pair(transports: Transports, link: str) -> tuple[int, ...]:
    """The first two ranks that the link joins, if any do. Collective."""
    ranks = transports.ranks
    nodes = ranks.allgather(min(ranks.on_node))  # each named by its first rank
    if link == LINKS[0]:
        pairs = [(first, rank) for rank, first in enumerate(nodes) if rank != first]
    else:
        pairs = [(0, rank) for rank, first in enumerate(nodes) if first]
    return pairs[0] if pairs else ()


class _Bench:
    def __init__(self, transports: Transports) -> None:
        self._transports, self._device, self._gpu = transports, transports.device, transports.gpu
        self._ranks = transports.ranks
        # The emulation is slow, and its times are only for trying the machinery.
        self._rounds, self._most_repeats = (
            (1, 1) if self._device.name == "emulated" else (_ROUNDS, _MOST_REPEATS)
        )
        self._arrays = [self._filled(SIZES[-1] // RUNS[0] * (RUNS[0] + _GAP)).view(_WORD) for _ in range(2)]
        self._buffers = [self._filled(SIZES[-1]) for _ in range(2)]

    def _filled(self, size: int) -> DeviceArray:
        """Pages that were never written are all one page, and would stay in the cache."""
        memory = self._device.zeros(size, np.uint8)
        memory.fill(1)
        return memory

    def _regions(self, rank: int, which: int, size: int, run: int) -> Regions:
        """At least two runs, since a library has a way of its own with one."""
        run = min(run, size // 2)
        rows, length, pitch = size // run, run // _WORD.itemsize, (run + _GAP) // _WORD.itemsize
        array = self._arrays[which][: rows * pitch].reshape(1, rows, pitch)
        return Regions(rank, array, [Box.of_shape((1, rows, length))])

    def _wait(self) -> None:
        if self._gpu:
            self._gpu.wait(self._gpu.mark())

    def _fastest(self, trials: dict[str, list[_Trial]]) -> Times:
        """Every round visits all the trials, so a slow spell spoils no one of them for good."""
        best = {part: np.full(len(some), np.inf) for part, some in trials.items()}
        for _ in range(self._rounds):
            for part, some in trials.items():
                for number, (size, work) in enumerate(some):
                    repeats = min(self._most_repeats, max(1, SIZES[-2] // size))
                    self._wait()
                    if self._rounds > 1:
                        work()  # warms the caches, and brings two ranks into step
                        self._wait()
                    start = perf_counter()
                    for _repeat in range(repeats):
                        work()
                    self._wait()
                    best[part][number] = min(best[part][number], (perf_counter() - start) / repeats)
        grid = len(SIZES), len(RUNS)
        return {part: times.reshape(grid) if times.size > grid[0] else times for part, times in best.items()}

    def _kernels(self, buffers: dict[int, DeviceArray]) -> tuple[list[_Trial], list[_Trial]]:
        packs, unpacks = [], []
        for size, run in _SHAPES:
            _, array, [box] = self._regions(0, 0, size, run)
            job = self._device, array, buffers[size].view(_WORD), [(region_of(array, box), 0)]
            packs.append(_Trial(size, packer(*job)))
            unpacks.append(_Trial(size, unpacker(*job, add=False)))
        return packs, unpacks

    def _by_library(self, size: int, run: int) -> _Trial:
        return _Trial(size, self._ranks.packer([(self._regions(0, 0, size, run), self._buffers[0][:size])]))

    def alone(self) -> Times:
        """Packing and copies."""
        trials: dict[str, list[_Trial]] = {}
        trials[PACK], trials[UNPACK] = self._kernels({size: self._buffers[0][:size] for size in SIZES})
        if gpu := self._gpu:
            host, mapped = (
                gpu.runtime.pinned(SIZES[-1]),
                {size: gpu.runtime.mapped(size)[1] for size in SIZES},
            )
            trials[MAPPED_PACK], trials[MAPPED_UNPACK] = self._kernels(mapped)
            pairs = [(size, host[:size], self._buffers[0][:size]) for size in SIZES]
            down, up = gpu.runtime.queue_download, gpu.runtime.queue_upload
            trials[DOWNLOAD] = [_Trial(size, partial(down, near, far)) for size, near, far in pairs]
            trials[UPLOAD] = [_Trial(size, partial(up, far, near)) for size, near, far in pairs]
        elif self._ranks.library() != "none":
            trials[LIBRARY_PACK] = [self._by_library(*shape) for shape in _SHAPES]
        return self._fastest(trials)

    def _exchange(self, tag: int, sent: Buffer | Regions, received: Buffer | Regions) -> Work:
        sends, receives = self._ranks.channels(tag, [sent], [received])

        def exchange() -> None:
            receives.start()
            sends.start()
            sends.wait()
            receives.wait()

        return exchange

    def _slower_of_two(self, other: int, work: Work) -> float:
        """Both ranks get the same time, so they go on alike."""
        self._wait()
        start = perf_counter()
        work()
        own, others = np.array([perf_counter() - start]), np.zeros(1)
        self._ranks.exchange({other: own.view(np.uint8)}, {other: others.view(np.uint8)})
        return float(max(own[0], others[0]))

    def _too_slow(self, other: int, trials: list[_Trial]) -> NDArray[np.float64]:
        """The times of those that are, and otherwise zero.

        A library may copy each run on a GPU by itself, and would need minutes for all the trials. So from the
        first message that is too slow, larger ones of the same runs are scaled and never sent.
        """
        seconds = np.zeros((len(SIZES), len(RUNS)))
        for (row, run), (size, work) in zip(np.ndindex(seconds.shape), trials, strict=True):
            if row and seconds[row - 1, run]:
                seconds[row, run] = seconds[row - 1, run] * size / SIZES[row - 1]
            elif self._slower_of_two(other, work) > _TOO_SLOW:
                again = self._slower_of_two(other, work)  # the first may have met a pause
                seconds[row, run] = again if again > _TOO_SLOW else 0
        return seconds

    def with_rank(self, other: int, tag: int, link: str) -> Times:
        """Both ranks send at once, as neighbours do: a message one way would have two cores to itself."""

        def plain(memory: list[DeviceArray]) -> list[_Trial]:
            ends = ((size, [Buffer(other, each[:size]) for each in memory]) for size in SIZES)
            return [_Trial(size, self._exchange(tag, *both)) for size, both in ends]

        gpu = self._gpu
        on_host = [gpu.runtime.pinned(SIZES[-1]) for _ in range(2)] if gpu else self._buffers
        trials = {f"{HOST_WIRE} {link}": plain(on_host)}
        if not self._transports.awareness.aware:
            return self._fastest(trials)
        if gpu:
            trials[f"{DEVICE_WIRE} {link}"] = plain(self._buffers)
        typed = [
            _Trial(size, self._exchange(tag, *(self._regions(other, end, size, run) for end in range(2))))
            for size, run in _SHAPES
        ]
        slow, part = self._too_slow(other, typed), f"{TYPED_WIRE} {link}"
        trials[part] = [
            trial._replace(work=lambda: None) if known else trial
            for trial, known in zip(typed, slow.flat, strict=True)
        ]
        times = self._fastest(trials)
        return times | {part: np.where(slow, slow, times[part])}


def calibrate(transports: Transports) -> Times:
    """Rank 0 measures alone, and then one pair of ranks for each link that there is. Collective."""
    ranks = transports.ranks
    pairs = {link: _pair(transports, link) for link in LINKS}
    takes_part = ranks.rank == 0 or any(ranks.rank in pair for pair in pairs.values())
    bench = _Bench(transports) if takes_part else None
    times = ranks.broadcast(bench.alone() if bench and ranks.rank == 0 else {})
    for link, pair in pairs.items():
        tag, own = ranks.new_tag(), Times()
        if bench and ranks.rank in pair:
            own = bench.with_rank(sum(pair) - ranks.rank, tag, link)
        if pair:
            times |= ranks.allgather(own)[pair[0]]
    return times
