"""An existing file that several ranks write into, each at its own offsets."""

from __future__ import annotations

import errno
import os
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

# Linux writes less than 2 GiB in a call, and an MPI 3 library counts in 32 bits.
LONGEST_WRITE = 1 << 30


class SharedFile(Protocol):
    """Any call may raise OSError on this rank alone: make them under `Communicator.together`."""

    def write(self, offset: int, data: memoryview) -> None:
        """Write all of a flat view of bytes. Not collective."""

    def sync(self) -> None:
        """Put what was written on the disk. Collective."""

    def close(self) -> None:
        """Collective."""

    def abandon(self) -> None:
        """Let go without waiting for other ranks, after an error that they do not know of."""


def write_all(write_some: Callable[[int, memoryview], int], offset: int, data: memoryview) -> None:
    """`write_some` takes an offset and bytes, and gives the number that it has written."""
    while data:
        written = write_some(offset, data[:LONGEST_WRITE])
        if written <= 0:
            raise OSError(errno.EIO, "the file system accepts no more data")
        offset, data = offset + written, data[written:]


class PosixFile:
    """A shared file that needs no MPI library."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("r+b", buffering=0)

    def write(self, offset: int, data: memoryview) -> None:
        write_all(lambda at, piece: os.pwrite(self._file.fileno(), piece, at), offset, data)

    def sync(self) -> None:
        os.fsync(self._file.fileno())

    def close(self) -> None:
        self._file.close()

    def abandon(self) -> None:
        self._file.close()
