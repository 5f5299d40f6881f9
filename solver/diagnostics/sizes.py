"""About how much the diagnostics write."""

import math

from motes.deck.diagnostics import Diagnostic, Histogram, Probe, Slice, Tracks
from motes.deck.selection import Filter


def record_bytes(wanted: Diagnostic, cells: tuple[int, ...]) -> int:
    """At one step."""
    if isinstance(wanted, Histogram):
        return 8 * (3 + 2 * len(wanted.axes) + math.prod(axis.bins for axis in wanted.axes.values()))
    if isinstance(wanted, Tracks):
        return 8 * (7 + len(cells)) * (wanted.count or len(wanted.ids or ()))
    assert isinstance(wanted, Probe | Slice)
    stride = wanted.stride if isinstance(wanted, Slice) else 1
    spans = (-(-count // stride) for axis, count in enumerate(cells) if axis not in wanted.cuts)
    return 8 * (2 + len(cells) + len(wanted.fields) * math.prod(spans))


def most_selected(wanted: Filter | None, particles: float) -> float:
    if wanted is None:
        return particles
    share = 1.0 if wanted.fraction is None else wanted.fraction.constant or 1.0
    return min(share * particles, len(wanted.ids) if wanted.ids else math.inf)
