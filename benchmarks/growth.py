"""Time and memory per particle of every model, with ten times the particles."""

import argparse
from collections.abc import Sequence
from statistics import median
from timeit import timeit
from typing import NamedTuple

from harness import INPUTS, print_table, progress, rise_cells, run_deck, scratch, summary

from motes import Simulation

MEMORY_RISE = 0.25


class Series(NamedTuple):
    example: str
    key: str
    sizes: tuple[int, int, int]  # a tiny one, whose memory the others do not count, and the two to compare
    steps: int
    overrides: Sequence[str] = ()
    time_rise: float = 0.25


# The plasmas grow by their cells, so that the mesh outgrows the caches too.
MODELS = {
    "electromagnetic": Series("thermal_plasma", "constants.cells", (4, 40, 86), 10),
    "electrostatic": Series(
        "thermal_plasma",
        "constants.cells",
        (4, 40, 86),
        10,
        ["model=electrostatic", "time={dt: 1e-16 s, steps: 1}"],
    ),
    "gyrokinetic": Series("cyclone", "markers.count", (1000, 262144, 2621440), 6, ["output=null"]),
    "gravity, tree": Series(
        "plummer",
        "bodies.stars.count",
        (1000, 10**5, 10**6),
        4,
        ["gravity.forces=tree", "output.snapshots=null"],
        0.4,
    ),
}


def overrides_for(series: Series, size: int) -> list[str]:
    return [*series.overrides, f"{series.key}={size}"]


def peak_and_particles(series: Series, size: int) -> tuple[int, int]:
    with scratch() as folder:
        overrides = [*overrides_for(series, size), "time.steps=1"]
        peak = run_deck(INPUTS / f"{series.example}.yaml", folder, overrides).peak_bytes
        return peak, summary(folder / "run")["particles"]


def median_steps(series: Series) -> list[float]:
    """In seconds. The sizes take turns, so that a slow spell of the machine falls on both."""
    deck = INPUTS / f"{series.example}.yaml"
    runs = [
        Simulation(deck, overrides=overrides_for(series, size), device="cpu", threads=1)
        for size in series.sizes[1:]
    ]
    turns = [[timeit(run.step, number=1) for run in runs] for _ in range(series.steps)]
    return [median(times) for times in zip(*turns, strict=True)]


def memory(series: Series) -> tuple[list[int], list[float]]:
    """The two counts of particles, and the bytes for each."""
    peak_and_particles(series, series.sizes[0])  # so that the compiler's memory does not count
    (least, fewest), *found = (peak_and_particles(series, size) for size in series.sizes)
    return [count for _, count in found], [(peak - least) / (count - fewest) for peak, count in found]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=MODELS, default=list(MODELS))
    # Memory first, since a child's peak starts from its parent's.
    memories, rows = {name: memory(MODELS[name]) for name in parser.parse_args().model}, []
    for name, (counts, sizes) in memories.items():
        progress(name)
        times = [
            1e9 * seconds / count for seconds, count in zip(median_steps(MODELS[name]), counts, strict=True)
        ]
        row = [name, " to ".join(f"{count:,}" for count in counts)]
        rows.append([*row, *rise_cells(*times, MODELS[name].time_rise), *rise_cells(*sizes, MEMORY_RISE)])
    headings = ["Model", "Particles", "ns per particle and step", "Target", "Bytes per particle", "Target"]
    print_table("Ten times the particles", headings, rows)


if __name__ == "__main__":
    main()
