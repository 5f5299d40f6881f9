"""Whether the compiler cache and the working directory can do what a run asks of them."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from motes.backend.cache import MOVE_CACHE, cache_directory
from motes.comm.communicator import Communicator
from motes.solver.doctor.finding import Finding, fault, warning
from motes.solver.wording import count_text, size_text
from motes.storage.directory import RunDirectory

_LEAST_CACHE_SPACE = 100e6
_PIECE = 1 << 16
_CACHE_REMEDY = f"{MOVE_CACHE} that has room and locks, and that all nodes see."


def _scratch(parent: Path) -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix=".motes-doctor-", dir=parent, ignore_cleanup_errors=True)


def _has_locks(folder: str) -> bool:
    with RunDirectory(Path(folder)).lock() as supported:
        return supported


def examine_cache() -> Iterator[Finding]:
    cache = cache_directory()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with _scratch(cache) as folder:
            Path(folder, "probe").write_bytes(bytes(_PIECE))
            has_locks = _has_locks(folder)
    except OSError as error:
        text = f"{cache} cannot be written ({error.strerror}), so every run compiles what it lacks."
        yield fault("cache", text, _CACHE_REMEDY)
        return
    yield Finding("cache", f"{cache} can be written.")
    if not has_locks:
        yield warning("cache", f"{cache} has no locks, so every rank compiles for itself.", _CACHE_REMEDY)
    if shutil.disk_usage(cache).free < _LEAST_CACHE_SPACE:
        yield warning("cache", f"{cache} has under {size_text(_LEAST_CACHE_SPACE)} free.", _CACHE_REMEDY)


def _piece(rank: int) -> bytes:
    return (rank + 1).to_bytes(4) * (_PIECE // 4)


def _write_together(ranks: Communicator, path: Path) -> bool:
    """As a checkpoint is written. Gives whether rank 0 then reads what each wrote."""
    ranks.from_root(path.touch)
    file = ranks.open_file(path)
    try:
        with ranks.together():
            file.write(ranks.rank * _PIECE, memoryview(_piece(ranks.rank)))
        with ranks.together():
            file.sync()
    finally:
        with ranks.together():
            file.close()
    return ranks.from_root(lambda: path.read_bytes() == b"".join(map(_piece, range(ranks.size))))


def examine_working_directory(ranks: Communicator) -> list[Finding]:
    """Collective."""
    remedy = "Run in a directory that has room and that all nodes can write, such as the site's scratch."
    with ExitStack() as held:
        try:
            folder = ranks.from_root(lambda: held.enter_context(_scratch(Path.cwd())))
            is_sound = _write_together(ranks, Path(folder, "probe").absolute())
            has_locks = ranks.from_root(lambda: _has_locks(folder))
        except OSError as error:
            return [fault("files", f"A file cannot be written here: {error.strerror}.", remedy)]
    who = count_text(ranks.size, "rank")
    if not is_sound:
        return [fault("files", f"A file that {who} wrote here reads back wrong.", remedy)]
    found = [Finding("files", f"A file that {who} wrote here reads back right.")]
    if not has_locks:
        text = "This file system has no locks, so nothing keeps two runs out of one directory."
        found.append(warning("files", text, "Use another, or submit only one job for a run at a time."))
    return found
