"""What the run loop asks of a model. The loop owns the clock and the output, and knows no physics."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from motes.backend.device import Device
    from motes.comm.communicator import Communicator
    from motes.solver.stages import Stages
    from motes.storage.checkpoint import Checkpoint
    from motes.storage.parts import Part
    from motes.storage.records import AnySnapshot


class SimulationError(RuntimeError):
    """The state has gone bad, perhaps on one rank only. The message says what and where."""


@dataclass(frozen=True)
class State:
    """Everything a model needs to go on."""

    metadata: Mapping[str, Any]  # JSON, the same on all ranks
    parts: Mapping[str, Part]


class Model(Protocol):
    """Every call is collective. `step` is the number of steps taken so far."""

    @property
    def warnings(self) -> Sequence[str]:
        """What the user should know, the same on all ranks. Any call may add to it."""

    @property
    def time(self) -> float:
        """The simulated time now, the same on all ranks. `restore` brings it back."""

    @property
    def last_dt(self) -> float:
        """The length of the last step. A model that chooses its steps gives 0 before the first."""

    def start(self) -> None:
        """Make the state of step 0. Bad input raises the same InputError on all ranks."""

    def restore(self, checkpoint: Checkpoint) -> None: ...

    def advance(self, step: int, until: float) -> None:
        """Go from `step` to the next, which ends at or before `until`, and then exactly at it.

        `until` is the next timed output or the end. It is infinite if there is none, or if the step is fixed.
        """

    def events(self) -> Mapping[str, NDArray[Any]]:
        """What has happened since the last call, which comes after each step and its output. Rank 0's counts.

        "escapers" is a structured array with the fields `ESCAPER_COLUMNS` of `storage/tables.py`, in the
        deck's units, with the group as its number. `step` counts the step in which they were found.
        """

    def history(self, step: int) -> dict[str, float]:
        """The model's columns of the history, the same on all ranks. Counts are ints."""

    def snapshot(self, step: int, fields: Sequence[str], species: Sequence[str]) -> AnySnapshot:
        """Also for `Simulation.particles`, and for the orbits of a few bodies with each history row."""

    def state(self) -> State:
        """Raises SimulationError rather than offer a state that is not finite."""

    def facts(self) -> Sequence[tuple[str, str]]:
        """What was settled as the model started, as labels with their values, for the log."""

    def results(self) -> Mapping[str, Any]:
        """For the summary, at the start and the end of a launch; the same on all ranks."""

    def particle_count(self) -> int:
        """Over all ranks and species."""


class Plan(Protocol):
    """What is known of a run on some number of ranks before anything is allocated."""

    @property
    def facts(self) -> Sequence[tuple[str, str]]:
        """Derived scales, the decomposition and the like, as labels with their values."""

    @property
    def warnings(self) -> Sequence[str]: ...

    @property
    def snapshot_bytes(self) -> int: ...

    @property
    def checkpoint_bytes(self) -> int: ...

    @property
    def size_key(self) -> str:
        """The deck key to blame when the run is too large."""

    def memory_bytes(self, rank: int) -> int:
        """An estimate of the rank's peak, beyond the interpreter's own footprint."""

    def gpu_memory_bytes(self, rank: int) -> int:
        """The same, of what a card must hold."""

    def build(self, ranks: Communicator, device: Device, stages: Stages) -> Model: ...
