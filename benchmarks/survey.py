"""Milliseconds for what surrounds gravity's integrator, on a Plummer sphere. Run it alone or on ranks."""

import argparse
import time

import numpy as np
from harness import positive, print_table

from motes.comm.communicator import world
from motes.deck.load import load_deck
from motes.particles.bodies import POSITION, Bodies
from motes.solver.gravity import initial, survey
from motes.solver.gravity.core import find_core
from motes.solver.gravity.domains import redraw
from motes.solver.gravity.escapers import Escapers
from motes.solver.gravity.gathering import gather
from motes.solver.gravity.surroundings import Surroundings

RANKS = world()
PAIRS, CROSSING = 0.02, 4  # pairs per star, and how many of a rank's reach the next rank


def fastest(work, repeats, prepare=tuple):
    seconds = []
    for _ in range(repeats):
        arguments = prepare()
        RANKS.sum(0)
        start = time.perf_counter()
        work(*arguments)
        seconds.append(RANKS.max(time.perf_counter() - start))
    return 1e3 * min(seconds)


def measure(count, repeats):
    group = {"distribution": "plummer", "count": count, "masses": "kroupa"}
    deck = load_deck({"model": "gravity", "bodies": {"stars": group}, "time": {"steps": 1}})
    stars, tracers = Bodies(initial.load(deck, RANKS).stars), Bodies()
    redraw(RANKS, stars, tracers)
    core, bins = find_core(RANKS, stars), survey.mass_bins(deck, RANKS, stars)
    escapers, random = Escapers(deck, Surroundings(deck)), np.random.default_rng(0)

    def pairs():
        first = RANKS.sum_before(len(stars))
        rows = first + random.choice(len(stars), (int(PAIRS * len(stars)), 2), replace=False)
        rows[:CROSSING, 1] = (first + len(stars) + np.arange(CROSSING)) % count
        return rows, rows[:0]

    def stir():
        stars.vectors(POSITION)[:] += random.normal(0, 0.01, (len(stars), 3))
        return ()

    times = {
        "core": fastest(lambda: find_core(RANKS, stars), repeats),
        "history": fastest(lambda: survey.columns(deck, RANKS, stars, tracers, core, bins, [0]), repeats),
        "escapers": fastest(lambda: escapers.find(RANKS, stars, tracers, core, 1, 1.0), repeats),
    }
    if RANKS.size > 1:
        times["domains"] = fastest(lambda: redraw(RANKS, stars, tracers), repeats, stir)
        times["gathering"] = fastest(lambda *found: gather(RANKS, stars, tracers, *found), repeats, pairs)
    return times


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stars", nargs="+", type=positive, default=[1024, 16384, 10**6], help="counts")
    counts = parser.parse_args().stars
    if min(counts) < RANKS.size * CROSSING / PAIRS:
        parser.error(f"give at least {CROSSING / PAIRS:.0f} stars for each rank")
    found = [measure(count, min(max(200_000 // count, 3), 50)) for count in counts]
    rows = [[name, *(f"{times[name]:.3g}" for times in found)] for name in found[0]]
    if RANKS.rank == 0:
        print_table(f"Best milliseconds per call; ranks: {RANKS.size}", ["Stars", *map(str, counts)], rows)


if __name__ == "__main__":
    main()
