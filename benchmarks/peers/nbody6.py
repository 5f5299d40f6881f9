"""NBODY6++GPU as a peer, on the CPU. Stars are rows of m x y z vx vy vz, in Hénon's units."""

import re
import resource
import sys
from collections.abc import Mapping
from pathlib import Path
from time import perf_counter

import numpy as np
from harness import execute, scratch
from numpy.typing import NDArray
from scipy.io import FortranFile

# Snapshots (3), stars from a file as they are (22), regularised multiples (15, 30), slow-down (26), and
# its own tuning of radii and neighbours. No tide, stellar evolution or removal of escapers.
_SWITCHES = {3: 1, 15: 2, 16: 1, 22: 2, 26: 2, 30: 2, 33: 2, 35: 1, 36: 1, 37: 1, 38: 1, 39: 2}
_NEVER = 1e8


def _namelists(count: int, end: float, options: Mapping[str, object]) -> dict[str, Mapping[str, object]]:
    method = {
        "N": count, "NFIX": 1, "NCRIT": 10, "NRAND": 1, "NRUN": 1, "NCOMM": 10**6,
        "DTADJ": min(end, 2), "DELTAT": end, "TCRIT": end, "QE": 1, "RBAR": 1, "ZMBAR": 1,
        "KZ": " ".join(str(_SWITCHES.get(number, 0)) for number in range(1, 51)),
        "ETAU": 0.1, "ECLOSE": 1, "GMIN": 1e-6, "GMAX": 0.01, "SMAX": 1, "Level": "'C'",
    }  # fmt: skip
    return {
        "INNBODY6": {
            "KSTART": 1,
            "TCOMP": _NEVER,
            "TCRTP0": _NEVER,
            "isernb": 40,
            "iserreg": 40,
            "iserks": 0,
        },
        "ININPUT": {**method, **options},
        "INSSE": {},
        "INBSE": {},
        "INCOLL": {},
        "INDATA": {
            "ALPHAS": 1,
            "BODY1": 1,
            "BODYN": 1,
            "NBIN0": 0,
            "NHI0": 0,
            "ZMET": 0.001,
            "EPOCH0": 0,
            "DTPLOT": _NEVER,
        },
        "INSETUP": {},
        "INSCALE": {"Q": 0.5, "VXROT": 0, "VZROT": 0, "RTIDE": 0},
    }


def _positions(snapshot: Path, count: int) -> NDArray[np.float64]:
    """In the order of the input. The records after the stars are binaries' centres."""
    with FortranFile(snapshot) as file:
        total, _, _, parameters = file.read_ints(np.int32)
        columns = file.read_reals(np.float32)[parameters:]
    positions, names = columns[3 * total : 6 * total].reshape(-1, 3), columns[-total:].view(np.int32)
    return positions[np.argsort(names[:count])].astype(np.float64)


def evolve(
    program: Path, stars: NDArray[np.float64], end: float, options: Mapping[str, object]
) -> tuple[float, NDArray[np.float64], float]:
    """The seconds of the process, the last positions, and the change of energy by its own log.

    Its snapshots are in single precision, too coarse for the energy of a hard binary.
    """
    _, most = resource.getrlimit(resource.RLIMIT_STACK)
    resource.setrlimit(resource.RLIMIT_STACK, (most, most))  # its work arrays are on the stack
    with scratch() as folder:
        np.savetxt(folder / "dat.10", stars)
        with (folder / "input").open("w") as file:
            for name, keys in _namelists(len(stars), end, options).items():
                print(
                    f"&{name}",
                    *(f"{key}={value}," for key, value in keys.items()),
                    "/\n",
                    sep="\n",
                    file=file,
                )
        start = perf_counter()
        log = execute(["sh", "-c", '"$0" < input', str(program)], folder, {"OMP_NUM_THREADS": "1"}).output
        seconds = perf_counter() - start
        if not (ended := re.search(r"END RUN.*DETOT = *(\S+)", log)):
            sys.exit(f"{log[-4000:]}\nNBODY6++GPU stopped before the end.")
        last = max(folder.glob("conf.3_*"), key=lambda path: float(path.name.partition("_")[2]))
        return seconds, _positions(last, len(stars)), float(ended[1].replace("D", "E"))
