"""thermal_plasma.yaml, hot and late on a large grid, against the same deck as it is: cold and fresh."""

import argparse
from collections.abc import Iterator, Sequence
from statistics import fmean
from time import perf_counter

from harness import THERMAL_PLASMA, positive, print_table, progress, rise_cells

from motes import Simulation

TARGET_RISE = 0.25
FRESH_STEPS = 20


def started(overrides: Sequence[str] = ()) -> Simulation:
    return Simulation(THERMAL_PLASMA, overrides=overrides, device="cpu", threads=1)


def costs(simulation: Simulation, steps: int) -> Iterator[float]:
    """Of each step, in ns per particle."""
    particles = sum(value for name, value in simulation.diagnostics().items() if name.endswith("_count"))
    for _ in range(steps):
        start = perf_counter()
        simulation.step()
        yield 1e9 * (perf_counter() - start) / particles


def fresh_costs() -> Iterator[float]:
    while True:
        yield from costs(started(), FRESH_STEPS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=positive, default=128, help="of the hot run, along each axis")
    parser.add_argument("--steps", nargs=2, type=positive, default=[200, 300], metavar=("FROM", "TO"))
    options = parser.parse_args()
    first, last = options.steps
    if first >= last:
        parser.error("--steps must rise")
    progress(f"To step {first}")
    hot = started(["constants.T=100 keV", f"constants.cells={options.cells}"])
    hot.step(first)
    progress("The timed steps")
    # They take turns, so that a slow spell of the machine falls on both.
    turns = list(zip(costs(hot, last - first), fresh_costs(), strict=False))
    late, cold = map(fmean, zip(*turns, strict=True))
    row = rise_cells(cold, late, TARGET_RISE)
    headings = [f"Cold to hot, {options.cells}³ cells, steps {first} to {last}", "Target"]
    print_table("thermal_plasma.yaml: mean ns per particle and step", headings, [row])


if __name__ == "__main__":
    main()
