"""The electrostatic model on one core: the fixed cost of a step, and the cost of a particle."""

import argparse
from collections.abc import Sequence

from harness import INPUTS, loop_seconds, positive, print_table, progress, run_deck, scratch, verdict

TARGET_MICROSECONDS = 150
# So few particles that they cost next to nothing, though they do cross tiles and meet walls.
SMALL = {
    "landau": ["species.electrons.per_cell=2"],
    "diode": ["grid.cells=[32]", "time.dt=8 ps", "species.electrons.inject.per_step=1"],
}
SMALL_STEPS, FULL_STEPS = 10_000, 30


def seconds_per_step(deck: str, overrides: Sequence[str], steps: int, history: int, repeats: int) -> float:
    """Of the whole loop, at best."""
    settings = [*overrides, f"time.steps={steps}", f"output.history.every={history}", "output.snapshots=null"]
    seconds = []
    for _ in range(repeats):
        progress(f"{deck}.yaml, {', '.join(settings)}")
        with scratch() as folder:
            run_deck(INPUTS / f"{deck}.yaml", folder, settings)
            seconds.append(loop_seconds(folder / "run"))
    return min(seconds) / steps


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=positive, default=3, help="runs of each; the best is shown")
    repeats, rows = parser.parse_args().repeats, []
    for deck, overrides in SMALL.items():
        bare, recorded = (
            1e6 * seconds_per_step(deck, overrides, SMALL_STEPS, history, repeats)
            for history in (SMALL_STEPS, 1)
        )
        target = verdict(f"{TARGET_MICROSECONDS} µs", bare < TARGET_MICROSECONDS)
        rows.append([f"{deck}.yaml", f"{bare:.0f}", f"{recorded - bare:.0f}", target])
    print_table("The fixed cost, in µs", ["Deck", "A step", "A row of the history", "Target"], rows)
    tuned, plain = (
        1e9
        * seconds_per_step("landau", [f"numerics.kernel={kernel}"], FULL_STEPS, FULL_STEPS, repeats)
        / (64 * 8192)
        for kernel in ("tuned", "plain")
    )
    row = [f"{tuned:.1f}", f"{plain:.1f}", f"{plain / tuned:.1f}"]
    print_table("landau.yaml, in ns per particle and step", ["Tuned", "Plain", "Ratio"], [row])


if __name__ == "__main__":
    main()
