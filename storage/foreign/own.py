"""Our own snapshots of bodies, as the start of another run."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

import h5py
import numpy as np

from motes.deck.errors import InputError
from motes.storage.body_snapshot import RECORDS
from motes.storage.foreign.base import (
    COLUMNS,
    SLAB,
    BodyFile,
    Numbers,
    Sizes,
    Values,
    chosen_parts,
    locate,
    no_bodies,
)
from motes.storage.foreign.datasets import dataset, is_henon, numbers_of

_RECORDS = [RECORDS[column] for column in ("mass", *COLUMNS[1:])]


class OwnSnapshot(BodyFile):
    """Bodies are numbered in the order of their ids, whatever the ranks that wrote them."""

    def __init__(self, path: Path, species: Sequence[str] | None, group: str) -> None:
        super().__init__(path)
        with h5py.File(path, "r") as file:
            steps = list(file.get("data", ()))
            groups = file.get(f"data/{steps[0]}/particles") if len(steps) == 1 else None
            if not groups:
                raise no_bodies(path)
            if species is None and group in groups:
                species = [group]
            names = chosen_parts(path, list(groups), species)
            ids = [dataset(groups[name], "id")[:] for name in names]
            self._counts = {groups[name].name: len(some) for name, some in zip(names, ids, strict=True)}
            for name, count in self._counts.items():
                for record in _RECORDS:
                    dataset(file[name], record, count)
            self.units = "henon" if is_henon(file) or not names else _sizes(groups[names[0]])
        self._order = np.zeros(sum(self._counts.values()), np.int64)
        if names:
            self._order[np.argsort(np.concatenate(ids), kind="stable")] = np.arange(len(self._order))
        self.description = f"snapshot of step {steps[0]}; {', '.join(names)}"

    def _slabs(self) -> Iterator[Values]:
        with h5py.File(self.path, "r") as file:
            for name, count in self._counts.items():
                for start in range(0, count, SLAB):
                    columns = [file[name][record][start : start + SLAB] for record in _RECORDS]
                    yield np.column_stack(columns).astype(np.float64)

    def _numbers(self, start: int, stop: int) -> Numbers:
        return self._order[start:stop]

    def place(self, number: int) -> str:
        at, row = locate(list(self._counts.values()), int(np.argmax(self._order == number)))
        return f"{self.path}, {list(self._counts)[at]}, row {row}"


def _sizes(group: h5py.Group) -> Sizes:
    sizes = []
    for record in ("mass", "position/x", "velocity/x"):
        size = numbers_of(group[record], "unitSI")
        if len(size) != 1 or size[0] <= 0:
            raise InputError(f"{group.file.filename}: {group[record].name} has no positive unitSI")
        sizes.append(float(size[0]))
    return Sizes(*sizes)
