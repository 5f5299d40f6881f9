"""All that happens between close neighbours, as the host asks for it."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from motes.particles.bodies import ID, Bodies
from motes.particles.close import clump, group, links, phases
from motes.particles.close.coriolis import half_turn
from motes.particles.close.group import Memory
from motes.particles.close.links import Links

if TYPE_CHECKING:
    from motes.backend.cpu import Cpu

_PAIRS_PER_THREAD = 64  # fewer are not worth waking one
_BODIES_PER_PAIR = 256  # that many lone bodies take about as long


class StuckError(ArithmeticError):
    def __init__(self, body_id: int) -> None:
        super().__init__(
            f"the body with id {body_id} and its close neighbours could not be advanced: "
            "they meet at one point, or their state is not finite."
        )


class Neighbours:
    """The results do not depend on the number of threads, since no two groups share anything."""

    def __init__(self, cpu: Cpu, stars: Bodies, tracers: Bodies) -> None:
        self._cpu, self._stars, self._tracers = cpu, stars, tracers
        self.settings = np.zeros(group.SETTINGS)  # indexed by the names in `group`
        self._earlier_stars = Bodies()
        self._counts, self._orders = np.zeros(links.COUNTS, np.int64), np.zeros(3, np.int64)
        self._links = Links(self._counts, *(cpu.growing(np.int32) for _ in Links._fields[1:]))
        self._link = cpu.bind(links.link, self._links)
        self._memories = [self._new_memory() for _ in range(cpu.threads)]
        tables = phases.Tables(stars.table, tracers.table, self._earlier_stars.table)
        self._workers: list[Any] = [
            partial(cpu.bind(phases.run_phase, tables, self._orders, self._links, memory), 1, thread)
            for thread, memory in enumerate(self._memories)
        ]
        self._star_pairs = self._tracer_pairs = 0
        self.work = 0  # pairs of stars looked at outside clumps, for the caller to read and clear
        self.binaries = 0  # with multiples, at the last `retie`
        self.passing = 0, 0  # likewise, the sums of that name in `group`

    def _new_memory(self) -> Memory:
        cpu = self._cpu
        scratch, notes = cpu.zeros(clump.REALS, np.float64), cpu.zeros(group.NOTES, np.float64)
        return Memory(
            cpu.growing(np.float64),
            cpu.growing(np.int64),
            scratch,
            cpu.growing(np.int64),
            notes,
            self.settings,
        )

    @property
    def largest_group(self) -> int:
        return int(self._counts[links.LARGEST])

    def link(self, star_pairs: NDArray[np.int64], tracer_pairs: NDArray[np.int64]) -> None:
        """The pairs are of this rank's rows, and make the groups of the phases that follow."""
        stars, tracers, held = len(self._stars), len(self._tracers), self._links
        self._star_pairs, self._tracer_pairs = len(star_pairs), len(tracer_pairs)
        self._counts[: links.LARGEST] = stars, tracers, self._star_pairs, self._tracer_pairs
        for array, pairs in ((held.star_pairs, star_pairs), (held.tracer_pairs, tracer_pairs)):
            array.reserve(pairs.size)
            array.values[: pairs.size] = pairs.ravel()
        for array in (held.leader, held.follower, held.size):
            array.reserve(stars)
        held.first_pair.reserve(tracers)
        held.next_pair.reserve(len(tracer_pairs))
        self._link(1)
        most = max(self.largest_group, int(self._counts[links.LARGEST_COPY]))
        for memory in self._memories:
            memory.reals.reserve(most * group.ROW)
            memory.links.reserve(most * group.ROW)
            memory.clump_links.reserve(clump.PERTURBERS + most)

    def half_kick(self, soft_time: float) -> None:
        """The outside forces always kick for half a step."""
        self.settings[group.SOFT_TIME] = soft_time
        self._run(phases.HALF_KICK)

    def drift(self) -> None:
        turn = half_turn(self.settings[group.OMEGA], self.settings[group.DT])
        self.settings[group.TURN : group.TURN + 2] = turn.cos, turn.sin
        self._run(phases.DRIFT)

    def retie(self) -> None:
        """Fills NEAR, TIE, ORBIT and STRAY."""
        self._run(phases.RETIE)

    def _run(self, phase: int) -> None:
        if self._tracer_pairs and phase in (phases.HALF_KICK, phases.DRIFT):
            self._earlier_stars.replace(self._stars.rows)
        notes = self._run_on(self._stars, phase, self._star_pairs)
        self.work += int(notes[group.WORK])
        if phase == phases.RETIE:
            self.binaries = int(notes[group.BINARIES])
            self.passing = int(notes[group.PASSING_WEIGHT]), int(notes[group.PASSING_RATE])
        if len(self._tracers):
            self._run_on(self._tracers, phase, self._tracer_pairs)

    def _run_on(self, bodies: Bodies, phase: int, pairs: int) -> NDArray[np.float64]:
        """Gives the sum of the threads' notes."""
        useful = (pairs + len(bodies) // _BODIES_PER_PAIR) // _PAIRS_PER_THREAD
        threads = max(1, min(len(self._workers), useful))
        self._orders[:] = phase, bodies is self._tracers, threads
        all_notes = [memory.notes for memory in self._memories[:threads]]
        for notes in all_notes:
            notes.fill(0.0)
        self._cpu.side_by_side(self._workers[:threads])
        for notes in all_notes:
            if notes[group.FAILED]:
                raise StuckError(int(bodies.rows[int(notes[group.FAILED]) - 1, ID]))
        total: NDArray[np.float64] = sum(all_notes[1:], all_notes[0])
        return total
