"""The `output` section."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Annotated, Any

from motes.deck.diagnostics import Diagnostic, Histogram, Probe, Slice, Tracks
from motes.deck.document import Tree
from motes.deck.errors import unknown
from motes.deck.kinds import Choice, Flag, Text, WallTime, Whole
from motes.deck.lists import Selection
from motes.deck.schedule import Schedule
from motes.deck.section import Section, key
from motes.deck.selection import Filter

FIELDS = ("E", "B", "J", "rho")
DIAGNOSTICS = ("probes", "slices", "histograms", "tracks")


class History(Schedule):
    every: Annotated[int | None, Whole(1)] = key("Steps between rows.", "1")


class Snapshots(Schedule):
    fields: Annotated[tuple[str, ...], Selection(Choice(FIELDS))] = key("The fields to write.", list(FIELDS))
    species: Annotated[tuple[str, ...], Selection(Text("the name of a species"))] = key(
        "The species whose particles to write: all, unless listed."
    )
    select: dict[str, Filter] = key("By species, which of its particles to write.", {})


class Checkpoints(Schedule):
    wall_interval: Annotated[float, WallTime()] = key(
        "Time on the clock between checkpoints. It applies as well as `every` or `interval`.", "3600"
    )
    keep: Annotated[int, Whole(1)] = key("How many of the newest checkpoints to keep.", "2")
    at_end: Annotated[bool, Flag()] = key("Whether the last step writes a checkpoint.", "true")


def history_key() -> Any:
    return key("Rows of `history.csv`.", {})


def snapshots_key(content: str) -> Any:
    return key(
        f"{content}, written only if the deck names this section. "
        "The first and last steps are always among them."
    )


def checkpoints_key() -> Any:
    return key("The whole state, for resuming. An early stop always writes one.", {"at_end": "false"})


class Output(Section):
    history: History = history_key()
    snapshots: Snapshots | None = snapshots_key("Fields and particles")
    checkpoints: Checkpoints = checkpoints_key()
    probes: dict[str, Probe] = key("Fields at a point, by a name of your choice.", {})
    slices: dict[str, Slice] = key("Fields along a line or over a plane, likewise.", {})
    histograms: dict[str, Histogram] = key("Particles summed into bins, likewise.", {})
    tracks: dict[str, Tracks] = key("The paths of a few particles, likewise.", {})

    def diagnostics(self) -> Iterator[tuple[str, str, Diagnostic]]:
        """Each with its kind and its name."""
        for kind in DIAGNOSTICS:
            named: Mapping[str, Diagnostic] = getattr(self, kind)
            yield from ((kind, name, each) for name, each in named.items())

    @property
    def has_diagnostics(self) -> bool:
        """Or a selection of particles, which takes the same means."""
        return any(self.diagnostics()) or bool(self.snapshots and self.snapshots.select)

    def schedules(self) -> dict[str, Schedule]:
        """By their keys in the deck."""
        own = {f"output.{name}": each for name, each in self if isinstance(each, Schedule)}
        return own | {f"output.{kind}.{name}": each for kind, name, each in self.diagnostics()}


def with_snapshot_species(output: Tree, names: Sequence[str]) -> Tree:
    """The section as written, but with all the names in snapshots that list none."""
    if isinstance(output, dict):
        snapshots = {} if output.get("snapshots") == "" else output.get("snapshots")
        if isinstance(snapshots, dict) and snapshots.get("species") is None:
            return {**output, "snapshots": {**snapshots, "species": [*names]}}
    return output


def check_snapshot_species(listed: Sequence[str], known: Collection[str], noun: str) -> None:
    for index, name in enumerate(listed):
        if name not in known:
            raise unknown(noun, name, known).under("output", "snapshots", "species", index)
