"""What the readers of all formats share."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from motes.deck.errors import InputError, quote, suggest

COLUMNS = ("m", "x", "y", "z", "vx", "vy", "vz")
SLAB = 1 << 15  # rows in memory at once

Values = NDArray[np.float64]  # indexed [body, column]
Numbers = NDArray[np.int64]

_LARGEST = 1e100  # Its cube is still finite.


@dataclass(frozen=True)
class Sizes:
    """A file's units, in SI."""

    mass: float
    length: float
    speed: float


class BodyFile(ABC):
    description: str
    units: Sizes | Literal["henon"] | None = None  # if the file can be trusted to say
    labels: tuple[str, ...] = ()  # units that its header names, perhaps wrongly
    warnings: tuple[str, ...] = ()

    def __init__(self, path: Path) -> None:
        self.path = path

    @abstractmethod
    def _slabs(self) -> Iterator[Values]:
        """The bodies in the order of the file."""

    @abstractmethod
    def place(self, number: int) -> str:
        """Where the body of that number stands, for a message."""

    def _numbers(self, start: int, stop: int) -> Numbers:
        return np.arange(start, stop)

    def read(self) -> Iterator[tuple[Numbers, Values]]:
        """All bodies, a slab at a time and checked, with their numbers from 0."""
        start = 0
        try:
            for values in self._slabs():
                numbers = self._numbers(start, start + len(values))
                self._check(numbers, values)
                yield numbers, values
                start += len(values)
        except OSError as error:
            raise unreadable(self.path, error) from None
        if start == 0:
            raise no_bodies(self.path)

    def _check(self, numbers: Numbers, values: Values) -> None:
        faulty = ~(np.abs(values) < _LARGEST)
        faulty[:, 0] |= values[:, 0] < 0
        if faulty.any():
            row, column = np.argwhere(faulty)[0]
            value = values[row, column]
            fault = f"the mass is negative ({value:.6g})"
            if not abs(value) < _LARGEST:
                fault = f"{COLUMNS[column]} is {'NaN' if np.isnan(value) else 'infinite or too large'}"
            raise InputError(f"{self.place(int(numbers[row]))}: {fault}")


def no_bodies(path: Path) -> InputError:
    return InputError(f"{path}: the file holds no bodies")


def unreadable(path: Path, error: OSError) -> InputError:
    reason = error.strerror if error.filename else f"it is damaged ({' '.join(str(error).split())})"
    return InputError(f"{path}: cannot read the bodies: {reason}")


def chosen_parts(path: Path, present: Collection[str], wanted: Sequence[str] | None) -> list[str]:
    """In the order of the file."""
    for name in wanted or ():
        if name not in present:
            raise InputError(f"{path}: the file has no species {quote(name)}; {suggest(name, present)}")
    return [name for name in present if wanted is None or name in wanted]


def locate(counts: Sequence[int], number: int) -> tuple[int, int]:
    """Which of some consecutive parts holds a body, and its row there."""
    part = int(np.searchsorted(np.cumsum(counts), number, side="right"))
    return part, number - sum(counts[:part])
