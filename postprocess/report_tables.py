"""The rows of the report's tables, as text."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

Row = tuple[str, ...]


def conservation_rows(errors: Mapping[str, NDArray[Any]]) -> list[Row]:
    """The last value of each, and the largest magnitude. A value that is not finite shows."""
    return [
        (name, f"{each[-1]:.2g}", f"{np.abs(each).max():.2g}") for name, each in errors.items() if len(each)
    ]


def stage_rows(summary: Mapping[str, Any]) -> list[Row]:
    """Seconds and share of the loop, the slowest first; on several ranks, also how those differ."""
    stages, ranges = summary.get("stages", {}), summary.get("stage_ranges", {})
    loop = summary.get("seconds", {}).get("loop") or sum(stages.values()) or 1.0
    rows = []
    for name in sorted(stages, key=stages.get, reverse=True):
        mean, spread = stages[name], []
        if name in ranges:
            fastest, slowest = ranges[name]
            spread = [f"{fastest:.3f}", f"{slowest:.3f}", f"{slowest / mean:.2f}" if mean else ""]
        rows.append((name, f"{mean:.3f}", f"{mean / loop:.1%}", *spread))
    return rows


def imbalance_text(summary: Mapping[str, Any]) -> str:
    if summary.get("ranks") == 1:
        return "The run had one rank, so there is no imbalance."
    if not summary.get("stage_ranges"):
        return "The ranks' times are compared when the run finishes or stops."
    text = (
        "Imbalance is the slowest rank's time over the mean. A stage that waits for other ranks shows theirs."
    )
    results = summary.get("results", {})
    if "imbalance" in results:
        text += (
            f" By its particles and cells, the busiest rank ended with {results['imbalance']:.3f} times the "
            f"mean work. Rebalances: {results['rebalances']}."
        )
    return text
