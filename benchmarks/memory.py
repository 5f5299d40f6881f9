"""Peak resident memory: per particle of thermal_plasma.yaml, and for every model against `motes check`."""

import argparse
import re
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from harness import INPUTS, THERMAL_PLASMA, execute, motes, print_table, progress, scratch, summary, verdict

TARGET_BYTES = 80
TARGET_ERROR = 0.2
TINY = "constants.cells=4"
# The resume goes on from the run before it.
CASES = {
    "plain": [],
    "snapshot": ["output.snapshots={}"],
    "checkpoint": ["output.checkpoints={}"],
    "resume": ["output.checkpoints={}"],
}
_RESUMED_STEPS = 2
_BYTES = {"B": 1, "kB": 1e3, "MB": 1e6, "GB": 1e9, "TB": 1e12}


class Use(NamedTuple):
    peak: int
    estimate: float
    particles: int


class Problem(NamedTuple):
    example: str
    small: Sequence[str]  # overrides that need the same kernels
    large: Sequence[str]
    both: Sequence[str] = ()
    ranks: int = 1


_STATIC = ("model=electrostatic", "time.dt=1e-16 s")
_SPARSE = ("species.electrons.per_cell=1", "species.protons.per_cell=1")
_TURBULENT = ("linear=false", "fields.toroidal_modes=[0, 13, 26, 39]")
_FEW_MARKERS = ("markers.count=1000", "mesh.spacing=6")
_MASSLESS = ("bodies.stars.count=1000", "bodies.planets.count=1000")
PROBLEMS = {
    "electromagnetic": Problem("thermal_plasma", [TINY], []),
    "electromagnetic, mostly mesh": Problem("thermal_plasma", [TINY], ["constants.cells=128"], _SPARSE, 2),
    "electrostatic": Problem("landau", ["grid.cells=[4]"], ["grid.cells=[1024]"]),
    "electrostatic, mostly mesh": Problem(
        "thermal_plasma", [TINY], ["constants.cells=128"], _STATIC + _SPARSE
    ),
    "gyrokinetic": Problem("cyclone", _FEW_MARKERS, ["markers.count=2000000"]),
    "gyrokinetic, mostly mesh": Problem("cyclone", _FEW_MARKERS, ["mesh.spacing=2"], _TURBULENT),
    "gravity": Problem(
        "plummer", ["bodies.stars.count=1000"], ["bodies.stars.count=400000"], ["gravity.forces=tree"]
    ),
    "gravity, mostly massless": Problem(
        "free_floating_planets", _MASSLESS, ["bodies.planets.count=600000"], ranks=2
    ),
}


def estimate(deck: Path, overrides: Sequence[str], folder: Path, ranks: int = 1) -> float:
    report = execute(motes("check", deck, "--ranks", ranks, overrides=overrides), folder).output
    found = re.search(r"memory per rank +about ([0-9.]+) (\w+)", report)
    if found is None:
        sys.exit(f"motes check gave no estimate of memory:\n{report}")
    return float(found[1]) * _BYTES[found[2]]


def measure(overrides: Sequence[str]) -> dict[str, Use]:
    found = {}
    with scratch() as folder:
        run = folder / "run"
        for case, output in CASES.items():
            if case == "resume":
                end = f"time.steps={summary(run)['step'] + _RESUMED_STEPS}"
                words = motes("resume", run, "--threads", 1, overrides=[end])
            else:
                shutil.rmtree(run, ignore_errors=True)
                words = motes(
                    "run", THERMAL_PLASMA, "-o", run, "--threads", 1, overrides=[*overrides, *output]
                )
            peak = execute(words, folder).peak_bytes
            found[case] = Use(
                peak, estimate(THERMAL_PLASMA, [*overrides, *output], folder), summary(run)["particles"]
            )
    return found


def predicted_and_found(problem: Problem, size: Sequence[str]) -> list[float]:
    """The estimate, and the largest rank's peak in a run that writes everything, and in its resume."""
    deck, ranks = INPUTS / f"{problem.example}.yaml", problem.ranks
    overrides = [*problem.both, *size, "time.steps=1", "output={snapshots: {every: 9}, checkpoints: {}}"]
    options = ("--device", "cpu", "--threads", 1)
    with scratch() as folder:
        commands = (
            motes("run", deck, "-o", "run", *options, overrides=overrides, ranks=ranks),
            motes("resume", "run", *options, overrides=["time.steps=2"], ranks=ranks),
        )
        return [
            estimate(deck, overrides, folder, ranks),
            *(execute(each, folder).peak_bytes for each in commands),
        ]


def predictions(names: Sequence[str]) -> None:
    rows = []
    for name in names:
        problem = PROBLEMS[name]
        progress(name)
        predicted_and_found(problem, problem.small)  # so that the compiler's memory does not count
        predicted, *peaks = predicted_and_found(problem, problem.large)
        errors = [predicted / peak - 1 for peak in peaks]
        rows.append(
            [
                name,
                str(problem.ranks),
                *(f"{size / 1e6:.0f}" for size in (predicted, *peaks)),
                f"{max(errors, key=abs):+.0%}",
                verdict(f"{TARGET_ERROR:.0%}", max(map(abs, errors)) <= TARGET_ERROR),
            ]
        )
        progress("  " + ", ".join(rows[-1][2:]))
    headings = [
        "Problem",
        "Ranks",
        "By motes check (MB)",
        "Run (MB)",
        "Resume (MB)",
        "Larger error",
        "Target",
    ]
    print_table("Peak resident memory of a rank", headings, rows)


def per_particle(overrides: Sequence[str]) -> None:
    # The compiler's own memory would otherwise count in the baseline, and flatter the result.
    progress("Filling the compiler cache")
    measure([*overrides, TINY])
    progress("The tiny grid")
    baseline = measure([*overrides, TINY])
    progress("The full grid")
    full = measure(overrides)
    rows = []
    for case, use in full.items():
        tiny = baseline[case]
        if use.particles <= tiny.particles:
            sys.exit("The deck has no more particles than the tiny grid, so there is nothing to measure.")
        more = use.particles - tiny.particles
        each = (use.peak - tiny.peak) / more
        figures = (use.peak / 1e6, tiny.peak / 1e6, each, (use.estimate - tiny.estimate) / more)
        target = "none" if overrides else verdict(f"{TARGET_BYTES} B", each <= TARGET_BYTES)
        rows.append([case, *(f"{figure:.1f}" for figure in figures), target])
    headings = ["Case", "Peak (MB)", "Tiny grid (MB)", "Bytes per particle", "By motes check", "Target"]
    print_table(f"Peak resident memory, with {full['plain'].particles:,} particles", headings, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the deck")
    parser.add_argument(
        "--models",
        nargs="*",
        choices=PROBLEMS,
        metavar="NAME",
        help="hold these, or all, against motes check",
    )
    arguments = parser.parse_args()
    if arguments.models is None:
        per_particle(arguments.set)
    elif arguments.set:
        parser.error("--set does not go with --models")
    else:
        predictions(arguments.models or list(PROBLEMS))


if __name__ == "__main__":
    main()
