"""Packed bytes on any device as single messages of MPI_PACKED, which match a peer's derived datatype."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from mpi4py import MPI

from motes.backend.memory import DeviceArray
from motes.backend.residence import HOST, Home, home_of, visiting
from motes.comm.awareness import is_gpu_aware
from motes.comm.channel import memory_of

_LARGEST_COUNT = (1 << 31) - 1  # of an MPI 3 library

# MPI may use a buffer until the wait, even if the program has dropped its message.
_unfinished: set[Pending] = set()


class Pending:
    """A message on its way."""

    def __init__(self, request: MPI.Request, buffer: DeviceArray, finish: Callable[[int], None]) -> None:
        self._parts: tuple[MPI.Request, DeviceArray, Callable[[int], None]] | None = request, buffer, finish
        self._status = MPI.Status()
        _unfinished.add(self)

    def wait(self) -> MPI.Status:
        """Finish the message. A second call does nothing more."""
        if self._parts is not None:
            request, _buffer, finish = self._parts
            try:
                request.Wait(self._status)
            except MPI.Exception:
                self._forget()
                raise
            self._forget()
            finish(self._status.Get_elements(MPI.PACKED))
        return self._status

    def _forget(self) -> None:
        self._parts = None
        _unfinished.discard(self)


def _wait_for_stream(home: Home) -> None:
    if home != HOST:
        with visiting(home) as (gpu, _):
            gpu.runtime.wait(gpu.runtime.event())


@contextmanager
def _message(packed: DeviceArray) -> Iterator[list[Any]]:
    """What MPI takes for the bytes, once the work that was queued on them is done."""
    _wait_for_stream(home_of(packed))
    memory = memory_of(packed)
    if packed.nbytes <= _LARGEST_COUNT:
        yield [memory, packed.nbytes, MPI.PACKED]
        return
    whole = MPI.PACKED.Create_contiguous(packed.nbytes).Commit()
    try:
        yield [memory, 1, whole]
    finally:
        whole.Free()


def _is_staged(home: Home) -> bool:
    return home != HOST and not is_gpu_aware()


def start_send(packed: DeviceArray, comm: MPI.Comm, dest: int, tag: int) -> Pending:
    if _is_staged(home := home_of(packed)):
        with visiting(home) as (gpu, _):
            packed = gpu.download(packed)
    with _message(packed) as message:
        return Pending(comm.Isend(message, dest, tag), packed, lambda _: None)


def _empty(home: Home, size: int) -> DeviceArray:
    if home == HOST:
        return np.empty(size, np.uint8)
    with visiting(home) as (gpu, _):
        return gpu.runtime.empty(size, np.uint8)


def start_receive(
    home: Home,
    most: int,
    deliver: Callable[[DeviceArray], None],
    comm: MPI.Comm,
    source: int,
    tag: int | None,
) -> Pending:
    """`deliver` gets the bytes that arrive, if any do, on the device."""
    staged = _is_staged(home)
    buffer = _empty(HOST if staged else home, most)

    def finish(size: int) -> None:
        if size and staged:
            with visiting(home) as (gpu, _):
                deliver(gpu.upload(buffer[:size]))
        elif size:
            deliver(buffer[:size])
            _wait_for_stream(home)  # the buffer returns to the pool of a stream that may not be this one

    with _message(buffer) as message:
        return Pending(comm.Irecv(message, source, MPI.ANY_TAG if tag is None else tag), buffer, finish)
