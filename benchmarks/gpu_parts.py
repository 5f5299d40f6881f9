"""The measurements of gpu_check.py, which runs each in a process of its own. They print Markdown."""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import forces
import numpy as np
from harness import INPUTS, THERMAL_PLASMA, scratch, table, verdict

import motes
from motes.backend import tuning
from motes.backend.choice import open_device
from motes.backend.gpu import Gpu
from motes.deck.load import load_deck
from motes.deck.source import read_source
from motes.particles import tuned_gpu
from motes.particles.bodies import FAR
from motes.solver.assembly import make_plan


class Case(NamedTuple):
    shape: int
    target: float  # ns per particle and step on an H100
    tolerance: float
    gauss_error: float


# A linear gather jumps at a cell's wall, so rounding changes a few particles' kicks by far more than itself.
CASES = {"double": Case(2, 0.5, 1e-11, 1e-12), "single": Case(1, 0.2, 2e-3, 1e-4)}


class Sizes(NamedTuple):
    copy_bytes: int
    small: int  # cells along each axis
    large: Sequence[int]
    compared_steps: int
    timed_steps: int


SIZES = {"cuda": Sizes(1 << 29, 32, (256, 128), 20, 50), "emulated": Sizes(1 << 12, 4, (8, 6), 3, 3)}


# The numbers of stars for each method, and the limits of the median error.
STARS = {
    "cuda": {"direct": (16384, 131072), "tree": (16384, 10**6)},
    "emulated": {"direct": (300,), "tree": (300,)},
}
FORCE_ERRORS = {"direct": 1e-6, "tree": 4e-4}
# For the comparison and for the timing, and the steps of each.
MARKERS = {"cuda": (1 << 16, 1 << 22, 20), "emulated": (1 << 10, 1 << 11, 2)}

# On a card in 2D, with every kind of wall, and so every kernel of the electrostatic step.
PLATES = "[conductor, {kind: conductor, potential: (5 V) * sin(wp * t)}]"
SHEATH = {
    "cuda": [
        "grid.cells=[96, 40]",
        "grid.size=[24 * debye, 10 * debye]",
        f"grid.boundaries=[{PLATES}, [insulating, open]]",
    ],
    "emulated": [f"grid.boundaries=[{PLATES}]"],
}


def say(*lines: str) -> None:
    """At once, so that it outlasts a later failure."""
    print(*lines, "", sep="\n", file=sys.__stdout__, flush=True)


def open_gpu(device: str) -> Gpu:
    gpu = open_device(device, None)
    assert isinstance(gpu, Gpu)
    return gpu


def settings(precision: str, cells: int, steps: int) -> list[str]:
    numerics = f"numerics.precision={precision}", f"numerics.shape={CASES[precision].shape}"
    return [f"constants.cells={cells}", f"time.steps={steps}", *numerics]


def card(device: str) -> bool:
    gpu, size = open_gpu(device), SIZES[device].copy_bytes
    say(
        f"**{gpu.card.name}**: {gpu.card.multiprocessors} multiprocessors, {gpu.card.shared_bytes >> 10} KiB "
        f"of shared memory for a block, {gpu.runtime.free_bytes() / 1e9:.1f} GB free."
    )
    source, target, host = gpu.zeros(size, np.uint8), gpu.zeros(size, np.uint8), gpu.runtime.pinned(size)
    copies: dict[str, tuple[int, Callable[[], None]]] = {
        "Within the card, read plus written": (2 * size, lambda: target.__setitem__(..., source)),
        "To pinned host memory": (size, lambda: gpu.runtime.queue_download(host, source)),
        "From pinned host memory": (size, lambda: gpu.runtime.queue_upload(target, host)),
    }
    rows = []
    for name, (moved, copy) in copies.items():
        seconds = min(tuning.timed(gpu, copy) for _ in range(10))
        rows.append([name, f"{moved / seconds / 1e9:,.0f}" if seconds else "not timed"])
    say(*table([f"Copy of {size:,} bytes, best of 10", "GB/s"], rows))
    return True


def _state(simulation: motes.Simulation, fields: str, names: Sequence[str]) -> Iterator[tuple[str, Any]]:
    for name in fields:
        yield name, np.array([simulation.field(name + axis).values for axis in "xyz"])
    for species in names:
        found = simulation.particles(species)
        order = np.argsort(found["id"])
        yield f"Momenta of {species}", np.array([found[f"p{axis}"][order] for axis in "xyz"])
    row = simulation.diagnostics()
    for column in ("total_energy", "injected_energy", "lost_energy", "electrode_work"):
        if column in row:
            yield f"`{column}`", np.array(row[column])


def _agrees(
    device: str, deck: Path, overrides: Sequence[str], case: Case, fields: str, species: Sequence[str]
) -> bool:
    ours, reference = (motes.Simulation(deck, overrides=overrides, device=name) for name in (device, "cpu"))
    for simulation in (ours, reference):
        simulation.step(SIZES[device].compared_steps)
    states = (_state(simulation, fields, species) for simulation in (ours, reference))
    errors = [
        (name, np.linalg.norm(found - expected) / np.linalg.norm(expected), case.tolerance)
        for (name, found), (_, expected) in zip(*states, strict=True)
    ]
    errors.append(("`gauss_error` itself", ours.diagnostics()["gauss_error"], case.gauss_error))
    rows = [[name, f"{error:.1e}", verdict(f"{limit:.0e}", error <= limit)] for name, error, limit in errors]
    say(*table(["Quantity", "Relative difference, root mean square", "Limit"], rows))
    return all(error <= limit for _, error, limit in errors)


def compare(device: str, precision: str) -> bool:
    case, sizes = CASES[precision], SIZES[device]
    say(f"{sizes.small}³ cells and shape {case.shape}, after {sizes.compared_steps} steps.")
    overrides = settings(precision, sizes.small, sizes.compared_steps)
    return _agrees(device, THERMAL_PLASMA, overrides, case, "EBJ", ["electrons", "protons"])


def walls(device: str) -> bool:
    overrides, steps = [*SHEATH[device], "fields.external.B=[0, 0.01, 0]"], SIZES[device].compared_steps
    say(f"`sheath.yaml` after {steps} steps, with:", "", *(f"- `{each}`" for each in overrides))
    case = CASES["double"]._replace(tolerance=1e-9, gauss_error=1e-10)  # E is a difference of the potential
    return _agrees(device, INPUTS / "sheath.yaml", overrides, case, "E", ["electrons", "ions"])


def _race(_gpu: Gpu, _question: str, names: Sequence[str], trial: Callable[[str], float]) -> str:
    """A remembered winner would have no times to show."""
    times = tuning.race(names, trial)
    say(*table(["Variant", "Trial (ms)"], [[name, f"{1e3 * each:.3f}"] for name, each in times.items()]))
    return min(times, key=times.__getitem__)


def _run(device: str, overrides: Sequence[str]) -> tuple[dict[str, Any], float]:
    with scratch() as folder, redirect_stdout(sys.stderr):
        run = motes.run(THERMAL_PLASMA, folder / "run", overrides=overrides, device=device)
        return run.summary, float(run.history["gauss_error"].max())


def _largest_that_fits(device: str, precision: str) -> int:
    free = open_gpu(device).runtime.free_bytes()
    for cells in SIZES[device].large:
        plan = make_plan(load_deck(read_source(THERMAL_PLASMA), settings(precision, cells, 1)), 1)
        if plan.gpu_memory_bytes(0) < 0.95 * free:
            return cells
    sys.exit(f"Not even {cells}³ cells fit in the {free / 1e9:.1f} GB that are free.")


def speed(device: str, precision: str) -> bool:
    case, sizes = CASES[precision], SIZES[device]
    _run(device, settings(precision, sizes.small, 2))  # or CuPy would compile its own kernels in the loop
    cells = _largest_that_fits(device, precision)
    say(f"{cells}³ cells and shape {case.shape}, for {sizes.timed_steps} steps.")
    with mock.patch.object(tuned_gpu, "fastest", _race):
        summary, gauss_error = _run(device, settings(precision, cells, sizes.timed_steps))
    scale, seconds = 1e9 / (summary["particles"] * sizes.timed_steps), summary["seconds"]
    times = {**summary["stages"], "**whole loop**": seconds["loop"]}
    say(
        *table(
            ["Stage", "ns per particle and step"], [[name, f"{scale * t:.4f}"] for name, t in times.items()]
        )
    )
    say(
        f"- {summary['particles']:,} particles, set up in {seconds['setup']:.1f} s.",
        f"- {verdict(f'`gauss_error` is {gauss_error:.1e}. Limit', gauss_error <= case.gauss_error)}.",
    )
    if device == "cuda":
        met = scale * seconds["loop"] <= case.target
        say(f"**{verdict(f'The target for an H100, {case.target} ns', met)}.**")
    return gauss_error <= case.gauss_error


def gravity(device: str) -> bool:
    gpu, rows, passed = open_gpu(device), [], True
    for method, counts in STARS[device].items():
        for count in counts:
            stars, limit = forces.plummer(count), FORCE_ERRORS[method]
            seconds = forces.time_forces(gpu, stars, method)
            error = forces.Exact(stars).errors(stars.vectors(FAR))[0]
            passed &= error <= limit
            figures = f"{1e3 * seconds:.3g}", f"{error:.1e}", verdict(f"{limit:.0e}", error <= limit)
            rows.append([method, f"{count:,}", *figures])
    say(*table(["Method", "Stars", "ms, with the copies", "Median error", "Limit"], rows))
    return passed


def tokamak(device: str) -> bool:
    """The first run, on the CPU, is the reference. The second also fills the card's compiler cache."""
    few, many, steps = MARKERS[device]
    rows, energies = [], []
    for name, count in (("cpu", few), (device, few), (device, many)):
        overrides = [f"markers.count={count}", f"time.steps={steps}", "output=null"]
        with scratch() as folder, redirect_stdout(sys.stderr):
            run = motes.run(INPUTS / "cyclone.yaml", folder / "run", overrides=overrides, device=name)
            energies.append(run.history["field_energy"][-1])
            times = (
                run.summary["seconds"]["loop"],
                *map(run.summary["stages"].get, ("push", "deposit", "field")),
            )
        rows.append([name, f"{count:,}", *(f"{1e9 * each / (count * steps):.3g}" for each in times)])
    say(*table(["ns per marker and step", "Markers", "Step", "Push", "Deposit", "Field"], rows))
    difference, limit = abs(energies[1] / energies[0] - 1), 1e-9
    say(verdict(f"The energy differs from the CPU's by {difference:.1e}. Limit", difference <= limit))
    return bool(difference <= limit)


def main() -> None:
    parts: dict[str, Callable[..., bool]] = {
        "card": card,
        "compare": compare,
        "walls": walls,
        "speed": speed,
        "gravity": gravity,
        "tokamak": tokamak,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("device", choices=SIZES)
    parser.add_argument("--precision", choices=CASES, default="double")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    more = [options.precision] if options.part in ("compare", "speed") else []
    sys.exit(0 if parts[options.part](options.device, *more) else 1)


if __name__ == "__main__":
    main()
