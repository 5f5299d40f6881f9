"""The parts of the model of benchmarks/prediction.py, against counts by hand."""

import runpy

import numpy as np
import pytest

from motes.backend.cpu import Cpu
from motes.comm.decomposition import bisect
from motes.comm.table import LINKS, SIZES, Table
from motes.comm.transports import Transports
from motes.mesh.domain import Domain
from motes.mesh.grid import Grid

from support import ROOT, on_ranks


def check_model():
    """In a process of its own, since it starts MPI."""
    model = runpy.run_path(str(ROOT / "benchmarks/scale_model.py"))
    table = Table({f"exchange from the host {LINKS[0]}": np.ones(len(SIZES))})
    network = model["Network"](table, latency=10.0, bandwidth=400.0, ranks_per_node=4)
    assert [network.message(5, other, 1000) for other in (4, 7, 3, 8)] == [1, 1, 20, 20]
    assert network.exchange(0, {1: 100, 4: 100}, {4: 100}) == 1 + 11
    assert network.reduction(16, 100) == 1 + 1 + 11 + 11
    assert network.reduction(16, 160_000) == pytest.approx(2 * (1 + 1 + 210 + 110))

    ranks, grid = model["OneOfMany"](21, 64), Grid((32,) * 3, (0.0,) * 3, (1.0,) * 3)
    domain = Domain(Transports(ranks, Cpu(), "device"), grid, bisect(grid.box, 64), 3, np.float64)
    model["mesh_work"]("electromagnetic", domain)()
    halos = [(len(end), sum(end.values())) for transfer in ranks.planned for end in transfer]
    assert halos == [(26, 3 * 8 * (14**3 - 8**3))] * 4
    assert sorted(model["touching"](domain, 1).values()) == [1] * 8 + [8] * 12 + [64] * 6


def test_the_model_counts_and_prices_the_messages():
    on_ranks(1, check_model)
