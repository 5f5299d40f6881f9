"""Every kernel and formula goes through the real CUDA compiler, which needs no card."""

import ast
import importlib
import inspect
import itertools

import numpy as np
import pytest

from motes.backend import emulated
from motes.backend.arguments import working_type
from motes.backend.cubin import cubin_for
from motes.backend.marks import FORMULAS, BlockKernel, Kernel, kernel
from motes.backend.runtime import Binding
from motes.mesh.domain import Layout
from motes.particles.block_kernels import ADVANCE_ON_COPY, DEPOSIT, LEAP
from motes.particles.pushers import PUSHERS
from motes.particles.tiles import Tiles

from kernels import CAPABILITIES, HEADLINE, Case, bindings, tour_of_gyrokinetics, tour_of_walls
from support import ROOT

pytest.importorskip("numba_cuda", reason="needs motes[cuda12] or motes[cuda13], but no card")

# These run once, or for output, and sum or sample in double precision on purpose.
NOT_IN_A_STEP = ("measure", "_measure_each", "_scramble", "_scatter", "_draw_chances", "_set_in_motion")
# These compute in single precision, and add their partial sums in double.
SUMS_IN_DOUBLE = ("meet_walls", "_inject", "window._measure_end", "far.direct._sum_share", "far.walk._walk")
ALWAYS_DOUBLE = ("motes.particles.gyro", "motes.mesh.tokamak")
OTHER_CASES = (Case(2, 3, "vay", "single"), Case(1, 2, "higuera_cary", "single"))


def every_module():
    """That defines compiled code. Some of the others would start MPI in the test process."""
    files = (
        path
        for layer in ("backend", "comm", "mesh", "particles", "solver")
        for path in (ROOT / layer).rglob("*.py")
    )
    chosen = (path for path in files if "motes.backend.marks" in path.read_text())
    return [
        importlib.import_module(".".join(["motes", *path.relative_to(ROOT).with_suffix("").parts]))
        for path in chosen
    ]


def faults(binding):
    in_a_step = not binding.kernel.name.endswith(NOT_IN_A_STEP + SUMS_IN_DOUBLE)
    for capability in CAPABILITIES:
        cubin = cubin_for(binding, capability)
        assert cubin.code.startswith(b"\x7fELF")
        found = {
            "spills registers": cubin.spilled_bytes,
            "indexes local memory": cubin.local_bytes,
            "holds float64": cubin.uses_float64
            and in_a_step
            and working_type(binding.arguments) == np.float32,
        }
        yield from (
            f"{binding.kernel.name} {fault} on sm_{capability}" for fault, there in found.items() if there
        )


def advances(case):
    return [binding for binding in bindings([case]) if "advance" in binding.kernel.name]


def test_every_kernel_compiles_without_spills_local_memory_or_stray_doubles():
    headline = bindings(HEADLINE)
    defined = {
        value
        for module in every_module()
        for value in vars(module).values()
        if isinstance(value, Kernel | BlockKernel) and not getattr(value, "cpu_only", False)
    }
    assert len(defined) > 20
    assert {each.name for each in defined - {binding.kernel for binding in headline}} == set(), (
        "the tour misses these"
    )
    assert [fault for binding in headline for fault in faults(binding)] == []
    on_copy = [binding for binding in headline if binding.kernel is ADVANCE_ON_COPY]
    assert max(cubin_for(binding, 90).registers for binding in on_copy) <= 128, "two blocks must fit"


@pytest.mark.parametrize("case", OTHER_CASES, ids=str)
def test_so_does_the_push_for_other_dimensions_shapes_and_pushers(case):
    found = advances(case)
    assert len(found) == 3
    assert [fault for binding in found for fault in faults(binding)] == []


@pytest.mark.validation
@pytest.mark.parametrize(
    ("dimensions", "shape", "precision"), list(itertools.product((1, 2, 3), (1, 2, 3), ("double", "single")))
)
def test_so_does_every_variant(dimensions, shape, precision):
    found = bindings([Case(dimensions, shape, PUSHERS[(dimensions + shape) % 3], precision)])
    assert [fault for binding in found for fault in faults(binding)] == []


@pytest.mark.validation
@pytest.mark.parametrize("case", HEADLINE, ids=str)
def test_so_do_electrostatics_and_injection_in_three_dimensions(case, monkeypatch):
    monkeypatch.setenv("MOTES_CHECK_KERNELS", "1")
    emulated.recorded.clear()
    tour_of_walls(case)
    own = (
        "_inject",
        "meet_walls",
        "land",
        "_move",
        "_descend",
        "_leap_each",
        "_deposit_each",
        LEAP.name,
        DEPOSIT.name,
    )
    found = [each for each in emulated.recorded.values() if each.kernel.name.endswith(own)]
    assert len({each.kernel for each in found}) == len(own)
    assert [fault for binding in found for fault in faults(binding)] == []


@pytest.mark.validation
@pytest.mark.parametrize(("linear", "order"), [(True, 3), (True, 1), (False, 2)])
def test_so_do_the_other_gyrokinetic_schemes(linear, order, monkeypatch):
    monkeypatch.setenv("MOTES_CHECK_KERNELS", "1")
    emulated.recorded.clear()
    tour_of_gyrokinetics(linear, order)
    found = [each for each in emulated.recorded.values() if ".gyro.plain." in each.kernel.name]
    assert len(found) == 2 and [fault for binding in found for fault in faults(binding)] == []


@kernel()
def promotes(index, values):
    values[index] *= index


def test_the_check_sees_a_stray_double():
    assert any("float64" in fault for fault in faults(Binding(promotes, (np.zeros(0, np.float32),), 128)))


def example_arguments(function):
    """By each parameter's annotation. The few formulas of integers are known by their parameters' names."""
    integers = np.zeros(0, np.int32)
    by_annotation = {
        "int": 1,
        "Number": 1.0,
        "Vector": (1.0,) * 3,
        "Weights": (1.0,) * 4,
        "Window": (1.0,) * 5,
        "Sums": (1.0,) * 4,
        "Moments": (1.0,) * 7,
        "Any": 1,
    }
    by_name = {
        "packed": 1,
        "cells": 1,
        "tile": 1,
        "bits": np.uint64(1),
        "layout": Layout(1, (1, 1, 1), 1),
        "tiles": Tiles(1, (integers,), (integers,), integers, integers, *[(1,)] * 5),
    }
    for parameter in ast.parse(inspect.getsource(function)).body[0].args.args:
        yield by_name[parameter.arg] if parameter.arg in by_name else by_annotation[parameter.annotation.id]


def test_every_formula_compiles_in_single_precision_without_doubles():
    from numba import types

    from motes.backend.cuda_compiler import compile_ptx, translator
    from motes.backend.numba_types import numba_type

    every_module()
    single = np.dtype(np.float32)
    own = [each for each in FORMULAS if each.__module__.startswith("motes.")]
    formulas = [each for each in own if not each.__module__.startswith(ALWAYS_DOUBLE)]
    assert len(formulas) > 20
    for function in formulas:
        kinds = tuple(
            types.uint64 if isinstance(each, np.uint64) else numba_type(each, single)
            for each in example_arguments(function)
        )
        ptx = compile_ptx(translator(single)(function).py_func, kinds, 80, device=True)
        assert ".visible .func" in ptx
        assert ".f64" not in ptx, function.__name__
