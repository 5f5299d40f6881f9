"""A massless body's company: private copies of the stars that matter to it, which it may not disturb."""

from __future__ import annotations

from math import inf

from motes.backend.marks import Flat, helper, routine
from motes.particles.bodies import MASS, ORBIT, POSITION, STRAY, TIE, VELOCITY, WIDTH
from motes.particles.close.copies import in_frame, radius_of, row_of
from motes.particles.close.group import DT, NONE, ROW, SOURCE, Group, M, Memory, V, X
from motes.particles.close.hermite import squared_rate
from motes.particles.close.links import Links
from motes.particles.close.vectors import ZERO, add_to, along, closest_approach, difference, minus, square
from motes.particles.vectors import vector_at

_ANCHORED_ANGLE = 0.5  # of an orbit, per step


@helper
def _reaches(settings: Flat, stars: Flat, star: int, other: int) -> bool:
    """Whether a star's own radius comes over the other's path."""
    row, other_row = star * WIDTH, other * WIDTH
    velocity = minus(
        difference(stars, row + VELOCITY, other_row + VELOCITY),
        difference(stars, row + ORBIT, other_row + ORBIT),
    )
    reach: float = radius_of(settings, stars[row + MASS]) + stars[row + STRAY]
    least = closest_approach(difference(stars, row + POSITION, other_row + POSITION), velocity, settings[DT])
    return least < reach * reach


@helper
def _is_listed(memory: Memory, end: int, star: int) -> bool:
    at = 0
    while at < end and memory.links[at + SOURCE] != star:
        at += ROW
    return at < end


@routine
def list_company(memory: Memory, links: Links, stars: Flat, tracer: int) -> int:
    """Its neighbours, the stars that deflect those, the whole of their ties, and itself. Gives the end."""
    end, pair = 0, links.first_pair[tracer]
    while pair != NONE:
        memory.links[end + SOURCE] = links.tracer_pairs[2 * pair + 1]
        end, pair = end + ROW, links.next_pair[pair]
    for only_ties in (False, True):
        for at in range(0, end, ROW):
            listed = memory.links[at + SOURCE]
            star = links.leader[listed]
            while star != NONE:
                is_tied = stars[star * WIDTH + TIE] == stars[listed * WIDTH + TIE]
                matters = is_tied or (not only_ties and _reaches(memory.settings, stars, star, listed))
                if matters and not _is_listed(memory, end, star):
                    memory.links[end + SOURCE] = star
                    end += ROW
                star = links.follower[star]
    memory.links[end + SOURCE] = tracer
    return end + ROW


@routine
def anchor(group: Group, stars: Flat) -> None:
    """Moves the massless body by as much as the real stars around it have come to differ from their copies.

    Only on an orbit that is short beside the step. Further out, that difference hardly matters, and the body
    has felt its cause in the kicks.
    """
    reals, tracer = group.reals, group.end - ROW
    least = inf
    for a in range(0, tracer, ROW):
        least = min(least, square(difference(reals, a + X, tracer + X)))
    mass, moved, sped = 0.0, ZERO, ZERO
    for a in range(0, tracer, ROW):
        if square(difference(reals, a + X, tracer + X)) <= 9.0 * least:
            place, velocity = in_frame(group, stars, row_of(group, a))
            mass += reals[a + M]
            moved = along(moved, minus(place, vector_at(reals, a + X)), reals[a + M])
            sped = along(sped, minus(velocity, vector_at(reals, a + V)), reals[a + M])
    if squared_rate(mass, least, 0.0) * group.settings[DT] ** 2 > _ANCHORED_ANGLE**2:
        add_to(reals, tracer + X, moved, 1.0 / mass)
        add_to(reals, tracer + V, sped, 1.0 / mass)
