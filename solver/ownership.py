"""Which files in a directory are a run's and which are the user's. For rank 0 only."""

from __future__ import annotations

import itertools
import os
import shutil
from pathlib import Path
from typing import Any

from motes.deck.errors import InputError
from motes.deck.load import load_file
from motes.solver.log import Log
from motes.storage.directory import RunDirectory

_STATUSES = ("running", "finished", "stopped", "failed")


def own_summary(directory: RunDirectory) -> dict[str, Any] | None:
    """The summary, if motes wrote it."""
    try:
        summary = directory.read_summary() or {}
    except (InputError, IsADirectoryError):
        return None
    return summary if summary.get("status") in _STATUSES and {"step", "ranks"} <= set(summary) else None


def is_run(directory: RunDirectory) -> bool:
    """A run writes its summary first, so without that a deck.yaml or a log.txt is taken for the user's."""
    return bool(own_summary(directory) or directory.snapshot_files() or directory.checkpoint_files())


def require_usable(directory: RunDirectory) -> None:
    """Refuse now what would otherwise fail at the first checkpoint, an hour into the run."""
    for folder in (directory.path, directory.snapshots, directory.checkpoints, directory.diagnostics):
        try:
            nearest = next(path for path in (folder, *folder.absolute().parents) if _exists(path))
        except OSError as error:
            problem = error.strerror
        else:
            if not nearest.is_dir():
                problem = f"{nearest} is not a directory"
            elif not os.access(nearest, os.W_OK | os.X_OK):
                problem = f"there is no permission to write in {nearest}"
            else:
                continue
        raise InputError(f"cannot write a run to {directory.path}: {problem}. Choose another directory.")


def require_vacant(directory: RunDirectory) -> None:
    if is_run(directory):
        raise InputError(
            f"{directory.path} already holds a run. Go on with it (--continue, or motes resume), "
            "replace it (--overwrite), or choose another directory (-o)."
        )
    if names := ", ".join(file.name for file in _in_the_way(directory)):
        raise InputError(
            f"{directory.path} already holds {names}, which a run would replace. Choose another "
            "directory (-o), or give --overwrite, which keeps such files under other names."
        )


def vacate(directory: RunDirectory, log: Log) -> None:
    """Remove a run's files, and move the user's out of the way."""
    if is_run(directory):
        remove_spent_stop(directory, log)
        keep_edited_deck(directory, log)
        directory.clear()
    for file in _in_the_way(directory):
        log.say(f"Kept {file} as {file.rename(_unused_name(file)).name}.")


def remove_spent_stop(directory: RunDirectory, log: Log) -> None:
    """A STOP file outlives the launch that obeyed it, so that a batch script can see it. The next goes on."""
    summary = own_summary(directory) or {}
    if not (summary.get("stopped_by") == directory.stop.name or summary.get("status") == "finished"):
        return
    # One that has been made or touched since then is a new request.
    if directory.stop.is_file() and directory.stop.stat().st_mtime <= directory.summary.stat().st_mtime:
        directory.stop.unlink()
        log.say(f"Removed {directory.stop}, which was meant for an earlier launch.")


def keep_edited_deck(directory: RunDirectory, log: Log) -> None:
    """Copy a deck.yaml that is about to be replaced, unless it is just as motes would write it."""
    if not directory.deck.is_file():
        return
    try:
        if load_file(directory.deck).to_yaml().encode() == directory.deck.read_bytes():
            return
    except InputError:
        pass
    copy = _unused_name(directory.deck)
    shutil.copy2(directory.deck, copy)
    log.say(f"Kept {directory.deck} as {copy.name}.")


def _exists(path: Path) -> bool:
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return False
    return True


def _in_the_way(directory: RunDirectory) -> list[Path]:
    files = (directory.deck, directory.log, directory.history, directory.summary, directory.report)
    return list(filter(_exists, (*files, directory.escapers, directory.orbits)))


def _unused_name(file: Path) -> Path:
    marks = itertools.chain([""], (f"-{number}" for number in itertools.count(2)))
    return next(name for mark in marks if not _exists(name := file.with_stem(f"{file.stem}.original{mark}")))
