"""`motes doctor` finds each thing that is set up wrong, and says what to do."""

import errno
from contextlib import contextmanager

import pytest

from motes.comm.communicator import Communicator
from motes.comm.shared_file import PosixFile
from motes.comm.transfer import Transfer
from motes.solver.doctor import examination
from motes.solver.doctor.binding import Seat, describe_seats, examine_seats
from motes.solver.doctor.finding import Verdict
from motes.solver.doctor.library import examine_mpi
from motes.storage.directory import RunDirectory

from support import BIN, MPIRUN, motes_command


@pytest.fixture
def doctor(tmp_path, monkeypatch):
    """Gives whether all is sound, and the report on one line."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(MPIRUN.parent))

    def examine(device="cpu", threads=1):
        lines = []
        is_sound = examination.examine(Communicator(), device, threads, lines.append)
        assert all(("Remedy: " in line) != line.startswith("ok") for line in lines[:-1])
        return is_sound, " ".join(" ".join(lines).split())

    return examine


def test_two_ranks_pass_and_leave_nothing_behind(tmp_path, device):
    report = motes_command("doctor", "--device", device, ranks=2, cwd=tmp_path).stdout
    assert report.count("Found 0 faults") == 1 and "2 ranks on 1 node" in " ".join(report.split())
    assert f"2 ranks, with kernels on {device}, gives the right sums" in report
    assert not list(tmp_path.iterdir())


def test_without_mpi_and_with_a_fault_the_status_is_1(tmp_path):
    (tmp_path / "file").touch()
    env = {"MPI4PY_LIBMPI": "/none/libmpi.so", "MOTES_CACHE_DIR": str(tmp_path / "file" / "cache")}
    report = " ".join(motes_command("doctor", env=env, cwd=tmp_path, status=1).stdout.split())
    assert "MPI4PY_LIBMPI is /none/libmpi.so: correct it" in report
    assert "FAULT cache" in report and "Set MOTES_CACHE_DIR" in report and "the right sums" in report


def test_a_sound_machine(doctor):
    is_sound, report = doctor()
    assert is_sound and "Found 0 faults and 0 warnings" in report


def test_the_launcher_of_another_library(doctor, tmp_path, monkeypatch):
    other = "HYDRA build details" if "Open MPI" in Communicator().library() else "mpirun (Open MPI) 4.1.4"
    monkeypatch.setenv("PATH", str(tmp_path))
    assert "There is no mpirun" in doctor()[1]
    (tmp_path / "mpirun").write_text(f"#!/bin/sh\necho '{other}'\n")
    (tmp_path / "mpirun").chmod(0o755)
    is_sound, report = doctor()
    assert not is_sound and f"{tmp_path}/mpirun belongs to" in report and f"Put {MPIRUN.parent}" in report


@pytest.mark.skipif(MPIRUN.parent != BIN, reason="needs the bundled MPICH")
def test_the_bundled_library_on_a_cluster(tmp_path, monkeypatch):
    (tmp_path / "libmpi.so.40").touch()
    monkeypatch.setenv("LD_LIBRARY_PATH", f"/none:{BIN.parent / 'lib'}:{tmp_path}")
    hides, slow = [each for each in examine_mpi(Communicator(), 2) if "pip uninstall mpich" in each.remedy]
    assert str(tmp_path) in hides.text and "fast network" in slow.text


def test_a_card_that_cannot_be_used(doctor, monkeypatch):
    monkeypatch.setattr("motes.backend.choice.cuda_obstacle", lambda: "CuPy is not installed.")
    monkeypatch.setattr(examination, "cuda_obstacle", lambda: "CuPy is not installed.")
    monkeypatch.setattr(examination, "has_card", lambda: True)
    is_sound, report = doctor("auto")
    assert is_sound and "card that motes cannot use. Remedy: CuPy is not installed" in report
    is_sound, report = doctor("cuda")
    assert not is_sound and "FAULT GPU" in report and "CuPy is not installed" in report


def test_a_file_system_without_locks(doctor, monkeypatch):
    monkeypatch.setattr(RunDirectory, "lock", contextmanager(lambda _: iter([False])))
    assert doctor()[1].count("has no locks") == 2


def test_a_file_system_that_is_full_or_loses_data(doctor, monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    for write, finding in ((refuse, "No space left"), (lambda *_: None, "reads back wrong")):
        monkeypatch.setattr(PosixFile, "write", write)
        is_sound, report = doctor()
        assert not is_sound and finding in report


def test_the_self_test_notices_a_lost_message(doctor, monkeypatch):
    monkeypatch.setattr(Transfer, "__call__", lambda _: None)
    is_sound, report = doctor()
    assert not is_sound and "wrong sums" in report


@pytest.mark.parametrize(
    ("cpus", "threads", "cards", "finding"),
    [
        ([range(4), range(4, 8)], 4, [None] * 2, None),
        ([range(8)] * 2, 4, [None] * 2, None),
        ([[0], [4]], 1, "ab", None),
        ([range(8)] * 9, 1, [None] * 9, "9 ranks share 8 CPUs"),
        ([range(8)] * 2, 8, [None] * 2, "16 threads share 8 CPUs"),
        ([[0], [0]], 1, [None] * 2, "crowded onto CPUs 0 of 8"),
        ([[0], [1]], 4, [None] * 2, "crowded onto CPUs 0-1 of 8"),
        ([[0], [1]], 1, [None] * 2, "2 threads in all, for 8 CPUs"),
        ([range(4), range(4, 8)], 4, "aa", "2 ranks share one GPU"),
    ],
)
def test_binding(cpus, threads, cards, finding):
    seats = [Seat(rank, frozenset(cpus[rank]), threads, card) for rank, card in enumerate(cards)]
    found = list(examine_seats(seats, 8))
    assert len(found) == bool(finding)
    assert all(finding in each.text and each.remedy and each.verdict == Verdict.WARNING for each in found)


def test_cpus_are_told_as_ranges():
    assert "CPUs 0-2,5,7-8" in describe_seats([Seat(0, frozenset([0, 1, 2, 5, 7, 8]), 1, None)]).text
