"""The shipped decks and a few more, against kinetic theory."""

import numpy as np
import pytest
from scipy import constants as si
from scipy.optimize import curve_fit

import motes

from support import ROOT, SKIN, WP, electrons, follow, plasma, simulate

PLASMA_FREQUENCY = (1e18 * si.e**2 / (si.epsilon_0 * si.m_e)) ** 0.5  # of both decks


def first_mode(name, end, every, *overrides):
    """Times in 1 / wp, the field's longest wave, and the total energy."""
    simulation = motes.Simulation(ROOT / "inputs" / name, overrides=overrides, device="cpu", threads=1)
    rows = []
    while simulation.time * PLASMA_FREQUENCY < end:
        simulation.step(every)
        wave = np.fft.rfft(simulation.field("Ex").values)[1]
        rows.append((simulation.time * PLASMA_FREQUENCY, wave, simulation.diagnostics()["total_energy"]))
    return map(np.array, zip(*rows, strict=True))


def test_landau_damping():
    times, waves, energies = first_mode("landau.yaml", 15, 4)

    def damped(t, amplitude, damping, frequency, phase):
        return amplitude * np.exp(-damping * t) * np.cos(frequency * t + phase)

    fitted = (times >= 4) & (times <= 15)
    signal = (waves / waves[0]).real[fitted]
    _, damping, frequency, _ = curve_fit(damped, times[fitted], signal, [0.7, 0.1, 1.3, 0])[0]
    print(frequency, damping, np.ptp(energies) / energies[0])
    assert frequency == pytest.approx(1.415662, rel=0.01)
    assert damping == pytest.approx(0.153359, rel=0.03)
    assert np.ptp(energies) < 1e-5 * energies[0]


def test_the_two_stream_instability():
    times, waves, energies = first_mode("two_stream.yaml", 45, 10)
    linear = (times > 13) & (times < 21)
    rate = np.polyfit(times[linear], np.log(np.abs(waves[linear])), 1)[0]
    print(rate, times[np.abs(waves).argmax()], np.ptp(energies) / energies[0])
    assert rate == pytest.approx(8**-0.5, rel=0.02)
    assert np.ptp(energies) < 1e-3 * energies[0]


def test_a_magnetic_field_raises_the_frequency_to_the_upper_hybrid(device):
    k = 2 * np.pi / 3.2
    species = electrons(drift=[f"1e-5 * c * sin({k} * x / skin)", 0, 0], loading="regular", per_cell=4)
    deck = plasma(
        [64],
        0.05,
        model="electrostatic",
        time={"steps": 1, "dt": 0.04 / WP},
        species={"electrons": species},
        fields={"external": {"B": [0, "0.6 * 1.5 * B0", "0.8 * 1.5 * B0"]}},
    )
    times, waves = follow(simulate(deck, device), "Ex", [k], 8, every=4)
    (amplitude, frequency), _ = curve_fit(
        lambda t, a, w: a * np.sin(w * t), times, -waves.imag / (si.m_e * WP**2 * SKIN / si.e), [5e-6, 1.7]
    )
    assert frequency == pytest.approx(np.hypot(1, 1.5), rel=1e-3)
    assert amplitude == pytest.approx(1e-5 / np.hypot(1, 1.5), rel=5e-3)
