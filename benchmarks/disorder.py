"""thermal_plasma.yaml, hot and late on a large grid, against the same deck as it is: cold and fresh."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path

from harness import (
    THERMAL_PLASMA,
    execute,
    loop_seconds,
    motes,
    positive,
    print_table,
    progress,
    run_deck,
    scratch,
    summary,
    verdict,
)

TARGET_RISE = 0.25


def cost(run: Path, steps: int) -> float:
    """Without the history's rows, which would weigh more in the shorter run."""
    found = summary(run)
    return float(1e9 * (loop_seconds(run) - found["stages"]["history"]) / (steps * found["particles"]))


def cold_cost(overrides: Sequence[str]) -> float:
    with scratch() as folder:
        run_deck(THERMAL_PLASMA, folder, overrides)
        return cost(folder / "run", summary(folder / "run")["step"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=positive, default=128, help="of the hot run, along each axis")
    parser.add_argument("--steps", nargs=2, type=positive, default=[200, 300], metavar=("FROM", "TO"))
    options = parser.parse_args()
    first, last = options.steps
    if first >= last:
        parser.error("--steps must rise")
    hot = ["constants.T=100 keV", f"constants.cells={options.cells}"]
    with scratch() as folder:
        # A resume keeps the particles' order, whatever the threads.
        progress(f"To step {first}, on all cores")
        run_deck(
            THERMAL_PLASMA,
            folder,
            [*hot, f"time.steps={first}", "output.checkpoints={}"],
            os.cpu_count() or 1,
        )
        progress("The timed steps")
        before = cold_cost([])
        onward = [f"time.steps={last}", "output.checkpoints=null"]
        execute(motes("resume", "run", "--device", "cpu", "--threads", 1, overrides=onward), folder)
        late = cost(folder / "run", last - first)
    cold = min(before, cold_cost([]))
    rise = late / cold - 1
    row = [f"{cold:.1f}", f"{late:.1f}", f"{rise:+.0%}", verdict(f"{TARGET_RISE:.0%}", rise <= TARGET_RISE)]
    headings = ["Cold", f"Hot, {options.cells}³ cells, steps {first} to {last}", "Rise", "Target"]
    print_table("thermal_plasma.yaml: ns per particle and step", headings, [row])


if __name__ == "__main__":
    main()
