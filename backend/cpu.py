"""The CPU's launcher: it owns the loops and the threads."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import pairwise
from time import perf_counter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from motes.backend import memory
from motes.backend.arguments import Block, Callback, signature, working_type
from motes.backend.cache import cached_code
from motes.backend.device import Device, Lattice
from motes.backend.machine import Program, machine_code, processor, vector_bytes
from motes.backend.marks import Driver, Kernel
from motes.backend.trace import trace_driver

_programs: dict[tuple[Kernel | Driver, str], Program] = {}


_EVERY_INDEX = Lattice(0, 1, 1, 1 << 62, 0, 0)


class CpuLaunch:
    """A kernel with its arguments."""

    def __init__(self, device: Cpu, kernel: Kernel, lattice: Lattice, arguments: tuple[Any, ...]) -> None:
        bound = (lattice, arguments)

        def build() -> bytes:
            from motes.backend.cpu_compiler import compile_kernel

            return compile_kernel(kernel, bound)

        self._program = device.program(kernel, signature(bound), build)
        self._block = Block(bound, working_type(bound))
        self._device, self._kernel = device, kernel
        self._points = lattice.points

    def __call__(self, count: int | None = None, first: int = 0) -> None:
        """Run `count` indices from `first`, or the whole lattice."""
        count = self._points if count is None else count
        threads = 1 if self._kernel.atomic else min(self._device.threads, count // self._kernel.grain)
        if threads > 1:
            cuts = [first + count * thread // threads for thread in range(threads + 1)]
            failed = self._device.in_threads(self._program, self._block, list(pairwise(cuts)))
        else:
            failed = self._program.entry(self._block.address, first, first + count)
        if failed:
            raise RuntimeError(f"the kernel {self._kernel.name} raised an exception")

    def as_callback(self) -> Callback:
        return Callback(self._program.address, self._block)


class Cpu(Device):
    name = "cpu"

    def __init__(self, threads: int = 1) -> None:
        vectors = f"{processor()[0]}, {8 * vector_bytes()}-bit vectors"
        super().__init__(f"cpu ({vectors}), {threads} thread{'s' * (threads > 1)} per rank")
        self.threads = threads
        self._pool = ThreadPoolExecutor(max(threads - 1, 1), "motes")
        self.serves: Device = self  # whose compile time this one's is

    @property
    def host(self) -> Cpu:
        return self

    def zeros(self, size: int, dtype: DTypeLike) -> NDArray[Any]:
        return memory.zeros(size, dtype)

    def upload(self, values: ArrayLike) -> NDArray[Any]:
        return np.asarray(values, order="C")

    def download(self, array: NDArray[Any]) -> NDArray[Any]:
        return array

    def discard(self, array: NDArray[Any]) -> None:
        memory.discard(array)

    def in_slabs(self, work: Callable[[slice], None], length: int, grain: int) -> None:
        starts = range(0, length, grain)

        def share(thread: int) -> int:
            for start in starts[thread :: self.threads]:
                work(slice(start, start + grain))
            return 0

        if length <= grain:
            work(slice(0, length))
        else:
            self.side_by_side([partial(share, thread) for thread in range(min(self.threads, len(starts)))])

    def bind(self, kernel: Kernel, *arguments: Any, over: Lattice | None = None) -> CpuLaunch:
        return CpuLaunch(self, kernel, over or _EVERY_INDEX, arguments)

    def bind_driver(
        self, driver: Driver, settings: object, *arguments: Any, waves: Sequence[int]
    ) -> Callable[[int], None]:
        """`waves` counts the items in each wave. Items may run side by side only within a wave.

        The result takes the most threads that the work is worth.
        """
        progress = self.zeros(16, np.int64)  # items taken and finished, on separate cache lines
        wave_start = np.repeat(np.cumsum([0, *waves[:-1]]), waves)
        bound = ((progress, wave_start), arguments)
        program = self._driver_program(driver, settings, bound)
        block, most = Block(bound, working_type(bound)), min(self.threads, max(waves))

        def launch(useful_threads: int) -> None:
            progress.fill(0)
            self.in_threads(program, block, [(0, wave_start.size)] * max(1, min(most, useful_threads)))

        return launch

    def bind_between(self, driver: Driver, settings: object, *arguments: Any) -> Callable[[int, int], int]:
        """A driver without items. Each call gives it the addresses of two arrays, and runs on one thread."""
        bound = ((0, 0), arguments)
        block = Block(bound, working_type(bound))
        call = partial(self._driver_program(driver, settings, bound).entry, block.address)
        vars(call)["block"] = block  # its address must stay valid
        return call

    def _driver_program(self, driver: Driver, settings: object, bound: tuple[Any, ...]) -> Program:
        return self.program(
            driver,
            f"{settings!r} {signature(bound)}",
            lambda: machine_code(trace_driver(driver, settings, bound), unroll=False),
        )

    def in_threads(self, program: Program, block: Block, ranges: Sequence[tuple[int, int]]) -> bool:
        """Enter the program once per range, side by side. True if any failed."""
        return self.side_by_side([partial(program.entry, block.address, *each) for each in ranges])

    def side_by_side(self, calls: Sequence[Callable[[], int]]) -> bool:
        """Make each call on a thread of its own. True if any failed."""
        others = [self._pool.submit(each) for each in calls[1:]]
        try:
            status = calls[0]()
        finally:
            # Even on an interrupt, no thread may outlive the arrays that it writes.
            statuses = [other.result() for other in others]
        return bool(status) or any(statuses)

    def program(self, code: Kernel | Driver, variant: str, build: Callable[[], bytes]) -> Program:
        if (code, variant) not in _programs:
            start = perf_counter()
            _programs[code, variant] = Program(cached_code(code, variant, build))
            self.serves.compile_seconds += perf_counter() - start
        return _programs[code, variant]
