"""What a rank gathers from the others must not grow with their number, where it need not."""

from pathlib import Path
from types import SimpleNamespace

import h5py
import numpy as np
import pytest

from motes.comm.balance import imbalance
from motes.comm.boxes import Box, Boxes
from motes.comm.communicator import Communicator, world
from motes.comm.decomposition import bisect
from motes.comm.distinct import distinct
from motes.solver.assembly import Assembly
from motes.solver.stages import Stages
from motes.solver.timing import Stopwatch
from motes.storage.layout import agree_on_layouts
from motes.storage.parts import BoxPart
from motes.storage.writer import new_file

from support import on_ranks

BALANCE = SimpleNamespace(cell_cost=0.25)


class Alike(Communicator):
    """One of many ranks that all hold the same. It refuses to move a value for each."""

    size = 32768

    def allgather(self, value):
        raise AssertionError("a value was gathered from every rank")

    def sum(self, values):
        return self.max(values) * self.size

    def max(self, values):
        assert np.size(values) < 100
        return np.array(values)


def assembly_on(ranks):
    quiet = SimpleNamespace(warnings=[])
    device = SimpleNamespace(name="cpu", warnings=["no cache"], compile_seconds=0.0)
    return Assembly(ranks, quiet, None, quiet, device, Stages(), quiet)


def test_a_look_at_the_load_moves_a_few_numbers():
    assert imbalance(Alike(), bisect(Box.of_shape((128,) * 3), Alike.size), 1000, BALANCE) == 1


def test_warnings_that_all_share_are_not_gathered():
    assert assembly_on(Alike()).warnings() == ["no cache"]


def test_the_times_are_not_gathered():
    stopwatch = Stopwatch(assembly := assembly_on(Alike()), 0.0)
    assembly.stages.add("push", 2.0)
    assert stopwatch.read().stages == {"push": (2, 2, 2)}


def check_ranks_that_differ(path):
    ranks = world()
    rank = ranks.rank
    assert distinct(ranks, ["bb", "ca", "dac"][rank]) == list("bcad")
    assert distinct(ranks, []) == []

    boxes = Boxes(np.array([[0], [4], [8]]), np.array([[4], [8], [24]]))
    costs = np.array([10 + 1, 50 + 1, 0 + 4])
    assert imbalance(ranks, boxes, [10, 50, 0][rank], BALANCE) == pytest.approx(costs.max() / costs.mean())

    stopwatch = Stopwatch(assembly := assembly_on(ranks), 0.0)
    assembly.stages.add("push", [1.0, 7.0, 4.0][rank])
    if rank == 2:
        assembly.stages.add("walls", 3.0)
    timing = stopwatch.read()
    assert timing.mean_stages() == {"push": 4, "walls": 1}
    assert timing.stage_ranges() == {"push": [1, 7], "walls": [0, 3]}
    assert stopwatch.read_alone().stage_ranges() == {}

    # Between the two sets of boxes, rank 0's stays as it is.
    whole, edges = (
        np.arange(9.0),
        {"a": [0, 3, 6, 9], "b": [0, 3, 6, 9], "c": [0, 3, 4, 9], "d": [0, 3, 4, 9]},
    )
    parts = {
        name: BoxPart(float, (9,), (at[rank],), whole[at[rank] : at[rank + 1]].copy)
        for name, at in edges.items()
    }
    gathered, allgather = [], ranks.allgather
    ranks.allgather = lambda value: gathered.append(value) or allgather(value)
    with new_file(ranks, Path(path), agree_on_layouts(ranks, parts), lambda file: None) as writer:
        for name, part in parts.items():
            writer.write(name, part)
    assert len(gathered) == 2
    with h5py.File(path, locking=False) as file:
        assert all((file[name][...] == whole).all() for name in parts)


def test_ranks_that_differ(tmp_path):
    on_ranks(3, check_ranks_that_differ, str(tmp_path / "boxes.h5"))
