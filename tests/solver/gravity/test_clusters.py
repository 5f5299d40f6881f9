"""The hybrid and leapfrog integrators in small clusters, against REBOUND's IAS15 and exact sums."""

import numpy as np
import pytest

import motes
from motes.solver.gravity.control import LARGEST_GROUP, Control
from motes.solver.gravity.core import Core

from stars import binary, energy, finished, gravity, ias15, listed, misses, orbit, rows_of, sphere, started

MASSES = {"function": "salpeter", "min": "0.3 Msun", "max": "10 Msun"}


def drawn(count, **keys):
    return rows_of(started(gravity({"stars": sphere(count, **keys)})))


def with_dt(deck, dt):
    return deck | {"time": deck["time"] | {"dt": dt}}


def test_a_cluster_with_binaries_and_massless_bodies_converges_on_ias15():
    """Slow-down is off, since it gives up the binaries' phases."""
    bodies = {
        "stars": sphere(100, masses=MASSES, binaries={"fraction": 0.2, "semi_major_axis": [3e-3, 3e-2]}),
        "rogues": {"like": "stars", "count": 60, "mass": 0},
        "planets": {"around": "stars", "count": 40, "semi_major_axis": [2e-3, 2e-2]},
    }
    deck = gravity(bodies, 0.25, gravity={"slow_down": "off", "changeover_radius": 0.1, "eta": 0.01})
    start = rows_of(started(deck), *bodies)
    expected, nudge = ias15(start, 0.25), 1e-12 * np.random.default_rng(0).normal(size=start.shape)
    is_regular = misses(ias15(start * (1 + nudge), 0.25), expected) < 1e-9  # some planets are chaotic
    coarse, fine = (
        misses(rows_of(finished(with_dt(deck, dt)), *bodies), expected) for dt in (2**-10, 2**-12)
    )
    for group in np.split(np.arange(200), [100, 160]):
        assert np.median(coarse[group]) / np.median(fine[group]) > 10
        assert is_regular[group].mean() > 0.6
    assert fine[is_regular].max() < 1e-5


@pytest.mark.parametrize("integrator", ["hybrid", "hermite"])
def test_default_settings_follow_ias15_and_report_the_true_energy(integrator):
    start = drawn(200)
    simulation = finished(gravity(start, 0.5, gravity={"integrator": integrator}))
    end, row = rows_of(simulation), simulation.diagnostics()
    assert np.median(misses(end, ias15(start, 0.5))) < 1e-4
    assert abs(row["energy_error"]) < 3e-5
    assert row["total_energy"] == pytest.approx(energy(end), rel=1e-6)


def test_surveys_find_the_true_energy_where_the_steps_between_take_the_tree():
    simulation = started(gravity({"stars": sphere(8200)}, 1, gravity={"energy_tolerance": 2e-6}))

    def miss():
        return abs(simulation.diagnostics()["total_energy"] / energy(rows_of(simulation)) - 1)

    assert miss() < 2e-7
    simulation.step(2)
    assert abs(simulation.diagnostics()["energy_error"]) > 2e-6
    simulation.step(6)  # to the first survey, where escapers and deaths are booked
    assert miss() < 2e-7
    simulation.advance_to(simulation.time + 0.01)
    assert miss() < 2e-7
    assert not simulation._model.results()["energy_tolerance_exceeded"]


def test_leapfrog_converges_on_softened_ias15_at_second_order(device):
    start = drawn(100)
    deck = gravity(start, 0.5, gravity={"integrator": "leapfrog", "softening": 0.1})
    expected = ias15(start, 0.5, softening=0.1)
    coarse, fine = (
        np.median(misses(rows_of(finished(with_dt(deck, dt), device)), expected)) for dt in (0.02, 0.01)
    )
    assert coarse / fine == pytest.approx(4, rel=0.1)
    assert np.median(misses(rows_of(finished(deck, device)), expected)) < 1e-3


@pytest.mark.parametrize("kepler_drift", [True, False])
def test_a_nearly_radial_binary_in_a_cluster_keeps_its_energy_for_a_thousand_orbits(kepler_drift):
    start, axis = drawn(256), 1e-5
    inner = np.linalg.norm(start[:, 1:4], axis=1).argmin()
    start = np.concatenate(
        [binary((1 / 512, 1 / 512), axis, 0.9999, start[inner, 1:]), np.delete(start, inner, 0)]
    )
    deck = gravity(start, 2000 * np.pi * np.sqrt(256 * axis**3), gravity={"kepler_drift": kepler_drift})
    simulation = finished(with_dt(deck, 1.1e-4))
    end = rows_of(simulation)
    assert orbit(end, 0, 1)[0] == pytest.approx(orbit(start, 0, 1)[0], rel=1e-9)
    assert orbit(end, 0, 1)[1] == pytest.approx(0.9999, abs=1e-7)
    assert energy(end) == pytest.approx(energy(start), rel=1e-8)


def test_a_hard_binary_and_a_planet_keep_their_sizes_under_kicks_that_they_outrun():
    start = drawn(128)
    inner = np.linalg.norm(start[:, 1:4], axis=1).argsort()
    pair = binary((0.006, 0.002), 1e-4, 0.7, start[inner[0], 1:])
    host = binary((1 / 128, 0), 1e-4, 0.3, start[inner[1], 1:])
    end = rows_of(finished(gravity(np.concatenate([pair, host, start[inner[2:]]]), 3)))
    assert orbit(end, 0, 1)[0] == pytest.approx(1e-4, rel=1e-6)
    assert orbit(end, 2, 3)[0] == pytest.approx(1e-4, rel=1e-6)


@pytest.mark.parametrize("mass", [1e-3, 0])
@pytest.mark.parametrize("aim", [0, 1e-3, 4e-3])
def test_an_encounter_with_a_binary_far_from_the_origin_follows_ias15(aim, mass):
    """The intruder crosses the changeover, is taken into the binary's clump, and leaves both again."""
    centre = np.array([30, 0, 0, 0, 1, 0])
    intruder = [mass, *(centre + np.array([-0.06, aim, 3e-4, 2, 0, 0]))]
    start = np.vstack([binary((2e-3, 1e-3), 1e-3, 0.4, centre), intruder])
    settings = {"changeover_radius": 0.04, "slow_down": "off", "eta": 0.01}
    end = rows_of(finished(with_dt(gravity(start, 0.06, gravity=settings), 5e-5)))
    assert misses(end, ias15(start, 0.06)).max() < 1e-5


def test_passages_that_are_under_way_at_the_start_and_the_end_leave_little_error():
    """One star begins in the changeover of another and ends in that of a third."""
    start = np.array(
        [[1e-5, 0, 0, 0, 1, 0, 0], [1e-5, -0.05, 0.02, 0, 0, 0, 0], [1e-5, 1.06, 0, 0.02, 0, 0, 0]]
    )
    end = rows_of(finished(with_dt(gravity(start, 1, gravity={"changeover_radius": 0.1}), 0.01)))
    expected = ias15(start, 1)
    changes = np.linalg.norm((expected - start)[1:, 4:], axis=1)
    assert (np.linalg.norm((end - expected)[1:, 4:], axis=1) < 2e-4 * changes).all()


def test_a_dense_core_shrinks_the_radius_at_once_but_a_chance_clump_does_not():
    def revised(radius, number_density, mass=1e-3):
        control, still = Control(), np.zeros(3)
        for size, density in ((0.1, 1e4), (radius, number_density)):
            control.revise(Core(still, still, size, mass * density, 1.0, density), 1000, 1e-3, 0.0, None)
            control.note_step(1e4, 1e6, 1000)
        return control

    usual, clump, dense = revised(0.1, 1e4), revised(0.02, 16e4), revised(0.05, 16e4)
    assert (clump.radius, clump.dt) == (usual.radius, usual.dt)
    assert max(dense.radius, revised(0.02, 16e4, mass=5e-3).radius) < usual.radius / 2
    assert dense.dt / dense.radius < 0.8 * usual.dt / usual.radius


def test_slow_down_keeps_what_a_passing_star_does_to_a_binary():
    intruder = [1e-2, -0.05, 2e-3, 3e-3, 1, 0, 0]
    start = np.vstack([binary((1e-3, 1e-3), 2e-5, 0.5), intruder])
    simulation = finished(with_dt(gravity(start, 0.1, gravity={"changeover_radius": 0.04}), 1e-3))
    end, expected = rows_of(simulation), ias15(start, 0.1)
    assert orbit(end, 0, 1)[1] - 0.5 == pytest.approx(orbit(expected, 0, 1)[1] - 0.5, rel=0.05)
    assert misses(end, expected)[:2].max() > 1e-6, "the phase is kept, so nothing was slowed down"
    assert energy(end) == pytest.approx(energy(start), rel=1e-6)


def test_a_cold_collapse_shrinks_the_step_and_keeps_its_energy():
    simulation = started(gravity({"stars": sphere(256, virial_ratio=0.01)}))
    rows = []
    for time in np.linspace(0.1, 2, 20):
        simulation.advance_to(time)
        rows.append(simulation.diagnostics())
    assert min(row["time_step"] for row in rows) < rows[0]["time_step"] / 2
    assert max(abs(row["energy_error"]) for row in rows) < 2e-4


def test_a_dense_sheet_that_the_core_does_not_show_cannot_make_one_huge_group():
    """Its stars are so light that they have no weight in the core's density."""
    random = np.random.default_rng(1)
    light = np.column_stack(
        [np.full(600, 1e-12), 5 + 0.05 * random.normal(size=(600, 3)), np.zeros((600, 3))]
    )
    simulation = started(gravity(np.concatenate([drawn(800), light])))
    first = simulation.diagnostics()
    simulation.step()
    assert first["largest_group"] > LARGEST_GROUP >= simulation.diagnostics()["largest_group"]


def test_a_run_that_breaks_its_energy_budget_says_so(tmp_path):
    deck = with_dt(gravity({"stars": sphere(64)}, 4), 0.25)
    run = motes.run(deck, tmp_path / "run", device="cpu")
    assert run.summary["results"]["energy_tolerance_exceeded"]
    assert (tmp_path / "run/log.txt").read_text().count("beyond gravity.energy_tolerance") == 1


def test_the_budget_accounts_for_tides_formulas_deaths_kicks_and_removals(tmp_path):
    heavy = {"function": "salpeter", "min": "4 Msun", "max": "60 Msun"}
    deck = gravity(
        {"stars": sphere(100, masses=heavy, half_mass_radius="3 pc")},
        12,
        units="astro",
        tide="solar_neighbourhood",
        external={"acceleration": ["-vx / (40 Myr)", "(0.05 km/s/Myr) * sin(t / (1 Myr))", 0]},
        stellar_evolution={"neutron_star_kick": "30 km/s"},
        escapers={"remove": True},
        output={"history": {"interval": 0.5}},
    )
    run = motes.run(deck, tmp_path / "run", device="cpu")
    history = run.history
    assert history["time"].tolist() == [0.5 * each for each in range(25)]
    assert abs(history["added_energy"]).max() > abs(history["total_energy"][0])
    assert abs(history["energy_error"]).max() < 3e-4
    assert 100 - history["stars_count"][-1] == len(set(run.escapers["id"])) == len(run.escapers["id"]) > 3


def test_a_lone_star_needs_a_step_or_an_end():
    deck = gravity({"stars": listed([[1, 0, 0, 0, 0, 0, 0]])}, time={"steps": 3})
    with pytest.raises(Exception, match=r"time\.steps: fewer than two stars"):
        started(deck)


def test_forty_planets_follow_ias15_and_none_is_taken_for_an_escaper():
    planets = [binary((1, 1e-7), axis, 0.02)[1] for axis in np.geomspace(0.4, 30, 40)]
    start = np.array([[1, 0, 0, 0, 0, 0, 0], *planets])
    simulation = finished(gravity(start, 30))
    assert simulation.diagnostics()["stars_escaped"] == 0
    assert simulation.steps_taken < 1000
    assert misses(rows_of(simulation), ias15(start, 30)).max() < 0.01


def test_a_small_dense_cluster_beside_a_large_one_keeps_its_energy():
    dense = sphere(60, total_mass=0.2, virial_radius=0.03, position=[10, 0, 0])
    deck = gravity({"stars": sphere(300), "dense": dense}, 0.2)
    first, last = (energy(rows_of(each, "stars", "dense")) for each in (started(deck), finished(deck)))
    assert last == pytest.approx(first, rel=1e-3)


def test_a_cluster_within_one_changeover_radius_follows_ias15():
    start = drawn(100)
    end = rows_of(finished(gravity(start, 0.3, gravity={"changeover_radius": 200, "eta": 0.01})))
    assert np.median(misses(end, ias15(start, 0.3))) < 1e-6


def test_neither_motion_nor_binaries_hide_a_clusters_energy_error():
    stars = sphere(64, velocity=[100, 0, 0], binaries={"fraction": 0.25, "hardness": 1000})
    simulation = started(with_dt(gravity({"stars": stars}), 0.05))
    first = simulation.diagnostics()["total_energy"]
    simulation.advance_to(0.5)
    row = simulation.diagnostics()
    assert (row["total_energy"] - first) / row["energy_error"] == pytest.approx(0.25, rel=0.2)


@pytest.mark.parametrize("integrator", ["hybrid", "hermite"])
def test_a_tide_leaves_tight_orbits_round_and_turns_them_with_the_sky(integrator):
    """They are fixed among the stars, so the turning frame sees their planes go round backwards."""
    pair, host = binary((0.5, 0.5), 0.01, 0), binary((1, 0), 0.01, 0, (9, 0, 0, 0, 0, 0))
    start = np.concatenate([pair, host])[:, [0, 1, 3, 2, 4, 6, 5]]
    tide, time = {"kind": "point_mass", "omega": 0.1}, {"end": 3, "dt": 0.05}
    end = rows_of(finished(gravity(start, gravity={"integrator": integrator}, tide=tide, time=time)))
    for one in (0, 2):
        assert orbit(end, one, one + 1)[1] < 2e-4
        spin = np.cross(*(end[one, 1:] - end[one + 1, 1:]).reshape(2, 3))
        assert np.arctan2(-spin[0], -spin[1]) == pytest.approx(0.3, rel=1e-2)


def test_a_tight_stable_triple_keeps_its_orbits_without_following_them_all():
    """The run is a hundred million of its inner orbits."""
    inner = binary((0.004, 0.004), 1e-6, 0.3, binary((0.008, 0.004), 2e-5, 0.2)[0, 1:])
    start = np.concatenate([inner, binary((0.008, 0.004), 2e-5, 0.2)[1:], drawn(64)])
    end = rows_of(finished(gravity(start, 7)))
    assert orbit(end, 0, 1)[0] == pytest.approx(1e-6, rel=1e-2)
    assert energy(end[:3] - [0, 0, 0, 0, *end[:3, 4:].mean(axis=0)]) == pytest.approx(
        energy(start[:3]), rel=1e-5
    )


def test_hard_binaries_among_few_stars_are_slowed_down():
    simulation = finished(
        gravity({"stars": sphere(20, binaries={"fraction": 0.2, "semi_major_axis": 1e-6})}, 1)
    )
    assert abs(simulation.diagnostics()["energy_error"]) < 1e-8
