"""What `motes check` prints, and a run logs as it starts."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from motes.deck.schema import Deck
from motes.solver.clock import clock_of
from motes.solver.diagnostics.sizes import record_bytes
from motes.solver.memory import available_bytes
from motes.solver.wording import count_text, size_text

if TYPE_CHECKING:
    from motes.deck.load import AnyDeck
    from motes.solver.model import Plan

_HISTORY_ROW_BYTES = {"electromagnetic": 200, "electrostatic": 200, "gravity": 800, "gyrokinetic": 400}
_SOME_STEPS = 1000
_PROGRAM_BYTES = 150_000_000  # Python, the libraries and the kernels, once these are compiled


def overview(deck: AnyDeck, plan: Plan, rank_count: int, more: Sequence[tuple[str, str]] = ()) -> str:
    memory = _PROGRAM_BYTES + max(plan.memory_bytes(rank) for rank in range(rank_count))
    facts = [
        *plan.facts,
        (
            "memory per rank",
            f"about {size_text(memory)}, with {size_text(_PROGRAM_BYTES)} for the program itself",
        ),
        ("disk", _disk(deck, plan)),
        *more,
    ]
    width = max(len(label) for label, _ in facts)
    return "\n".join(f"  {label:<{width}}  {value}" for label, value in facts)


def memory_warnings(plan: Plan, rank_count: int) -> list[str]:
    """A check cannot refuse the deck, as a run would: it may be meant for a larger machine."""
    needed = sum(_PROGRAM_BYTES + plan.memory_bytes(rank) for rank in range(rank_count))
    if needed <= (available := available_bytes()):
        return []
    return [
        f"the run needs about {size_text(needed)} of memory in all, "
        f"and would not fit in the {size_text(available)} available on this machine."
    ]


def _disk(deck: AnyDeck, plan: Plan) -> str:
    clock, wanted = clock_of(deck), deck.output
    # An old checkpoint goes only when the new one is complete.
    checkpoints = wanted.checkpoints.keep + 1
    total, per_step = checkpoints * plan.checkpoint_bytes, 0.0
    written = [(wanted.history, _HISTORY_ROW_BYTES[deck.model]), (wanted.snapshots, plan.snapshot_bytes)]
    for schedule, size in written:
        if schedule is None:
            continue
        if (count := clock.count(schedule)) is None:
            per_step += size / (schedule.every or 1)
        total += size * (count or 2)
    parts = [f"at most {checkpoints} checkpoints of {size_text(plan.checkpoint_bytes)} at a time"]
    if wanted.snapshots is not None:
        count = clock.count(wanted.snapshots)
        snapshots = "snapshots" if count is None else count_text(count, "snapshot")
        parts.insert(0, f"{snapshots} of {size_text(plan.snapshot_bytes)}")
    if isinstance(deck, Deck) and (diagnostics := [each for _, _, each in deck.output.diagnostics()]):
        size = sum((clock.count(each) or 0) * record_bytes(each, deck.grid.cells) for each in diagnostics)
        total += size
        parts.insert(0, f"{size_text(size)} of diagnostics")
    growth = f", and {size_text(per_step * _SOME_STEPS)} for every {_SOME_STEPS:,} steps" if per_step else ""
    return f"up to {size_text(total)}{growth}: {', '.join(parts)}"
