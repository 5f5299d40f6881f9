"""Loops, branches and scratch memory for drivers, and the tracing of a driver to LLVM IR."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from motes.backend.arguments import Callback, is_array, leaves, map_leaves, working_type
from motes.backend.lanes import INDEX, Lanes, Memory, call, element_type
from motes.backend.machine import ENTRY, entry_type, vector_bytes
from motes.backend.marks import Driver


class Trace:
    """A driver being compiled. Every thread runs the code, and they share the items between them."""

    def __init__(self, function: Any, real: np.dtype[Any]) -> None:
        self.real = real
        self.width = max(4, vector_bytes() // real.itemsize)
        self._locals = ir.IRBuilder(function.append_basic_block())
        self._first_block = function.append_basic_block()
        self.builder = ir.IRBuilder(self._first_block)

    def constant(self, value: float | Sequence[float], dtype: DTypeLike) -> Lanes:
        """One number, or one for each lane."""
        element, values = element_type(dtype), np.asarray(value, dtype)
        kind = ir.VectorType(element, values.size) if values.ndim else element
        return Lanes(self.builder, ir.Constant(kind, values.tolist()))

    def first_lanes(self, count: Lanes) -> Lanes:
        """A mask that is true in so many lanes."""
        mask: Lanes = self.constant(range(self.width), np.int32) < count.to(np.int32)
        return mask

    def local(self, size: int, dtype: DTypeLike) -> Memory:
        """Scratch of this thread's own, with no particular contents."""
        pointer = self._locals.alloca(ir.ArrayType(element_type(dtype), size))
        pointer.align = 64
        return Memory(self.builder, pointer, dtype)

    def local_zeros(self, size: int, dtype: DTypeLike) -> Memory:
        memory = self.local(size, dtype)
        for at in self.range(0, size):
            memory[at] = self.constant(0, dtype)
        return memory

    def _index(self, value: Lanes | int) -> Lanes:
        return value if isinstance(value, Lanes) else self.constant(value, np.int64)

    def repeat(self, test: Callable[[], Lanes]) -> Iterator[None]:
        """A loop in the compiled code, for as long as the test holds."""
        top, body, done = (self.builder.append_basic_block() for _ in range(3))
        self.builder.branch(top)
        self.builder.position_at_end(top)
        self.builder.cbranch(test().value, body, done)
        self.builder.position_at_end(body)
        yield
        self.builder.branch(top)
        self.builder.position_at_end(done)

    def range(self, start: Lanes | int, stop: Lanes | int, step: int = 1) -> Iterator[Lanes]:
        """A loop in the compiled code, whose body is traced once. Python's own `range` unrolls."""
        counter = self.local(1, np.int64)
        counter[0] = self._index(start)
        for _ in self.repeat(lambda: counter[0] < stop):
            index = counter[0]
            yield index
            counter[0] = index + step

    def set_bits(self, bits: Lanes) -> Iterator[Lanes]:
        """A loop over the places of an integer's ones, from the lowest. It must not be negative."""
        left = self.local(1, np.int64)
        left[0] = bits
        for _ in self.repeat(lambda: left[0] > 0):
            yield left[0].lowest_bit()
            left[0] &= left[0] - 1

    def box(self, stops: Sequence[Lanes | int]) -> Iterator[tuple[Lanes, ...]]:
        """Nested loops from zero, the last innermost."""
        if not stops:
            yield ()
            return
        for index in self.range(0, stops[0]):
            for rest in self.box(stops[1:]):
                yield (index, *rest)

    @contextmanager
    def when(self, test: Lanes) -> Iterator[None]:
        with self.builder.if_then(test.value):
            yield

    def either(self, test: Lanes) -> Iterator[bool]:
        """Both arms of a branch in turn, each with the outcome of the test that leads to it."""
        with self.builder.if_else(test.value) as arms:
            for outcome, arm in zip((True, False), arms, strict=True):
                with arm:
                    yield outcome

    def addressed(self, dtype: DTypeLike) -> list[Memory]:
        """The two arrays of this call, for a driver that was bound by `Cpu.bind_between`."""
        pointer, addresses = ir.IntType(8).as_pointer(), self.builder.function.args[1:]
        return [Memory(self.builder, self.builder.inttoptr(each, pointer), dtype) for each in addresses]

    def items(self) -> Iterator[Lanes]:
        """The items that this thread takes. Each waits until the waves before its own are finished."""
        builder, item = self.builder, self.local(1, np.int64)
        finished = (self._progress + 8).pointer

        def take() -> Lanes:
            item[0] = self._progress.take_ticket(0)
            return item[0] < self._item_count

        def too_early() -> Lanes:
            return Lanes(builder, builder.load_atomic(finished, "acquire", 8)) < self._wave_start[item[0]]

        for _ in self.repeat(take):
            for _ in self.repeat(too_early):
                call(builder, "sched_yield", ir.IntType(32), [])
            yield item[0]
            builder.atomic_rmw("add", finished, INDEX(1), "release")

    def _read(self, slots: Memory, example: Any) -> Any:
        """Traced values for arguments like the example, from their block."""
        numbers = itertools.count()

        def read_leaf(leaf: Any) -> Any:
            slot = slots + next(numbers)
            if isinstance(leaf, list):
                return lambda: self._records(self._follow(slot, np.int64), leaf[0])
            if isinstance(leaf, Callback):
                return lambda index: self._call_back(self._follow(slot, np.int64), index)
            if is_array(leaf):
                return self._follow(slot, leaf.dtype)
            return Memory(self.builder, slot.pointer, self.real)[0] if isinstance(leaf, float) else slot[0]

        return map_leaves(read_leaf, example)

    def _follow(self, slot: Memory, dtype: DTypeLike) -> Memory:
        pointer = self.builder.load(self.builder.bitcast(slot.pointer, slot.pointer.type.as_pointer()))
        return Memory(self.builder, pointer, dtype)

    def _records(self, pair: Memory, example: Any) -> Iterator[Any]:
        slots, size = self._follow(pair + 1, np.int64), len(list(leaves(example)))
        for index in self.range(0, pair[0]):
            yield self._read(slots + index * size, example)

    def _call_back(self, pair: Memory, index: Lanes) -> None:
        function = self.builder.inttoptr(pair[0].value, entry_type().as_pointer())
        block = self._follow(pair + 1, np.uint8).pointer
        self.builder.call(function, [block, index.value, (index + 1).value])

    def record(self, driver: Driver, settings: object, example: tuple[Any, ...]) -> None:
        block, _, item_count = self.builder.function.args
        self._item_count = Lanes(self.builder, item_count)
        schedule, arguments = self._read(Memory(self.builder, block, np.int64), example)
        self._progress: Memory = schedule[0]
        self._wave_start: Memory = schedule[1]
        driver.function(self, settings, *arguments)
        self.builder.ret(ir.IntType(32)(0))
        self._locals.branch(self._first_block)


def trace_driver(driver: Driver, settings: object, example: tuple[Any, ...]) -> str:
    """LLVM IR for a driver. A list among its arguments reaches it as a function that loops over the list."""
    module = ir.Module()
    Trace(ir.Function(module, entry_type(), ENTRY), working_type(example)).record(driver, settings, example)
    return str(module)
