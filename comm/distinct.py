"""What the ranks have to say, when most of them say the same."""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from typing import TypeVar

from motes.comm.communicator import Communicator

H = TypeVar("H", bound=Hashable)


def distinct(ranks: Communicator, own: Iterable[H]) -> list[H]:
    """The values of all ranks, each once, in the order of the ranks. Collective.

    Nothing is gathered unless a rank has one that rank 0 lacks.
    """
    values = list(dict.fromkeys(own))
    known = ranks.broadcast(values)
    news = [value for value in values if value not in known]
    if not ranks.max(len(news)):
        return known
    return known + list(dict.fromkeys(value for some in ranks.allgather(news) for value in some))
