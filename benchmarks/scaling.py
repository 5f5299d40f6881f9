"""What it costs one rank to plan for very many."""

import argparse
import tracemalloc
from collections.abc import Callable
from time import perf_counter

import numpy as np
from harness import THERMAL_PLASMA, positive, print_table, verdict
from numpy.typing import NDArray
from scale_model import OneOfMany

from motes.backend.cpu import Cpu
from motes.comm.boxes import Boxes
from motes.comm.decomposition import bisect
from motes.comm.transports import Transports
from motes.deck.load import load_deck
from motes.deck.source import read_source
from motes.mesh.domain import Domain
from motes.mesh.grid import Grid
from motes.particles.census import Census
from motes.particles.migration import Migration
from motes.particles.tiles import Tiling
from motes.solver.assembly import make_plan
from motes.solver.overview import overview

TARGET_SECONDS = 1.0
CELLS_PER_RANK = 33  # along each axis, on average; boxes then differ and do not line up


def cost(work: Callable[[], object], repeats: int) -> tuple[float, int, int]:
    """The least seconds, and the bytes that are kept and that are needed at the peak."""
    work()  # compiles
    times = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    tracemalloc.start()
    _result = work()
    kept, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    return min(times), kept, peak


def plan_rows(size: int, repeats: int) -> list[list[str]]:
    cells = round(CELLS_PER_RANK * size ** (1 / 3)) | 1
    grid, transports = (
        Grid((cells,) * 3, (0.0,) * 3, (1.0,) * 3),
        Transports(OneOfMany(size // 2, size), Cpu()),
    )
    array = Domain(transports, grid, bisect(grid.box, size), 3, np.float64).zeros(3)
    deck = load_deck(read_source(THERMAL_PLASMA), [f"constants.cells={cells}"])

    def communication() -> object:
        """As many halos as a run has."""
        domain = Domain(transports, grid, bisect(grid.box, size), 3, np.float64)
        halos = [domain.halo_add(array), domain.halo_copy(array), domain.halo_add(array[:1])]
        return domain, halos, Migration(Census(Tiling(domain), len(deck.species)))

    def layers(boxes: Boxes, axis: int) -> NDArray[np.int64]:
        """One particle in each cell. A run would sum these over the ranks."""
        lengths = boxes.shapes[:, axis]
        return np.repeat(boxes.shapes.prod(axis=1) // lengths, lengths)

    rows = []
    for name, work in (
        ("decomposition, halos and migration", communication),
        ("the deck's plan and the log's overview", lambda: overview(deck, make_plan(deck, size), size)),
        ("a search for better boxes", lambda: bisect(grid.box, size, layers)),
    ):
        seconds, kept, peak = cost(work, repeats)
        target = verdict(f"{TARGET_SECONDS:g} s", seconds < TARGET_SECONDS)
        rows.append([f"{size:,}", name, f"{seconds:.3f}", f"{kept / 1e6:.1f}", f"{peak / 1e6:.1f}", target])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--planned", nargs="+", type=positive, default=[512, 32768], help="ranks to plan for")
    parser.add_argument("--repeats", type=positive, default=3)
    options = parser.parse_args()
    rows = [row for size in options.planned for row in plan_rows(size, options.repeats)]
    headings = ["Ranks", "Building", "Seconds", "Kept (MB)", "Peak (MB)", "Target"]
    print_table(f"One rank's plan, best of {options.repeats}", headings, rows)


if __name__ == "__main__":
    main()
