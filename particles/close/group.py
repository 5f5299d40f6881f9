"""The working copy of one group of neighbours, in a frame that moves with it.

A member is known by where its row begins, which is the same in the table of reals and in that of links.
Members gather into nodes: single bodies, or several that move about their centre of mass. The first member
speaks for a node. A group has at most one massless member, which comes last.
"""

from __future__ import annotations

from typing import NamedTuple

from motes.backend.marks import Flat, Vector, helper
from motes.particles.close.hermite import taylor
from motes.particles.vectors import times, vector_at

# The reals of every member.
X, V, M, RADIUS = 0, 3, 6, 7
LABEL = 8  # members of one label are tied: all of their mutual force is hard
OFFSET, INNER_V = 9, 12  # from its node's centre of mass
SLOWED_V = 15  # the rate at which its offset changes
KICK = 18
ROUNDED = 21  # its position as the far forces saw it
# The reals of a node.
NODE_M, NODE_X, NODE_V, ACCELERATION, JERK = 24, 25, 28, 31, 34
PREDICTED_X, PREDICTED_V, NEW_ACCELERATION, NEW_JERK = 37, 40, 43, 46
TIME, STEP, INNER_TIME = 49, 50, 51  # as fractions of the span that the nodes are crossing
TIME_SCALE, NODE_RADIUS, SIZE, FIRST_SIZE = 52, 53, 54, 55
INNER_SPEED = 56  # how fast its members go round
REGULAR_STEP = 57
AXIS, SPIN = 58, 59  # of a tie's outermost orbit
ROW = 62

# The links of every member.
NODE, NEXT, SOURCE = 0, 1, 2  # the last member of a node has no next; the source is its row among the bodies
# The links of a node.
COUNT, IS_TIE = 3, 4
STABLE_COUNT = 5  # its members if they are a stable hierarchy of stars, or else 0
HAS_MATES = 6  # 1 if a member is tied to one of another node
NONE = -1

MOST_IN_A_CLUMP = 33

# What a thread notes.
WORK = 0  # pairs of neighbours looked at, without those within clumps
FAILED = 1  # one more than the row of a body that could not be advanced
BINARIES = 2
SPAN = 3
ORIGIN, FRAME_V = 4, 7
CLUMPING = 10  # the share of a pair's radius within which it is regularised
# Sums over the pairs in the changeover: of a weight, and of that times the squared share crossed in a step.
PASSING_WEIGHT, PASSING_RATE = 11, 12
NOTES = 13

# Where each setting lies in the array that the host keeps up to date.
DT, MEAN_MASS, SOFTENING, ETA = 0, 1, 2, 3
CHANGEOVER = 4  # the radius, for a star of up to the mean mass
FLOOR = 5  # of the far forces' distances; 0 if there are no far forces
TOLERANCE = 6  # of a regularised step
SLOW_DOWN = 7  # the relative perturbation that a binary is slowed down to; 0 for never
KEPLER = 8  # 1 if a binary on its own is drifted along its ellipse
FAR_ORIGIN = 9
OMEGA, TURN = 12, 13  # of the frame, and the cosine and sine of its angle in half a step
LONGEST_SLOWED = 15  # period
SOFT_TIME = 16  # for which the soft forces kick: about half a step
SETTINGS = 17

EVERYWHERE = 1e100  # a radius within which all bodies lie


class Memory(NamedTuple):
    """One thread's."""

    reals: Flat
    links: Flat
    clump: Flat  # the scratch of the regularised integrator
    clump_links: Flat
    notes: Flat
    settings: Flat


class Group(NamedTuple):
    reals: Flat
    links: Flat
    clump: Flat
    clump_links: Flat
    notes: Flat
    settings: Flat
    end: int  # the row after the last member


@helper
def group_in(memory: Memory, end: int) -> Group:
    return Group(memory[0], memory[1], memory[2], memory[3], memory[4], memory[5], end)


@helper
def is_node(group: Group, a: int) -> bool:
    return group.links[a + NODE] == a  # type: ignore[no-any-return]


@helper
def softened(group: Group, squared: float) -> float:
    return squared + group.settings[SOFTENING] * group.settings[SOFTENING]  # type: ignore[no-any-return]


@helper
def pair_radius(group: Group, a: int, b: int) -> float:
    """That of the changeover, which for a tied pair is out of reach."""
    reals = group.reals
    return EVERYWHERE if reals[a + LABEL] == reals[b + LABEL] else max(reals[a + RADIUS], reals[b + RADIUS])


@helper
def is_out_of_reach(group: Group, a: int, b: int, squared: float) -> bool:
    """Whether two nodes at that distance have no hard force between them."""
    reals, links = group.reals, group.links
    reach = max(reals[a + NODE_RADIUS], reals[b + NODE_RADIUS]) + reals[a + SIZE] + reals[b + SIZE]
    return squared > reach * reach and links[a + HAS_MATES] + links[b + HAS_MATES] < 2  # type: ignore[no-any-return]


@helper
def predict(group: Group, node: int, time: float) -> tuple[Vector, Vector]:
    """`time` counts from the start of the span. Long before the node's own, the series would not converge."""
    reals = group.reals
    time -= reals[node + TIME] * group.notes[SPAN]
    x, v = vector_at(reals, node + NODE_X), vector_at(reals, node + NODE_V)
    trust = 1.0 if time > -reals[node + TIME_SCALE] else 0.0
    a, jerk = vector_at(reals, node + ACCELERATION), vector_at(reals, node + JERK)
    return taylor(x, v, times(trust, a), times(trust, jerk), time)


@helper
def fail(group: Group, member: int) -> None:
    group.notes[FAILED] = group.links[member + SOURCE] + 1
