import math

import numpy as np
import pytest
from scipy.constants import epsilon_0, mu_0

from motes.postprocess import spectra
from motes.postprocess.plasma_spectra import energy_spectrum, field_spectrum_picture


def energy_in(spectrum):
    return spectrum.density * np.diff(spectrum.edges)


@pytest.mark.parametrize("cells", [(1,), (2,), (9,), (4000,), (8, 5), (7, 6), (6, 1), (5, 1, 4), (4, 5, 7)])
@pytest.mark.parametrize(("record", "factor"), [("E", epsilon_0 / 2), ("B", 0.5 / mu_0)])
def test_parseval(make_run, cells, record, factor):
    made = make_run(cells)
    values = 0.7 + np.random.default_rng(1).normal(size=(3, *cells))
    made.add_snapshot(0, {record + axis: each for axis, each in zip("xyz", values, strict=True)})
    spectrum = energy_spectrum(made.catalogue(), record, 0)
    energy = factor * np.sum(values**2) * math.prod(made.spacing)
    assert (spectrum.uniform + energy_in(spectrum).sum()) / energy == pytest.approx(1, rel=1e-12)


@pytest.mark.parametrize("shape", [(32, 16), (32, 15)])
def test_each_wave_has_its_energy_in_its_own_shell(make_run, shape):
    made = make_run(shape, spacing=(1e-6, 32e-6 / shape[1]))
    x, y = np.ix_(*(2 * np.pi * np.arange(cells) / cells for cells in shape))
    made.add_snapshot(0, {"Bz": 10 + 2 * np.cos(3 * x - 4 * y) + np.sin(2 * x) + 3 * np.cos(7 * y)})
    spectrum = energy_spectrum(made.catalogue(), "B", 0)
    unit = 32e-6**2 / (2 * mu_0)
    expected = np.zeros(len(spectrum.density))
    expected[[1, 4, 6]] = 0.5, 2, 4.5
    assert energy_in(spectrum) / unit == pytest.approx(expected, abs=1e-12)
    assert spectrum.edges[[4, 5]] == pytest.approx(np.array([4.5, 5.5]) * 2 * np.pi / 32e-6)
    assert spectrum.uniform / unit == pytest.approx(100)


def test_the_curve_integrates_to_the_energy_in_the_units_of_its_axes(make_run):
    made = make_run((32,))
    made.add_snapshot(0, {"By": 4 * np.sin(2 * np.pi * 3 * np.arange(32) / 32)})
    [axes] = field_spectrum_picture(made.catalogue(), "B").figure.axes
    k, density = axes.lines[0].get_data()
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("$|k|$ (rad/µm)", "$dW/dk$ (J/m² per rad/µm)")
    assert k[np.nanargmax(density)] == pytest.approx(2 * np.pi * 3 / 32)
    assert np.nansum(density) * (k[1] - k[0]) == pytest.approx(8 / (2 * mu_0) * 32e-6)


def test_a_huge_field_gets_the_spectrum_of_its_centre_and_says_so(make_run, monkeypatch):
    monkeypatch.setattr(spectra, "_MAX_CELLS", 32 * 32 * 4)
    made = make_run((100, 32, 4), spacing=(1e-6,) * 3)
    wave = 50 + np.sin(2 * np.pi * 17 * np.arange(100) / 100)
    made.add_snapshot(0, {"Bz": wave[:, None, None]})
    spectrum = energy_spectrum(made.catalogue(), "B", 0)
    assert spectrum.cells == (32, 32, 4)
    energy = energy_in(spectrum)
    in_block = np.sum(wave[34:66] ** 2) * 32 * 4 * 1e-18 / (2 * mu_0)
    assert (spectrum.uniform + energy.sum()) / in_block == pytest.approx(1, rel=1e-12)
    assert energy[2:8].sum() > 0.995 * energy.sum()  # 5.44 waves in the block, and little leaks
    [axes] = field_spectrum_picture(made.catalogue(), "B").figure.axes
    assert "central 32 × 32 × 4 cells" in axes.get_title()


def test_the_labels_of_a_short_range_of_wavenumbers_keep_apart(make_run):
    made = make_run((24,))
    made.add_snapshot(0, {"By": np.arange(24)})
    figure = field_spectrum_picture(made.catalogue(), "B").figure
    figure.draw_without_rendering()
    labels = figure.axes[0].get_xticklabels(which="both")
    boxes = [label.get_window_extent() for label in labels if label.get_text()]
    assert len(boxes) > 2
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)


@pytest.mark.parametrize("other", ["periodic", "conductor"])
def test_a_field_between_walls_is_not_taken_for_periodic(make_run, other):
    made = make_run((16, 16), spacing=(1e-6, 1e-6), walls=(other, "conductor"))
    x, y = np.ix_(*[np.pi * (np.arange(16) + 0.5) / 16] * 2)
    made.add_snapshot(0, {"Bz": 2 * np.cos(y) + 4 * np.cos(4 * x) * np.cos(3 * y)})
    spectrum = energy_spectrum(made.catalogue(), "B", 0)
    expected = np.zeros(len(spectrum.density))
    expected[[0, 4]] = 2, 4
    assert energy_in(spectrum) * 2 * mu_0 / 16e-6**2 == pytest.approx(expected, abs=1e-12)
