"""Whether the ranks of a node have cores and cards of their own."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from motes.solver.doctor.finding import Finding, warning
from motes.solver.wording import count_text

_BIND = (
    "Give each rank its own cores: srun --cpus-per-task=N --cpu-bind=cores, mpirun --map-by slot:PE=N "
    "(Open MPI) or mpirun -bind-to core:N (MPICH)."
)


class Seat(NamedTuple):
    """Where one rank runs."""

    rank: int
    cpus: frozenset[int]
    threads: int
    card: str | None


def _ranges(numbers: frozenset[int]) -> str:
    runs = [[n for _, n in run] for _, run in groupby(enumerate(sorted(numbers)), lambda at: at[1] - at[0])]
    return ",".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs)


def describe_seats(seats: Sequence[Seat]) -> Finding:
    each = [
        f"rank {seat.rank} has {count_text(seat.threads, 'thread')} on CPUs {_ranges(seat.cpus)}"
        + (f" and the card {seat.card}" if seat.card else "")
        for seat in seats[:8]
    ]
    return Finding("binding", f"On the first node, {'; '.join(each)}{'; and so on' if seats[8:] else ''}.")


def examine_seats(seats: Sequence[Seat], allowed: int) -> Iterator[Finding]:
    """For the ranks of one node, whose launcher may use `allowed` CPUs."""
    used = frozenset().union(*(seat.cpus for seat in seats))
    load = {cpu: sum(seat.threads / len(seat.cpus) for seat in seats if cpu in seat.cpus) for cpu in used}
    threads = sum(seat.threads for seat in seats)
    if len(seats) > allowed:
        text = f"{len(seats)} ranks share {count_text(allowed, 'CPU')}."
        yield warning("binding", text, "Start fewer ranks on a node, or ask for more cores.")
    elif threads > allowed:
        text = f"{threads} threads share {count_text(allowed, 'CPU')}."
        yield warning("binding", text, "Lower OMP_NUM_THREADS or --threads, or leave both out.")
    elif max(load.values()) > 1.001:
        crowded = frozenset(cpu for cpu in used if load[cpu] > 1.001)
        yield warning("binding", f"Threads are crowded onto CPUs {_ranges(crowded)} of {allowed}.", _BIND)
    elif not seats[0].card and len(seats) > 1 and 2 * threads < allowed:
        text = f"The ranks of a node have {threads} threads in all, for {allowed} CPUs."
        yield warning("binding", text, f"Start more ranks, or raise OMP_NUM_THREADS. {_BIND}")
    if (sharers := max(Counter(seat.card for seat in seats if seat.card).values(), default=0)) > 1:
        yield warning(
            "binding",
            f"{sharers} ranks share one GPU, and will take turns on it.",
            "Start one rank per GPU, and let each see either all of its node's cards or one of its own.",
        )
