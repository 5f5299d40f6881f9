"""Far forces against exact sums in float64, and against REBOUND."""

import numpy as np
import pytest

from motes.backend.choice import open_device
from motes.comm.communicator import Communicator, world
from motes.deck.errors import InputError
from motes.particles.bodies import MASS, Bodies
from motes.particles.far import direct
from motes.particles.far.field import Field, choose_method

from far_support import ORIGIN, cluster, errors, exact, far, field_of
from support import on_ranks

METHODS = ("direct", "tree")
# The most that the median and the worst body may miss by. The tree's are for an opening angle of 0.4.
LIMITS = {"direct": (3e-7, 5e-6), "tree": (4e-4, 2e-2)}


def evaluated(stars, tracers=None, method="direct", softening=0.0, floor=0.01, origin=ORIGIN, **options):
    field, *tables = field_of(stars, tracers, method, **options)
    field.evaluate(softening, floor, origin)
    return [far(table) for table in tables]


def assert_within(found, expected, limits):
    for error in errors(found, expected):
        assert np.median(error) < limits[0]
        assert error.max() < limits[1]


def assert_right(method, stars, tracers, softening=0.0, floor=0.01, limits=None, **options):
    found = np.vstack(evaluated(stars, tracers, method, softening, floor, **options))
    expected = [
        exact(stars, stars, softening, floor, own=range(len(stars))),
        exact(tracers, stars, softening, floor),
    ]
    assert_within(found, np.vstack(expected), limits or LIMITS[method])


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("softening", "floor"), [(0, 0.05), (0.3, 0), (0.03, 0.05), (1e-12, 0)])
def test_forces_match_the_exact_sum(device, method, softening, floor):
    """A tiny softening shows a star that acts on itself, and a large one a quadrupole without its trace."""
    assert_right(method, cluster(1100), cluster(150, 1, massless=True), softening, floor, device=device)


@pytest.mark.parametrize("count", [2, 3, 17, 511, 512, 513, 1537, 2050])
def test_every_pair_counts_once_however_the_tiles_are_cut(count):
    stars, tracers = cluster(count), cluster(33, 1, massless=True)
    assert_right("direct", stars, tracers)
    assert_right("tree", stars, tracers, angle=0, limits=(1e-6, 1e-5))


def test_a_long_sum_keeps_its_digits():
    stars, some = cluster(16384), np.arange(0, 16384, 61)
    found = evaluated(stars)[0][some]
    assert_within(found, exact(stars[some], stars, 0, 0.01, own=some), (1e-7, 6e-7))


@pytest.mark.parametrize("method", METHODS)
def test_accelerations_match_rebound(method):
    import rebound  # here, since ranks load this file too

    stars, simulation = cluster(600), rebound.Simulation()
    stars[:, :3] = stars[:, :3].astype(np.float32)
    for x, y, z, mass in stars[:, :4]:
        simulation.add(m=mass, x=x, y=y, z=z)
    simulation.integrator, simulation.softening, simulation.dt = "leapfrog", 0.02, 1e-9
    simulation.steps(1)
    expected = np.array([[*np.array(each.vxyz) / 1e-9, 1] for each in simulation.particles])
    miss = errors(evaluated(stars, None, method, 0.02, 0, np.zeros(3))[0], expected)[0]
    assert np.median(miss) < LIMITS[method][0]
    assert miss.max() < LIMITS[method][1]


def test_the_error_of_the_tree_falls_as_a_quadrupoles_does():
    """The first term that is left out goes as the cube of the angle, and a monopole's as the square."""
    stars, some = cluster(8000), np.arange(0, 8000, 40)
    expected = exact(stars[some], stars, 0, 1e-3, own=some)
    wide, narrow = (
        np.median(errors(evaluated(stars, None, "tree", 0, 1e-3, angle=angle)[0][some], expected)[0])
        for angle in (0.6, 0.3)
    )
    assert wide / narrow > 8
    assert narrow < 1e-4


@pytest.mark.parametrize("softening", [0, 0.3])
@pytest.mark.parametrize("sides", [(1, 1, 1), (1, 0.3, 0), (0, 0, 0)])
def test_distant_cells_are_interpolated_across_a_group_of_any_shape(softening, sides):
    """The stars are all but a point, so only the cubic errs: by less than a Taylor series' 5 (r / d)⁴."""
    stars, tracers = cluster(40), cluster(100, 1, massless=True)
    stars[:, :3] = ORIGIN + 1e-4 * np.tanh(stars[:, :3])
    stars[0, :3], stars[0, MASS] = 1e4, 1e3  # hardly felt, but beside it the others count as light
    middle, offsets = (
        np.array([0.7, 0.6, 0.65]),
        np.random.default_rng(0).uniform(-0.5, 0.5, (100, 3)) * sides,
    )
    for size in (0.2, 0.05):
        tracers[:, :3] = ORIGIN + middle + size * offsets
        limit = 1e-6 + 5 * (np.linalg.norm(sides) * size / 2 / np.linalg.norm(middle)) ** 4
        found = evaluated(stars, tracers, "tree", softening, 1e-3)[1]
        assert np.max(errors(found, exact(tracers, stars, softening, 1e-3))) < limit


def test_the_pull_of_a_dominant_mass_is_not_interpolated():
    """Its quadrupole is all but exact, so the cubic would be the whole error of a belt's orbits."""
    stars, belt = cluster(40), cluster(20_000, 1, massless=True)
    stars[:, :3] = ORIGIN + 1e-4 * np.tanh(stars[:, :3])
    angles = np.linspace(0, 2 * np.pi, len(belt))
    belt[:, :3] = (
        ORIGIN + 0.02 * np.tanh(belt[:, :3]) + np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    )
    found = evaluated(stars, belt, "tree", 0, 1e-3)[1]
    assert np.max(errors(found, exact(belt, stars, 0, 1e-3))) < 2e-6


def test_a_cell_within_the_floor_is_opened(device):
    """The clump is so small that the angle alone would take it whole, and without the floor."""
    stars, tracers = cluster(200), cluster(20, 1, massless=True)
    stars[:, :3] = 1e-4 * np.tanh(stars[:, :3])
    tracers[:, :3] = 1e-4 * np.tanh(tracers[:, :3]) + 0.3
    assert_right("tree", stars, tracers, floor=1.0, limits=(1e-6, 1e-5), device=device)


def test_stars_at_one_point_and_far_away_do_no_harm(device):
    stars = cluster(900)
    stars[:300, :3] = 0.25
    stars[-12:, :3] *= np.logspace(3, 12, 12)[:, None]
    assert_right("tree", stars, cluster(5, 1, massless=True), device=device)


def test_far_stars_do_not_add_to_the_work_of_the_tree():
    field, stars, _ = field_of(cluster(30_000), None, "tree")
    field.evaluate(0, 1e-3, ORIGIN)
    usual = field.work
    stars.rows[:100, :3] *= np.logspace(2, 9, 100)[:, None]
    field.evaluate(0, 1e-3, ORIGIN)
    assert 30_000 * 500 < field.work < 1.15 * usual < 30_000**2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("length", "mass"), [(2.0**70, 2.0**140), (2.0**-150, 2.0**-200)])
def test_units_change_no_bit(method, length, mass):
    stars, other = cluster(300), cluster(300)
    other[:, :3] *= length
    other[:, MASS] *= mass
    found = evaluated(other, None, method, 0, 0.01 * length, ORIGIN * length)[0]
    scaled = found * (length / mass) * [length, length, length, 1]
    np.testing.assert_array_equal(scaled, evaluated(stars, None, method)[0])


def test_a_span_beyond_single_precision_is_refused():
    with pytest.raises(InputError, match=r"1e\+17 times the softening"):
        evaluated(cluster(10), softening=1e-20, floor=0)


@pytest.mark.parametrize("method", METHODS)
def test_a_position_that_is_no_number_shows_in_every_force(method):
    stars = cluster(700)
    stars[5, 1] = np.nan
    assert np.isnan(evaluated(stars, None, method)[0]).any(axis=1).all()


@pytest.mark.parametrize("method", METHODS)
def test_neither_threads_nor_tracers_change_a_bit(method):
    stars, tracers = cluster(4200), cluster(1500, 1, massless=True)
    tracers[0, :3] = 1e9
    alone, one, three = (
        evaluated(stars, others, method, threads=threads)
        for others, threads in [(None, 1), (tracers, 1), (tracers, 3)]
    )
    for found, expected in [(one[0], alone[0]), (three[0], alone[0]), (three[1], one[1])]:
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("method", METHODS)
def test_tables_may_grow_shrink_and_empty(device, method):
    field, *tables = field_of(None, None, method, device=device)
    for counts in [(0, 0), (700, 0), (0, 9), (1, 40), (1300, 300), (90, 1)]:
        rows = cluster(counts[0], 2), cluster(counts[1], 3, massless=True)
        for table, each in zip(tables, rows, strict=True):
            table.replace(each + np.where(np.arange(each.shape[1]) > 11, 7.0, 0))
        field.evaluate(0, 0.01, ORIGIN)
        for table, fresh in zip(tables, evaluated(*rows, method, device=device), strict=True):
            np.testing.assert_array_equal(far(table), fresh)
        assert counts[0] > 1 or not far(tables[0]).any()
        assert counts[0] > 0 or not far(tables[1]).any()


@pytest.mark.parametrize("method", METHODS)
def test_nothing_depends_on_the_scratch_that_a_large_run_gives_back(monkeypatch, method):
    monkeypatch.setattr("motes.particles.far.field._MOST_TO_HOLD", 0)
    field, *tables = field_of(cluster(3000), cluster(2000, 1, massless=True), method)
    results = []
    for _ in range(2):
        field.evaluate(0, 0.01, ORIGIN)
        results.append([*map(far, tables), *field.pairs(0.05, 0.04, 1e-3)])
    assert not field._stars.sums.values[1024:4096].any()
    for first, second in zip(*results, strict=True):
        assert first.any()
        np.testing.assert_array_equal(first, second)


def test_auto_goes_by_the_number_of_stars():
    counts = 0, 4096, 16384, 10**5
    assert [choose_method("auto", count) for count in counts] == ["direct", "direct", "tree", "tree"]
    assert [choose_method("auto", count, at_survey=True) for count in counts] == [*["direct"] * 3, "tree"]
    assert choose_method("direct", 10**6) == "direct"
    field = Field(
        Communicator(), open_device("cpu", 1), Bodies(cluster(50)), Bodies(cluster(10**5)), "auto", 0.4
    )
    field.evaluate(0, 0.01, ORIGIN)
    assert (field.method, field.work) == ("direct", 2500)


def _across_ranks(name):
    ranks, stars, tracers = world(), cluster(3000), cluster(200, 1, massless=True)
    direct._VISITORS = 1
    layouts = {
        "slabs": (np.digitize(stars[:, 0], [-0.2, 0.3]), np.digitize(tracers[:, 0], [-0.2, 0.3])),
        "mixed": (np.arange(3000) % 3, np.arange(200) % 3),
        "a rank of tracers": (np.digitize(stars[:, 1], [0]) * 2, np.ones(200)),
        "an empty rank": (np.digitize(stars[:, 1], [0]), np.zeros(200)),
    }
    for method in METHODS:
        field, *tables = field_of(None, None, method, device=name, ranks=ranks)
        for owners in layouts.values():
            mine, followed = (np.flatnonzero(each == ranks.rank) for each in owners)
            tables[0].replace(stars[mine])
            tables[1].replace(tracers[followed])
            field.evaluate(0, 0.01, ORIGIN)
            found = np.vstack([far(tables[0])[::7], far(tables[1])])
            expected = (
                exact(stars[mine[::7]], stars, 0, 0.01, own=mine[::7]),
                exact(tracers[followed], stars, 0, 0.01),
            )
            if len(found):
                assert_within(found, np.vstack(expected), LIMITS[method])
            assert len(set(ranks.allgather(field.work))) == 1

    many = cluster(60_000)
    tables[0].replace(many[np.digitize(many[:, 0], [-0.2, 0.3]) == ranks.rank])
    tables[1].replace(tracers[:0])
    if name == "cpu":
        field.evaluate(0, 1e-3, ORIGIN)
        received = field._solver()._abroad[0].forest.points.values.size // 4
        assert 0 < received < 0.6 * (len(many) - len(tables[0]))


def test_ranks_agree_with_the_exact_sum_and_send_only_what_is_needed(device):
    on_ranks(3, _across_ranks, device)
