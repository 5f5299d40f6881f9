"""Snapshots as openPMD 1.1 files, one for each step."""

from __future__ import annotations

from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from motes import __version__
from motes.comm.communicator import Communicator
from motes.storage import body_snapshot, plasma_snapshot, tokamak_snapshot
from motes.storage.directory import RunDirectory
from motes.storage.layout import agree_on_layouts
from motes.storage.openpmd import set_attributes
from motes.storage.records import AnySnapshot, BodySnapshot, Snapshot, TokamakSnapshot
from motes.storage.writer import new_file

if TYPE_CHECKING:
    import h5py

# Each has `parts` and `describe`.
_FORMS = {Snapshot: plasma_snapshot, BodySnapshot: body_snapshot, TokamakSnapshot: tokamak_snapshot}


def write_snapshot(
    ranks: Communicator, directory: Path, step: int, time: float, dt: float, snapshot: AnySnapshot
) -> Path:
    """Write the step's file into the run directory. Collective; a file error is raised on all ranks."""
    path = RunDirectory(directory).snapshot_file(step)
    form = _FORMS[type(snapshot)]
    parts = {f"data/{step}/{name}": part for name, part in form.parts(ranks, snapshot)}

    def annotate(file: h5py.File) -> None:
        _describe_file(file)
        if snapshot.species:
            set_attributes(file, particlesPath="particles/")
        iteration = file.require_group(f"data/{step}")
        set_attributes(iteration, time=float(time), dt=float(dt))
        form.describe(snapshot, iteration)

    with new_file(ranks, path, agree_on_layouts(ranks, parts), annotate) as writer:
        for name, part in parts.items():
            writer.write(name, part)
    return path


def _describe_file(file: h5py.File) -> None:
    set_attributes(
        file,
        openPMD="1.1.0",
        basePath="/data/%T/",
        iterationEncoding="fileBased",
        iterationFormat="step_%T.h5",
        software="motes",
        softwareVersion=__version__,
        date=datetime.now().astimezone().strftime("%Y-%m-%d %H:%M:%S %z"),
    )
