"""What the kinds of diagnostic have in common."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from motes.solver.end import Moment
from motes.solver.plasma.plasma import Plasma

Column = tuple[str, str] | tuple[str, str, tuple[int, ...]]
REAL = "<f8"


class Recorder(Protocol):
    dtype: np.dtype[Any]  # of a record
    description: dict[str, Any]  # what a reader needs besides the records

    def record(self, plasma: Plasma, now: Moment) -> Iterator[NDArray[Any]]:
        """The bytes of this step's records, in pieces. Collective: all ranks must run it to its end."""


def record_type(*columns: Column) -> np.dtype[Any]:
    return np.dtype([("step", "<i8"), ("time", REAL), *columns])


def record_start(now: Moment) -> NDArray[Any]:
    return np.array(tuple(now), record_type())
