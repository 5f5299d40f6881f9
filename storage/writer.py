"""One HDF5 file written by all ranks, which appears under its name only when it is whole."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from motes.comm.communicator import Communicator, is_shared
from motes.comm.rows import as_bytes
from motes.comm.shared_file import SharedFile
from motes.storage.atomic import commit_temporary, discard_temporary, naming, temporary_for
from motes.storage.checksum import checksum
from motes.storage.layout import BLOCK_BYTES, Layout
from motes.storage.parts import BoxPart, Part
from motes.storage.runs import KnownBoxes, box_runs, row_runs
from motes.storage.skeleton import write_skeleton

if TYPE_CHECKING:
    import h5py


class DatasetWriter:
    def __init__(
        self,
        ranks: Communicator,
        file: SharedFile,
        layouts: Mapping[str, Layout],
        offsets: Mapping[str, int],
        path: Path,
    ) -> None:
        self._path = path
        self._ranks = ranks
        self._file = file
        self._layouts = layouts
        self._offsets = offsets
        self._boxes = KnownBoxes(ranks)

    def write(self, name: str, part: Part, *, summed: bool = False) -> int:
        """Collective. Returns this rank's share of the dataset's checksum if `summed`, and otherwise 0."""
        layout = self._layouts[name]
        if isinstance(part, BoxPart):
            runs = box_runs(self._boxes, name, layout, part)
        else:
            runs = row_runs(name, layout, part, self._ranks.sum_before(part.count))
        share = 0
        failure: OSError | None = None
        # A rank whose write has failed stays in the loop, since making the runs may be collective.
        for first, values in runs:
            if failure is not None:
                continue
            try:
                self._file.write(self._offsets[name] + first * values.itemsize, as_bytes(values).data)
            except OSError as error:
                failure = error
            if summed:
                share += checksum(values, first)
        with self._ranks.together():
            if failure is not None:
                raise failure
        # With several ranks, caching is left to MPI-IO and the parallel file system.
        if self._ranks.size == 1 and (size := math.prod(layout.shape) * layout.dtype.itemsize) >= BLOCK_BYTES:
            _start_writing_back(self._path, self._offsets[name], size)
        return share % 2**64


def _start_writing_back(path: Path, offset: int, size: int) -> None:
    """A hint, so that the disk works while the next dataset is made, and not only in the final sync."""
    if hasattr(os, "posix_fadvise"):
        with suppress(OSError), path.open("rb") as file:
            os.posix_fadvise(file.fileno(), offset, size, os.POSIX_FADV_DONTNEED)


@contextmanager
def new_file(
    ranks: Communicator, path: Path, layouts: Mapping[str, Layout], annotate: Callable[[h5py.File], None]
) -> Iterator[DatasetWriter]:
    """Lay out a file, let the block write every dataset, and commit it. Collective.

    `annotate` adds attributes and groups on rank 0, once the datasets exist. A file error on any rank
    is raised on all, and leaves the folder's files as they were.
    """
    try:
        with naming(path):
            offsets = ranks.from_root(lambda: write_skeleton(path, layouts, annotate))
            with _opened(ranks, temporary_for(path)) as file:
                yield DatasetWriter(ranks, file, layouts, offsets, temporary_for(path))
            ranks.from_root(lambda: commit_temporary(path))
    except BaseException as error:
        if is_shared(error):
            ranks.from_root(lambda: discard_temporary(path))
        else:
            discard_temporary(path)
        raise


@contextmanager
def _opened(ranks: Communicator, path: Path) -> Iterator[SharedFile]:
    file = ranks.open_file(path)
    try:
        yield file
        with ranks.together():
            file.sync()
    except BaseException as error:
        with suppress(OSError):  # the first error is the one to report
            if is_shared(error):
                file.close()
            else:
                file.abandon()
        raise
    with ranks.together():
        file.close()
