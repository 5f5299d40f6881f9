"""Whole runs of star clusters on one core with default settings, against PeTar and NBODY6++GPU.

MOTES_PETAR and MOTES_NBODY6 name their executables. They start from motes' first snapshot.
"""

import argparse
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

import numpy as np
from harness import (
    PLUMMER,
    peer_path,
    positive,
    print_table,
    progress,
    ratio_verdict,
    require_agreement,
    run_deck,
    scratch,
    verdict,
)
from peers import nbody6, petar
from peers.petar import Table
from scipy.spatial.distance import cdist

from motes import open_run

TARGET_RATIO = 1.5


def median_distance(ours: Table, theirs: Table) -> float:
    return float(np.median(np.linalg.norm(ours - theirs, axis=1)))


def concentration(positions: Table) -> float:
    """The least radius about any star that holds half of them, over that for a tenth. It starts near 2.5."""
    radii = np.sort(cdist(positions, positions), axis=1).min(axis=0)
    return float(radii[len(radii) // 2] / radii[len(radii) // 10])


def concentration_difference(ours: Table, theirs: Table) -> float:
    """In the logarithm. Over many crossing times, only the statistics of orbits can agree."""
    return abs(math.log(concentration(theirs) / concentration(ours)))


class Case(NamedTuple):
    stars: int
    end: float
    target_error: float | None  # or else below the peers'
    difference: Callable[[Table, Table], float]
    agreement: float
    petar: Mapping[str, object]
    nbody6: Mapping[str, object]
    overrides: Sequence[str] = ()
    rounds: int = 1


CASES = {
    "plummer": Case(
        16384, 1, 1e-6, median_distance, 1e-3,
        {"-s": 1 / 256, "-r": 0.016, "-T": 0.6},
        {"NNBOPT": 128, "ETAI": 0.04, "ETAR": 0.06, "RS0": 0.12, "DTMIN": 2e-6, "RMIN": 1e-4},
        rounds=3,
    ),
    "collapse": Case(
        1024, 330, None, concentration_difference, 0.5,
        {"-s": 1 / 256, "-r": 0.02, "-T": 0.6},
        {"NNBOPT": 20, "ETAI": 0.02, "ETAR": 0.02, "RS0": 0.3, "DTMIN": 4e-5, "RMIN": 2e-3},
        ["output.history.interval=2"],  # as often as NBODY6++GPU checks its energy
    ),
}  # fmt: skip


class Start(NamedTuple):
    stars: Table
    energy: float


class Outcome(NamedTuple):
    seconds: float
    error: float
    positions: Table


def exact_energy(stars: Table) -> float:
    """Over all pairs in float64."""
    masses, positions = stars[:, 0].copy(), stars[:, 1:4].T.copy()
    total = (masses * (stars[:, 4:7] ** 2).sum(axis=1)).sum() / 2
    for star in range(1, len(stars)):
        apart = positions[:, :star] - positions[:, star, None]
        total -= masses[star] * (masses[:star] / np.sqrt(np.einsum("ij,ij->j", apart, apart))).sum()
    return float(total)


def outcome(seconds: float, start: Start, last: Table) -> Outcome:
    return Outcome(seconds, abs(exact_energy(last) / start.energy - 1), last[:, 1:4])


def run_motes(case: Case, seed: int) -> tuple[Start, Outcome]:
    overrides = [f"bodies.stars.count={case.stars}", f"seed={seed}"]
    overrides += [f"{key}={case.end}" for key in ("time.end", "output.snapshots.interval")]
    overrides += case.overrides
    with scratch() as folder:
        began = perf_counter()
        run_deck(PLUMMER, folder, overrides)
        seconds, run = perf_counter() - began, open_run(folder / "run")
        ends = [run.particles("stars", step) for step in (run.steps[0], run.steps[-1])]
    names = ("mass", "x", "y", "z", "vx", "vy", "vz")
    first, last = (np.column_stack([end[name] for name in names]) for end in ends)
    start = Start(first, exact_energy(first))
    return start, outcome(seconds, start, last)


def run_petar(program: Path, case: Case, start: Start) -> Outcome:
    seconds, last = petar.evolve(program, start.stars, case.end, case.petar)
    return outcome(seconds, start, last)


def run_nbody6(program: Path, case: Case, start: Start) -> Outcome:
    seconds, positions, change = nbody6.evolve(program, start.stars, case.end, case.nbody6)
    return Outcome(seconds, abs(change / start.energy), positions)


PEERS = {"PeTar": ("MOTES_PETAR", run_petar), "NBODY6++GPU": ("MOTES_NBODY6", run_nbody6)}


def race(case: Case, seed: int, programs: Mapping[str, Path]) -> dict[str, Outcome]:
    """The codes take turns, and the best time of each counts."""
    found: dict[str, list[Outcome]] = {name: [] for name in ("motes", *programs)}
    for _ in range(case.rounds):
        start, ours = run_motes(case, seed)
        found["motes"].append(ours)
        for name, program in programs.items():
            found[name].append(PEERS[name][1](program, case, start))
        for name, (*_, last) in found.items():
            progress(f"{name}: {last.seconds:.1f} s, error {last.error:.1e}")
    return {name: min(each, key=lambda one: one.seconds) for name, each in found.items()}


def compare(case: Case, best: dict[str, Outcome]) -> Iterator[list[str]]:
    ours, limit = best.pop("motes"), case.target_error
    own_target = verdict(f"{limit:g}", ours.error < limit) if limit else ""
    yield ["motes", f"{ours.seconds:.1f}", f"{ours.error:.1e}", "", "", own_target]
    for name, theirs in best.items():
        difference, ratio = case.difference(ours.positions, theirs.positions), theirs.seconds / ours.seconds
        require_agreement(f"{case.difference.__name__} of {name}", difference, case.agreement)
        targets = [ratio_verdict(ratio, TARGET_RATIO)]
        targets += [] if limit else [verdict("smaller error", ours.error < theirs.error)]
        figures = f"{theirs.seconds:.1f}", f"{theirs.error:.1e}", f"{difference:.1e}", f"{ratio:.2f}"
        yield [name, *figures, "; ".join(targets)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--seeds", type=positive, default=2, help="how many clusters each code runs")
    options, rows = parser.parse_args(), []
    programs = {name: path for name, (variable, _) in PEERS.items() if (path := peer_path(variable))}
    for name in options.case:
        run_motes(CASES[name]._replace(end=1 / 64), 0)  # compiles
        for seed in range(options.seeds):
            for row in compare(CASES[name], race(CASES[name], seed, programs)):
                rows.append([name, str(seed), *row])
                progress(", ".join(rows[-1]))
    headings = ["Case", "Seed", "Code", "Seconds", "Energy error", "Answers differ", "Ratio", "Targets"]
    print_table("Star clusters, whole process", headings, rows)


if __name__ == "__main__":
    main()
