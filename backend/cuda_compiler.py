"""Kernels to machine code for NVIDIA cards, through numba-cuda. Imported only when the cache has missed."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any
from unittest import mock

import numpy as np

# numba-cuda 0.30 names this function, which NumPy 2.5 has removed.
vars(np).setdefault("row_stack", lambda arrays: np.vstack(arrays))

from cuda.core import Linker, LinkerOptions, ObjectCode  # noqa: E402
from llvmlite import ir  # noqa: E402
from numba import cuda, types  # noqa: E402
from numba.cuda import dispatcher, libdevice  # noqa: E402
from numba.cuda.extending import intrinsic  # noqa: E402
from numba.cuda.np.numpy_support import carray  # noqa: E402

from motes.backend import elementary, tables, vocabulary  # noqa: E402
from motes.backend.arguments import leaves, working_type  # noqa: E402
from motes.backend.cubin import Cubin, compiled_in, runtime_arguments, variant_of  # noqa: E402
from motes.backend.device import lattice_index  # noqa: E402
from motes.backend.marks import BlockKernel, Team  # noqa: E402
from motes.backend.numba_types import numba_type  # noqa: E402
from motes.backend.runtime import MOST_THREADS, WIDEST_LOAD, Binding  # noqa: E402
from motes.backend.translate import Translator  # noqa: E402

_NEWEST_PTX = 80  # kernels use nothing later, and newer cards assemble it for themselves
_REGISTERS = 1 << 16  # of a multiprocessor
_inlined = cuda.jit(device=True, forceinline=True)
_ptx: dict[tuple[Any, ...], str] = {}


@_inlined  # type: ignore[untyped-decorator]
def _atomic_add(pointer: Any, index: int, amount: Any) -> Any:
    # A length of zero lets the compiler drop Numba's test for a negative index.
    return cuda.atomic.add(carray(pointer, 0), index, amount)


@_inlined  # type: ignore[untyped-decorator]
def _two_over_sqrt(x: Any) -> Any:
    return np.float32(2) * libdevice.rsqrtf(x)


# CUDA's own sin and cos keep a table in local memory, for huge angles. These take half turns, and need none.
@_inlined  # type: ignore[untyped-decorator]
def _sin(x: Any) -> Any:
    return libdevice.sinpi(x * (1 / math.pi))


@_inlined  # type: ignore[untyped-decorator]
def _cos(x: Any) -> Any:
    return libdevice.cospi(x * (1 / math.pi))


@intrinsic  # type: ignore[untyped-decorator]
def _pointer_to(_: Any, array: Any) -> Any:
    """An array would test every index for being negative, and that defeats constant offsets."""

    def generate(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), generate


@intrinsic  # type: ignore[untyped-decorator]
def _aligned_four(_: Any, table: Any, at: Any, offset: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        first = builder.gep(arguments[0], [builder.add(*arguments[1:])])
        vector = ir.VectorType(context.get_data_type(table.dtype), 4)
        loaded = builder.load(builder.bitcast(first, vector.as_pointer()), align=WIDEST_LOAD)
        members = [builder.extract_element(loaded, ir.IntType(32)(lane)) for lane in range(4)]
        return context.make_tuple(builder, signature.return_type, members)

    return types.UniTuple(table.dtype, 4)(table, types.int64, types.int64), generate


@cache
def translator(real: np.dtype[Any]) -> Translator:
    words: dict[Callable[..., Any], Any] = {
        vocabulary.sqrt: math.sqrt,
        vocabulary.floor: math.floor,
        vocabulary.atomic_add: _atomic_add,
        tables.aligned_four: _aligned_four,
    }
    if real == np.float32:
        words[vocabulary.two_over_sqrt] = _two_over_sqrt
    else:
        words |= {elementary.sin: _sin, elementary.cos: _cos}
    return Translator(real, _inlined, words)


def _then(earlier: Any, function: Any, barrier: bool) -> Any:
    def both(index: int, arguments: Any) -> None:
        earlier(index, arguments)
        if barrier:
            cuda.syncthreads()
        function(index, *arguments)

    return _inlined(both)


def _entry(binding: Binding) -> Callable[..., None]:
    translate, constants = translator(working_type(binding.arguments)), compiled_in(binding)
    if isinstance(binding.kernel, BlockKernel):
        shared_type, phases = np.dtype(binding.shared_type).type, _inlined(lambda index, arguments: None)
        for function, barrier in binding.kernel.phases():
            phases = _then(phases, translate(function), barrier)

        def in_blocks(first: int, count: int, given: Any) -> None:
            team = Team(_pointer_to(cuda.shared.array(0, shared_type)), int(cuda.blockDim.x))
            phases(first + cuda.grid(1), (team,) + constants + given[0])

        return in_blocks

    work, on_lattice = translate(binding.kernel.function), translate(lattice_index)

    def over_lattice(first: int, count: int, given: Any) -> None:
        if cuda.grid(1) < count:
            work(on_lattice(first + cuda.grid(1), given[0]), *(constants + given[1]))

    def over_range(first: int, count: int, given: Any) -> None:
        if cuda.grid(1) < count:
            work(first + cuda.grid(1), *(constants + given[0]))

    return over_lattice if binding.lattice else over_range


def compile_ptx(
    function: Callable[..., None], kinds: tuple[Any, ...], capability: int, *, device: bool = False
) -> str:
    """Of a kernel, or of a function that kernels call."""
    target = divmod(min(capability, _NEWEST_PTX), 10)
    options = {"device": True} if device else {"launch_bounds": MOST_THREADS}
    # For a function that a kernel calls, numba-cuda asks the driver about the card even when given a target.
    with mock.patch.object(
        dispatcher, "get_current_device", lambda: SimpleNamespace(compute_capability=target)
    ):
        return str(cuda.compile_ptx(function, kinds, cc=target, **options)[0])


def assemble(ptx: str, capability: int) -> Cubin:
    options = LinkerOptions(arch=f"sm_{capability}", verbose=True, ptxas_options="-v")
    linker = Linker(ObjectCode.from_ptx(ptx.encode()), options=options)
    code, log = bytes(linker.link("cubin").code), linker.get_info_log()

    def figure(pattern: str) -> int:
        return max(map(int, re.findall(pattern, log, re.IGNORECASE)))

    return Cubin(
        entry=re.findall(r"\.entry (\S+)\(", ptx)[0],
        registers=figure(r"used (\d+) registers"),
        spilled_bytes=figure(r"(\d+) bytes spill stores"),
        local_bytes=figure(r"(\d+) bytes stack frame"),
        uses_float64=".f64" in ptx,
        code=code,
    )


def _for_two_blocks(ptx: str, capability: int) -> Cubin:
    """Unasked, the assembler may take so many registers that a block waits for memory all alone."""
    free = assemble(ptx, capability)
    if 2 * MOST_THREADS * free.registers <= _REGISTERS:
        return free
    tight = assemble(re.sub(r"\.maxntid .*", r"\g<0>\n.minnctapersm 2", ptx), capability)
    return free if tight.spilled_bytes or tight.local_bytes else tight


def compile_binding(binding: Binding, capability: int) -> Cubin:
    given, real = runtime_arguments(binding), working_type(binding.arguments)
    key = binding.kernel, variant_of(binding), min(capability, _NEWEST_PTX)
    if key not in _ptx:
        _ptx[key] = compile_ptx(_entry(binding), tuple(numba_type(each, real) for each in given), capability)
    # Launches rely on Numba passing each leaf of a tuple as a parameter of its own, in order.
    declared = re.findall(r"\.param \.(\w+)", re.findall(r"\.entry \S+\(([^)]*)\)", _ptx[key])[0])
    passed = [f"f{8 * real.itemsize}" if isinstance(leaf, float) else "u64" for leaf in leaves(given)]
    if declared != passed:
        raise RuntimeError(f"this numba-cuda gives {binding.kernel.name} parameters that motes cannot pass")
    return _for_two_blocks(_ptx[key], capability)
