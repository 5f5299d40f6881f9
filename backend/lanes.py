"""Traced numbers. Arithmetic on them emits LLVM instructions, so scalar formulas become vector code."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from llvmlite import ir
from numpy.typing import DTypeLike

from motes.backend.machine import vector_bytes

INDEX = ir.IntType(64)
# Fused multiply-add is the only liberty taken with IEEE arithmetic.
_CONTRACT = ("contract",)


def element_type(dtype: DTypeLike) -> Any:
    dtype = np.dtype(dtype)
    if dtype.kind == "f":
        return ir.FloatType() if dtype.itemsize == 4 else ir.DoubleType()
    return ir.IntType(8 * dtype.itemsize)


def _vector(element: Any, width: int) -> Any:
    return element if width == 1 else ir.VectorType(element, width)


def _bits(element: Any) -> int:
    if isinstance(element, ir.IntType):
        return int(element.width)
    return 32 if isinstance(element, ir.FloatType) else 64


def call(builder: Any, name: str, result: Any, arguments: Sequence[Any]) -> Any:
    """Call an LLVM intrinsic or a function of the C library."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = builder.module.globals.get(name) or ir.Function(builder.module, kind, name)
    return builder.call(function, arguments)


def _operator(on_floats: str, on_integers: str, *, reflected: bool = False) -> Callable[..., Lanes]:
    def apply(self: Lanes, other: Any) -> Lanes:
        a, b = self._pair(other)[:: -1 if reflected else 1]
        if self.is_float:
            return Lanes(self.builder, getattr(self.builder, on_floats)(a, b, flags=_CONTRACT))
        return Lanes(self.builder, getattr(self.builder, on_integers)(a, b))

    return apply


def _comparison(symbol: str) -> Callable[..., Lanes]:
    def apply(self: Lanes, other: Any) -> Lanes:
        compare = self.builder.fcmp_ordered if self.is_float else self.builder.icmp_signed
        return Lanes(self.builder, compare(symbol, *self._pair(other)))

    return apply


class Lanes:
    """One or more numbers of one type. A single one, or a Python number, spreads to meet a wider operand."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value
        wide = isinstance(value.type, ir.VectorType)
        self.width: int = value.type.count if wide else 1
        self.element = value.type.element if wide else value.type
        self.is_float = not isinstance(self.element, ir.IntType)

    __add__ = __radd__ = _operator("fadd", "add")
    __mul__ = __rmul__ = _operator("fmul", "mul")
    __sub__, __rsub__ = _operator("fsub", "sub"), _operator("fsub", "sub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv", ""), _operator("fdiv", "", reflected=True)
    __and__, __lshift__, __rshift__ = _operator("", "and_"), _operator("", "shl"), _operator("", "ashr")
    __or__ = _operator("", "or_")
    __lt__, __le__ = _comparison("<"), _comparison("<=")
    __gt__, __ge__ = _comparison(">"), _comparison(">=")

    def __neg__(self) -> Lanes:
        return Lanes(self.builder, self.builder.fneg(self.value)) if self.is_float else 0 - self

    def __invert__(self) -> Lanes:
        return Lanes(self.builder, self.builder.not_(self.value))

    def __bool__(self) -> bool:
        raise TypeError("lanes cannot branch: use where() or Trace.when()")

    def __eq__(self, other: object) -> bool:
        raise TypeError("lanes are compared with <, <=, > and >= only")

    def like(self, other: Any) -> Lanes:
        """`other`, with a Python number given this type."""
        if isinstance(other, Lanes):
            return other
        if isinstance(other, float) and not self.is_float:
            raise TypeError(f"the float {other} meets integer lanes")
        return Lanes(self.builder, ir.Constant(self.element, float(other) if self.is_float else int(other)))

    def _pair(self, other: Any) -> tuple[Any, Any]:
        other = self.like(other)
        width = max(self.width, other.width)
        return self.spread(width).value, other.spread(width).value

    def spread(self, width: int) -> Lanes:
        if self.width == width:
            return self
        assert self.width == 1
        empty = ir.Constant(ir.VectorType(self.element, width), ir.Undefined)
        first = self.builder.insert_element(empty, self.value, INDEX(0))
        return Lanes(self.builder, first).pick([0] * width)

    def pick(self, lanes: Iterable[int], other: Lanes | None = None) -> Lanes:
        """The chosen lanes; those of `other` are numbered after these."""
        chosen = list(lanes)
        mask = ir.Constant(ir.VectorType(ir.IntType(32), len(chosen)), chosen)
        second = self if other is None else other
        return Lanes(self.builder, self.builder.shuffle_vector(self.value, second.value, mask))

    def quotient(self, divisor: Any) -> Lanes:
        """Of integers that are not negative."""
        return Lanes(self.builder, self.builder.udiv(*self._pair(divisor)))

    def total(self) -> Lanes:
        """The sum over the lanes, in a fixed order."""
        lanes = [self.builder.extract_element(self.value, INDEX(lane)) for lane in range(self.width)]
        first, *rest = (Lanes(self.builder, lane) for lane in lanes)
        return sum(rest, first)

    def as_bits(self) -> Lanes:
        """The outcomes of a test as one integer, with lane 0 in its lowest bit."""
        packed = self.builder.bitcast(self.value, ir.IntType(self.width))
        return Lanes(self.builder, self.builder.zext(packed, INDEX))

    def lowest_bit(self) -> Lanes:
        """The place of the lowest bit that is set, in one integer that is not zero."""
        return Lanes(self.builder, self.builder.cttz(self.value, ir.IntType(1)(1)))

    def inverse_sqrt_estimate(self) -> Lanes | None:
        """Good to 11 bits or more. None unless the processor has one instruction for it, at this width."""
        kind = self.value.type
        if not isinstance(self.element, ir.FloatType) or not 16 < 4 * self.width == vector_bytes():
            return None
        if self.width == 8:
            return Lanes(self.builder, call(self.builder, "llvm.x86.avx.rsqrt.ps.256", kind, [self.value]))
        operands = [self.value, self.value, ir.IntType(16)(-1)]
        return Lanes(self.builder, call(self.builder, "llvm.x86.avx512.rsqrt14.ps.512", kind, operands))

    def choose(self, yes: Any, no: Any) -> Any:
        if not isinstance(yes, Lanes) and not isinstance(no, Lanes) and yes == no:
            return yes
        typed = yes if isinstance(yes, Lanes) else no
        width = max(self.width, typed.like(yes).width, typed.like(no).width)
        operands = (typed.like(operand).spread(width).value for operand in (self, yes, no))
        return Lanes(self.builder, self.builder.select(*operands))

    def apply(self, intrinsic: str) -> Lanes:
        suffix = (f"v{self.width}" if self.width > 1 else "") + f"f{_bits(self.element)}"
        name = f"llvm.{intrinsic}.{suffix}"
        return Lanes(self.builder, call(self.builder, name, self.value.type, [self.value]))

    def to(self, dtype: DTypeLike) -> Lanes:
        target = element_type(dtype)
        if target == self.element:
            return self
        wider = _bits(target) > _bits(self.element)
        conversion = {
            (True, True): "fpext" if wider else "fptrunc",
            (True, False): "fptosi",
            (False, True): "sitofp",
            (False, False): "sext" if wider else "trunc",
        }[self.is_float, np.dtype(dtype).kind == "f"]
        return Lanes(self.builder, getattr(self.builder, conversion)(self.value, _vector(target, self.width)))


class Memory:
    """A traced flat array. A single integer is read as an index, 64 bits wide."""

    def __init__(self, builder: Any, pointer: Any, dtype: DTypeLike) -> None:
        self.builder, self.dtype = builder, np.dtype(dtype)
        self._element = element_type(dtype)
        self.pointer = builder.bitcast(pointer, self._element.as_pointer())

    def _address(self, at: Any, width: int) -> Any:
        index = at.value if isinstance(at, Lanes) else INDEX(at)
        address = self.builder.gep(self.pointer, [index], inbounds=True)
        return self.builder.bitcast(address, _vector(self._element, width).as_pointer())

    def __add__(self, at: Any) -> Memory:
        return Memory(self.builder, self._address(at, 1), self.dtype)

    def load(self, at: Any, width: int) -> Lanes:
        return Lanes(self.builder, self.builder.load(self._address(at, width), align=self.dtype.itemsize))

    def __getitem__(self, at: Any) -> Lanes:
        value = self.load(at, 1)
        return value if value.is_float else value.to(np.int64)

    def __setitem__(self, at: Any, value: Lanes) -> None:
        address = self._address(at, value.width)
        self.builder.store(value.to(self.dtype).value, address, align=self.dtype.itemsize)

    def add(self, at: Any, amount: Lanes) -> None:
        self[at] = self.load(at, amount.width) + amount

    def _masked(self, verb: str, mask: Lanes, at: Any) -> tuple[str, list[Any]]:
        name = f"llvm.masked.{verb}.v{mask.width}f{_bits(self._element)}.p0"
        return name, [self._address(at, mask.width), ir.IntType(32)(self.dtype.itemsize), mask.value]

    def load_where(self, mask: Lanes, at: Any) -> Lanes:
        """Floats. The other lanes are zero, and their elements need not exist."""
        (name, operands), kind = self._masked("load", mask, at), _vector(self._element, mask.width)
        return Lanes(self.builder, call(self.builder, name, kind, [*operands, ir.Constant(kind, None)]))

    def add_where(self, mask: Lanes, at: Any, amount: Lanes) -> None:
        """The other lanes' elements are not touched, so they may be another thread's."""
        name, operands = self._masked("store", mask, at)
        call(self.builder, name, ir.VoidType(), [(self.load_where(mask, at) + amount).value, *operands])

    def take_ticket(self, at: Any) -> Lanes:
        """Add one to an int64 that other threads count up too, and give what it held."""
        before = self.builder.atomic_rmw("add", self._address(at, 1), INDEX(1), "monotonic")
        return Lanes(self.builder, before)

    def copy(self, source: Memory, count: Lanes) -> None:
        """Take the first elements of memory that lies apart from these, by the C library."""
        pointer = ir.IntType(8).as_pointer()
        ends = [self.builder.bitcast(end.pointer, pointer) for end in (self, source)]
        call(self.builder, "memcpy", pointer, [*ends, (count * self.dtype.itemsize).value])

    def prefetch(self, at: Any) -> None:
        """Start fetching the element's cache line. The element need not exist."""
        index = at.value if isinstance(at, Lanes) else INDEX(at)
        address = self.builder.bitcast(self.builder.gep(self.pointer, [index]), ir.IntType(8).as_pointer())
        for_reading, every_level, data = (ir.IntType(32)(flag) for flag in (0, 3, 1))
        call(self.builder, "llvm.prefetch.p0", ir.VoidType(), [address, for_reading, every_level, data])


def interleave(rows: Sequence[Lanes]) -> list[Lanes]:
    """Regroup a power of two of rows so that, laid end to end, they hold lane 0 of each, then lane 1, ..."""
    width, half = rows[0].width, len(rows) // 2
    zipped = [lane // 2 + width * (lane % 2) for lane in range(2 * width)]
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [a.pick(part, b) for a, b in pairs for part in (zipped[:width], zipped[width:])]
    return list(rows)


def deinterleave(rows: Sequence[Lanes]) -> list[Lanes]:
    """The inverse of `interleave`."""
    width = rows[0].width
    for _ in range((len(rows) // 2).bit_length()):
        pairs = list(zip(rows[::2], rows[1::2], strict=True))
        rows = [a.pick(range(parity, 2 * width, 2), b) for parity in (0, 1) for a, b in pairs]
    return list(rows)


def totals(rows: Sequence[Lanes]) -> list[Lanes]:
    """The sum over the lanes of each of a power of two of rows, laid end to end in as few vectors as fit."""
    for _ in range(rows[0].width.bit_length() - 1):
        if len(rows) > 1:
            pairs, lanes = list(zip(rows[::2], rows[1::2], strict=True)), 2 * rows[0].width
        else:
            pairs, lanes = [(rows[0], rows[0])], rows[0].width
        rows = [a.pick(range(0, lanes, 2), b) + a.pick(range(1, lanes, 2), b) for a, b in pairs]
    return list(rows)
