import shutil
from xml.etree import ElementTree

import meshio
import numpy as np
import pytest

import motes
from motes.postprocess import tokamak_history, tokamak_maps, vtu
from motes.postprocess.catalogue import Catalogue
from motes.postprocess.report import plot_run
from motes.postprocess.sampling import Elements, Sampler, Surfaces
from motes.postprocess.tokamak_run import TokamakRun
from motes.postprocess.tokamak_zonal import zonal_picture
from motes.storage.history import HistoryWriter

from support import ROOT, motes_command
from tokamak_runs import MAJOR, MARKERS, MINOR, made_snapshot, straight_angle, write_made

TIME = 0.1 * np.arange(101)


def harmonic(m, r):
    """For n = 4, at the surface where q = m / n."""
    return np.exp(-(((r - (m / 4 - 0.28) / 2.24) / 0.1) ** 2)) / (1 + abs(m - 6))


MODES = {
    0: lambda r, angle: np.sin(10 * r),
    4: lambda r, angle: 2j * sum(harmonic(m, r) * np.exp(-1j * m * angle) for m in (5, 6, 7)),
}


def history(growth_rate=0.3):
    energy = np.exp(2 * growth_rate * TIME)
    shares = {"field_energy": 1, "field_energy_n0": 0, "field_energy_n4": 1, "heat_flux": 2, "zonal_flow": 3}
    shares |= {"power": 2 * growth_rate, "weight_variance": 1e-3}
    shares |= {"marker_work": 1.125, "noise_work": 0.125, "sink_work": -0.25}
    columns = {"step": np.arange(101), "time": TIME, "phase_n0": 0 * TIME, "phase_n4": -0.6 * TIME}
    return columns | {name: share * energy for name, share in shares.items()} | {"lost_markers": 0 * TIME}


def made_run(folder, *, linear=True, rows=101, **options):
    for step in (0, 100):
        place = write_made(folder, step, MODES, linear=linear, **options)
    deck = (ROOT / "inputs/cyclone.yaml").read_text().replace("[39]", "[0, 4]")
    place.write_text(place.deck, deck.replace("linear: true", f"linear: {linear}"))
    writer, columns = HistoryWriter(place.history), history()
    for row in range(rows):
        writer.write({name: values[row].item() for name, values in columns.items()})
    writer.close()
    return place


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    return made_run(tmp_path_factory.mktemp("run"))


@pytest.fixture(scope="module")
def maps(place):
    return tokamak_maps.Maps(Catalogue(place.snapshot_files()))


@pytest.mark.parametrize("order", [1, 2, 3])
def test_sampling_is_exact_for_polynomials_of_the_order(order):
    mesh = made_snapshot(MODES, order=order)
    major, height = np.random.default_rng(0).uniform(-MINOR, MINOR, (2, 500)) + np.c_[[MAJOR, 0]]
    sample = Sampler(Elements(*mesh.nodes.T, mesh.cells, order), major, height)
    found, r = sample((mesh.nodes @ [1, 2]) ** order), np.hypot(major - MAJOR, height) / MINOR
    inside = (r > 0.3) & (r < 0.79)
    np.testing.assert_allclose(found[inside], (major + 2 * height)[inside] ** order, rtol=1e-10)
    assert np.isnan(found[(r < 0.29) | (r > 0.8)]).all()


def test_harmonics_are_those_of_the_straight_field_line_angle(maps):
    numbers, factors = maps.surfaces.harmonics(maps.mesh.potential[1])
    radii = maps.surfaces.radii
    assert radii[0] < 0.32 and radii[-1] > 0.78
    expected = 2j * harmonic(numbers, radii[:, None]) * np.isin(numbers, (5, 6, 7))
    np.testing.assert_allclose(factors, expected, atol=2e-3)


def test_the_flux_surface_average_is_over_volume(maps):
    """Between concentric circles the volume goes as R d theta, so the mean of R is R0 + r² / 2 R0."""
    major = maps.mesh.nodes[:, 0]
    shift = maps.surfaces.average(major, major) - MAJOR
    np.testing.assert_allclose(shift, (MINOR * maps.surfaces.radii) ** 2 / (2 * MAJOR), rtol=1e-3)


def test_surfaces_end_where_field_lines_open(maps):
    mesh = maps.mesh
    partly = Surfaces(mesh.radius, np.where(mesh.radius < 0.61, mesh.angle, np.nan), mesh.cells, 3)
    assert 0.57 < partly.radii[-1] < 0.6 and np.isfinite(partly(mesh.radius)).all()
    assert not len(Surfaces(mesh.radius, mesh.angle * np.nan, mesh.cells, 3).radii)


def test_the_map_has_each_value_in_its_place(maps):
    [image] = tokamak_maps.potential_picture(maps).figure.axes[0].images
    left, right, bottom, top = image.get_extent()
    pixels = image.get_array()
    for r, theta in ((0.5, 0.0), (0.6, 0.3), (0.45, -2.0)):
        row = (r * np.sin(theta) - bottom) / (top - bottom) * pixels.shape[0]
        column = (MAJOR / MINOR + r * np.cos(theta) - left) / (right - left) * pixels.shape[1]
        angle = straight_angle(r, theta)
        expected = MODES[0](r, angle) + 2 * MODES[4](r, angle).real
        assert pixels[int(row), int(column)] == pytest.approx(expected, abs=0.08)
    assert image.origin == "lower"


def test_harmonics_peak_at_their_ticks(maps):
    lines = tokamak_maps.harmonics_picture(maps, 4).figure.axes[2].lines
    rational = [(m / 4 - 0.28) / 2.24 for m in (5, 6, 7)]
    assert [line.get_xdata()[line.get_ydata().argmax()] for line in lines[::2]] == pytest.approx(
        rational, abs=0.01
    )
    assert [line.get_xdata()[0] for line in lines[1::2]] == pytest.approx(rational)


def test_the_zonal_flow_is_the_slope_per_gyroradius(maps):
    axes = zonal_picture(TokamakRun(history(), {}, (0, 4), linear=True), maps).figure.axes[1]
    r, flow = axes.lines[0].get_data()
    np.testing.assert_allclose(flow[1:-1], 10 * np.cos(10 * r[1:-1]) / MINOR, atol=1e-3)


def test_the_fit_lies_on_the_energy():
    axes = tokamak_history.energy_picture(TokamakRun(history(), {}, (4,), linear=True)).figure.axes[0]
    time, fitted = axes.lines[-1].get_data()
    assert (time[0], time[-1]) == pytest.approx((6, 10))
    np.testing.assert_allclose(fitted, np.exp(0.6 * time))


def test_the_summary_has_the_last_word_only_on_a_run_that_has_ended():
    mode = {"n": 4, "growth_rate": 0.2, "frequency": 0.5, "direction": "electron", "window": [6, 10]}
    mode |= {"growth_rate_error": None, "frequency_error": 0.0101, "settled": False}
    ended, going = (
        TokamakRun(
            history(), {"status": status, "step": 100, "results": {"modes": [mode]}}, (4,), True
        ).facts()
        for status in ("finished", "running")
    )
    assert ended["Mode n = 4"] == (
        "growth rate 0.200, frequency 0.500 ± 0.011 in the electron direction, over t = 6 to 10; not settled"
    )
    assert going["Mode n = 4"].startswith(
        "growth rate 0.300 ± 0.001, frequency 0.600 ± 0.001 in the electron"
    )


def test_a_closed_balance_leaves_nothing_over():
    columns = history()
    columns["sink_work"][-1] += 0.1 * columns["field_energy"][-1]
    axes = tokamak_history.power_picture(TokamakRun(columns, {}, (0, 4), linear=False)).figure.axes[1]
    np.testing.assert_allclose(axes.lines[0].get_ydata(), [0] * 100 + [-0.1], atol=1e-12)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("linear", "rows"),
    [
        (True, 101),
        *(
            pytest.param(*case, marks=pytest.mark.validation)
            for case in [(False, 101), (True, 1), (False, 1)]
        ),
    ],
)
def test_a_report_has_every_picture(tmp_path, linear, rows):
    *pictures, report = plot_run(made_run(tmp_path, linear=linear, rows=rows, shape=(4, 24)).path)
    names = ["energy", "phi", "harmonics_n4", "heat_flux", "zonal_flow", "power_balance", "mesh"]
    assert [path.stem for path in pictures] == names
    assert ("growth rate 0.300 ±" in report.read_text()) == (linear and rows > 1)


@pytest.mark.parametrize(
    ("order", "cell_type"), [(1, "triangle"), (2, "triangle6"), (3, "VTK_LAGRANGE_TRIANGLE")]
)
def test_the_export_holds_the_field_and_the_markers(tmp_path, order, cell_type):
    place = write_made(tmp_path, 7, MODES, order=order)
    section, markers, _ = vtu.export_run(place.path)
    grid, phi = meshio.read(section), motes.open_run(tmp_path).field("phi")
    np.testing.assert_array_equal(grid.cells_dict[cell_type], phi.cells)
    np.testing.assert_array_equal(grid.points.T[[0, 2]], phi.coordinates)
    np.testing.assert_array_equal(grid.point_data["phi"], phi.values)
    np.testing.assert_array_equal(grid.point_data["phi_im_n4"], phi.modes[4].imag)
    cloud = meshio.read(markers)
    (x, y, z), ids = cloud.points.T, cloud.point_data["id"]
    found = np.hypot(x, y), np.arctan2(y, x), z, cloud.point_data["mu"]
    np.testing.assert_allclose(found, [MARKERS[name][ids] for name in ("R", "phi", "Z", "mu")])


def test_the_command_lists_times_and_a_resume_drops_later_files(place, tmp_path):
    copy = type(place)(shutil.copytree(place.path, tmp_path / "run"))
    (copy.snapshots / "step_50.h5").write_text("cut short")
    assert "step_50.h5 cannot be read" in motes_command("export", copy.path, "--to", "vtu", status=2).stderr
    listed = [
        (float(s.get("timestep")), s.get("file")) for s in ElementTree.parse(copy.vtu_index).iter("DataSet")
    ]
    assert listed == [
        (step / 10, f"step_{step}.{part}.vtu") for step in (0, 100) for part in ("mesh", "ions")
    ]
    (copy.vtu / "mine.vtu").touch()
    copy.discard_after(0)
    assert sorted(path.name for path in copy.vtu.iterdir()) == [
        "mine.vtu",
        "step_0.ions.vtu",
        "step_0.mesh.vtu",
    ]
    copy.clear()
    assert [path.name for path in copy.vtu.iterdir()] == ["mine.vtu"]


def test_a_plasma_is_not_exported(make_run):
    run = make_run([4])
    run.add_snapshot(0, {"rho": 1})
    with pytest.raises(motes.InputError, match="Only runs of the gyrokinetic and gravity models"):
        list(vtu.export_run(run.path))
    assert not run.vtu.exists()
