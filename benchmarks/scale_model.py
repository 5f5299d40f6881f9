"""For the prediction: the real plans of one rank among many, and the time that their messages would take."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from mpi4py import MPI

from motes.comm.boxes import meetings
from motes.comm.communicator import Bytes, Place
from motes.comm.mpi import MpiCommunicator
from motes.comm.table import LINKS, Table
from motes.mesh.domain import Domain
from motes.mesh.poisson import Poisson

Sizes = Mapping[int, int]  # bytes, by the rank at the other end


class OneOfMany(MpiCommunicator):
    """Its requests are real, but addressed to nobody. Collective to make, and used alone."""

    def __init__(self, rank: int, size: int) -> None:
        super().__init__()
        self.rank, self.size = rank, size
        self.planned: list[list[Sizes]] = []  # what each transfer sends, and what it receives

    def channels(self, tag: int, sends: Any, receives: Any) -> Any:
        self.planned.append([{each.rank: each.array.nbytes for each in end} for end in (sends, receives)])
        ends = ([each._replace(rank=MPI.PROC_NULL) for each in end] for end in (sends, receives))
        return super().channels(tag, *ends)


class Noting(MpiCommunicator):
    """Real ranks, which note the bytes of their sums and of their particles' messages."""

    def __init__(self) -> None:
        super().__init__()
        self.reduced: list[int] = []
        self.traded = 0

    def _reduce(self, values: Any, operation: MPI.Op) -> Any:
        result = super()._reduce(values, operation)
        self.reduced.append(result.nbytes)
        return result

    def trade(self, sends: Mapping[int, Bytes], place: Place) -> Mapping[int, Bytes]:
        self.traded += sum(message.size for message in sends.values())
        return super().trade(sends, place)


@dataclass(frozen=True)
class Network:
    """Consecutive ranks fill a node, and all send at once. A rank's messages go one after another."""

    table: Table
    latency: float  # seconds for each message between nodes
    bandwidth: float  # bytes a second, out of one node
    ranks_per_node: int

    def message(self, rank: int, other: int, size: int) -> float:
        within = self.table.time(f"exchange from the host {LINKS[0]}", size, size)
        if rank // self.ranks_per_node == other // self.ranks_per_node:
            return within
        return max(within, self.latency + size * self.ranks_per_node / self.bandwidth)

    def exchange(self, rank: int, *ends: Sizes) -> float:
        """Sending and receiving overlap, as they did for the table."""
        return max(sum(self.message(rank, other, size) for other, size in end.items()) for end in ends)

    def reduction(self, ranks: int, size: int) -> float:
        """The faster of recursive doubling, and of halving followed by doubling."""
        partners = [1 << level for level in range(math.ceil(math.log2(ranks)))]
        whole = sum(self.message(0, other, size) for other in partners)
        halved = 2 * sum(self.message(0, other, size // (2 * other)) for other in partners)
        return min(whole, halved)


def mesh_work(model: str, domain: Domain) -> Callable[[], None]:
    """All of a plasma's step that depends on the other ranks' boxes: its halos, and its Poisson solve."""
    steps: Sequence[Callable[[], None]]
    if model == "electromagnetic":
        steps = domain.halo_add(domain.zeros(3)), domain.halo_copy(domain.zeros(3))
    else:
        charge = domain.zeros(1)
        steps = domain.halo_add(charge), Poisson(domain, charge, [1.0] * 3)

    def work() -> None:
        for step in steps:
            step()

    return work


def touching(domain: Domain, reach: int) -> dict[int, int]:
    """For each rank that a particle could reach, the number of its cells that touch this rank's box."""
    cells, rim = dict[int, int](), domain.box.grown(1)
    for other, shift in meetings(domain.box.grown(reach), domain.boxes, domain.grid.period):
        if other != domain.ranks.rank:
            cells[other] = cells.get(other, 0) + (rim & domain.boxes[other].shifted(shift)).size
    return cells


def empty_trade(ranks: MpiCommunicator) -> Callable[[], object]:
    """Between two ranks: what a message of particles costs before it holds any."""
    nothing = {1 - ranks.rank: np.zeros(0, np.uint8)}
    return lambda: ranks.trade(nothing, lambda _: nothing)
