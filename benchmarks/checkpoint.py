"""A checkpoint of thermal_plasma.yaml against a plain write of as many bytes. Also runs under mpirun."""

import argparse
import os
import statistics
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from time import perf_counter

import numpy as np
from harness import THERMAL_PLASMA, positive, print_table, verdict

from motes.comm.communicator import Communicator, world
from motes.solver.assembly import assemble, read_deck, shared_plan
from motes.storage.checkpoint import newest_sound_checkpoint, write_checkpoint
from motes.storage.layout import BLOCK_BYTES

TARGET = 0.5


def plain_write(path: Path, size: int, block: memoryview) -> None:
    """Like a checkpoint, it is done only when it is on the disk."""
    with path.open("wb") as file:
        for start in range(0, size, len(block)):
            file.write(block[: size - start])
        file.flush()
        os.fsync(file.fileno())


def seconds(ranks: Communicator, work: Callable[[], object]) -> float:
    ranks.allgather(None)
    began = perf_counter()
    work()
    return float(ranks.max(perf_counter() - began))


def measure(ranks: Communicator, folder: Path, overrides: list[str], repeats: int) -> None:
    deck = read_deck(ranks, THERMAL_PLASMA, overrides)
    assembly = assemble(ranks, deck, shared_plan(ranks, deck), "cpu", 1)
    assembly.start()
    assembly.model.advance(0, np.inf)  # so that the tiles hold unequal numbers
    own, block = folder / f"plain_{ranks.rank}", memoryview(np.random.default_rng(0).bytes(BLOCK_BYTES))
    path = folder / "checkpoints" / "step_1.h5"

    def checkpoint() -> None:
        state = assembly.model.state()
        write_checkpoint(ranks, folder, 1, state.metadata, state.parts, keep=1)

    def verify() -> None:
        found = newest_sound_checkpoint(ranks, folder, print)
        assert found is not None
        found.close()

    def one_round() -> tuple[float, float, float, int]:
        writing, checking = seconds(ranks, checkpoint), seconds(ranks, verify)
        size = ranks.from_root(lambda: path.stat().st_size)
        ranks.from_root(path.unlink)
        plain = seconds(ranks, lambda: plain_write(own, size // ranks.size, block))
        own.unlink()
        return plain, writing, checking, size

    one_round()  # the first pays for imports, and for pages that the system has never used
    *times, (size, *_) = zip(*(one_round() for _ in range(repeats)), strict=True)
    particles, medians = assembly.model.particle_count(), [statistics.median(each) for each in times]
    if ranks.rank == 0:
        names = ("Plain write", "Checkpoint", "Verifying it, from the page cache")
        targets = ("", verdict(f"{TARGET}", medians[0] / medians[1] >= TARGET), "")
        rows = [
            [
                name,
                f"{median:.2f}",
                f"{min(each):.2f} to {max(each):.2f}",
                f"{medians[0] / median:.2f}",
                target,
            ]
            for name, median, each, target in zip(names, medians, times, targets, strict=True)
        ]
        title = f"{particles:,} particles in {size / 1e6:.0f} MB; ranks: {ranks.size}; rounds: {repeats}"
        print_table(title, ["Case", "Median (s)", "Range (s)", "Speed over plain", "Target"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="change the deck")
    parser.add_argument(
        "--folder", type=Path, help="on the file system to measure; default: the temporary one"
    )
    parser.add_argument("--repeats", type=positive, default=5)
    arguments, ranks = parser.parse_args(), world()
    with ExitStack() as held:
        folder = ranks.from_root(
            lambda: held.enter_context(
                tempfile.TemporaryDirectory(prefix="motes-bench-", dir=arguments.folder)
            )
        )
        measure(ranks, Path(folder), arguments.set, arguments.repeats)


if __name__ == "__main__":
    main()
