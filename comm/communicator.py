"""The few calls that motes makes between ranks, and their one-process form."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray

from motes.comm.launcher import is_task_farm, start_mpi
from motes.comm.shared_file import PosixFile, SharedFile
from motes.deck.errors import InputError

if TYPE_CHECKING:
    from motes.comm.messages import Buffer, Channel, Regions

T = TypeVar("T")
Bytes = NDArray[np.uint8]
# For the size of each rank's message, the bytes to receive it in, on the host or the device.
Place = Callable[[Mapping[int, int]], Mapping[int, Bytes]]


class Communicator:
    """A single process. The MPI subclass gives the same calls their meaning for many."""

    rank = 0
    size = 1
    node_rank = 0
    node_size = 1
    on_node = frozenset([0])  # the ranks that share this one's memory

    def library(self) -> str:
        """The MPI library's name, version and build."""
        try:
            from mpi4py import MPI
        except (ImportError, RuntimeError):
            return "none"
        return MPI.Get_library_version().rstrip("\0\n ")

    def broadcast(self, value: T) -> T:
        """Rank 0's value."""
        return value

    def allgather(self, value: T) -> list[T]:
        return [value]

    def node_allgather(self, value: T) -> list[T]:
        """The values of the ranks that share this one's memory."""
        return [value]

    def sum(self, values: ArrayLike) -> NDArray[Any]:
        return np.array(values)

    def max(self, values: ArrayLike) -> NDArray[Any]:
        """NaN wherever any rank has NaN."""
        return np.array(values)

    def sum_before(self, value: int) -> int:
        """The sum over lower ranks."""
        return 0

    def count_nodes(self) -> int:
        """Collective."""
        return int(self.sum(int(self.node_rank == 0)))

    def exchange(self, sends: Mapping[int, Bytes], receives: Mapping[int, Bytes]) -> None:
        """Send to some other ranks and fill buffers, of the right size, from some."""
        assert not sends and not receives

    def trade(self, sends: Mapping[int, Bytes], place: Place) -> Mapping[int, Bytes]:
        """Send to some other ranks and get one message, of any size, from each of the same."""
        assert not sends
        return place({})

    def new_tag(self) -> int:
        """For the messages of one plan, so that plans may be in flight together. All ranks ask alike."""
        return 0

    def channels(
        self, tag: int, sends: Sequence[Buffer | Regions], receives: Sequence[Buffer | Regions]
    ) -> tuple[Channel, Channel]:
        raise ValueError("a single process has nobody to send to")

    def packer(self, jobs: Sequence[tuple[Regions, Bytes]]) -> Callable[[], None]:
        """Has the MPI library pack each message into its bytes."""
        from motes.comm.channel import mpi_packer

        return mpi_packer(jobs)

    def open_file(self, path: Path) -> SharedFile:
        """Open an existing file for all ranks to write into. An OSError is raised on all of them."""
        with self.together():
            file = PosixFile(path)
        return file

    def abort(self, status: int) -> NoReturn:
        sys.exit(status)

    @contextmanager
    def together(self) -> Iterator[None]:
        """If the block meets bad input or a file error on any rank, raise the first such error on all.

        The block must hold no collective call, since a rank that fails skips the rest of it.
        """
        error: Exception | None = None
        try:
            yield
        except (InputError, OSError) as raised:
            error = raised
        if self.max(int(error is not None)):
            errors: Sequence[Exception | None] = self.allgather(error)
            raise mark_shared(next(found for found in errors if found is not None))

    def from_root(self, work: Callable[[], T]) -> T:
        """Do the work on rank 0 alone; all ranks get its result or its error."""
        result: Any = None
        with self.together():
            if self.rank == 0:
                result = work()
        return self.broadcast(result)  # type: ignore[no-any-return]


def mark_shared(error: Exception) -> Exception:
    """Note that every rank raises this error, so one can report it and none need be aborted."""
    error.__dict__["on_every_rank"] = True
    return error


def is_shared(error: BaseException) -> bool:
    return "on_every_rank" in error.__dict__


@cache
def world() -> Communicator:
    """All the ranks that were launched together."""
    if is_task_farm() or start_mpi() == 1:
        return Communicator()
    from motes.comm.mpi import MpiCommunicator

    return MpiCommunicator()
