"""Kernels run in Python, with every access checked.

One thread after another can never lose an update, so a race does not show in the results. It shows in the
record of who read and wrote each element between barriers.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.backend import tables, vocabulary
from motes.backend.arguments import is_array, map_leaves, working_type
from motes.backend.device import lattice_index
from motes.backend.marks import BlockKernel, Team
from motes.backend.memory import address_of
from motes.backend.runtime import WIDEST_LOAD, Binding
from motes.backend.translate import Translator

_READ, _WRITE, _ATOMIC = "reads", "writes", "adds atomically to"


class KernelFaultError(RuntimeError):
    """A kernel did something that would give wrong results on a card, at least sometimes."""


class _Record:
    """The accesses of one launch."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.thread = self.block = self.barriers = 0
        # By address and kind of access: the first thread, with its block and barriers, and the first other.
        self._before: dict[tuple[int, str], dict[tuple[int, int], list[int]]] = {}

    def fault(self, what: str) -> KernelFaultError:
        return KernelFaultError(f"in {self.name}, thread {self.thread} {what}")

    def note(self, address: int, kind: str, element: str) -> None:
        for earlier in (_READ, _WRITE, _ATOMIC):
            if earlier == kind != _WRITE:
                continue
            for (block, barriers), threads in self._before.get((address, earlier), {}).items():
                unordered = block != self.block or barriers == self.barriers
                if unordered and (others := [thread for thread in threads if thread != self.thread]):
                    raise self.fault(f"{kind} {element}, which thread {others[0]} {earlier}: a race")
        threads = self._before.setdefault((address, kind), {}).setdefault((self.block, self.barriers), [])
        if len(threads) < 2 and self.thread not in threads:
            threads.append(self.thread)


class _Watched:
    def __init__(self, values: NDArray[Any], record: _Record, *, shared: bool = False) -> None:
        self._values, self._record, self._address = values.reshape(-1), record, address_of(values)
        self._unset = set(range(values.size)) if shared else set()
        self._label = f"{'the shared' if shared else 'an'} array of {values.size} {values.dtype}"

    def _note(self, index: int, kind: str) -> None:
        element = f"element {index} of {self._label}"
        if not isinstance(index, int | np.integer) or not 0 <= index < self._values.size:
            raise self._record.fault(f"{kind} {element}: out of range")
        self._record.note(self._address + int(index) * self._values.itemsize, kind, element)
        if kind == _WRITE:
            self._unset.discard(index)
        elif index in self._unset:
            raise self._record.fault(f"{kind} {element}, which nothing has set")

    def _value(self, index: int) -> Any:
        """Compiled code widens a signed integer to 64 bits."""
        return int(self._values[index]) if self._values.dtype.kind == "i" else self._values[index]

    def __getitem__(self, index: int) -> Any:
        self._note(index, _READ)
        return self._value(index)

    def __setitem__(self, index: int, value: Any) -> None:
        self._note(index, _WRITE)
        self._values[index] = value

    def aligned_four(self, at: int, offset: int) -> tuple[Any, ...]:
        first = at + offset
        if (self._address + first * self._values.itemsize) % WIDEST_LOAD:
            raise self._record.fault(f"reads four from element {first} of {self._label}: not aligned")
        return tuple(self[first + member] for member in range(4))

    def add(self, index: int, amount: Any) -> Any:
        self._note(index, _ATOMIC)
        before = self._value(index)
        self._values[index] = before + amount
        return before


@cache
def _translator(real: np.dtype[Any]) -> Translator:
    words = {
        vocabulary.sqrt: np.sqrt,
        vocabulary.floor: np.floor,
        vocabulary.atomic_add: _Watched.add,
        tables.aligned_four: _Watched.aligned_four,
    }
    return Translator(real, lambda function: function, words)  # type: ignore[arg-type]


def checked(binding: Binding) -> Callable[[int, int], None]:
    real, kernel, threads = working_type(binding.arguments), binding.kernel, binding.threads
    translate = _translator(real)

    def watch(leaf: Any, record: _Record) -> Any:
        if is_array(leaf):
            return _Watched(getattr(leaf, "values", leaf).memory, record)
        return real.type(leaf) if isinstance(leaf, float) else int(leaf)

    def run_blocks(kernel: BlockKernel, record: _Record, arguments: Any, first: int, count: int) -> None:
        # All are kept, or one block's shared memory would take the address of another's.
        shared = np.zeros((count // threads, binding.shared_size), binding.shared_type)
        for block, own in enumerate(shared):
            record.block = block
            team = Team(_Watched(own, record, shared=True), threads)
            for function, barrier in kernel.phases():
                record.barriers += barrier
                for thread in range(first + block * threads, first + (block + 1) * threads):
                    record.thread = thread
                    translate(function)(thread, team, *arguments)

    def run(first: int, count: int) -> None:
        record = _Record(kernel.name)
        arguments = map_leaves(lambda leaf: watch(leaf, record), binding.arguments)
        with np.errstate(all="ignore"):
            if isinstance(kernel, BlockKernel):
                run_blocks(kernel, record, arguments, first, count)
                return
            for record.thread in range(first, first + count):
                index = lattice_index(record.thread, binding.lattice) if binding.lattice else record.thread
                translate(kernel.function)(index, *arguments)

    return run
