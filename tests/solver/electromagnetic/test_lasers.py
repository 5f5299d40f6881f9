"""Absorbing and conducting walls, and the lasers that enter through them, against optics."""

import math

import numpy as np
import pytest
from scipy import constants as si
from scipy.signal import hilbert

import motes

from support import simulate, vector

MICRON = 1e-6  # the wavelength
PERIOD = MICRON / si.c
UNIT_FIELD = si.m_e * si.c**2 * 2 * math.pi / (MICRON * si.e)  # of a0 = 1


def pulse(**keys):
    times = {"intensity_fwhm": 2 * PERIOD, "peak_time": 6 * PERIOD}
    return {"wall": "x_lower", "wavelength": MICRON, "a0": 1, **times, **keys}


def vacuum(cells, size, laser, boundaries="absorbing"):
    """`size` is in wavelengths."""
    return {
        "model": "electromagnetic",
        "grid": {"cells": cells, "size": [each * MICRON for each in size], "boundaries": boundaries},
        "time": {"end": 40 * PERIOD},
        "lasers": {"main": laser} if laser else {},
    }


def row_at(simulation, periods):
    simulation.advance_to(periods * PERIOD)
    return simulation.diagnostics()


def pulse_energy(fwhm, area=1.0):
    return si.epsilon_0 * si.c / 2 * UNIT_FIELD**2 * fwhm * math.sqrt(math.pi / (4 * math.log(2))) * area


@pytest.mark.parametrize("wall", ["x_lower", "x_upper"])
def test_a_pulse_has_its_stated_field_phase_and_hand(wall):
    laser = pulse(wall=wall, polarisation="y", ellipticity=0.5, phase="40 deg")
    simulation = simulate(vacuum([1400], [14], laser), "cpu")
    row = row_at(simulation, 13)
    inward = 1 if wall == "x_lower" else -1
    (x,) = simulation.field("Ey").coordinates
    late = simulation.time - 6 * PERIOD - (x if inward > 0 else 14 * MICRON - x) / si.c
    envelope = UNIT_FIELD * 2 ** (-2 * (late / (2 * PERIOD)) ** 2)
    phase = 2 * np.pi * late / PERIOD - math.radians(40)
    expected = [0 * x, envelope * np.cos(phase), inward * 0.5 * envelope * np.sin(phase)]
    np.testing.assert_allclose(vector(simulation, "E"), expected, atol=2e-3 * UNIT_FIELD)
    assert row["total_energy"] == pytest.approx(1.25 * pulse_energy(2 * PERIOD), rel=2e-3)
    assert row["laser_energy"] == pytest.approx(row["total_energy"], rel=1e-5)


def test_a_formula_gives_the_field_on_the_wall(device):
    shape = f"1e9 * (t / ({PERIOD} s))**2 * exp(-(t / ({PERIOD} s))**2)"
    simulation = simulate(vacuum([300], [6], {"wall": "x_lower", "E": [0, 0, shape]}), device)
    simulation.advance_to(5 * PERIOD)
    field = simulation.field("Ez")
    late = (simulation.time - field.coordinates[0] / si.c).clip(0) / PERIOD
    np.testing.assert_allclose(field.values, 1e9 * late**2 * np.exp(-(late**2)), atol=3e6)


SWITCHED_ON = f"1e9 * (t > ({PERIOD} s)) * cos(2 * pi * t / ({PERIOD} s))"


@pytest.mark.parametrize("laser", [pulse(), {"wall": "x_lower", "E": [0, 0, SWITCHED_ON]}])
def test_the_first_light_is_no_error_of_the_energy(laser, tmp_path):
    deck = vacuum([80], [4], laser) | {"time": {"end": 8 * PERIOD}}
    history = motes.run(deck, tmp_path, device="cpu").history
    assert np.abs(history["energy_error"]).max() < 0.01
    assert "unstable" not in (tmp_path / "log.txt").read_text()


def test_a_conductor_returns_a_pulse_upside_down_and_the_accounts_tell_the_two_apart():
    laser = pulse(intensity_fwhm=4 * PERIOD, peak_time=12 * PERIOD)
    simulation = simulate(vacuum([200], [4], laser, [["absorbing", "conductor"]]), "cpu")
    row = row_at(simulation, 18.1)
    field = simulation.field("Ez")

    def incident(path):
        late = simulation.time / PERIOD - 12 - path / MICRON
        return UNIT_FIELD * 2 ** (-2 * (late / 4) ** 2) * np.cos(2 * np.pi * late)

    (x,) = field.coordinates
    np.testing.assert_allclose(field.values, incident(x) - incident(8 * MICRON - x), atol=5e-3 * UNIT_FIELD)
    assert row["total_energy"] == pytest.approx(row["laser_energy"] - row["radiated_energy"], rel=1e-4)
    row = row_at(simulation, 40)
    assert row["laser_energy"] == pytest.approx(pulse_energy(4 * PERIOD), rel=5e-3)
    assert row["radiated_energy"] == pytest.approx(row["laser_energy"], rel=1e-6)


@pytest.mark.parametrize("component", ["E", "B"])
def test_a_cavity_rings_at_the_yee_frequency(component, device):
    """The modes (2, 1) whose E, or whose B, lies along z."""
    wave, size = {"E": "1e6 * sin", "B": "cos"}[component], (3, 2)
    deck = vacuum([12, 10], size, None, "conductor")
    mode = f"{wave}(2 * pi * x / (3 um)) * {wave[-3:]}(pi * y / (2 um))"
    deck["fields"] = {"initial": {component: [0, 0, mode]}}
    simulation = simulate(deck, device)
    first = simulation.field(component + "z").values
    simulation.step(57)
    sines = math.hypot(math.sin(math.pi / 12) * 12 / 3, math.sin(math.pi / 20) * 10 / 2) / MICRON
    turn = 2 * math.asin(si.c * simulation.dt * sines)
    found = simulation.field(component + "z").values
    np.testing.assert_allclose(found, first * math.cos(57 * turn), atol=1e-12 * first.max())


@pytest.mark.parametrize("polarisation", ["z", [-1, 1, 0]])
def test_the_layer_returns_under_1e_5_at_45_degrees(polarisation):
    laser = pulse(angle="45 deg", waist=2 * MICRON, focus=[3 * MICRON, 9 * MICRON], polarisation=polarisation)
    simulation = simulate(vacuum([192, 288], [12, 18], laser | {"peak_time": 8 * PERIOD}), "cpu")
    inside = row_at(simulation, 16)
    field = simulation.field("Ez" if polarisation == "z" else "Bz")
    centre = [
        np.average(each, weights=field.values**2) / MICRON
        for each in np.meshgrid(*field.coordinates, indexing="ij")
    ]
    assert (centre[1] - 9) / (centre[0] - 3) == pytest.approx(1, abs=0.05)
    energy = pulse_energy(2 * PERIOD, 2 * MICRON * math.sqrt(math.pi / 2))
    assert inside["laser_energy"] == pytest.approx(energy, rel=0.03)
    # An echo from any wall is still in the box at one of these times.
    left = [row_at(simulation, time)["total_energy"] / energy for time in (36, 40, 44)]
    assert max(left) < 1e-5
    row = simulation.diagnostics()
    assert row["radiated_energy"] == pytest.approx(row["laser_energy"], rel=1e-4)


@pytest.mark.parametrize("across", [0, pytest.param(2, marks=pytest.mark.validation)])
def test_a_flash_leaves_through_all_faces_edges_and_corners(across):
    """Its E has no divergence on the grid, so nothing static stays behind."""
    centred = [f"({axis} / (1 um) - 4)" for axis in "xyz"[: 1 + across]]
    bell = f"(1e9 V/m) * exp(-2 * ({' + '.join(f'{each}**2' for each in centred)}))"

    def difference(axis):
        ends = (bell.replace(f"{axis} / (1 um)", f"{axis} / (1 um) + {half}") for half in (0.1, -0.1))
        return "({} - {})".format(*ends)

    deck = vacuum([40] * 3 if across else [200], [8] * len(centred), None)
    deck["fields"] = {"initial": {"E": [f"-{difference('y')}" if across else 0, difference("x"), 0]}}
    simulation = simulate(deck, "cpu")
    first = simulation.diagnostics()["total_energy"]
    assert max(row_at(simulation, time)["total_energy"] for time in (13, 16)) < 1e-5 * first
    assert simulation.diagnostics()["radiated_energy"] == pytest.approx(first, rel=0.02, abs=0)


def focal_spot(simulation, name, along, place):
    """The envelope's peak, and its 1/e radius along each other axis, where the pulse is at a place."""
    field = simulation.field(name)
    envelope = np.abs(hilbert(field.values, axis=along))
    plane = envelope.take(np.abs(field.coordinates[along] - place).argmin(), along)
    others = np.meshgrid(
        *(each for axis, each in enumerate(field.coordinates) if axis != along), indexing="ij"
    )
    centres = [np.average(each, weights=plane**2) for each in others]
    radii = [
        2 * np.average((x - mean) ** 2, weights=plane**2) ** 0.5
        for x, mean in zip(others, centres, strict=True)
    ]
    return plane.max() / UNIT_FIELD, np.divide(centres, MICRON), np.divide(radii, MICRON)


@pytest.mark.parametrize(
    ("cells", "size", "wall", "name"),
    [
        ([440, 72], [22, 18], "x_lower", "Ez"),
        ([72, 440], [18, 22], "y_upper", "Ex"),
        pytest.param([54, 54, 440], [18, 18, 22], "z_lower", "Ey", marks=pytest.mark.validation),
    ],
)
def test_a_beam_reaches_its_a0_and_waist(cells, size, wall, name):
    """The focus is a Rayleigh length from the wall, where the beam is 1.4 times as wide."""
    along = "xyz".index(wall[0])
    focus = [9 * MICRON] * len(cells)
    focus[along] = (12 if "lower" in wall else 10) * MICRON
    times = {"intensity_fwhm": 4 * PERIOD, "peak_time": 10 * PERIOD}
    laser = pulse(wall=wall, a0=0.7, waist=2 * MICRON, focus=focus, polarisation=name[1], **times)
    simulation = simulate(vacuum(cells, size, laser), "cpu")
    simulation.advance_to(22 * PERIOD)
    a0, centres, radii = focal_spot(simulation, name, along, focus[along])
    assert a0 == pytest.approx(0.7, rel=0.03)
    np.testing.assert_allclose(centres, 9, atol=0.01)
    np.testing.assert_allclose(radii, 2, rtol=0.03)


def test_static_fields_pass_through_the_layers_unchanged():
    deck = vacuum([8, 6], [1, 1], None) | {"fields": {"initial": {"E": [1e8, 2e8, 3e8], "B": [1, -2, 3]}}}
    simulation = simulate(deck, "cpu", 300)
    np.testing.assert_allclose(vector(simulation, "E").T, np.broadcast_to([1e8, 2e8, 3e8], (6, 8, 3)))
    np.testing.assert_allclose(vector(simulation, "B").T, np.broadcast_to([1, -2, 3], (6, 8, 3)))


def test_the_log_echoes_energy_intensity_and_rayleigh_length(tmp_path):
    """The textbook's 1.37e18 W/cm² for a0 = 1 at 1 µm."""
    deck = vacuum([20, 16], [1, 16], pulse(waist=2 * MICRON)) | {"time": {"steps": 0}}
    motes.run(deck, tmp_path / "run")
    log = " ".join((tmp_path / "run/log.txt").read_text().split())
    energy = pulse_energy(2 * PERIOD, 2 * MICRON * math.sqrt(math.pi / 2))
    assert f"energy {energy:.4g} J/m, peak intensity 1.368e+18 W/cm²" in log
    assert "Rayleigh length 1.257e-05 m" in log


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"peak_time": PERIOD}, "before time 0"),
        ({"waist": 8 * MICRON}, "passes beside x_lower"),
        ({"waist": MICRON}, "too tight"),
        ({"intensity_fwhm": 0.3 * PERIOD}, "0.3 periods, too short"),
        ({"angle": "60 deg", "peak_time": 30 * PERIOD}, "spans 1.15 cells along y.*grid.cells to 278"),
    ],
)
def test_a_doubtful_laser_is_warned_of(keys, message):
    with pytest.warns(UserWarning, match=message):
        motes.Simulation(vacuum([20, 16], [1, 16], pulse(**{"waist": 2 * MICRON} | keys)))


@pytest.mark.parametrize(
    ("laser", "message"),
    [
        (pulse(wall="z_lower"), "wall: the grid is 2D"),
        (pulse(wall="y_upper"), "makes y_upper conductor"),
        (pulse(polarisation="x"), "polarisation: has no part across"),
        (pulse(angle=30), "angle: .*in radians"),
        (pulse(direction=[-1, 1]), "direction: must point into the box"),
        (pulse(direction=[0, 0]), "direction: must point into the box"),
        (pulse(ellipticity=2), "ellipticity: must be from -1 to 1"),
        (pulse(a0=None), "needs 'a0' too"),
        ({"wall": "x_lower", "E": [1, 0, 0]}, "normal to the wall must be 0"),
        ({"wall": "x_lower", "E": [0, 1, 0], "waist": 1}, "waist: belongs to a Gaussian"),
        ({"wall": "x_lower", "E": [0, "sqrt(y / (1 um) - 2)", 0]}, "E: must be finite"),
    ],
)
def test_a_bad_laser_is_refused(laser, message):
    with pytest.raises(motes.InputError, match=message):
        motes.Simulation(vacuum([20, 16], [1, 16], laser, ["absorbing", "conductor"]))
