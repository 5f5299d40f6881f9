"""Each phase of a step, for a thread's share of the stars' groups or of the massless bodies."""

from __future__ import annotations

from math import inf
from typing import NamedTuple

from motes.backend.marks import Flat, helper, kernel, routine
from motes.particles.bodies import FAR, ID, NEAR, ORBIT, OUTSIDE, POSITION, STRAY, TIE, VELOCITY, WIDTH
from motes.particles.close.company import anchor, list_company
from motes.particles.close.copies import load, row_of, soft_acceleration, store
from motes.particles.close.coriolis import turn_of, turned_velocity
from motes.particles.close.drift import drift
from motes.particles.close.group import (
    BINARIES,
    COUNT,
    DT,
    FAILED,
    KICK,
    LABEL,
    NEXT,
    NODE,
    NONE,
    ROW,
    SOFT_TIME,
    SOURCE,
    Group,
    Memory,
    V,
)
from motes.particles.close.kick import correct_far_forces, kick
from motes.particles.close.links import STARS, TRACERS, Links
from motes.particles.close.nodes import scatter
from motes.particles.close.ties import foresee, tie_up
from motes.particles.close.vectors import ZERO, add_to, along
from motes.particles.vectors import put_vector, times, vector_at

HALF_KICK, DRIFT, RETIE = range(3)
PHASE, FOR_TRACERS, THREADS = range(3)  # the places in the orders
_CHUNK = 16


class Tables(NamedTuple):
    stars: Flat
    tracers: Flat
    earlier_stars: Flat  # as they were before this phase, for the massless bodies


@helper
def _alone(phase: int, table: Flat, row: int, settings: Flat) -> None:
    dt = settings[DT]
    if phase == DRIFT:
        velocity = turned_velocity(turn_of(settings), vector_at(table, row + VELOCITY))
        add_to(table, row + POSITION, velocity, dt)
        put_vector(table, row + VELOCITY, turned_velocity(turn_of(settings), velocity))
        return
    put_vector(table, row + NEAR, ZERO)
    table[row + NEAR + 3] = 0.0
    if phase == HALF_KICK:
        soft = times(settings[SOFT_TIME], vector_at(table, row + FAR))
        add_to(table, row + VELOCITY, along(soft, vector_at(table, row + OUTSIDE), 0.5 * dt), 1.0)
    else:
        table[row + TIE], table[row + STRAY] = table[row + ID], 0.0
        put_vector(table, row + ORBIT, ZERO)


@helper
def _name_tie(group: Group, a: int, table: Flat, is_tracer: bool) -> None:
    node, row = group.links[a + NODE], row_of(group, a)
    name = table[row + ID]
    if is_tracer:
        name = name if node == a else group.reals[node + LABEL]
    else:
        group.notes[BINARIES] += node == a and group.links[a + COUNT] > 1
        while node != NONE:
            name, node = min(name, table[row_of(group, node) + ID]), group.links[node + NEXT]
    table[row + TIE] = name


@routine
def _together(phase: int, group: Group, first: int, table: Flat, stars: Flat) -> None:
    """The members from `first` on are of `table`, and are written back. Those before are only company."""
    if phase != DRIFT:
        for a in range(first, group.end, ROW):
            correct_far_forces(group, a, table)
    if phase == RETIE:
        scatter(group)
        tie_up(group, inf, 0.0)
        for a in range(first, group.end, ROW):
            _name_tie(group, a, table, first > 0)
            foresee(group, a, table)
        return
    if phase == DRIFT:
        drift(group)
    else:
        for a in range(0, group.end, ROW):
            own, row = table if a >= first else stars, row_of(group, a)
            put_vector(group.reals, a + KICK, soft_acceleration(own, row))
            # Apart from the rest, since friction must be free to change the size of an orbit.
            add_to(group.reals, a + V, vector_at(own, row + OUTSIDE), 0.5 * group.settings[DT])
        kick(group)
    if first > 0:
        anchor(group, stars)
    for a in range(first, group.end, ROW):
        store(group, a, table)


@helper
def _list_group(memory: Memory, links: Links, star: int) -> int:
    end = 0
    while star != NONE:
        memory.links[end + SOURCE] = star
        end, star = end + ROW, links.follower[star]
    return end


@kernel(cpu_only=True)
def run_phase(thread: int, tables: Tables, orders: Flat, links: Links, memory: Memory) -> None:
    phase, for_tracers = orders[PHASE], orders[FOR_TRACERS] == 1
    table, count = (
        (tables.tracers, links.counts[TRACERS]) if for_tracers else (tables.stars, links.counts[STARS])
    )
    company = tables.earlier_stars if for_tracers and phase in (HALF_KICK, DRIFT) else tables.stars
    for start in range(thread * _CHUNK, count, orders[THREADS] * _CHUNK):
        for body in range(start, min(start + _CHUNK, count)):
            if not for_tracers and links.leader[body] != body:
                continue
            if (links.first_pair[body] if for_tracers else links.follower[body]) == NONE:
                _alone(phase, table, body * WIDTH, memory.settings)
                continue
            end = (
                list_company(memory, links, company, body)
                if for_tracers
                else _list_group(memory, links, body)
            )
            _together(
                phase, load(memory, end, company, table), end - ROW if for_tracers else 0, table, tables.stars
            )
            if memory.notes[FAILED] != 0.0:
                memory.notes[FAILED] = body + 1 if for_tracers else memory.notes[FAILED]
                return
