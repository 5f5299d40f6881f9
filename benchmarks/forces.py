"""Time, error and memory of far forces and of the search for neighbours, on an equal-mass Plummer sphere."""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from harness import best_seconds, execute, positive, print_table, progress, scratch, verdict

from motes.backend.choice import open_device
from motes.backend.device import Device
from motes.comm.communicator import Communicator
from motes.particles.bodies import FAR, MASS, POSITION, VELOCITY, WIDTH, Bodies, Rows
from motes.particles.far.field import Field, Method

TARGET_BYTES = 400
FLOOR, ORIGIN = 1e-5, np.zeros(3)
_SAMPLES, _CHUNK = 1000, 1 << 14


def plummer(count: int, total_mass: float = 1, seed: int = 0) -> Bodies:
    """In Hénon's units, out to 99.9% of the mass. Made in pieces, so that the table is the peak of memory."""
    bodies, random = Bodies(np.broadcast_to(0.0, (count, WIDTH))), np.random.default_rng(seed)
    for first in range(0, count, _CHUNK):
        rows = bodies.rows[first : first + _CHUNK]
        radii = 3 * np.pi / 16 / np.sqrt(random.uniform(0, 0.999, len(rows)) ** (-2 / 3) - 1)
        directions = random.normal(size=(len(rows), 3))
        rows[:, POSITION : POSITION + 3] = directions * (radii / np.linalg.norm(directions, axis=1))[:, None]
        rows[:, VELOCITY : VELOCITY + 3] = random.normal(0, 6**-0.5, (len(rows), 3))
        rows[:, MASS] = total_mass / count
    return bodies


class Exact:
    """Accelerations of a sample of the stars, from all of them, in float64."""

    def __init__(self, stars: Bodies) -> None:
        self._sample = np.arange(0, len(stars), 1 + len(stars) // _SAMPLES)
        positions, masses = stars.vectors(POSITION).T.copy(), stars.column(MASS).copy()
        self._expected = np.zeros((self._sample.size, 3))
        for row, star in enumerate(self._sample):
            d = positions - positions[:, star, None]
            squares = np.maximum(np.einsum("ij,ij->j", d, d), FLOOR**2)
            self._expected[row] = d @ (masses / (squares * np.sqrt(squares)))

    def errors(self, accelerations: Rows) -> tuple[float, float]:
        """The median and the 99th percentile of the relative error."""
        misses = np.linalg.norm(accelerations[self._sample] - self._expected, axis=1)
        median, worst = np.quantile(misses / np.linalg.norm(self._expected, axis=1), [0.5, 0.99])
        return median, worst


def time_forces(
    device: Device, stars: Bodies, method: Method, angle: float = 0.35, tracers: Bodies | None = None
) -> float:
    field = Field(Communicator(), device, stars, tracers or Bodies(), method, angle)
    return best_seconds(lambda: field.evaluate(0, FLOOR, ORIGIN))


def time_pairs(device: Device, stars: Bodies) -> float:
    """With the step and radius that suit 16,384 stars, scaled as the distance between stars."""
    field, scale = (
        Field(Communicator(), device, stars, Bodies(), "auto", 0.35),
        (16384 / len(stars)) ** (1 / 3),
    )
    return best_seconds(lambda: field.pairs(scale / 256, 0.016 * scale, 1 / len(stars)))


def by_size(device: Device, counts: list[int]) -> Iterator[list[str]]:
    for count in counts:
        progress(f"{count} stars")
        stars, tracers = plummer(count), plummer(count, 0, seed=1)
        times = [
            time_forces(device, stars, method, tracers=others)
            for method in ("direct", "tree")
            for others in (None, tracers)
        ]
        yield [f"{count:,}", *(f"{1e3 * each:.3g}" for each in (*times, time_pairs(device, stars)))]


def by_angle(device: Device, count: int, angles: list[float]) -> Iterator[list[str]]:
    stars = plummer(count)
    exact = Exact(stars)
    for angle in angles:
        seconds = time_forces(device, stars, "tree", angle)
        yield [f"{angle:g}", f"{seconds:.2f}", *(f"{each:.1e}" for each in exact.errors(stars.vectors(FAR)))]


def bytes_per_body(count: int) -> float:
    """The peak of a process that holds the table, takes forces and searches, beyond that of a tiny one."""
    with scratch() as folder:
        tiny = [sys.executable, str(Path(__file__).resolve()), "--only", "once", "--count"]
        execute([*tiny, "100"], folder)  # fills the compiler cache
        small, large = (execute([*tiny, str(each)], folder).peak_bytes for each in (100, count))
    return (large - small) / count


def once(device: Device, count: int) -> None:
    field = Field(Communicator(), device, plummer(count), Bodies(), "tree", 0.7)
    for _ in range(2):
        field.evaluate(0, FLOOR, ORIGIN)
        field.pairs(0.1 / np.cbrt(count), 0.4 / np.cbrt(count), 1 / count)


def main() -> None:
    parts = ["memory", "sizes", "angles"]  # memory first, since a child's peak starts from its parent's
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=[*parts, "once"], default=parts)
    parser.add_argument("--count", type=positive, default=10**6, help="of stars, for memory and angles")
    parser.add_argument("--sizes", nargs="+", type=positive, default=[1024, 4096, 16384, 32768, 65536])
    parser.add_argument("--angles", nargs="*", type=float, default=[0.35, 0.4, 0.55, 0.7])
    parser.add_argument("--threads", type=positive, default=1)
    options = parser.parse_args()
    device = open_device("cpu", options.threads)
    if "once" in options.only:
        once(device, options.count)
    if "memory" in options.only:
        used = bytes_per_body(options.count)
        print(
            f"{used:.0f} bytes per body, with the table. {verdict(str(TARGET_BYTES), used <= TARGET_BYTES)}"
        )
    if "sizes" in options.only:
        headings = ["Stars", "Direct", "with as many tracers", "Tree", "with as many tracers", "Neighbours"]
        print_table("Milliseconds, at best", headings, list(by_size(device, options.sizes)))
    if "angles" in options.only:
        headings = ["Opening angle", "Seconds", "Median error", "99th percentile"]
        print_table(
            f"Tree forces on {options.count:,} stars",
            headings,
            list(by_angle(device, options.count, options.angles)),
        )


if __name__ == "__main__":
    main()
