"""PeTar as a peer. Stars are rows of m x y z vx vy vz, with G = 1."""

import re
import struct
from collections.abc import Mapping
from pathlib import Path
from time import perf_counter

import numpy as np
from harness import execute, scratch
from numpy.typing import NDArray

Table = NDArray[np.float64]

# Its binary snapshots: a number, the count and the time, and then a record for each star.
_HEADER = struct.Struct("=qqd")
_WIDTH, _ID, _ACCELERATION = 20, 9, slice(14, 17)


def _run(program: Path, stars: Table, end: float, options: Mapping[str, object]) -> tuple[float, str, Table]:
    """The seconds of the process, its log, and its last records in the order of `stars`."""
    records = np.zeros((len(stars), _WIDTH))
    records[:, :7] = stars
    records.view(np.int64)[:, _ID] = 1 + np.arange(len(stars))
    words = [str(word) for pair in {**options, "-t": end, "-o": end, "-i": 0}.items() for word in pair]
    with scratch() as folder:
        (folder / "stars").write_bytes(_HEADER.pack(0, len(stars), 0) + records.tobytes())
        start = perf_counter()
        done = execute(
            [str(program), *words, "stars"], folder, {"OMP_NUM_THREADS": "1", "OMP_STACKSIZE": "128M"}
        )
        seconds = perf_counter() - start
        records = np.fromfile(folder / "data.1", offset=_HEADER.size).reshape(records.shape)
    return seconds, done.output, records[np.argsort(records.view(np.int64)[:, _ID])]


def evolve(program: Path, stars: Table, end: float, options: Mapping[str, object]) -> tuple[float, Table]:
    seconds, _, records = _run(program, stars, end, options)
    return seconds, records[:, :7]


def tree_forces(program: Path, stars: Table, angle: float, floor: float) -> tuple[float, Table]:
    """The seconds of its `Tree_Force`, and the accelerations, in steps too short to move a star."""
    step = 2.0**-30
    _, log, records = _run(program, stars, 2 * step, {"-T": angle, "-r": floor, "-s": step})
    names, times = re.findall(r"Wallclock time per step.*\n(.*)\n(.*)\n", log)[-1]
    return float(times.split()[names.split().index("Tree_Force")]), records[:, _ACCELERATION]
