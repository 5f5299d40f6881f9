"""Parallel efficiency on a few ranks, and what it costs one rank to plan for very many."""

import argparse
import tracemalloc
from collections.abc import Callable
from time import perf_counter

import numpy as np
from harness import THERMAL_PLASMA, execute, motes, positive, print_table, progress, scratch, summary, verdict
from numpy.typing import NDArray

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

TARGET_EFFICIENCY, TARGET_SECONDS = 0.85, 1.0
CELLS_PER_RANK = 33  # along each axis, on average; boxes then differ and do not line up


def loop_seconds(ranks: int, overrides: list[str]) -> float:
    with scratch() as folder:
        arguments = "run", THERMAL_PLASMA, "-o", "run", "--device", "cpu", "--threads", 1
        execute(motes(*arguments, overrides=overrides, ranks=ranks), folder)
        seconds = float(summary(folder / "run")["seconds"]["loop"])
    progress(f"{ranks} rank(s): {seconds:.2f} s")
    return seconds


def efficiency(options: argparse.Namespace) -> None:
    overrides = [f"constants.cells={options.cells}"] if options.cells else []
    counts = list(dict.fromkeys([1, *options.ranks]))
    best = np.min(
        [[loop_seconds(ranks, overrides) for ranks in counts] for _ in range(options.repeats)], axis=0
    )
    rows = []
    for ranks, seconds in zip(counts, best, strict=True):
        share, has_target = best[0] / (ranks * seconds), ranks == 2 and not options.cells
        target = verdict(f"{TARGET_EFFICIENCY:.0%}", share >= TARGET_EFFICIENCY) if has_target else "none"
        rows.append([str(ranks), f"{seconds:.2f}", f"{share:.1%}", target])
    title = f"The loop of thermal_plasma.yaml, best of {options.repeats}"
    print_table(title, ["Ranks", "Seconds", "Efficiency", "Target"], rows)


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
    from scale_model import OneOfMany  # starts MPI, which must wait until mpirun has been used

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


def plans(options: argparse.Namespace) -> None:
    rows = [row for size in options.planned for row in plan_rows(size, options.repeats)]
    headings = ["Ranks", "Building", "Seconds", "Kept (MB)", "Peak (MB)", "Target"]
    print_table(f"One rank's plan, best of {options.repeats}", headings, rows)


def main() -> None:
    parts = {"efficiency": efficiency, "plan": plans}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--ranks", nargs="+", type=positive, default=[2], help="to run on, besides one")
    parser.add_argument("--cells", type=positive, help="along each axis, in place of the deck's")
    parser.add_argument("--planned", nargs="+", type=positive, default=[512, 32768], help="ranks to plan for")
    parser.add_argument("--repeats", type=positive, default=3)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            part(options)


if __name__ == "__main__":
    main()
