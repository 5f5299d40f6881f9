"""Whatever befalls a run of any model, going on with it leaves the files of an undisturbed one."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import h5py
import pytest

from motes import InputError

from fault_runs import STEPS, assert_same, go_on, outcome

# A prime, so that the sample falls on different kinds of file.
STRIDES = [pytest.param(29, id="some"), pytest.param(1, id="all", marks=pytest.mark.validation)]


def remains_of_kills(deck, folder, stride):
    """Runs the deck, and copies its directory as a kill before each sync, renaming or removal leaves it."""
    copies, calls = [], itertools.count(1)

    def copying(function):
        def call(*arguments, **options):
            if next(calls) % stride == 0:
                copies.append(shutil.copytree(folder, folder.with_name(f"{folder.name}-{len(copies)}")))
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in ("fsync", "replace", "unlink"):
            patch.setattr(os, name, copying(getattr(os, name)))
        go_on(deck, folder)
    assert len(copies) > 1
    return copies


@pytest.mark.parametrize("stride", STRIDES)
def test_a_kill_between_any_two_file_operations_loses_nothing(deck, expected, stride, tmp_path):
    for copy in remains_of_kills(deck, tmp_path / "run", stride):
        go_on(deck, copy)
        assert_same(outcome(copy), expected, copy.name)


def stopped_at_the_end(whole_run, tmp_path):
    """As if killed just before it could say that it had finished. Also gives the last checkpoint."""
    folder = shutil.copytree(whole_run, tmp_path / "run")
    summary = folder / "summary.json"
    summary.write_text(summary.read_text().replace('"finished"', '"running"'))
    return folder, folder / f"checkpoints/step_{STEPS}.h5"


def truncate(path):
    os.truncate(path, path.stat().st_size - 1)


def flip_a_bit(path):
    with h5py.File(path) as file:
        datasets = []
        file["state"].visititems(lambda _, item: datasets.append(item))
        largest = max((each for each in datasets if isinstance(each, h5py.Dataset)), key=lambda d: d.nbytes)
        place = largest.id.get_offset() + largest.nbytes // 2
    data = bytearray(path.read_bytes())
    data[place] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(("damage", "cause"), [(truncate, "truncated"), (flip_a_bit, "wrong checksum of")])
def test_a_damaged_checkpoint_is_named_and_kept(deck, whole_run, expected, damage, cause, tmp_path):
    folder, newest = stopped_at_the_end(whole_run, tmp_path)
    damage(newest)
    go_on(deck, folder)
    log = (folder / "log.txt").read_text()
    assert cause in log.partition(f"{newest} is damaged")[2].partition("\n")[0]
    assert f"Resuming from {folder}/checkpoints/step_{STEPS - 2}.h5" in log
    assert Path(f"{newest}.damaged").exists()
    assert_same(outcome(folder), expected)


@pytest.mark.validation
def test_a_kill_while_a_resume_cuts_the_files_back_loses_nothing(deck, whole_run, expected, tmp_path):
    folder, newest = stopped_at_the_end(whole_run, tmp_path)
    truncate(newest)
    for copy in remains_of_kills(deck, folder, 1):
        go_on(deck, copy)
        assert_same(outcome(copy), expected, copy.name)


def test_a_newer_format_is_refused_and_nothing_changes(deck, whole_run, tmp_path):
    folder, newest = stopped_at_the_end(whole_run, tmp_path)
    with h5py.File(newest, "r+") as file:
        file.attrs["format_version"] += 1
    before = outcome(folder)
    with pytest.raises(InputError, match=r"has format version \d+, but this motes reads only up to"):
        go_on(deck, folder)
    assert outcome(folder) == before


def test_a_disk_that_stays_full_fails_the_run_and_loses_nothing(deck, expected, tmp_path):
    """Some file systems tell of it only at a sync. Not even the failure can be recorded."""

    def sync(descriptor):
        if (tmp_path / "checkpoints/step_4.h5").exists():
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", sync)
        with pytest.raises(OSError, match="No space left on device"):
            go_on(deck, tmp_path)
    go_on(deck, tmp_path)
    assert_same(outcome(tmp_path), expected)
