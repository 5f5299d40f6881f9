"""The core and the radii, against the Plummer model and against plain sums."""

import numpy as np
import pytest
from scipy.integrate import quad

from motes.comm.communicator import world
from motes.particles.bodies import (
    BIRTH_MASS,
    ESCAPED,
    GROUP,
    ID,
    MASS,
    ORBIT,
    POSITION,
    VELOCITY,
    Bodies,
    new_rows,
)
from motes.solver.gravity import core as core_module
from motes.solver.gravity.core import Core, find_core
from motes.solver.gravity.domains import redraw
from motes.solver.gravity.quantiles import Series, quantiles
from motes.solver.gravity.survey import columns, mass_bins

from cluster_samples import ALONE, G_ASTRO, deck, plummer, share
from support import on_ranks

AT_ORIGIN = Core(np.zeros(3), np.zeros(3), 1.0, 1.0, 1.0, 1.0)
X, V = slice(POSITION, POSITION + 3), slice(VELOCITY, VELOCITY + 3)


def moment(power, radial=0):
    """The integral of the Plummer density to a power, times r to a power, over all space."""
    return quad(lambda r: (3 / (4 * np.pi) * (1 + r * r) ** -2.5) ** power * r ** (2 + radial), 0, np.inf)[0]


CORE_RADIUS = (moment(3, 2) / moment(3)) ** 0.5
# The square of a density from the sixth neighbour is 5/4 too large, on average.
CORE_DENSITY = 5 / 4 * moment(3) / moment(2)


def numbers(core):
    return np.hstack(core)


@pytest.mark.parametrize("count", [16000, 100000])
def test_the_core_of_a_plummer_sphere(count):
    """A small, distant clump must not drag it away. The larger count is sampled."""
    rows = plummer(count)
    rows[:, X] += (5, -3, 1)
    rows[:, V] += (10, 0, -20)
    rows[:50, POSITION] += 1e5
    core = find_core(ALONE, Bodies(rows))
    assert core.centre == pytest.approx((5, -3, 1), abs=0.03)
    assert core.velocity == pytest.approx((10, 0, -20), abs=0.06)
    assert core.radius == pytest.approx(CORE_RADIUS, rel=0.05)
    assert core.density == pytest.approx(CORE_DENSITY, rel=0.1)
    assert core.number_density == pytest.approx(count * core.density)
    assert core.speed == pytest.approx(3**0.5, rel=0.03)


def test_the_core_follows_its_definition_for_unequal_masses():
    rows = plummer(200, mass=np.geomspace(0.1, 10, 200))
    apart = np.linalg.norm(rows[:, None, X] - rows[None, :, X], axis=2)
    densities = rows[np.argsort(apart)[:, 1:6], MASS].sum(axis=1) / (
        4 / 3 * np.pi * np.sort(apart)[:, 6] ** 3
    )
    from_middle = np.linalg.norm(rows[:, X] - np.median(rows[:, X], axis=0), axis=1)
    densities[from_middle > 2 * np.median(from_middle)] = 0
    centre = np.average(rows[:, X], 0, densities)
    core = find_core(ALONE, Bodies(rows))
    assert core.centre == pytest.approx(centre)
    assert core.radius**2 == pytest.approx(np.average(((rows[:, X] - centre) ** 2).sum(1), 0, densities**2))
    assert core.density == pytest.approx(np.average(densities, 0, densities))


def collapsed():
    """A thousand of the stars form a core 100 times smaller, of which a first sample holds 25."""
    rows = plummer(20000)
    rows[:1000, X] = rows[:1000, X] / 100 + 0.1
    return rows


def test_a_core_too_small_for_the_sample_gets_a_closer_look(monkeypatch):
    stars = Bodies(collapsed())
    monkeypatch.setattr(core_module, "_SAMPLE", 20000)
    exact = find_core(ALONE, stars)
    monkeypatch.setattr(core_module, "_SAMPLE", 1000)
    core = find_core(ALONE, stars)
    assert exact.radius == pytest.approx(CORE_RADIUS / 100, rel=0.2)
    assert (core.radius, core.density) == pytest.approx((exact.radius, exact.density), rel=0.02)


def with_binaries(singles, count):
    """Splits the first stars 3 : 1, each pair keeping its centre of mass."""
    rows = np.concatenate([singles, singles[:count]])
    rows[-count:, ID] = len(singles) + np.arange(count)
    for members, part, arm in ((rows[:count], 0.75, 0.25), (rows[-count:], 0.25, -0.75)):
        members[:, MASS] *= part
        members[:, POSITION] += 1e-3 * arm
        members[:, [VELOCITY + 1, ORBIT + 1]] += 5 * arm
    return rows


def test_binaries_count_as_one_body_and_escapers_as_none():
    singles, gone = plummer(500), plummer(100, 1, first=1000)
    gone[:, ESCAPED] = 1
    found = find_core(ALONE, Bodies(np.concatenate([gone, with_binaries(singles, 200)])))
    assert numbers(found) == pytest.approx(numbers(find_core(ALONE, Bodies(singles))), rel=1e-10)


def test_a_kicked_remnant_does_not_heat_the_core():
    rows = plummer(1000)
    rows[np.argmin(np.linalg.norm(rows[:, X], axis=1)), VELOCITY] = 1000
    core = find_core(ALONE, Bodies(rows))
    assert core.speed == pytest.approx(3**0.5, rel=0.1)
    assert np.abs(core.velocity).max() < 0.2


def test_few_stars_have_their_centre_of_mass():
    pair = new_rows([0, 1], 0, [3, 1], [[0.1, 0, 0], [4.1, 0, 0]], [[0, 1, 0], [0, -3, 0]])
    volume = 4 / 3 * np.pi * 2**3  # of the median distance
    expected = [1.1, 0, 0, 0, 0, 0, 3**0.5, 4 / volume, 3**0.5, 2 / volume]
    assert numbers(find_core(ALONE, Bodies(pair))) == pytest.approx(expected)
    assert numbers(find_core(ALONE, Bodies(pair[:1]))).tolist() == [0.1, 0, 0, 0, 1, 0, 0, 0, 0, 0]
    assert not numbers(find_core(ALONE, Bodies())).any()


@pytest.mark.parametrize("coinciding", [10, 100])
def test_cold_stars_at_one_point_have_a_finite_core(coinciding):
    rows = plummer(100)
    rows[:coinciding, X] = rows[:, V] = 0
    assert np.isfinite(numbers(find_core(ALONE, Bodies(rows)))).all()


def test_lagrangian_radii_of_a_plummer_sphere():
    stars, comets = plummer(50000), plummer(50000, 1, 50000, 1, 0.0)
    comets[:, X] *= 2
    row = columns(deck(), ALONE, Bodies(stars), Bodies(comets), AT_ORIGIN, [], [0, 0])
    for label, percent in [("half_mass_radius", 50), *((f"radius_{p}", p) for p in (1, 10, 25, 75, 90))]:
        expected = ((percent / 100) ** (-2 / 3) - 1) ** -0.5
        assert (row[f"stars_{label}"], row[f"comets_{label}"] / 2) == pytest.approx([expected] * 2, rel=0.04)


def test_columns_by_group_and_by_birth_mass():
    """Stars at distances 1 to 6. The first is a remnant, the last has escaped, and so has a group."""
    settings = deck(
        {"stars": 1, "gone": 1, "comets": 0},
        units="astro",
        output={"history": {"mass_bins": [1, 3, 20, 30, 50]}},
    )
    unit = settings.unit_system.G
    stars = new_rows(range(6), 0, unit * np.array([50, 1, 1, 3, 7, 9]), np.outer(range(1, 7), (0, 1, 0)), 0)
    stars[0, MASS], stars[5, ESCAPED] = 2 * unit, 1
    comets = new_rows(range(6, 9), 2, 0, np.outer((9, 7, 8), (1, 0, 0)), 0)
    stars, comets = Bodies(stars), Bodies(comets)
    row = columns(settings, ALONE, stars, comets, AT_ORIGIN, mass_bins(settings, ALONE, stars), [1, 4, 0])
    assert row["core_density"] == pytest.approx(1 / G_ASTRO, rel=1e-4)
    assert [row[f"stars_{name}"] for name in ("count", "escaped", "mass")] == pytest.approx([6, 1, 14])
    assert [row[f"stars_radius_{percent}"] for percent in (1, 10, 25, 75, 90)] == [1, 1, 3, 5, 5]
    assert [row[f"stars_bin{index}_half_mass_radius"] for index in range(4)] == [2, 5, 0, 1]
    assert {name: value for name, value in row.items() if name.startswith("gone") and value} == {
        "gone_escaped": 4
    }
    assert "gone_bin3_half_mass_radius" in row and "comets_bin0_half_mass_radius" not in row
    assert (row["comets_count"], row["comets_mass"], row["comets_half_mass_radius"]) == (3, 0, 8)
    assert type(row["comets_count"]) is int


def test_default_bins_span_the_masses():
    assert mass_bins(deck(), ALONE, Bodies(plummer(3, mass=[4, 1, 16]))) == pytest.approx([1, 2, 4, 8, 16])
    assert mass_bins(deck(), ALONE, Bodies(plummer(3))) == mass_bins(deck(), ALONE, Bodies()) == []


def check_quantiles(ranks):
    random = np.random.default_rng(0)
    values = np.sort(np.r_[random.normal(size=90).round(1), -0.0, 0.0, 1e300, -1e-300])
    weights, mine = (
        random.integers(1, 9, len(values)),
        random.integers(ranks.size, size=len(values)) == ranks.rank,
    )
    percents = range(1, 101)
    found = quantiles(
        ranks, [Series(values[:0], weights[:0], (50,)), Series(values[mine], weights[mine], percents)]
    )
    repeated = np.repeat(values, weights)
    assert found == [[0], [repeated[int(np.ceil(len(repeated) * percent / 100)) - 1] for percent in percents]]


def check_against_one_rank():
    ranks, settings = world(), deck({"stars": 1, "more": 1, "comets": 0})
    check_quantiles(ranks)
    core_module._SAMPLE = 1000
    mixed = with_binaries(plummer(900, mass=np.geomspace(0.1, 10, 900)), 100)
    mixed[300:400, GROUP], mixed[400:450, ESCAPED], mixed[500:600, BIRTH_MASS] = 1, 1, 20
    comets = plummer(300, 1, 30000, 2, 0.0)
    for rows in (mixed, collapsed(), mixed[400:402], mixed[:0]):
        whole, local = (Bodies(rows), Bodies(comets)), (share(ranks, rows), share(ranks, comets, empty=1))
        redraw(ranks, *local)
        core, bins = find_core(ranks, local[0]), mass_bins(settings, ranks, local[0])
        assert numbers(core).tolist() == numbers(find_core(ALONE, whole[0])).tolist()
        assert bins == mass_bins(settings, ALONE, whole[0])
        found, expected = (
            columns(settings, *each, core, bins, [0] * 3) for each in ((ranks, *local), (ALONE, *whole))
        )
        assert list(found) == list(expected)
        for name, value in expected.items():
            assert found[name] == (pytest.approx(value, rel=1e-14) if name.endswith("mass") else value), name


def test_quantiles_count_equal_values_and_both_signs():
    check_quantiles(ALONE)


def test_the_survey_is_the_same_on_several_ranks():
    on_ranks(3, check_against_one_rank)
