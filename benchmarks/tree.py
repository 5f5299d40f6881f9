"""Tree forces on one Plummer sphere at one accuracy, against REBOUND, pytreegrav and PeTar.

Each code has the widest opening angle that agrees with an exact sum. MOTES_PETAR names PeTar's executable.
"""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from time import perf_counter

import numpy as np
from forces import FLOOR, ORIGIN, Exact, plummer
from harness import peer_path, positive, print_table, progress, ratio_verdict
from peers import petar
from peers.petar import Table

from motes.backend.choice import open_device
from motes.comm.communicator import Communicator
from motes.particles.bodies import FAR, MASS, POSITION, VELOCITY, Bodies
from motes.particles.far.field import Field

TARGET_RATIO = 1.5
_STEP = 0.05  # of the opening angle
Forces = Callable[[float], tuple[float, Table]]  # from an opening angle to seconds and accelerations


def by_motes(stars: Bodies, angle: float) -> tuple[float, Table]:
    """One first call, as the peers have, after a small one that compiles."""
    device = open_device("cpu", 1)
    for bodies in (plummer(100), stars):
        field = Field(Communicator(), device, bodies, Bodies(), "tree", angle)
        start = perf_counter()
        field.evaluate(0, FLOOR, ORIGIN)
    return perf_counter() - start, stars.vectors(FAR)


def by_pytreegrav(stars: Table, angle: float) -> tuple[float, Table]:
    from pytreegrav import Accel

    accelerations = partial(Accel, theta=angle, method="tree", quadrupole=True)
    masses, positions = stars[:, 0].copy(), stars[:, 1:4].copy()
    accelerations(positions[:100], masses[:100])  # compiles
    start = perf_counter()
    found = accelerations(positions, masses)
    return perf_counter() - start, found


def by_rebound(stars: Table, angle: float) -> tuple[float, Table]:
    """A leapfrog step from rest that is too short to move a star. It has monopoles only."""
    import rebound

    simulation = rebound.Simulation()
    simulation.root_size = 2.01 * np.abs(stars[:, 1:4]).max()
    simulation.gravity, simulation.integrator = "tree", "leapfrog"
    simulation.opening_angle2, simulation.dt = angle**2, 2.0**-30
    for m, x, y, z in stars[:, :4].tolist():
        simulation.add(rebound.Particle(m=m, x=x, y=y, z=z))
    start = perf_counter()
    simulation.steps(1)
    seconds, velocities = perf_counter() - start, np.zeros((len(stars), 3))
    simulation.serialize_particle_data(vxvyvz=velocities)
    return seconds, velocities / simulation.dt


def at_accuracy(name: str, forces: Forces, angle: float, exact: Exact, limit: float) -> list[float]:
    """The widest angle that is good enough, sought from a guess, with its seconds and errors."""
    good, has_failed = [], False
    while 0 < angle <= 1 and not (good and has_failed):
        seconds, accelerations = forces(angle)
        median, worst = exact.errors(accelerations)
        progress(f"{name} at {angle:g}: {seconds:.2f} s, {worst:.1e}")
        if worst <= limit:
            good = [angle, seconds, median, worst]
        else:
            has_failed = True
        angle = round(angle + (-_STEP if has_failed else _STEP), 2)
    if not good:
        sys.exit(f"The answers disagree: {name} is not within {limit:g} of the exact sum at any angle.")
    return good


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=positive, default=10**6, help="of stars")
    parser.add_argument("--error", type=float, default=2e-3, help="the 99th percentile to reach")
    options = parser.parse_args()
    stars = plummer(options.count)
    table = np.column_stack([stars.column(MASS), stars.vectors(POSITION), stars.vectors(VELOCITY)])
    codes: dict[str, tuple[Forces, float]] = {
        "motes": (partial(by_motes, stars), 0.6),
        "pytreegrav": (partial(by_pytreegrav, table), 0.7),
        "REBOUND": (partial(by_rebound, table), 0.45),
    }
    if program := peer_path("MOTES_PETAR"):
        codes["PeTar"] = (partial(petar.tree_forces, program, table, floor=FLOOR), 0.75)
    exact, rows, own = Exact(stars), [], None
    for name, (forces, guess) in codes.items():
        angle, seconds, *errors = at_accuracy(name, forces, guess, exact, options.error)
        ratio = [f"{seconds / own:.2f}", ratio_verdict(seconds / own, TARGET_RATIO)] if own else ["", ""]
        rows.append([name, f"{angle:g}", f"{seconds:.2f}", *(f"{each:.1e}" for each in errors), *ratio])
        own = own or seconds
    headings = ["Code", "Opening angle", "Seconds", "Median error", "99th percentile", "Ratio", "Target"]
    print_table(f"Tree forces on {options.count:,} stars", headings, rows)


if __name__ == "__main__":
    main()
