"""The run directory: the names in it, and the care of its files. For rank 0 only."""

from __future__ import annotations

import errno
import fcntl
import itertools
import json
import math
import os
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from time import sleep
from typing import Any, BinaryIO

import numpy as np

from motes.deck.errors import InputError
from motes.storage.atomic import final_name, replacing, temporary_for
from motes.storage.series import Series
from motes.storage.signature import signed_pictures
from motes.storage.tables import is_table_of_bodies

_STEP_FILE = re.compile(r"step_(0|[1-9][0-9]*)\.h5")
_EXPORTED_FILE = re.compile(r"step_(0|[1-9][0-9]*)\.hdf5")
_SERIES_FILE = re.compile(r"(probe|slice|histogram|track)_([\w-]+)\.json")
_VTU_FILE = re.compile(r"step_(0|[1-9][0-9]*)\.[\w-]+\.vtu")
_DAMAGED_FILE = re.compile(_STEP_FILE.pattern + r"(\.[0-9]+)?\.damaged")

_ENOTSUPP = 524  # Linux's own number, which Cray's DVS lets out
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.ENOTSUP, errno.EOPNOTSUPP, _ENOTSUPP)
_LOCK_RETRIES, _LOCK_PAUSE = 30, 0.1  # the pause is in seconds


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = Path(path)
        self.deck = self.path / "deck.yaml"
        self.log = self.path / "log.txt"
        self.history = self.path / "history.csv"
        self.escapers = self.path / "escapers.csv"
        self.orbits = self.path / "orbits.csv"
        self.summary = self.path / "summary.json"
        self.snapshots = self.path / "snapshots"
        self.checkpoints = self.path / "checkpoints"
        self.diagnostics = self.path / "diagnostics"
        self.plots = self.path / "plots"
        self.gadget = self.path / "gadget"
        self.vtu = self.path / "vtu"
        self.vtu_index = self.vtu / "run.pvd"
        self.report = self.path / "report.html"
        self.stop = self.path / "STOP"

    def snapshot_file(self, step: int) -> Path:
        return self.snapshots / f"step_{step}.h5"

    def checkpoint_file(self, step: int) -> Path:
        return self.checkpoints / f"step_{step}.h5"

    def gadget_file(self, step: int) -> Path:
        return self.gadget / f"step_{step}.hdf5"

    def vtu_file(self, step: int, part: str) -> Path:
        return self.vtu / f"step_{step}.{part}.vtu"

    def snapshot_files(self) -> dict[int, Path]:
        """By step, in order."""
        return _step_files(self.snapshots)

    def checkpoint_files(self) -> dict[int, Path]:
        """By step, in order."""
        return _step_files(self.checkpoints)

    def gadget_files(self) -> dict[int, Path]:
        """By step, in order."""
        return _step_files(self.gadget, _EXPORTED_FILE)

    def series(self, kind: str, name: str) -> Series:
        """`kind` is the plural that the deck has."""
        return Series(self.diagnostics / f"{kind.removesuffix('s')}_{name}.npy")

    def all_series(self) -> dict[tuple[str, str], Series]:
        """By kind and name."""
        return {key: series for key, series in self._described_series().items() if series.path.exists()}

    def _described_series(self) -> dict[tuple[str, str], Series]:
        matches = filter(None, (_SERIES_FILE.fullmatch(file.name) for file in _files(self.diagnostics)))
        found = {key: self.series(*key) for key in ((f"{match[1]}s", match[2]) for match in matches)}
        return {key: series for key, series in found.items() if series.description()}

    def holds_run(self) -> bool:
        """Whether there is anything of a run to read."""
        files = (self.deck, self.log, self.history, self.summary)
        return any(map(os.path.lexists, files)) or bool(self.snapshot_files() or self.checkpoint_files())

    def write_text(self, path: Path, text: str) -> None:
        """Replace a file in one step."""
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            file.write(text.encode())

    def write_summary(self, summary: Mapping[str, Any]) -> None:
        """JSON has no NaN or infinity, so they are written as null."""
        self.write_text(self.summary, json.dumps(_strict(summary), indent=2, allow_nan=False) + "\n")

    def read_summary(self) -> dict[str, Any] | None:
        try:
            summary = json.loads(self.summary.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except ValueError as error:
            raise InputError(f"{self.summary} is not the summary of a run: {error}") from None
        if not isinstance(summary, dict):
            raise InputError(f"{self.summary} is not the summary of a run: it holds no JSON object")
        return summary

    def clear(self) -> None:
        """Remove the files that motes writes here, and no others."""
        inner = [
            *self.checkpoint_files().values(),
            *(file for file in _files(self.checkpoints) if _DAMAGED_FILE.fullmatch(file.name)),
            *self.snapshot_files().values(),
            *self.gadget_files().values(),
            *(file for series in self._described_series().values() for file in series.files),
            *self._vtu_after(-1),
            *signed_pictures(self.plots),
            *self._unfinished_steps(),
        ]
        for file in inner:
            # Leaving such files in place would mix two runs.
            if file.parent.is_symlink():
                raise InputError(
                    f"{file.parent} is a link to {file.parent.resolve()}, which holds {file.name}. "
                    "motes removes nothing through a link: empty that folder, or remove the link."
                )
        # The summary goes first, so that a half-cleared run does not pass for a finished one.
        tables = filter(is_table_of_bodies, (self.escapers, self.orbits))
        outer = (self.report, *tables, self.history, self.log, self.deck)
        for file in (self.summary, *inner, *outer, *self._unfinished_texts()):
            file.unlink(missing_ok=True)
        for folder in (self.snapshots, self.checkpoints, self.diagnostics, self.plots, self.gadget, self.vtu):
            if folder.is_dir() and not folder.is_symlink() and not any(folder.iterdir()):
                folder.rmdir()

    def discard_after(self, step: int) -> None:
        """Make way for a run that goes on from this step's checkpoint."""
        states = (*self.snapshot_files().items(), *self.gadget_files().items())
        later = [file for number, file in states if number > step]
        for file in (*later, *self._vtu_after(step), *self._unfinished_steps(), *self._unfinished_texts()):
            file.unlink(missing_ok=True)
        for series in self.all_series().values():
            series.discard_after(step)
        for number, file in self.checkpoint_files().items():
            if number > step:
                file.rename(_unused_damaged_name(file))

    @contextmanager
    def lock(self) -> Iterator[bool]:
        """Create the directory and keep other runs out. Gives False if the file system has no locks."""
        self.path.mkdir(parents=True, exist_ok=True)
        # The file stays afterwards: removing it would let two runs lock two different files.
        with (self.path / ".lock").open("ab") as file:
            locked = True
            try:
                _lock_patiently(file)
            except (BlockingIOError, PermissionError):
                raise InputError(
                    f"another run is using {self.path}. Wait for it to end, or choose another directory."
                ) from None
            except OSError as error:
                if error.errno not in _NO_LOCKS:
                    raise
                locked = False
            yield locked

    @contextmanager
    def claim(self) -> Iterator[None]:
        """Keep out others that claim, also where locks are missing or hold only within a node."""
        file = self.path / ".claim"
        try:
            file.touch(exist_ok=False)
        except FileExistsError:
            raise InputError(
                f"another task is using {self.path}. Give each task its own directory; if that task was "
                f"killed, remove {file}."
            ) from None
        try:
            yield
        finally:
            file.unlink(missing_ok=True)

    def _vtu_after(self, step: int) -> list[Path]:
        """With the index, if it would name any of them."""
        matches = ((_VTU_FILE.fullmatch(file.name), file) for file in _files(self.vtu))
        later = [file for match, file in matches if match and int(match[1]) > step]
        return [self.vtu_index, *later] if later else []

    def _unfinished_steps(self) -> list[Path]:
        files = _files(self.snapshots) + _files(self.checkpoints)
        return [file for file in files if _STEP_FILE.fullmatch(final_name(file.name) or "")]

    def _unfinished_texts(self) -> list[Path]:
        texts = (self.deck, self.history, self.escapers, self.orbits, self.summary, self.report)
        return [temporary_for(file) for file in texts]


def _lock_patiently(file: BinaryIO) -> None:
    """After an abort, mpirun may return before its killed ranks have let go of the lock."""
    for _ in range(_LOCK_RETRIES):
        with suppress(BlockingIOError, PermissionError):
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        sleep(_LOCK_PAUSE)
    return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _files(folder: Path) -> list[Path]:
    try:
        return sorted(entry for entry in folder.iterdir() if not entry.is_dir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def _step_files(folder: Path, name: re.Pattern[str] = _STEP_FILE) -> dict[int, Path]:
    matches = ((name.fullmatch(file.name), file) for file in _files(folder))
    return dict(sorted((int(match[1]), file) for match, file in matches if match))


def _unused_damaged_name(file: Path) -> Path:
    marks = itertools.chain([""], (f".{number}" for number in itertools.count(2)))
    names = (file.with_name(f"{file.name}{mark}.damaged") for mark in marks)
    return next(name for name in names if not os.path.lexists(name))


def _strict(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {key: _strict(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_strict(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
