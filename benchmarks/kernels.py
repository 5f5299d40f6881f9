"""What every GPU kernel uses of a card, from the real CUDA compiler. Needs no card and no driver.

Small runs on the emulated device record the kernels and their argument types, and those are compiled.
"""

import argparse
import os
import warnings
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

import motes
from motes.backend import emulated
from motes.backend.arguments import working_type
from motes.backend.choice import open_device
from motes.backend.cubin import Cubin, compiled_in, cubin_for
from motes.backend.runtime import Binding
from motes.comm import packing_gpu
from motes.comm.communicator import Communicator
from motes.comm.regions import Action
from motes.comm.runs import from_list
from motes.particles import tuned_gpu
from motes.particles.bodies import Bodies, new_rows
from motes.particles.far.field import Field

CAPABILITIES = (80, 90)


class Case(NamedTuple):
    dimensions: int
    shape: int
    pusher: str
    precision: str


HEADLINE = (Case(3, 2, "boris", "double"), Case(3, 1, "boris", "single"))


def tour(case: Case) -> None:
    """A run that uses every kernel of the model."""
    species = {"particle": "electron", "density": 1e24, "temperature": "100 keV", "per_cell": 2}
    deck = {
        "model": "electromagnetic",
        "grid": {"cells": [3] * case.dimensions, "size": ["5 um"] * case.dimensions},
        "time": {"steps": 2},
        "numerics": {
            "shape": case.shape,
            "pusher": case.pusher,
            "precision": case.precision,
            "filter_passes": 1,
        },
        "species": {"electrons": species},
        "fields": {"external": {"B": [0, 0, "10 T"]}},
        "background": "uniform",
    }
    for kernel in ("tuned", "plain"):
        with warnings.catch_warnings(action="ignore"), mock.patch.object(tuned_gpu, "fastest", _try_all):
            simulation = motes.Simulation(deck, overrides=[f"numerics.kernel={kernel}"], device="emulated")
        simulation.field("Jx")
        simulation.step(2)
        simulation.diagnostics()
    simulation._model.plasma.census.in_cells()  # which only load balance asks for


def tour_of_lasers(case: Case) -> None:
    """Layers, conductors, an antenna and a window that moves once."""
    axes = case.dimensions
    deck = {
        "model": "electromagnetic",
        "grid": {
            "cells": [4] * axes,
            "size": ["1 um"] + ["5 um"] * (axes - 1),
            "boundaries": ["absorbing", "conductor", "periodic"][:axes],
            "absorbing_cells": 4,
            "window": {"start": "0.1 fs"},
        },
        "time": {"steps": 2},
        "numerics": {"shape": case.shape, "pusher": case.pusher, "precision": case.precision},
        "species": {"electrons": {"particle": "electron", "density": 1e24, "per_cell": 1}},
        "background": "matching",
        "lasers": {"steady": {"wall": "x_lower", "E": [0, 1e9, 0]}},
    }
    with warnings.catch_warnings(action="ignore"):
        motes.Simulation(deck, overrides=["numerics.kernel=plain"], device="emulated").step(2)


def tour_of_walls(case: Case) -> None:
    """The electrostatic step. Particles come in, turn back and land, by kernels that both models use."""
    inject = {"wall": "x_upper", "current_density": 1e13, "per_step": 1.5}
    thermal = {"kind": "conductor", "particles": "thermal", "temperature": "1 keV"}
    deck = {
        "model": "electrostatic",
        "grid": {
            "cells": [4, 4, 1][: case.dimensions],
            "size": ["5 um"] * case.dimensions,
            "boundaries": [[thermal, "insulating"], thermal, "periodic"][: case.dimensions],
        },
        "time": {"steps": 3, "dt": "16 fs"},
        "numerics": {"shape": case.shape, "precision": case.precision, "filter_passes": 1},
        "species": {"electrons": {"particle": "electron", "temperature": "100 keV", "inject": inject}},
    }
    for kernel in ("tuned", "plain"):
        with warnings.catch_warnings(action="ignore"):
            motes.Simulation(deck, overrides=[f"numerics.kernel={kernel}"], device="emulated").step(3)


def tour_of_packing(words: Iterable[str]) -> None:
    """A regular, an irregular and an overlapping form."""
    gpu = open_device("emulated", None)
    for word in map(np.dtype, words):
        for offsets in ([0, 2, 4], [0, 2, 5], [0, 0, 3]):
            form = from_list(word.itemsize * np.array(offsets), np.full(3, word.itemsize))
            packing_gpu.for_form(gpu, gpu.zeros(6, word), gpu.zeros(3, word), form, Action.ADD)()


def tour_of_gravity() -> None:
    """Both methods, which work in single precision whatever the case."""
    random = np.random.default_rng(0)
    stars, tracers = (
        Bodies(new_rows(range(count), 0, mass, random.normal(size=(count, 3)), 0))
        for count, mass in ((20, 1), (3, 0))
    )
    for method in ("direct", "tree"):
        field = Field(Communicator(), open_device("emulated", None), stars, tracers, method, 0.5)
        field.evaluate(0, 0.01, np.zeros(3))


def tour_of_gyrokinetics(linear: bool = False, order: int = 3) -> None:
    """With the filter and without."""
    deck = {
        "model": "gyrokinetic",
        "equilibrium": {"kind": "circular", "rho_star": 0.1, "inverse_aspect_ratio": 0.3, "safety_factor": 1},
        "profiles": {"kind": "local", "temperature_gradient": 7, "density_gradient": 2},
        "mesh": {"radii": [0.4, 0.8], "spacing": 2, "order": order},
        "markers": {"count": 3, "ring_points": 2},
        "linear": linear,
        "time": {"steps": 1, "dt": 0.01},
    }
    for width in (1, "off"):
        with warnings.catch_warnings(action="ignore"):
            fields = {"toroidal_modes": [0, 1], "filter_width": width}
            simulation = motes.Simulation(deck | {"fields": fields}, device="emulated")
            simulation.step()
        simulation.diagnostics()
        simulation.field("phi")


def _try_all(_gpu: Any, _question: str, names: list[str], trial: Any) -> str:
    """A remembered winner would keep the other variants out of the record."""
    return min(names, key=trial)


def bindings(cases: Iterable[Case]) -> list[Binding]:
    emulated.recorded.clear()
    # The checking mode compiles nothing for the CPU, and looks for races on the way.
    with mock.patch.dict(os.environ, MOTES_CHECK_KERNELS="1"):
        for case in cases:
            tour(case)
            tour_of_lasers(case)
            tour_of_packing([case.precision])
        tour_of_packing(["uint8", "uint16", "uint32", "uint64", "int64"])
        tour_of_gravity()
        tour_of_gyrokinetics()
        found = list(emulated.recorded.values())
        # Injection is slow to compile in three dimensions, and the rest is there already.
        tour_of_walls(Case(1, 2, "boris", "double"))
    known = {binding.kernel for binding in found}
    return found + [binding for binding in emulated.recorded.values() if binding.kernel not in known]


def _settings(binding: Binding) -> str:
    schemes = [getattr(settings, "scheme", settings) for settings in compiled_in(binding)]
    return "".join(f", order {scheme.order}" for scheme in schemes)


def report(found: list[Binding]) -> Iterator[str]:
    yield "| Kernel | Precision | Registers, sm_80 / sm_90 | Spilled | Local | Shared | float64 |"
    yield "|---|---|---|---|---|---|---|"
    for binding in sorted(found, key=lambda binding: binding.kernel.name):
        cubins: list[Cubin] = [cubin_for(binding, capability) for capability in CAPABILITIES]
        cells = (
            binding.kernel.name.removeprefix("motes.") + _settings(binding),
            working_type(binding.arguments),
            " / ".join(str(cubin.registers) for cubin in cubins),
            f"{max(cubin.spilled_bytes for cubin in cubins)} B",
            f"{max(cubin.local_bytes for cubin in cubins)} B",
            f"{binding.shared_bytes} B",
            "yes" if cubins[0].uses_float64 else "no",
        )
        yield f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs=4, metavar=("DIMENSIONS", "SHAPE", "PUSHER", "PRECISION"))
    given = parser.parse_args().case
    for line in report(bindings([Case(int(given[0]), int(given[1]), *given[2:])] if given else HEADLINE)):
        print(line, flush=True)


if __name__ == "__main__":
    main()
