import shutil
import sys

import numpy as np
import pytest

from motes.deck.errors import InputError
from motes.postprocess.field import field_unit, split_field_name
from motes.postprocess.gadget import export_run
from motes.postprocess.run import open_run

from support import ROOT, launch


def test_field_names():
    assert split_field_name("Bx") == ("B", "x")
    assert split_field_name("rho") == ("rho", "")
    assert [field_unit(name) for name in ("E", "B", "J", "rho")] == ["V/m", "T", "A/m²", "C/m³"]
    for name in ("B", "bx", "rhox", ""):
        with pytest.raises(InputError, match=r"Ex, Ey, .*Jz, rho"):
            split_field_name(name)
    with pytest.raises(InputError, match="E, B, J, rho"):
        field_unit("Ex")


@pytest.mark.parametrize("cells", [(5,), (5, 4), (5, 4, 3), (5, 1, 3)])
def test_a_field_comes_back_with_its_places_and_time(make_run, cells):
    made = make_run(cells)
    values = np.random.default_rng(0).normal(size=cells)
    made.add_snapshot(2, {"Jx": values, "Bx": 2 * values, "rho": 3 * values})
    made.add_snapshot(10, {"Jx": -values})
    run = open_run(str(made.path))
    assert run.steps == [2, 10]
    assert np.array_equal(run.field("Jx").values, -values)

    for name, factor, time, unit, first in [
        ("Jx", 1, 3e-15, "A/m²", (-3.5, 0, 6)),
        ("Bx", 2, 4e-15, "T", (-4, 1, 7.5)),
        ("rho", 3, 4e-15, "C/m³", (-4, 0, 6)),
    ]:
        field = run.field(name, step=2)
        assert (field.name, field.unit) == (name, unit)
        assert field.time / time == pytest.approx(1)
        assert np.array_equal(field.values, factor * values)
        assert len(field.coordinates) == len(cells)
        for axis, places in enumerate(field.coordinates):
            assert places * 1e6 == pytest.approx(first[axis] + (axis + 1) * np.arange(cells[axis]))


def test_particles_come_back_in_double_precision_with_exact_ids(make_run):
    made = make_run((4, 4), dtype=np.float32)
    columns = {"x": [1e-6, -2e-6], "y": [3e-6, 4e-6], "px": [1e-25, 2e-25], "py": [3e-25, 4e-25]}
    columns |= {"pz": [5e-25, 6e-25], "weight": [7.0, 8.0], "id": [2**62 + 1, 5]}
    made.add_snapshot(0, species={"electrons": columns, "none": {"x": []}})
    run = open_run(made.path)
    particles = run.particles("electrons")
    assert list(particles) == list(columns)
    assert particles.pop("id").tolist() == columns["id"]
    for name, values in particles.items():
        # The square of such a momentum is zero in single precision.
        np.testing.assert_allclose(values**2, np.square(columns[name]), rtol=1e-6)
    assert {len(values) for values in run.particles("none").values()} == {0}


def test_errors_list_what_there_is(make_run):
    made = make_run((4,))
    with pytest.raises(InputError, match="has no snapshots"):
        open_run(made.path).field("Ex")
    made.add_snapshot(0, {"Bx": 1}, {"ions": {"x": [0]}})
    made.add_snapshot(20, {"rho": 1}, {"beam": {"x": [0]}})
    run = open_run(made.path)
    assert run.species == ["beam", "ions"]
    with pytest.raises(InputError, match=r"step 5\. Its steps: 0, 20"):
        run.field("Bx", 5)
    with pytest.raises(InputError, match=r"no field 'Ex'\. Its fields: Bx, By, Bz"):
        run.field("Ex", 0)
    with pytest.raises(InputError, match=r"no species 'ions'\. Its species: beam"):
        run.particles("ions")


def test_history_and_summary(make_run):
    made = make_run((4,))
    run = open_run(made.path)
    assert (run.history, run.summary, run.steps, run.species) == ({}, {}, [], [])
    made.add_history(3, kinetic_energy=[1, 2, np.nan])
    made.write_summary({"status": "running"})
    run = open_run(made.path)
    np.testing.assert_array_equal(run.history["kinetic_energy"], [1, 2, np.nan])
    assert run.summary == {"status": "running"}


def test_a_run_survives_a_change_of_directory(make_run, monkeypatch):
    made = make_run((4,))
    made.add_snapshot(0, {"rho": 2})
    monkeypatch.chdir(made.path.parent)
    run = open_run(made.path.name)
    monkeypatch.chdir(made.snapshots)
    assert run.field("rho").values.tolist() == [2] * 4


def test_what_is_no_run_directory_is_refused(tmp_path):
    (tmp_path / "file").touch()
    for name, reason in [("absent", "it does not exist"), ("file", "it is a file"), (".", "it has no deck")]:
        with pytest.raises(InputError, match=f"not a run directory: {reason}"):
            open_run(tmp_path / name)


def test_a_damaged_snapshot_is_named(make_run):
    made = make_run((4,))
    path = made.add_snapshot(7, {"rho": 1})
    path.write_bytes(path.read_bytes()[:-8])
    with pytest.raises(InputError, match=r"step_7\.h5 cannot be read"):
        open_run(made.path).field("rho")


def test_heavy_libraries_are_imported_only_when_used():
    code = "import sys, motes.postprocess.report; print({'matplotlib', 'h5py', 'jinja2'} & set(sys.modules))"
    assert launch(sys.executable, "-P", "-c", code).stdout.strip() == "set()"


def test_a_plasma_has_no_bodies_to_list_or_export(make_run):
    made = make_run((4,))
    made.add_snapshot(3, {"Ex": 1.0})
    run = open_run(made.path)
    assert (run.escapers, run.orbits, run.times) == ({}, {}, [3 * made.dt])
    with pytest.raises(ValueError, match="holds a plasma"):
        list(export_run(made.path))
    assert not made.gadget.exists()


@pytest.mark.parametrize(
    ("example", "units"),
    [
        (
            "weibel",
            {"time": "s", "up_kinetic_energy": "J/m", "weight": "1/m", "Bz": "T", "a_energy_count": ""},
        ),
        (
            "diode",
            {"e_lost_charge_x_upper": "C/m²", "electrode_work": "J/m²", "energy_error": "", "phi": "V"},
        ),
        ("plummer", {"time": "", "x": "", "core_density": ""}),
        ("free_floating_planets", {"vx": "km/s", "stars_mass": "Msun", "stars_half_mass_radius": "pc"}),
        ("cyclone", {"time": "R0/v_t", "R": "rho", "field_energy_n39": "n0 T0 rho³"}),
    ],
)
def test_columns_have_the_units_of_their_model(tmp_path, example, units):
    shutil.copy(ROOT / f"inputs/{example}.yaml", tmp_path / "deck.yaml")
    run = open_run(tmp_path)
    assert {name: run.unit(name) for name in units} == units
    with pytest.raises(InputError, match="has no column 'colour'"):
        run.unit("colour")
