"""Which MPI library was loaded, and whether it is the one that the user means."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from importlib import metadata
from pathlib import Path

import psutil

from motes.comm.communicator import Communicator
from motes.solver.doctor.finding import Finding, fault, warning
from motes.solver.wording import count_text

_LIBRARY_FILE = re.compile(r"libmpi(_abi|_cray|_gnu\w*|_nvidia|_intel)?\.so[.\d]*")
_UNBUNDLE = "For the site's MPI, run pip uninstall mpich, or set MPI4PY_LIBMPI to the path of its libmpi.so."


def examine_mpi(ranks: Communicator, nodes: int) -> Iterator[Finding]:
    if (version := ranks.library()) == "none":
        chosen = os.environ.get("MPI4PY_LIBMPI")
        yield warning(
            "MPI",
            "No library could be loaded, so motes runs as one process.",
            f"MPI4PY_LIBMPI is {chosen}: correct it or unset it."
            if chosen
            else "For several ranks, load your site's MPI module, or install motes with the extra mpich.",
        )
        return
    file = _loaded_file()
    name = " ".join(version.splitlines()[0].split(",")[0].split())
    place = f"{count_text(ranks.size, 'rank')} on {count_text(nodes, 'node')}"
    yield Finding("MPI", f"{name}{f', from {file}' if file else ''}: {place}.")
    if file and _is_bundled(file):
        if hidden := _on_library_path(file):
            yield warning("MPI", f"The bundled MPICH hides the library in {hidden}.", _UNBUNDLE)
        if nodes > 1:
            yield warning("MPI", "The bundled MPICH may not use the cluster's fast network.", _UNBUNDLE)
    if ranks.size == 1:
        yield from _examine_launcher(version, file)


def _loaded_file() -> Path | None:
    if not hasattr(psutil.Process, "memory_maps"):
        return None
    mapped = (Path(each.path) for each in psutil.Process().memory_maps())
    return next((path for path in mapped if _LIBRARY_FILE.fullmatch(path.name)), None)


def _is_bundled(file: Path) -> bool:
    installed = any(metadata.distributions(name="mpich"))
    return installed and file.resolve().parent == Path(sys.prefix, "lib").resolve()


def _on_library_path(loaded: Path) -> Path | None:
    """The folder of another library, as a module would have put it there."""
    for folder in map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":"))):
        with suppress(OSError):
            found = any(_LIBRARY_FILE.fullmatch(file.name) for file in folder.iterdir())
            if found and folder.resolve() != loaded.resolve().parent:
                return folder
    return None


def _family(version: str) -> str | None:
    """Of a library or a launcher, by what it says of itself."""
    if re.search(r"Open MPI|OpenRTE", version):
        return "Open MPI"
    return "MPICH" if re.search(r"HYDRA|MPICH|MVAPICH|Intel\(R\) MPI", version) else None


def _examine_launcher(version: str, file: Path | None) -> Iterator[Finding]:
    beside = file and shutil.which("mpirun", path=file.parent.parent / "bin")
    remedy = (
        f"Put {Path(beside).parent} first on PATH, as by activating the environment."
        if beside
        else "Load the module of this library, or install its launcher."
    )
    if not (launcher := shutil.which("mpirun") or shutil.which("mpiexec")):
        if not shutil.which("srun"):
            yield warning("MPI", "There is no mpirun, mpiexec or srun on PATH.", remedy)
        return
    try:
        asked = subprocess.run(
            [launcher, "--version"], capture_output=True, text=True, errors="replace", timeout=20, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        yield fault("MPI", f"{launcher} does not start: {error}", remedy)
        return
    theirs, ours = _family(asked.stdout + asked.stderr), _family(version)
    if theirs and ours and theirs != ours:
        yield fault("MPI", f"{launcher} belongs to {theirs}, and cannot start ranks of {ours}.", remedy)
    else:
        yield Finding("MPI", f"To test several ranks: {launcher} -n 2 motes doctor")
