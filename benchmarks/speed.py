"""The time loop of thermal_plasma.yaml and its variants, against WarpX and Smilei.

MOTES_WARPX names the folder of WarpX's executables, and MOTES_SMILEI names Smilei's.
"""

import argparse
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from harness import (
    THERMAL_PLASMA,
    PlasmaOutcome,
    largest_difference,
    peer_path,
    plasma_outcome,
    positive,
    print_table,
    progress,
    ratio_verdict,
    require_agreement,
    run_deck,
    scratch,
)
from peers import smilei, warpx

from motes.deck.load import load_deck
from motes.deck.source import read_source

# The codes draw their own particles. The field is their noise, which varies most on the smallest grid.
AGREEMENT = 0.04
_TRIAL_STEPS = 5
_AVX2 = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+bmi,+bmi2"}
_PEERS = {"WarpX": warpx, "Smilei": smilei}


class Problem(NamedTuple):
    cells: int = 64  # along each axis
    dimensions: int = 3
    per_cell: int = 32  # of both species together
    shape: int = 2

    def overrides(self) -> list[str]:
        return [
            f"grid.cells={[self.cells] * self.dimensions}",
            f"grid.size=[{', '.join([f'{self.cells} * debye'] * self.dimensions)}]",
            f"numerics.shape={self.shape}",
            *(f"species.{name}.per_cell={self.per_cell // 2}" for name in ("electrons", "protons")),
        ]

    def halved(self, times: int = 1) -> "Problem":
        return self._replace(cells=max(self.cells >> times, 8))


class Case(NamedTuple):
    targets: Mapping[str, float]  # the least ratio to the speed of a peer, or of another case
    problem: Problem = Problem()
    precision: str = "double"
    threads: int = 1
    ranks: int = 1
    environment: Mapping[str, str] | None = None
    copies: int = 1  # independent runs side by side


_AHEAD = {"WarpX": 3, "Smilei": 1}
CASES = {
    "3d": Case({"WarpX": 5, "Smilei": 4}),
    "2d": Case(_AHEAD, Problem(512, dimensions=2)),
    "linear": Case(_AHEAD, Problem(shape=1)),
    "cubic": Case(_AHEAD, Problem(shape=3)),
    "sparse": Case(_AHEAD, Problem(128, per_cell=2)),
    "dense": Case(_AHEAD, Problem(32, per_cell=128)),
    "avx2": Case({"WarpX": 3}, environment=_AVX2),
    "single": Case({"3d": 1.5}, precision="single"),
    "threads": Case({"3d": 1.8}, threads=2),
    "ranks": Case({"3d": 1.8}, ranks=2),
    # What two cores give at most. Virtual ones may be the two halves of one real core.
    "twins": Case({"3d": 1.8}, copies=2),
}


def run_motes(case: Case, steps: int) -> PlasmaOutcome:
    with ThreadPoolExecutor(case.copies) as pool:
        slowest = max(pool.map(run_one, [case] * case.copies, [steps] * case.copies))
    return slowest._replace(seconds=slowest.seconds / case.copies)


def run_one(case: Case, steps: int) -> PlasmaOutcome:
    overrides = [*case.problem.overrides(), f"time.steps={steps}", f"numerics.precision={case.precision}"]
    with scratch() as folder:
        run_deck(THERMAL_PLASMA, folder, overrides, case.threads, case.ranks, case.environment)
        return plasma_outcome(folder / "run")


def nearest_problem(peer: str, problem: Problem) -> Problem:
    """Smilei has shapes of order 2 and 4 only, so it keeps its fastest."""
    return problem._replace(shape=2) if peer == "Smilei" else problem


def run_peer(code: ModuleType, path: Path, problem: Problem, setting: object, steps: int) -> PlasmaOutcome:
    deck = load_deck(read_source(THERMAL_PLASMA), [*problem.overrides(), f"time.steps={steps}"])
    return code.thermal(path, deck, setting)


class Race:
    """The best outcome of each case, and of each peer on each problem."""

    def __init__(self, cases: Mapping[str, Case], steps: int) -> None:
        self._cases, self._steps = cases, steps
        self._paths = {name: path for name in _PEERS if (path := peer_path(f"MOTES_{name.upper()}"))}
        self._ours: dict[str, PlasmaOutcome] = {}
        self._theirs: dict[tuple[str, Problem], PlasmaOutcome] = {}
        self._settings: dict[tuple[str, Problem], object] = {}
        self.differences: dict[str, float] = {}

    def run_round(self, with_peers: bool) -> None:
        """The codes take turns, so that a slow spell of the machine falls on all."""
        done = set()
        for name, case in self._cases.items():
            self._keep(self._ours, name, run_motes(case, self._steps))
            for peer in (each for each in case.targets if with_peers and each in self._paths):
                if (key := (peer, nearest_problem(peer, case.problem))) not in done:
                    done.add(key)
                    self._keep(self._theirs, key, self._run_at_best(*key))

    def _run_at_best(self, peer: str, problem: Problem) -> PlasmaOutcome:
        code, path = _PEERS[peer], self._paths[peer]
        if (peer, problem) not in self._settings:
            trials = {
                each: run_peer(code, path, problem.halved(), each, _TRIAL_STEPS) for each in code.SETTINGS
            }
            progress(
                "; ".join(f"{each}: {self._cost(found, _TRIAL_STEPS):.0f}" for each, found in trials.items())
            )
            self._settings[peer, problem] = min(trials, key=trials.__getitem__)
        return run_peer(code, path, problem, self._settings[peer, problem], self._steps)

    def _keep(self, best: dict, key: object, outcome: PlasmaOutcome) -> None:
        progress(f"{key}: {self._cost(outcome):.1f} ns, field energy {outcome.field_energy:.4g}")
        best[key] = min(best.get(key, outcome), outcome)

    def _cost(self, outcome: PlasmaOutcome, steps: int | None = None) -> float:
        return 1e9 * outcome.seconds / (outcome.particles * (steps or self._steps))

    def rows(self) -> Iterator[list[str]]:
        """A disagreement is marked in its row and noted, so that it does not cost the other rows."""
        for name, case in self._cases.items():
            ours = self._ours[name]
            for rival, least in case.targets.items():
                problem = nearest_problem(rival, case.problem)
                theirs = self._ours.get(rival) or self._theirs.get((rival, problem))
                row = [name, f"{self._cost(ours):.1f}", rival]
                if theirs is None:
                    yield [*row, "", "", "", "", "not run"]
                    continue
                apart, agrees = "other shape", True
                if problem == case.problem:
                    difference = self.differences[f"{rival} in {name}"] = largest_difference(ours, theirs)
                    apart, agrees = f"{difference:.1%}", difference <= AGREEMENT
                ratio, setting = theirs.seconds / ours.seconds, self._settings.get((rival, problem), "")
                row += [f"{self._cost(theirs):.1f}", str(setting), apart]
                yield (
                    [*row, f"{ratio:.2f}", ratio_verdict(ratio, least)] if agrees else [*row, "", "DISAGREES"]
                )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--case", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--repeats", type=positive, default=3, help="rounds, of which the best counts")
    parser.add_argument("--peer-repeats", type=positive, help="if the peers are to run in fewer of them")
    parser.add_argument("--steps", type=positive, default=20)
    parser.add_argument(
        "--halve", type=int, choices=range(4), default=0, help="the cells along each axis, so often"
    )
    options = parser.parse_args()
    if options.steps < 3:
        parser.error("--steps must be at least 3, since WarpX's first and last are left out")
    cases = {
        name: CASES[name]._replace(problem=CASES[name].problem.halved(options.halve)) for name in options.case
    }
    race = Race(cases, options.steps)
    for turn in range(options.repeats):
        race.run_round(with_peers=turn < (options.peer_repeats or options.repeats))
    headings = ["Case", "motes", "Against", "Its time", "Its setting", "Answers differ", "Ratio", "Target"]
    print_table("thermal_plasma.yaml: ns per particle and step", headings, list(race.rows()))
    for rival, difference in race.differences.items():
        require_agreement(rival, difference, AGREEMENT)


if __name__ == "__main__":
    main()
