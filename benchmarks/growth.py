"""Time and memory per particle of every model, with ten times the particles."""

import argparse
from collections.abc import Sequence
from typing import NamedTuple

from harness import INPUTS, loop_seconds, positive, print_table, progress, run_deck, scratch, summary, verdict

MEMORY_RISE = 0.25


class Series(NamedTuple):
    example: str
    key: str
    sizes: tuple[int, int, int]  # a tiny one, whose memory the others do not count, and the two to compare
    steps: int
    overrides: Sequence[str] = ()
    time_rise: float = 0.25


class Use(NamedTuple):
    seconds: float
    peak: int
    particles: int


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


def measure(series: Series, size: int) -> Use:
    overrides = [*series.overrides, f"{series.key}={size}", f"time.steps={series.steps}"]
    with scratch() as folder:
        peak = run_deck(INPUTS / f"{series.example}.yaml", folder, overrides).peak_bytes
        return Use(loop_seconds(folder / "run"), peak, summary(folder / "run")["particles"])


def compare(series: Series, repeats: int) -> list[str]:
    measure(series, series.sizes[0])  # so that the compiler's memory does not count
    rounds = [[measure(series, size) for size in series.sizes] for _ in range(repeats)]
    tiny, *uses = map(min, zip(*rounds, strict=True))
    times = [1e9 * use.seconds / (series.steps * use.particles) for use in uses]
    sizes = [(use.peak - tiny.peak) / (use.particles - tiny.particles) for use in uses]
    row = [" to ".join(f"{use.particles:,}" for use in uses)]
    for (small, large), limit in ((times, series.time_rise), (sizes, MEMORY_RISE)):
        rise = large / small - 1
        row += [f"{small:.1f} to {large:.1f}, {rise:+.0%}", verdict(f"{limit:.0%}", rise <= limit)]
    return row


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--repeats", type=positive, default=2)
    options, rows = parser.parse_args(), []
    for name in options.model:
        progress(name)
        rows.append([name, *compare(MODELS[name], options.repeats)])
    headings = ["Model", "Particles", "ns per particle and step", "Target", "Bytes per particle", "Target"]
    print_table(f"Ten times the particles, best of {options.repeats}", headings, rows)


if __name__ == "__main__":
    main()
