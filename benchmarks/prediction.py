"""A PREDICTION of weak and strong scaling up to 32,768 ranks. Start it on two ranks of one node."""

import argparse
import itertools
import math
import sys
from typing import Any, NamedTuple

import numpy as np
from harness import INPUTS, THERMAL_PLASMA, positive, print_table, progress, verdict
from ranked import Work, machine_text, race
from scale_model import Network, Noting, OneOfMany, empty_trade, mesh_work, touching

from motes.backend.cpu import Cpu
from motes.comm.calibration import calibrate
from motes.comm.communicator import Communicator, world
from motes.comm.decomposition import bisect
from motes.comm.table import Table
from motes.comm.transports import Transports
from motes.mesh.domain import Domain
from motes.mesh.grid import Grid
from motes.solver.assembly import assemble, make_plan, read_deck

MODELS = ("electromagnetic", "electrostatic", "gyrokinetic")
# A rank's share is given by a side: so many cells along each axis, or its cube in markers.
WEAK = [(8, 32), (64, 32), (512, 32), (4096, 32), (32768, 32)]
STRONG = [(512, 32), (4096, 16), (32768, 8)]
STEPS = 2  # that are timed together, since markers are sorted in every other one
TARGET_ERROR = 0.2
MICROSECOND, GIGABYTE = 1e-6, 1e9


def overrides_of(model: str, shape: tuple[int, ...]) -> list[str]:
    if model == "gyrokinetic":
        return [f"markers.count={math.prod(shape)}"]
    grid = [f"grid.cells={list(shape)}", f"grid.size=[{', '.join(f'{n} * debye' for n in shape)}]"]
    if model == "electromagnetic":
        return grid
    return [*grid, "model=electrostatic", "time.cfl=null", "time.dt=0.1 * debye / sqrt(T / m_e)"]


class Run:
    """A real model. A call takes some steps, each with the loop's decision whether to go on."""

    def __init__(self, ranks: Communicator, model: str, shape: tuple[int, ...]) -> None:
        path = INPUTS / "cyclone.yaml" if model == "gyrokinetic" else THERMAL_PLASMA
        deck = read_deck(ranks, path, overrides_of(model, shape))
        assembly = assemble(ranks, deck, make_plan(deck, ranks.size), "cpu", 1)
        assembly.start()
        self.model: Any = assembly.model
        # Step 0 would look at the load.
        self._ranks, self._steps = ranks, itertools.count(1)

    def __call__(self) -> None:
        for step in itertools.islice(self._steps, STEPS):
            self._ranks.max(0)
            self.model.advance(step, math.inf)


class Step(NamedTuple):
    """Predicted seconds."""

    local: float  # all that needs no other rank, with packing and transforms
    mesh: float
    particles: float
    sums: float


class Plan(NamedTuple):
    """One rank's messages in a step."""

    rank: int
    transfers: list[Any]
    touching: dict[int, int]
    work: Work


class Share:
    """What is measured for one size of a rank's share, and the steps that follow from it."""

    def __init__(self, model: str, side: int, counts: list[int], rounds: int) -> None:
        ranks, self._side, self._model = world(), side, model
        self._alone, noting = Run(Communicator(), model, (side,) * 3), Noting()
        pair = Run(noting, model, (2 * side, side, side))
        pair()
        noting.reduced, noting.traded = [], 0
        pair()
        self._reduced, traded = list(noting.reduced), noting.traded / STEPS
        works: dict[Any, Work] = {"alone": self._alone, "pair": pair, "trade": empty_trade(noting)}
        self.plans: dict[int, list[Plan]] = {}
        if model != "gyrokinetic":
            # Rank 0 always has lines to transform; the other lies further inside.
            self.plans = {count: [self._plan(rank, count) for rank in (0, count // 3)] for count in counts}
            self.plans[2] = [self._plan(0, 2)]
            self._bytes_per_cell = traded / sum(self.plans[2][0].touching.values())
            works["alone's mesh"] = mesh_work(model, self._alone.model.plasma.domain)
            works |= {(count, plan.rank): plan.work for count, some in self.plans.items() for plan in some}
        self._seconds = race(ranks, Cpu(), works, rounds)
        self.alone, self.pair = (self._seconds[name] / STEPS for name in ("alone", "pair"))

    def _plan(self, rank: int, count: int) -> Plan:
        plasma, ranks = self._alone.model.plasma, OneOfMany(rank, count)
        boxes = (2, 1, 1) if count == 2 else (round(math.cbrt(count)),) * 3
        grid = Grid(tuple(self._side * each for each in boxes), (0.0,) * 3, (1.0,) * 3)
        transports = Transports(ranks, plasma.domain.device, "device")
        domain = Domain(transports, grid, bisect(grid.box, count), plasma.domain.guards, np.float64)
        work = mesh_work(self._model, domain)
        return Plan(rank, ranks.planned, touching(domain, plasma.reach_on(grid)), work)

    def _on_rank(self, network: Network, count: int, plan: Plan, sums: float) -> Step:
        seconds, rank = self._seconds, plan.rank
        records = {other: round(cells * self._bytes_per_cell) for other, cells in plan.touching.items()}
        calls = len(records) * max(0.0, seconds["trade"] - network.message(0, 0, 0))
        return Step(
            self.alone - seconds["alone's mesh"] + seconds[count, rank],
            sum(network.exchange(rank, *ends) for ends in plan.transfers),
            network.exchange(rank, records) + calls,
            sums,
        )

    def predict(self, network: Network, count: int) -> Step:
        sums = sum(network.reduction(count, size) for size in self._reduced) / STEPS
        steps = (self._on_rank(network, count, plan, sums) for plan in self.plans.get(count, []))
        return max(steps, key=sum, default=Step(self.alone, 0.0, 0.0, sums))

    def messages(self, count: int) -> int:
        """Those that a rank sends in a step, apart from the sums."""
        plans = self.plans.get(count, [])
        sent = (len(plan.touching) + sum(len(sends) for sends, _ in plan.transfers) for plan in plans)
        return max(sent, default=0)


def _ms(seconds: float) -> str:
    return f"{1e3 * seconds:.2f}"


def study(model: str, network: Network, rounds: int) -> tuple[list[list[str]], list[list[str]]]:
    """The rows of the prediction, and of its check."""
    cases = list(dict.fromkeys(WEAK + STRONG))
    shares = {
        side: Share(model, side, [count for count, each in cases if each == side], rounds)
        for side in dict.fromkeys(side for _, side in cases)
    }
    rows, checks, largest = [], [], max(shares)
    for kind, some in (("Weak", WEAK), ("Strong", STRONG)):
        for count, side in some:
            step = shares[side].predict(network, count)
            efficiency = shares[largest].alone * (side / largest) ** 3 / sum(step)
            case = kind, f"{count:,}", f"{side}³", str(shares[side].messages(count))
            rows.append([*case, *map(_ms, (*step, sum(step))), f"{efficiency:.0%}"])
    for side, share in shares.items():
        predicted = sum(share.predict(Network(network.table, 0.0, math.inf, 2), 2))
        error = predicted / share.pair - 1
        target = verdict(f"{TARGET_ERROR:.0%}", abs(error) <= TARGET_ERROR)
        times = map(_ms, (share.alone, predicted, share.pair))
        checks.append([model, f"{side}³", *times, f"{error:+.0%}", target])
    return rows, checks


def above_zero(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise ValueError(text)
    return float(text)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--latency", type=above_zero, default=2.0, help="µs for a message between nodes")
    parser.add_argument("--bandwidth", type=above_zero, default=25.0, help="GB/s out of one node")
    parser.add_argument("--ranks-per-node", type=positive, default=128)
    parser.add_argument("--rounds", type=positive, default=7)
    options, ranks = parser.parse_args(), world()
    if (ranks.size, ranks.node_size) != (2, 2):
        sys.exit("Start this on two ranks of one node, as in: mpirun -n 2 python " + " ".join(sys.argv))
    table = Table(calibrate(Transports(ranks, Cpu())))
    network = Network(
        table, options.latency * MICROSECOND, options.bandwidth * GIGABYTE, options.ranks_per_node
    )
    assumed = f"{options.ranks_per_node} ranks a node, {options.latency:g} µs and {options.bandwidth:g} GB/s"
    machine, checks = machine_text(ranks, Cpu()), []
    headings = [
        "Scaling",
        "Ranks",
        "Share",
        "Messages",
        "Local",
        "Mesh",
        "Particles",
        "Sums",
        "Step",
        "Efficiency",
    ]
    for model in options.models:
        if ranks.rank == 0:
            progress(model)
        rows, more = study(model, network, options.rounds)
        checks += more
        if ranks.rank == 0:
            print_table(f"PREDICTED ms in a step, {model}, assuming {assumed}", headings, rows)
    if ranks.rank == 0:
        headings = ["Model", "Share", "One rank", "Two, predicted", "Two, measured", "Error", "Target"]
        print_table(
            f"The model against real ranks, in ms, best of {options.rounds}: {machine}", headings, checks
        )


if __name__ == "__main__":
    main()
