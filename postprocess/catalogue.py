"""Which snapshots hold what. A resumed run may write other fields and species than it began with."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from motes.deck.errors import InputError
from motes.postprocess.field import split_field_name
from motes.postprocess.openpmd import DamagedSnapshotError, SnapshotFile, StoredField, StoredSpecies


class Catalogue:
    """The steps that hold each field and species, and a message for each snapshot that cannot be opened."""

    def __init__(self, files: Mapping[int, Path]) -> None:
        self._files = files
        self.field_steps: dict[str, list[int]] = {}
        self.species_steps: dict[str, list[int]] = {}
        self.times: dict[int, float] = {}
        self.problems: list[str] = []
        for step in sorted(files):
            try:
                with self.open(step) as snapshot:
                    self.times[step] = snapshot.time
                    for name in snapshot.fields:
                        self.field_steps.setdefault(name, []).append(step)
                    for name in snapshot.species_names:
                        self.species_steps.setdefault(name, []).append(step)
            except DamagedSnapshotError as error:
                self.note(error)

    def note(self, error: InputError) -> None:
        """Keep the message, and show it on standard error unless the caller has set up logging."""
        if str(error) not in self.problems:
            self.problems.append(str(error))
            logging.getLogger("motes").warning("%s", error)

    def open(self, step: int) -> SnapshotFile:
        return SnapshotFile(self._files[step], step)

    def field_at(self, name: str, steps: Sequence[int]) -> Iterator[StoredField]:
        """The field at each step, readable until the next is asked for."""
        for step in steps:
            with self.open(step) as snapshot:
                yield snapshot.field(*split_field_name(name))

    def species_at(self, name: str, steps: Sequence[int]) -> Iterator[StoredSpecies]:
        """The species at each step, readable until the next is asked for."""
        for step in steps:
            with self.open(step) as snapshot:
                yield snapshot.species(name)


def spread(steps: Sequence[int], limit: int) -> list[int]:
    """At most `limit` steps, evenly spaced in the list, with the first and the last."""
    if len(steps) <= limit:
        return list(steps)
    return [steps[round(index * (len(steps) - 1) / (limit - 1))] for index in range(limit)]
