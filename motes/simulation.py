"""A simulation that a script steps and inspects."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Collection, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.comm.communicator import mark_shared, world
from motes.deck.errors import InputError
from motes.deck.gyrokinetic import SPECIES, GyrokineticDeck
from motes.deck.schema import Deck
from motes.postprocess.field import Field, field_unit, split_field_name
from motes.postprocess.poloidal import PoloidalField
from motes.postprocess.run import by_id
from motes.solver.assembly import DeckInput, assemble, read_deck, shared_plan
from motes.solver.end import End, LastStep, Moment
from motes.solver.failure import all_or_none
from motes.solver.stepping import history_row, take_step
from motes.storage.parts import BoxPart, own_rows
from motes.storage.records import Snapshot, TokamakSnapshot


class Simulation:
    """A deck's state in memory. It writes no files, and does not stop at the deck's end time.

    Under MPI every rank must make the same calls, and every rank gets the whole result.
    """

    def __init__(
        self,
        deck: DeckInput,
        *,
        overrides: Sequence[str] = (),
        device: str = "auto",
        threads: int | None = None,
    ) -> None:
        """`deck` is a path or a dict, and `overrides` are `KEY=VALUE` strings, as for `--set`."""
        self._ranks = world()
        with all_or_none(self._ranks):
            self._deck = read_deck(self._ranks, deck, overrides)
            plan = shared_plan(self._ranks, self._deck)
            assembly = assemble(self._ranks, self._deck, plan, device, threads)
            assembly.start()
            found = assembly.warnings()
        self._model, self._clock = assembly.model, assembly.clock
        self._now = Moment(0, 0.0)
        self._between_steps = True
        self._warn(found, depth=2)

    @property
    def steps_taken(self) -> int:
        return self._now.step

    @property
    def dt(self) -> float:
        """The length of the last step. Where the model chooses its steps, it is 0 before the first."""
        return self._model.last_dt

    @property
    def time(self) -> float:
        return self._now.time

    def step(self, count: int = 1) -> None:
        """Take `count` steps."""
        if operator.index(count) < 0:
            raise mark_shared(InputError(f"Cannot take {count} steps: the count must not be negative."))
        self._go_to(LastStep(self._now.step + count), math.inf)

    def advance_to(self, time: float) -> None:
        """Take steps up to `time` exactly or, if the step is fixed, to the first step at or after it."""
        end = self._clock.end_at(float(time)) if 0 <= time < math.inf else None
        if end is None or end.left(self._now) < 0:
            raise mark_shared(InputError(f"Cannot advance to t = {time}: the simulation is at {self.time}."))
        self._go_to(end, math.inf if isinstance(end, LastStep) else end.time)

    def diagnostics(self) -> dict[str, float]:
        """The row that history.csv would hold for this step."""
        with self._guarded():
            return history_row(self._model, self._now)

    def field(self, name: str) -> Field:
        """A copy of one component, such as "Ex", or of "rho", in SI and double precision.

        The gyrokinetic model has "phi", on the nodes of its triangles and in its own units.
        """
        if isinstance(self._deck, GyrokineticDeck):
            return self._potential(name)
        record_name, axis = split_field_name(name)
        if not isinstance(self._deck, Deck):
            raise mark_shared(InputError(f"The {self._deck.model} model has no fields."))
        if record_name not in self._deck.meshes:
            known = ", ".join(self._deck.meshes)
            raise mark_shared(
                InputError(f"The {self._deck.model} model has no {record_name}. It has {known}.")
            )
        with self._guarded():
            snapshot = self._model.snapshot(self._now.step, [record_name], [])
            assert isinstance(snapshot, Snapshot)
            record = snapshot.meshes[record_name]
            component = record.components[axis]
            values = self._gather_boxes(component.part)
        axes = zip(snapshot.lower, snapshot.spacing, values.shape, component.stagger, strict=True)
        coordinates = tuple(lower + (np.arange(cells) + shift) * step for lower, step, cells, shift in axes)
        return Field(name, values, coordinates, self.time + record.time_offset, field_unit(record_name))

    def particles(self, species: str) -> dict[str, NDArray[Any]]:
        """Copies of a species' or a group's columns.

        A plasma has "x", "y" and "z" (as the grid has them), "px", "py", "pz", "weight" and "id", in SI.
        Bodies have "x", "y", "z", "vx", "vy", "vz", "mass" and "id", in the deck's units, sorted by id.
        So are markers, with "R", "Z", "phi", "v_parallel", "mu", "volume", "id" and their weights.
        """
        names: Collection[str] = SPECIES
        if not isinstance(self._deck, GyrokineticDeck):
            names = self._deck.species if isinstance(self._deck, Deck) else self._deck.bodies
        if species not in names:
            known = ", ".join(names) or "none"
            raise mark_shared(InputError(f"There is no species {species!r}. The deck has: {known}."))
        with self._guarded():
            parts = self._model.snapshot(self._now.step, [], [species]).species[species].columns()
            whole = {
                name: np.concatenate(self._ranks.allgather(own_rows(part))) for name, part in parts.items()
            }
        return whole if isinstance(self._deck, Deck) else by_id(whole)

    def _potential(self, name: str) -> PoloidalField:
        if name != "phi":
            raise mark_shared(InputError(f"There is no field {name!r}. The gyrokinetic model has only phi."))
        with self._guarded():
            snapshot = self._model.snapshot(self._now.step, [name], [])
        assert isinstance(snapshot, TokamakSnapshot)
        return PoloidalField.of(snapshot, self.time)

    def _go_to(self, end: End, until: float) -> None:
        said = len(self._model.warnings)
        with self._guarded():
            while end.left(self._now) > 0:
                self._between_steps = False
                self._now = take_step(self._model, self._now, until)
                self._model.events()  # or they would pile up
                self._between_steps = True
        self._warn(self._model.warnings[said:], depth=3)

    def _warn(self, found: Sequence[str], depth: int) -> None:
        if self._ranks.rank == 0:
            for warning in found:
                warnings.warn(warning, stacklevel=depth + 1)

    def _guarded(self) -> AbstractContextManager[None]:
        # Ctrl-C in a notebook leaves fields and particles at different times.
        if not self._between_steps:
            raise RuntimeError(
                "A step of this simulation was cut short, so its state is unsound. Make a new one."
            )
        return all_or_none(self._ranks, lambda: self._now.step)

    def _gather_boxes(self, part: BoxPart) -> NDArray[np.float64]:
        whole = np.empty(part.shape, np.float64)
        for start, box in self._ranks.allgather((part.start, part.values())):
            whole[tuple(slice(low, low + size) for low, size in zip(start, box.shape, strict=True))] = box
        return whole
