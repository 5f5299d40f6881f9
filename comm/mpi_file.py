"""A shared file through MPI-IO, which knows how to keep each kind of network file system consistent.

Writes are independent: a library may leave a collective write early on the rank that meets an error,
and the others then wait for ever.
"""

from __future__ import annotations

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from mpi4py import MPI

from motes.comm.shared_file import write_all

_ERROR_NUMBERS = {
    MPI.ERR_ACCESS: errno.EACCES,
    MPI.ERR_NO_SPACE: errno.ENOSPC,
    MPI.ERR_NO_SUCH_FILE: errno.ENOENT,
    MPI.ERR_QUOTA: errno.EDQUOT,
    MPI.ERR_READ_ONLY: errno.EROFS,
}


@contextmanager
def _as_os_error() -> Iterator[None]:
    try:
        yield
    except MPI.Exception as error:
        # MPICH gives a stack of messages, which ends with the system's own.
        cause = error.Get_error_string().strip().splitlines()[-1]
        quoted = (number for number in errno.errorcode if cause.endswith(os.strerror(number)))
        if number := _ERROR_NUMBERS.get(error.Get_error_class()) or next(quoted, None):
            raise OSError(number, os.strerror(number)) from error
        # Open MPI prints the system's message, and returns none.
        raise OSError(errno.EIO, f"MPI could not use the file, and may have printed why ({cause})") from error


class MpiFile:
    def __init__(self, ranks: MPI.Intracomm, path: Path) -> None:
        with _as_os_error():
            self._file = MPI.File.Open(ranks, path, MPI.MODE_WRONLY)

    def write(self, offset: int, data: memoryview) -> None:
        write_all(self._write_some, offset, data)

    def _write_some(self, offset: int, data: memoryview) -> int:
        status = MPI.Status()
        with _as_os_error():
            self._file.Write_at(offset, [data, MPI.BYTE], status)
        return status.Get_count(MPI.BYTE)

    def sync(self) -> None:
        with _as_os_error():
            self._file.Sync()

    def close(self) -> None:
        with _as_os_error():
            self._file.Close()

    def abandon(self) -> None:
        """MPI can only close a file collectively, so it stays open until the job is aborted."""
