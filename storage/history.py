"""The history of a run, and its other CSV files: rows in the order of their steps."""

from __future__ import annotations

import codecs
import csv
import io
import itertools
import math
import os
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from motes.deck.errors import InputError
from motes.storage.atomic import naming, replacing

_START = b"step,"
_INTEGERS = frozenset(["step", "id", "binaries", "largest_group"])


class HistoryWriter:
    """For rank 0 only. Without `resume_after`, the history starts empty."""

    def __init__(self, path: Path, resume_after: int | None = None, columns: Sequence[str] = ()) -> None:
        """Without `columns`, the first row names them."""
        self.last_step: int | None = None
        self.last_time = math.nan  # of the rows that were kept
        self._path = path
        self._columns: list[str] = []
        with replacing(path) as kept:
            if resume_after is not None and path.exists():
                with path.open("rb") as old:
                    self._copy_rows(old, kept, resume_after)
            if columns and not self._columns:
                self._columns = list(columns)
                kept.write(_line(columns))
            if columns and self._columns != list(columns):
                raise self._other_columns(columns)
        self._types = _types(self._columns)
        self._file = path.open("ab")

    def _copy_rows(self, old: BinaryIO, kept: BinaryIO, resume_after: int) -> None:
        self._columns = _read_columns(self._path, old)
        if not self._columns:
            return
        kept.write(_line(self._columns))
        lost_line, types = None, _types(self._columns)
        for number, line in _whole_lines(old):
            # A crash can leave zeros in place of rows that were not yet on the disk.
            if b"\0" in line:
                lost_line = lost_line or number
                continue
            row = dict(zip(self._columns, _parse_row(self._path, number, line, types), strict=True))
            if row["step"] > resume_after:
                break
            if lost_line:
                raise _bad_row(self._path, lost_line)
            kept.write(line)
            self.last_step, self.last_time = row["step"], row.get("time", math.nan)

    def write(self, row: Mapping[str, float | int]) -> None:
        """Add a row, which other processes can read at once."""
        if not self._columns:
            self._columns = ["step", *(name for name in row if name != "step")]
            self._types = _types(self._columns)
            self._append(_line(self._columns))
        if row.keys() != set(self._columns):
            raise self._other_columns(row)
        self.write_rows([[row[name] for name in self._columns]])
        self.last_step = int(row["step"])

    def write_rows(self, rows: Iterable[Sequence[Any]]) -> None:
        """Each in the order of the columns. Text is a name, and needs no quotes."""
        lines = (",".join(map(_format, self._columns, self._types, row)) + "\n" for row in rows)
        self._append("".join(lines).encode())

    def _append(self, lines: bytes) -> None:
        with naming(self._path):
            self._file.write(lines)
            self._file.flush()

    def _other_columns(self, given: Iterable[str]) -> InputError:
        return InputError(
            f"{self._path} has the columns {', '.join(self._columns)}, but the run gives {', '.join(given)}"
        )

    def flush(self) -> None:
        """Make the rows so far survive a crash."""
        with naming(self._path):
            self._file.flush()
            os.fsync(self._file.fileno())

    def close(self) -> None:
        if not self._file.closed:
            with naming(self._path), self._file:
                self.flush()


def read_history(path: Path) -> dict[str, NDArray[Any]]:
    """The columns by name. A run that has written no row yet has only an empty `step` and `time`."""
    try:
        with path.open("rb") as file:
            names = _read_columns(path, file)
            if not names:
                return {"step": np.empty(0, np.int64), "time": np.empty(0)}
            table = _read_rows(path, file, _types(names))
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from None
    columns = zip(names, _types(names), table.dtype.names or (), strict=True)
    return {name: table[field].astype(kind) for name, kind, field in columns}


def _read_rows(path: Path, file: BinaryIO, types: Sequence[type]) -> NDArray[Any]:
    row_type = np.dtype([("", object if kind is str else kind) for kind in types])
    start = file.tell()
    lines = (line for _, line in _whole_lines(file))
    if (first := next(lines, None)) is None:
        return np.empty(0, row_type)
    try:
        rows = itertools.chain([first], lines)
        return np.loadtxt(rows, row_type, comments=None, delimiter=",", ndmin=1, encoding="utf-8")
    except ValueError:
        # Several times slower, but it names the line.
        file.seek(start)
        return np.array([_parse_row(path, *numbered, types) for numbered in _whole_lines(file)], row_type)


def _types(names: Iterable[str]) -> list[type]:
    def of(name: str) -> type:
        if name == "group":
            return str
        return int if name in _INTEGERS or name.endswith(("_count", "_escaped")) else float

    return [of(name) for name in names]


def _format(name: str, kind: type, value: Any) -> str:
    if type(value) is kind:
        return str(value)
    if isinstance(value, Integral) or (kind is int and float(value).is_integer()):
        return str(int(value))
    if kind is int:
        raise ValueError(f"{name} must be a whole number, not {value}")
    return repr(float(value))


def _line(fields: Sequence[str]) -> bytes:
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerow(fields)
    return text.getvalue().encode()


def _read_columns(path: Path, file: BinaryIO) -> list[str]:
    """The names in the header, or none if the header is not yet whole."""
    line = file.readline().removeprefix(codecs.BOM_UTF8)
    if not line.endswith(b"\n") and _START.startswith(line[: len(_START)]):
        return []
    try:
        names = next(csv.reader([line.decode()]), [])
    except (UnicodeDecodeError, csv.Error):
        names = []
    if names[:1] != ["step"] or len(set(names)) != len(names):
        raise InputError(f"{path} is not a history: its first line should name the columns, `step` first")
    return names


def _whole_lines(file: BinaryIO) -> Iterable[tuple[int, bytes]]:
    """The rows with their line numbers. A last line with no end may have been cut in a number."""
    for number, line in enumerate(file, start=2):
        if not line.endswith(b"\n"):
            return
        if line.strip():
            yield number, line


def _parse_row(path: Path, number: int, line: bytes, types: Sequence[type]) -> tuple[Any, ...]:
    try:
        fields = zip(types, line.decode().split(","), strict=True)
        return tuple(int(np.int64(int(field))) if kind is int else kind(field) for kind, field in fields)
    except (ValueError, OverflowError):
        raise _bad_row(path, number) from None


def _bad_row(path: Path, number: int) -> InputError:
    return InputError(f"{path}, line {number}: this is not a row of the history. Mend or remove the line.")
