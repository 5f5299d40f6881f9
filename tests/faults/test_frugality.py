"""Writing needs little memory beyond the state, and no rank reads a whole checkpoint."""

import tracemalloc
from pathlib import Path

import h5py
import pytest

from motes.comm.communicator import world
from motes.solver.output import Output

from fault_runs import DECKS, go_on
from support import on_ranks

# Checkpoints of 100 MB or so.
LARGE = {
    "electromagnetic": ["grid.cells=[320, 320]", "species.electrons.per_cell=16"],
    "electrostatic": ["grid.cells=[4096]", "species.electrons.per_cell=500", "time.dt=0.002 / wp"],
    "gyrokinetic": ["markers.count=1300000"],
    "cluster": ["bodies.planets.count=450000"],
}


def write_and_read(name, folder):
    peaks, read = {}, []
    overrides = [*LARGE[name], "output={snapshots: {every: 9}, checkpoints: {}}"]

    def traced(method):
        def call(*arguments):
            tracemalloc.start()
            method(*arguments)
            peaks[method.__name__] = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()

        return call

    def counted(dataset, where, get=h5py.Dataset.__getitem__):
        values = get(dataset, where)
        read.append(values.nbytes)
        return values

    with pytest.MonkeyPatch.context() as patch:
        go_on(DECKS[name], folder, *overrides, "time.steps=0")
        size = Path(folder, "checkpoints/step_0.h5").stat().st_size
        for method in (Output.write_checkpoint, Output._write_snapshot):
            patch.setattr(Output, method.__name__, traced(method))
        patch.setattr(h5py.Dataset, "__getitem__", counted)
        go_on(DECKS[name], folder, *overrides, "time.steps=1")
    share = size / world().size
    print(
        name,
        world().rank,
        f"reads {sum(read) / share:.2f}",
        {k: f"{v / share:.2f}" for k, v in peaks.items()},
    )
    assert len(peaks) == 2
    assert max(peaks.values()) < share / 3, (name, peaks, share)
    # A share to verify, and a share to restore.
    assert 1.5 * share < sum(read) < 2.6 * share, (name, sum(read), share)


def every_model(folder):
    for name in LARGE:
        write_and_read(name, Path(folder, name))


@pytest.mark.validation
def test_each_of_three_ranks_keeps_to_its_share(tmp_path):
    print(on_ranks(3, every_model, str(tmp_path)).stdout)
