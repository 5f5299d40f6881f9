"""Small text files that are read whole."""

from __future__ import annotations

from pathlib import Path

from motes.deck.errors import Problem
from motes.storage.foreign.table import text_encoding


def require_file(path: Path) -> None:
    if not path.is_file():
        raise Problem("this is not a plain file" if path.exists() else "there is no such file")


def read_text(path: Path) -> str:
    try:
        require_file(path)
        data = path.read_bytes()
    except OSError as error:
        raise Problem(f"cannot read the file: {error.strerror}") from None
    encoding = text_encoding(data[:4096])
    if encoding is None:
        raise Problem("this is not a text file; unpack it, or save it as text")
    return data.decode(encoding, errors="replace").rstrip("\x1a")
