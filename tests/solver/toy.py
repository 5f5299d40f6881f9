"""A model without physics that misbehaves on request, for testing the run loop.

As a script it is the `motes` command with this model in place of the real one. $TOY holds the events:
`action:step:rank`, separated by commas, each taking place as that step is reached. No rank means all.
"""

import hashlib
import os
import signal
import time
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from motes.deck.errors import InputError
from motes.solver import assembly
from motes.solver.model import SimulationError, State
from motes.storage.parts import BoxPart, RowsPart
from motes.storage.records import MeshComponent, MeshRecord, Methods, Snapshot, SpeciesRecord

CELLS = 12


class ToyModel:
    """Cell i starts at i, and gains n in step n. It holds one particle, whose id is i."""

    warnings = ("from the model",)

    def __init__(self, dt, ranks, device, stages):
        self.ranks, self.device, self.stages = ranks, device, stages
        self.time, self.last_dt = 0.0, dt
        self.cells = np.array_split(np.arange(CELLS), ranks.size)[ranks.rank]
        self.values = None

    def start(self):
        self.values = self.cells.astype(float)
        self.act(0)

    def restore(self, checkpoint):
        assert checkpoint.metadata["model"] == {"toy": True}
        self.values = checkpoint.read_box("values", self.cells[:1], self.cells.shape)
        self.time = checkpoint.step * self.last_dt

    def advance(self, step, until):
        self.time = (step + 1) * self.last_dt
        with self.stages("add"):
            self.values += step + 1
            self.act(step + 1)

    def act(self, step):
        for event in filter(None, os.environ.get("TOY", "").split(",")):
            action, when, *ranks = event.split(":")
            if int(when) == step and (not ranks or str(self.ranks.rank) in ranks):
                self.perform(action)

    def perform(self, action):
        errors = {"bug": ZeroDivisionError, "bad": SimulationError, "refuse": InputError}
        if action in errors:
            raise errors[action](f"the toy's [bold]{action}")
        if action == "nan":
            self.values[0] = np.nan
        elif action == "pause":
            time.sleep(0.3)
        elif action == "STOP":
            Path(os.environ["TOY_RUN"], "STOP").touch()
        elif action == "kernel":
            print("in the kernel", flush=True)
            hashlib.pbkdf2_hmac("sha1", b"", b"", 10**9)  # minutes in C, without the interpreter's lock
        elif action == "compile":
            time.sleep(0.3)
            self.device.compile_seconds += 0.3
        else:
            signal.raise_signal(signal.Signals[action])

    def history(self, step):
        return {"total_energy": float(self.ranks.sum(self.values.sum())), "electrons_count": CELLS}

    def snapshot(self, step, fields, species):
        def rows(values):
            return RowsPart(values.dtype, len(values), lambda: np.array_split(values, 2))

        component = MeshComponent(self.part(), (0.5,))
        meshes = {"E": MeshRecord(dict.fromkeys("xyz", component), 0.25)} if "E" in fields else {}
        record = SpeciesRecord(
            charge=-1.0,
            mass=1.0,
            position={"x": rows(1 + 2.0 * self.cells)},
            momentum={axis: rows(factor * self.values) for factor, axis in enumerate("xyz", 1)},
            momentum_time_offset=0.0,
            weighting=rows(np.ones(len(self.cells))),
            id=rows(self.cells.astype(np.uint64)),
        )
        own = [(1 + 2.0 * edge,) for edge in (self.cells[0], self.cells[-1] + 1)]
        return Snapshot((1.0,), (2.0,), *own, Methods(1, "boris", 0), meshes, dict.fromkeys(species, record))

    def part(self):
        return BoxPart(np.float64, (CELLS,), (int(self.cells[0]),), lambda: self.values)

    def state(self):
        return State({"toy": True}, {"values": self.part()})

    def events(self):
        return {}

    def facts(self):
        return []

    def results(self):
        return {}

    def particle_count(self):
        return CELLS


@dataclass
class ToyPlan:
    deck: object
    rank_count: int
    facts = (("Toy fact", "[red]1 µm"),)
    warnings = ("from the plan",)
    snapshot_bytes = 1000
    checkpoint_bytes = 2000
    size_key = "grid.cells"

    def memory_bytes(self, rank):
        return int(float(os.environ.get("TOY_MEMORY", "1000")))

    def build(self, ranks, device, stages):
        return ToyModel(self.deck.dt, ranks, device, stages)


def toy_device(name, threads, node_rank, ranks_on_node):
    return SimpleNamespace(
        name="cpu", threads=1, is_gpu=False, description="a toy", compile_seconds=0.0, warnings=()
    )


def install(replace=setattr):
    replace(assembly, "make_plan", ToyPlan)
    replace(assembly, "_open_device", toy_device)


if __name__ == "__main__":
    from motes.cli import main

    install()
    main()
