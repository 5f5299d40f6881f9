"""A diagnostic's records: a NumPy `.npy` file that grows, beside a JSON file that describes it.

Records are appended first, and the count in the header is raised afterwards. So a reader, or a crash, never
finds a part of one.
"""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from motes.deck.errors import InputError
from motes.storage.atomic import naming, replacing

_MARK = {"format": "motes diagnostic", "version": 1}
_MOST_DESCRIPTION_BYTES = 1 << 20


class DamagedSeriesError(InputError):
    """A diagnostic cannot be read. The message names the file."""


class Series:
    def __init__(self, path: Path) -> None:
        self.path, self.description_path = path, path.with_suffix(".json")
        self.files = self.path, self.description_path

    def exists(self) -> bool:
        return self.path.exists() and self.description() is not None

    def description(self) -> dict[str, Any] | None:
        """None unless motes wrote it."""
        try:
            with self.description_path.open("rb") as file:
                found = json.loads(file.read(_MOST_DESCRIPTION_BYTES))
        except (OSError, ValueError):
            return None
        return found if isinstance(found, dict) and _MARK.items() <= found.items() else None

    def records(self) -> NDArray[Any]:
        """Mapped from the disk, and read-only."""
        try:
            with self.path.open("rb") as file:
                npy.read_magic(file)
                (count,), _, dtype = npy.read_array_header_1_0(file)
                if "step" not in (dtype.names or ()) or dtype.hasobject:
                    raise ValueError("it holds no records of steps")
                start = file.tell()
                count = min(count, (os.fstat(file.fileno()).st_size - start) // dtype.itemsize)
                if not count:
                    return np.zeros(0, dtype)
                return np.asarray(np.memmap(file, dtype, "r", start, (count,)))
        except (OSError, ValueError) as error:
            raise DamagedSeriesError(f"The diagnostic {self.path} cannot be read: {error}") from None

    def create(self, description: Mapping[str, Any], dtype: np.dtype[Any]) -> None:
        if self.description() is None and any(map(os.path.lexists, self.files)):
            raise InputError(
                f"{self.path} or its .json is in the way, and is not a diagnostic of motes. Move it."
            )
        self.path.parent.mkdir(exist_ok=True)
        with replacing(self.description_path) as file:
            file.write(json.dumps({**_MARK, **description}, indent=2).encode() + b"\n")
        with replacing(self.path) as file:
            _write_header(file, dtype, 0)

    def discard_after(self, step: int) -> None:
        if step < 0:
            self.path.unlink()
            return
        records = self.records()
        steps = records["step"]
        ids = records["id"] if "id" in (records.dtype.names or ()) else np.zeros_like(steps)
        sound = steps <= step
        # A crash can leave zeros in place of records that were not yet on the disk.
        sound[1:] &= (steps[1:] > steps[:-1]) | ((steps[1:] == steps[:-1]) & (ids[1:] > ids[:-1]))
        count = int(np.argmin(np.append(sound, False)))
        with naming(self.path), self.path.open("r+b") as file:
            _write_header(file, records.dtype, count)
            file.truncate(file.tell() + count * records.dtype.itemsize)


class SeriesWriter:
    """For rank 0 only. It adds to a series that has been created, or cut back."""

    def __init__(self, series: Series) -> None:
        records = series.records()
        self.last_step = int(records["step"][-1]) if len(records) else None
        self._path, self._dtype = series.path, records.dtype
        self._file = series.path.open("r+b")
        self._end = self._file.seek(0, os.SEEK_END)
        self._start = self._end - records.nbytes

    def append(self, piece: NDArray[Any]) -> None:
        """The next bytes of the records."""
        with naming(self._path):
            self._file.seek(self._end)
            self._end += self._file.write(piece.tobytes())

    def commit(self) -> None:
        """Show readers what was appended, which must be whole records."""
        count, rest = divmod(self._end - self._start, self._dtype.itemsize)
        assert not rest
        with naming(self._path):
            _write_header(self._file, self._dtype, count)
            self._file.flush()

    def flush(self) -> None:
        """Make the records so far survive a crash."""
        with naming(self._path):
            os.fsync(self._file.fileno())

    def close(self) -> None:
        with naming(self._path):
            self._file.close()


def _write_header(file: BinaryIO, dtype: np.dtype[Any], count: int) -> None:
    """NumPy pads it so that its length does not depend on the count."""
    file.seek(0)
    header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": (count,)}
    npy.write_array_header_1_0(file, header)
