"""Snapshots of bodies, judged by openPMD's own tools, and their export, judged by pynbody."""

from pathlib import Path

import h5py
import numpy as np
import pytest

import motes
from motes.comm.communicator import world
from motes.deck.load import load_deck
from motes.particles.bodies import FINE, MASS, Bodies, new_rows
from motes.postprocess import openpmd, vtu
from motes.postprocess.gadget import export_run
from motes.solver.gravity.snapshot import snapshot
from motes.storage.snapshot import write_snapshot

from support import motes_command, on_ranks

PARSEC, SUN, MEGAYEAR = 3.0856775815e16, 1.98841e30, 3.15576e13
STEP, TIME = 7, 2.5
GROUPS = {"stars": slice(0, 5), "empty": slice(5, 5), "mixed": slice(5, 9)}
MASSES = np.array([1, 2, 3, 4, 5, 0, 6, 0, 0.0])
POSITIONS, VELOCITIES = np.random.default_rng(0).normal(size=(2, 9, 3))


def write_runs(folder):
    ranks = world()
    for name in ("astro", "henon"):
        groups = {group: {"table": [[1, 0, 0, 0, 0, 0, 0]]} for group in GROUPS}
        deck = load_deck({"model": "gravity", "units": name, "bodies": groups, "time": {"end": TIME}})
        units, numbers = deck.unit_system, [0] * 5 + [2] * 4
        rows = new_rows(range(9), numbers, units.G * MASSES, POSITIONS / 2, units.speed * VELOCITIES)
        rows[:, FINE : FINE + 3] = POSITIONS / 2
        own = np.split(rows[[8, 3, 0, 6, 5, 1, 7, 4, 2]], [4, 4][: ranks.size - 1])[ranks.rank]
        stars, tracers = Bodies(own[own[:, MASS] > 0]), Bodies(own[own[:, MASS] == 0])
        write_snapshot(
            ranks, Path(folder, name), STEP, TIME, 0.1, snapshot(deck, ranks, stars, tracers, GROUPS)
        )


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    on_ranks(3, write_runs, str(folder))
    return folder


@pytest.fixture
def own_run(tmp_path):
    write_runs(tmp_path)
    return tmp_path / "astro"


def test_the_validator_misses_only_the_author(runs, capsys):
    from openpmd_validator.check_h5 import check_file

    for name in ("astro", "henon"):
        found = check_file(str(runs / name / f"snapshots/step_{STEP}.h5"))
        report = capsys.readouterr().out
        assert tuple(found) == (0, 1) and "author" in report, report


def test_the_viewer_reads_them_in_si(runs):
    from openpmd_viewer import OpenPMDTimeSeries

    series = OpenPMDTimeSeries(str(runs / "astro/snapshots"), backend="h5py")
    ids, *found = series.get_particle(["id", "y", "velocity/z", "mass"], "stars", iteration=STEP)
    expected = [PARSEC * POSITIONS[ids, 1], 1000 * VELOCITIES[ids, 2], SUN * MASSES[ids]]
    np.testing.assert_allclose(found, expected, rtol=1e-6)
    assert (sorted(ids), series.t) == ([0, 1, 2, 3, 4], pytest.approx([TIME * MEGAYEAR]))


def test_each_patch_holds_its_rows(runs):
    with h5py.File(runs / f"henon/snapshots/step_{STEP}.h5") as file:
        stars = file[f"data/{STEP}/particles/stars"]
        patches = stars["particlePatches"]
        assert patches["numParticles"][:].tolist() == [2, 0, 3]
        for axis in "xyz":
            lower, extent = (np.repeat(patches[name][axis], [2, 0, 3]) for name in ("offset", "extent"))
            assert np.all((lower <= stars["position"][axis]) & (stars["position"][axis] < lower + extent))


@pytest.mark.parametrize("units", ["astro", "henon"])
def test_a_run_gives_them_by_id_in_the_units_of_the_deck(runs, units):
    run = motes.open_run(runs / units)
    assert run.times == [TIME]
    for group, rows in GROUPS.items():
        found = np.array(list(run.particles(group).values())).T
        expected = np.c_[POSITIONS, VELOCITIES, MASSES, range(9)][rows]
        np.testing.assert_allclose(found, expected, rtol=4e-16)


def test_each_group_with_bodies_is_a_cloud_of_points_for_paraview(own_run):
    import meshio

    *clouds, _ = vtu.export_run(own_run)
    assert [path.name for path in clouds] == ["step_7.mixed.vtu", "step_7.stars.vtu"]
    cloud = meshio.read(clouds[0])
    found = np.c_[cloud.points, cloud.point_data["velocity"], cloud.point_data["mass"]]
    np.testing.assert_allclose(
        found, np.c_[POSITIONS, VELOCITIES, MASSES][cloud.point_data["id"]], rtol=4e-16
    )


def loaded_by_pynbody(run):
    import pynbody

    [path] = export_run(run)
    return pynbody.load(path)


@pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
def test_pynbody_reads_the_export_with_its_units_and_time(runs, monkeypatch):
    monkeypatch.setattr(openpmd, "_ROWS_PER_CHUNK", 3)
    bodies = loaded_by_pynbody(runs / "astro")
    assert (sorted(bodies.star["iord"]), sorted(bodies.dm["iord"])) == ([0, 1, 2, 3, 4, 6], [5, 7, 8])
    ids = np.array(bodies["iord"])
    np.testing.assert_allclose(bodies["pos"].in_units("pc"), POSITIONS[ids], rtol=1e-6)
    np.testing.assert_allclose(bodies["vel"].in_units("km s^-1"), VELOCITIES[ids], rtol=1e-12)
    np.testing.assert_allclose(bodies["mass"].in_units("kg"), SUN * MASSES[ids], rtol=1e-6)
    assert bodies.properties["time"].in_units("s") == pytest.approx(TIME * MEGAYEAR, rel=1e-4)
    with h5py.File(bodies.filename) as file:
        assert file["Header"].attrs["Time"] * PARSEC / 1000 == pytest.approx(TIME * MEGAYEAR)


def test_henon_numbers_stay_as_they_are_in_units_that_keep_g_at_1(runs):
    import pynbody

    bodies = loaded_by_pynbody(runs / "henon")
    ids = np.array(bodies["iord"])
    np.testing.assert_array_equal(np.c_[bodies["pos"], bodies["mass"]], np.c_[POSITIONS, MASSES][ids])
    unit_of_g = bodies["pos"].units * bodies["vel"].units ** 2 / bodies["mass"].units
    assert pynbody.units.G.ratio(unit_of_g) == pytest.approx(1, rel=1e-3)


def test_the_command_exports_what_is_sound_and_names_what_is_not(own_run):
    assert (
        motes_command("export", own_run, "--to", "gadget").stdout == f"Wrote {own_run}/gadget/step_7.hdf5\n"
    )
    (own_run / "gadget/step_7.hdf5").unlink()
    (own_run / "snapshots/step_0.h5").write_text("cut short")
    assert "step_0.h5 cannot be read" in motes_command("export", own_run, "--to", "gadget", status=2).stderr
    assert [path.name for path in (own_run / "gadget").iterdir()] == ["step_7.hdf5"]
    assert "gadget" in motes_command("export", own_run, "--to", "fits", status=2).stderr


def test_an_export_with_nothing_to_read_or_nowhere_to_write_is_refused(own_run):
    (own_run / "gadget").touch()
    with pytest.raises(motes.InputError, match="cannot be written in"):
        list(export_run(own_run))
    (own_run / "snapshots/step_7.h5").rename(own_run / "log.txt")
    with pytest.raises(motes.InputError, match="has no snapshots"):
        list(export_run(own_run))
