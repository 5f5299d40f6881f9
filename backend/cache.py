"""Machine code on disk, keyed on everything that shaped it."""

from __future__ import annotations

import hashlib
import os
import re
import sys
import tempfile
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cache
from importlib import metadata
from pathlib import Path

from motes.backend.machine import processor
from motes.backend.marks import Code

_IMPORT = re.compile(r"^from (motes[\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)
_DIGEST_BYTES = 32
MOVE_CACHE = "Set MOTES_CACHE_DIR to a folder of your own"


def cache_directory() -> Path:
    if chosen := os.environ.get("MOTES_CACHE_DIR"):
        return Path(chosen)
    parent = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    return Path(parent or os.path.expanduser("~/.cache")) / "motes"  # noqa: PTH111 (works without a home)


def is_writable(directory: Path) -> bool:
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError:
        return False
    return os.access(directory, os.W_OK)


@cache
def _generation() -> str:
    """A hash of what makes machine code from source."""
    versions = [metadata.version(name) for name in ("motes", "numba", "llvmlite")]
    digest = hashlib.sha256(repr((sys.version, versions, processor())).encode())
    for path in sorted(Path(__file__).parent.glob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


def _read(path: Path) -> bytes | None:
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
    return code if hashlib.sha256(code).digest() == digest else None


def write_whole(path: Path, content: bytes) -> None:
    """No reader ever sees a part of it."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        unfinished = Path(folder, path.name)
        unfinished.write_bytes(content)
        unfinished.replace(path)


def remembered(label: str, key: str, build: Callable[[], bytes]) -> bytes:
    """What was built for the key before, if anything. One process builds while others wait on a file lock."""
    path = cache_directory() / _generation() / f"{label}-{hashlib.sha256(key.encode()).hexdigest()[:24]}"
    if built := _read(path):
        return built
    from filelock import FileLock

    with ExitStack() as held:
        # Without a lock or a place to write, every process builds for itself: slower, but right.
        with suppress(OSError, RuntimeError):
            path.parent.mkdir(parents=True, exist_ok=True)
            held.enter_context(FileLock(path.with_suffix(".lock")))
        if not (built := _read(path)):
            built = build()
            with suppress(OSError):
                write_whole(path, hashlib.sha256(built).digest() + built)
    return built


@cache
def _source(file: str) -> tuple[bytes, list[str]]:
    """The hash of a file, and the files of motes that it imports as it loads."""
    text = Path(file).read_bytes()
    imports = _IMPORT.findall(text.decode())
    members = [f"{origin}.{name}" for origin, names in imports for name in re.findall(r"\w+", names)]
    modules = [origin for origin, _ in imports] + [name for name in members if name in sys.modules]
    return hashlib.sha256(text).digest(), [str(sys.modules[name].__file__) for name in modules]


@cache
def source_digest(file: str) -> str:
    """With all that the file imports, since a kernel also changes when a formula in another file does."""
    reached = [file]
    for each in reached:
        reached += [other for other in dict.fromkeys(_source(each)[1]) if other not in reached]
    return hashlib.sha256(b"".join(_source(each)[0] for each in reached)).hexdigest()


def cached_code(code: Code, variant: str, build: Callable[[], bytes]) -> bytes:
    sources = [(each.__qualname__, source_digest(each.__code__.co_filename)) for each in code.functions]
    steps = [step is None for step in getattr(code, "steps", ())]
    return remembered(code.name.rpartition(".")[2], f"{sources} {steps} {variant}", build)
