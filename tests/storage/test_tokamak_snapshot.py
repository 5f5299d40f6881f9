"""Gyrokinetic snapshots, judged by openPMD's own tools."""

import numpy as np
import pytest

import motes

from support import on_ranks
from tokamak_runs import MARKERS, MINOR, made_snapshot, write_made

MODES = {0: lambda r, angle: r, 4: lambda r, angle: r**2 * np.exp(-5j * angle)}


def write(folder):
    write_made(folder, 3, MODES, linear=False)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    on_ranks(2, write, str(folder))
    return folder


def test_the_validator_misses_only_the_author(folder, tmp_path, capsys):
    from openpmd_validator.check_h5 import check_file

    bare = write_made(tmp_path, 3, MODES, markers=False).path
    for run in (folder, bare):
        found = check_file(str(run / "snapshots/step_3.h5"))
        report = capsys.readouterr().out
        assert tuple(found) == (0, 1) and "author" in report, report


def test_the_viewer_reads_the_markers(folder):
    from openpmd_viewer import OpenPMDTimeSeries

    series = OpenPMDTimeSeries(str(folder / "snapshots"), backend="h5py")
    ids, *found = series.get_particle(["id", "z", "mu"], "ions", iteration=3)
    np.testing.assert_array_equal(found, [MARKERS["Z"][ids], MARKERS["mu"][ids]])


def test_a_run_gives_the_markers_by_id(folder):
    found = motes.open_run(folder).particles("ions")
    assert found.keys() == MARKERS.keys()
    for name, values in MARKERS.items():
        np.testing.assert_array_equal(found[name], values)


def test_the_real_field_has_the_conjugate_modes(folder):
    phi = motes.open_run(folder).field("phi")
    r, angle = phi.radius, phi.angle
    assert (list(phi.modes), phi.time) == ([0, 4], pytest.approx(0.3))
    np.testing.assert_array_equal(np.transpose(phi.coordinates), made_snapshot(MODES).nodes)
    np.testing.assert_allclose(phi.values, r + 2 * r**2 * np.cos(5 * angle), atol=1e-14)
    np.testing.assert_allclose(phi.at(0.2), r + 2 * r**2 * np.cos(0.8 - 5 * angle), atol=1e-14)


@pytest.mark.parametrize("order", [1, 2, 3])
def test_flat_triangles_tile_the_elements(tmp_path, order):
    write_made(tmp_path, 0, MODES, order=order)
    phi = motes.open_run(tmp_path).field("phi")
    a, b, c = (phi.coordinates[0] + 1j * phi.coordinates[1])[phi.triangles.T]
    areas = ((b - a).conj() * (c - a)).imag / 2
    assert areas.min() > 0 and len(np.unique(np.sort(phi.triangles), axis=0)) == order**2 * len(phi.cells)
    assert areas.sum() == pytest.approx(24 * np.sin(np.pi / 24) * MINOR**2 * (0.8**2 - 0.3**2))


def test_what_was_not_written_is_named(tmp_path):
    write_made(tmp_path, 0, MODES, potential=False)
    with pytest.raises(motes.InputError, match="has no field 'phi'"):
        motes.open_run(tmp_path).field("phi")
