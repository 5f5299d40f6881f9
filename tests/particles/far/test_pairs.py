"""The search for neighbours against a test of every pair."""

import numpy as np
import pytest

from motes.comm.communicator import world
from motes.particles.bodies import FINE, MASS, ORBIT, STRAY, VELOCITY

from far_support import close_pairs, cluster, field_of
from support import on_ranks

DT, RADIUS = 0.05, 0.04


def unruly(count, seed, massless=False):
    """With binaries' orbits, strays, and a few bodies that are very fast or far."""
    rows, random = cluster(count, seed, massless), np.random.default_rng(seed)
    rows[::5, ORBIT : ORBIT + 3] = random.normal(0, 30, rows[::5, :3].shape)
    rows[:, VELOCITY : VELOCITY + 3] += rows[:, ORBIT : ORBIT + 3]
    rows[::3, STRAY] = random.exponential(0.01, len(rows[::3]))
    rows[7::97, VELOCITY : VELOCITY + 3] *= 300
    rows[11::89, :3] *= 1e6
    return rows


def as_set(pairs):
    assert pairs.dtype == np.int64
    found = set(map(tuple, pairs.tolist()))
    assert sorted(found) == list(map(tuple, pairs.tolist())), "each once, and in order"
    return found


def assert_complete(stars, tracers, dt=DT, radius=RADIUS, **options):
    mean_mass = stars[:, MASS].mean() if len(stars) else 1.0
    pairs = field_of(stars, tracers, **options)[0].pairs(dt, radius, mean_mass)
    for found, ones in zip(pairs, (stars, tracers), strict=True):
        least, most = (close_pairs(ones, stars, dt, radius, mean_mass, slack) for slack in (1, 1.001))
        assert least <= as_set(found) <= most
    return pairs


@pytest.mark.parametrize("count", [0, 1, 2, 16, 17, 256, 257, 1500])
def test_no_pair_is_missed_and_none_added(count):
    pairs = assert_complete(unruly(count, 0), unruly(300, 1, massless=True))
    assert count < 1000 or min(map(len, pairs)) > 100


def test_an_order_that_is_kept_from_earlier_bodies_loses_no_pair():
    field, stars, _ = field_of(unruly(400, 0))
    for seed, count in enumerate([400, 400, 390, 390]):
        stars.replace(rows := unruly(count, seed))
        expected = field_of(rows)[0].pairs(DT, RADIUS, 1e-3).stars
        assert len(expected)
        np.testing.assert_array_equal(field.pairs(DT, RADIUS, 1e-3).stars, expected)


def test_a_gpu_searches_on_its_host(gpu_device):
    assert len(assert_complete(unruly(400, 0), unruly(0, 1), device=gpu_device).stars)


@pytest.mark.parametrize(("dt", "radius"), [(0, RADIUS), (DT, 0), (0, 0), (DT, 1e9), (1e3, RADIUS)])
def test_extreme_steps_and_radii(dt, radius):
    assert_complete(unruly(200, 0), unruly(50, 1, massless=True), dt, radius)


@pytest.mark.parametrize("length", [1e-60, 1.0, 1e60])
def test_rounding_loses_no_pair_that_only_just_touches(length):
    """Side by side along an axis, where the boxes have no room to spare, and far beyond float32's reach."""
    stars, random = cluster(600), np.random.default_rng(0)
    stars[:, MASS], stars[:, VELOCITY : VELOCITY + 3] = 1, 0
    stars[::2, :3] = random.normal(size=(300, 3)) * np.logspace(1, 20, 300)[:, None] * length
    stars[1::2, :3] = stars[::2, :3]
    stars[1::2, FINE : FINE + 3] = np.eye(3)[np.arange(300) % 3] * RADIUS * (1 - 1e-13) * length
    pairs = field_of(stars)[0].pairs(DT, RADIUS * length, 1.0)
    assert pairs.stars.tolist() == np.arange(600).reshape(-1, 2).tolist()


def test_neither_threads_nor_tracers_change_the_pairs():
    stars, tracers = unruly(20_000, 0), unruly(10_000, 1, massless=True)
    alone, one, three = (
        field_of(stars, others, threads=threads)[0].pairs(0.01, 0.01, 1e-4)
        for others, threads in [(None, 1), (tracers, 1), (tracers, 3)]
    )
    assert min(map(len, one)) > 1000
    for found, expected in [
        (one.stars, alone.stars),
        (three.stars, alone.stars),
        (three.tracers, one.tracers),
    ]:
        np.testing.assert_array_equal(found, expected)
    some = {
        (star, other) for star, other in close_pairs(stars[:150], stars, 0.01, 0.01, 1e-4) if star < other
    }
    assert {pair for pair in as_set(one.stars) if pair[0] < 150} == some


def _across_ranks():
    ranks, (field, *tables) = world(), field_of(None, ranks=world())
    whole = unruly(900, 0), unruly(200, 1, massless=True)
    for cuts in [([300, 600], [50, 150]), ([0, 400], [200, 200]), ([900, 900], [0, 0]), ([1, 2], [0, 100])]:
        for in_slabs in (True, False):
            stars, tracers = (rows[np.argsort(rows[:, 0])] if in_slabs else rows for rows in whole)
            for table, rows, at in zip(tables, (stars, tracers), cuts, strict=True):
                table.replace(np.split(rows, at)[ranks.rank])
            for found, ones in zip(field.pairs(DT, RADIUS, 1e-3), (stars, tracers), strict=True):
                shares = ranks.allgather(as_set(found))
                assert sorted(pair for share in shares for pair in share) == sorted(
                    close_pairs(ones, stars, DT, RADIUS, 1e-3)
                )


def test_each_pair_is_on_one_rank():
    on_ranks(3, _across_ranks)
