"""Host memory that behaves as a CuPy array does, and refuses what one refuses."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any, NoReturn

import numpy as np
from numpy.lib.mixins import NDArrayOperatorsMixin
from numpy.typing import NDArray

from motes.backend.emulated_queue import unfinished

# The rest of NumPy is refused until someone has checked that CuPy has it, with the same meaning.
FUNCTIONS = frozenset({np.argsort, np.cumsum, np.where, np.fft.fft, np.fft.ifft, np.fft.rfft, np.fft.irfft})
VIEWS = ("reshape", "view")
OPERATIONS = ("all", "any", "astype", "copy", "fill", "max", "min", "sum")
ATTRIBUTES = ("dtype", "flags", "imag", "itemsize", "nbytes", "ndim", "real", "shape", "size", "strides", "T")
UFUNC_KEYWORDS = frozenset({"out", "dtype"})


@dataclass
class Traffic:
    """What this process has asked of the emulated card."""

    launches: int = 0  # of kernels, and of operations on arrays
    waits: int = 0
    bytes_down: int = 0
    bytes_up: int = 0


traffic = Traffic()
ufuncs_used: set[np.ufunc] = set()


def _inside(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_inside, value))
    if isinstance(value, np.ndarray | list):
        raise TypeError("a host array cannot meet a device array: upload it first")
    return value.memory if isinstance(value, EmulatedArray) else value


def _outside(result: Any) -> Any:
    """Even a sum stays on the card."""
    return EmulatedArray(np.asarray(result)) if isinstance(result, np.ndarray | np.generic) else result


def _operate(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    traffic.launches += 1
    inputs, options = _inside(arguments), {key: _inside(each) for key, each in keywords.items()}
    with np.errstate(all="ignore"):
        result = function(*inputs, **options)
    unfinished.note_use([getattr(function, "__self__", None), *inputs, result])
    return _outside(result)


def _plain_index(key: Any) -> tuple[Any, ...]:
    parts = key if isinstance(key, tuple) else (key,)
    if not all(isinstance(part, int | np.integer | slice | None) or part is ... for part in parts):
        raise TypeError("an emulated array takes only integers and slices as indices")
    return parts if any(part is ... for part in parts) else (*parts, ...)


class EmulatedArray(NDArrayOperatorsMixin):
    def __init__(self, memory: NDArray[Any]) -> None:
        if memory.dtype.kind not in "biufc":
            raise ValueError(f"a device array cannot have the type {memory.dtype}")
        self.memory = memory  # for the emulation alone

    def __getattr__(self, name: str) -> Any:
        if name in ATTRIBUTES:
            found = getattr(self.memory, name)
            return EmulatedArray(found) if isinstance(found, np.ndarray) else found
        if name in VIEWS:
            return lambda *arguments: EmulatedArray(getattr(self.memory, name)(*arguments))
        if name in OPERATIONS:
            return lambda *arguments, **keywords: _operate(getattr(self.memory, name), *arguments, **keywords)
        raise AttributeError(f"an emulated array has no {name}")

    @property
    def data(self) -> SimpleNamespace:
        return SimpleNamespace(ptr=self.memory.__array_interface__["data"][0])

    def __array__(self, *_: Any, **__: Any) -> NoReturn:
        raise TypeError("a device array cannot become a NumPy array unasked: download it")

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **keywords: Any) -> Any:
        if method != "__call__" or not keywords.keys() <= UFUNC_KEYWORDS:
            return NotImplemented
        if ufunc in (np.mod, np.floor_divide) and np.result_type(*_inside(inputs)).kind == "f":
            raise TypeError("CuPy rounds the quotient before its floor, and may be off by a whole divisor")
        ufuncs_used.add(ufunc)
        return _operate(ufunc, *inputs, **keywords)

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        if function not in FUNCTIONS or not isinstance(arguments[0], EmulatedArray):
            return NotImplemented
        return _operate(function, *arguments, **keywords)

    def __getitem__(self, key: Any) -> EmulatedArray:
        return EmulatedArray(self.memory[_plain_index(key)])

    def __setitem__(self, key: Any, value: Any) -> None:
        _operate(self[key].memory.__setitem__, ..., value)

    def __len__(self) -> int:
        return len(self.memory)

    def __iter__(self) -> Iterator[EmulatedArray]:
        return (self[index] for index in range(len(self)))

    def get(self) -> NDArray[Any]:
        traffic.waits += 1
        traffic.bytes_down += self.memory.nbytes
        return np.array(self.memory, order="C")

    def set(self, host: NDArray[Any]) -> None:
        if (host.dtype, host.shape) != (self.memory.dtype, self.memory.shape) or not self.flags.c_contiguous:
            raise ValueError("only a contiguous array of the same type and shape can be set")
        traffic.waits += 1
        traffic.bytes_up += host.nbytes
        self.memory[...] = host
        unfinished.note_use([self.memory])

    def __bool__(self) -> bool:
        return bool(self.get())

    def __int__(self) -> int:
        return int(self.get())

    def __float__(self) -> float:
        return float(self.get())
