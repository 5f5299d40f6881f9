import errno
import os
import resource
import sys
from pathlib import Path

import pytest

from motes.comm.communicator import Communicator, is_shared, world

from support import TOO_LARGE, on_ranks


def check_parts(ranks, path, offset=0):
    ranks.from_root(path.touch)
    file = ranks.open_file(path)
    file.write(offset + 10 * ranks.rank, memoryview(b"%d23456789." % ranks.rank))
    file.write(0, memoryview(b""))
    file.sync()
    file.close()
    ranks.allgather(None)
    with path.open("rb") as written:
        written.seek(offset)
        assert written.read() == b"".join(b"%d23456789." % rank for rank in range(ranks.size))


def check_missing_on_one_rank(ranks, path):
    ranks.from_root(path.touch)
    with pytest.raises(FileNotFoundError) as raised:
        ranks.open_file(path.with_name("absent") if ranks.rank == ranks.size - 1 else path)
    assert is_shared(raised.value)


def check_short_write(ranks, path):
    ranks.from_root(path.touch)
    file = ranks.open_file(path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5, limits[1]))
    with pytest.raises(OSError, match=TOO_LARGE) as raised:
        file.write(0, memoryview(b"0123456789"))
    assert raised.value.errno == (errno.EFBIG if "too large" in str(raised.value) else errno.EIO)
    resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    file.close()


def check_files(folder):
    ranks, folder = world(), Path(folder)
    check_parts(ranks, folder / "plain")
    check_parts(ranks, folder / "at 12:30 µm")
    check_parts(ranks, folder / "far", offset=5 << 30)
    check_missing_on_one_rank(ranks, folder / "present")
    check_short_write(ranks, folder / "short")
    sys.modules["motes.comm.shared_file"].LONGEST_WRITE = 3
    check_parts(ranks, folder / "in pieces")


@pytest.mark.parametrize("size", [1, 3])
def test_ranks_write_their_parts_or_learn_why_not(size, tmp_path):
    on_ranks(size, check_files, str(tmp_path))


def check_library_that_refuses(folder):
    def refuse(*_):
        raise OSError(errno.EIO, "unknown file system")

    ranks = world()
    sys.modules["motes.comm.mpi"].MpiFile = refuse
    check_parts(ranks, Path(folder) / "at 12:30")
    with pytest.raises(OSError, match="unknown file system"):
        check_parts(ranks, Path(folder) / "plain")


def test_a_colon_that_the_library_refuses_does_not_stop_a_run(tmp_path):
    on_ranks(2, check_library_that_refuses, str(tmp_path))


def test_a_write_that_makes_no_progress_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    file = Communicator().open_file(tmp_path / "file")
    monkeypatch.setattr(os, "pwrite", lambda *_: 0)
    with pytest.raises(OSError, match="no more data"):
        file.write(0, memoryview(b"data"))
    file.close()
