import numpy as np
import pytest

from motes.postprocess.plasma_accounts import accounts_picture, wall_charges, wall_currents_picture
from motes.postprocess.plasma_history import conservation_picture, energy_picture
from motes.postprocess.run import open_run
from motes.postprocess.scales import prefixed_scale, time_labels


def history_of(make_run, rows, **columns):
    made = make_run((4,))
    made.add_history(rows, **columns)
    return open_run(made.path).history


@pytest.mark.parametrize(
    ("values", "unit", "text"),
    [
        ([1e-7, -2.5e-6], "m", "2.5 µm"),
        ([3e11, np.nan, np.inf], "V/m", "300 GV/m"),
        ([0.0], "T", "0 T"),
        ([4e-25], "J", "400 10⁻²⁷ J"),
    ],
)
def test_prefixes(values, unit, text):
    assert prefixed_scale(unit, values).text(np.abs(np.ma.masked_invalid(values)).max()) == text


def test_close_times_are_told_apart():
    assert time_labels([1.0001e-9, 1.0002e-9]) == ["t = 1.0001 ns", "t = 1.0002 ns"]


@pytest.mark.parametrize(("dimension", "unit"), [(1, "J/m²"), (2, "J/m"), (3, "J")])
def test_energies_are_drawn_in_the_units_of_their_axes(make_run, dimension, unit):
    history = history_of(make_run, 3, electric_energy=1e-6, magnetic_energy=[0, 2e-6, 8e-6])
    _, linear, logarithmic = energy_picture(history, dimension).figure.axes
    assert (linear.get_xlabel(), linear.get_ylabel()) == ("$t$ (fs)", f"energy (µ{unit})")
    np.testing.assert_allclose(linear.lines[1].get_xydata(), [[0, 0], [2, 2], [4, 8]])
    assert [text.get_text() for text in linear.get_legend().get_texts()] == ["electric", "magnetic"]
    assert (logarithmic.get_yscale(), logarithmic.get_ylabel()) == ("log", f"energy ({unit})")
    np.testing.assert_allclose(logarithmic.lines[1].get_ydata(), [np.nan, 2e-6, 8e-6])


@pytest.mark.parametrize(
    ("total", "label"), [([2, 2 + 6e-6], r"$(W - W_0)\,/\,W_0$ (10⁻⁶)"), ([0, 3e-3], "$W - W_0$ (mJ)")]
)
def test_drift_is_relative_unless_the_run_began_with_no_energy(make_run, total, label):
    axes, _ = conservation_picture(history_of(make_run, 2, total_energy=total), 3).figure.axes
    assert axes.get_ylabel() == label
    assert axes.lines[0].get_ydata() == pytest.approx([0, 3])


def test_a_single_row_shows_as_a_marker(make_run):
    axes = energy_picture(history_of(make_run, 1), 1).figure.axes[0]
    assert {line.get_marker() for line in axes.lines} == {"o"}


def test_accounts_and_wall_currents_show_what_the_history_holds():
    time = np.arange(5) * 1e-9
    history = {
        "time": time,
        "total_energy": 7 + 2e9 * time,
        "electrode_work": 5e9 * time,
        "lost_energy": 3e9 * time,
        "injected_energy": 0 * time,
        "e_lost_charge_x_upper": -40 * time,
        "e_lost_charge_x_lower": 0 * time,
    }
    [axes] = accounts_picture(history, 1).figure.axes
    assert [line.get_ydata()[-1] for line in axes.lines] == pytest.approx([20, -12, 8, 8])
    [axes] = wall_currents_picture(history, 1, wall_charges(history, ["e"])).figure.axes
    assert (axes.get_title(), axes.get_ylabel()) == ("x_upper", "current (A/m²)")
    assert axes.lines[0].get_ydata() == pytest.approx([40] * 4)
