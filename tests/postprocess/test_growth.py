import math

import numpy as np
import pytest

from motes.postprocess.growth import fit_mode

TIMES = np.linspace(0, 16, 161)


def fit(*modes, times=TIMES):
    """Of a sum of modes, each an amplitude, a growth rate and a frequency."""
    signal = sum(size * np.exp((growth + 1j * frequency) * times) for size, growth, frequency in modes)
    return fit_mode(times, np.abs(signal) ** 2, np.unwrap(np.angle(signal)))


@pytest.mark.parametrize("growth_rate", [0.338, 0.0, -0.1])
def test_one_mode_is_found_exactly(growth_rate):
    found = fit((1e-3, growth_rate, -0.593))
    assert (found.growth_rate, found.frequency) == pytest.approx((growth_rate, -0.593), abs=1e-12)
    assert found.window == pytest.approx((9.6, 16))
    assert found.settled and max(found.growth_rate_error, found.frequency_error) < 1e-12


def test_a_transient_that_has_died_does_not_count():
    found = fit((1, 0.3, 0.6), (30, -0.5, 2.0))
    assert found.settled
    assert abs(found.growth_rate - 0.3) <= found.growth_rate_error < 0.015


def test_the_error_of_a_drifting_slope_reaches_its_last_value():
    found = fit_mode(TIMES, np.exp(2 * (0.4 * TIMES - 0.005 * TIMES**2)), 0.6 * TIMES)
    assert found.growth_rate_error == pytest.approx(found.growth_rate - 0.24, rel=0.02)
    assert not found.settled


@pytest.mark.parametrize("phase", np.linspace(0, 2 * np.pi, 8, endpoint=False))
def test_two_beating_modes_have_not_settled(phase):
    assert not fit((1, 0.3, 0.6), (0.2 * np.exp(1j * phase), 0.3, 0.6 + 2 * np.pi / 3.2 * 0.8)).settled


def test_a_short_run_has_not_settled():
    assert not fit((1, 0.3, 0.6), times=TIMES / 10).settled
    few = fit((1, 0.3, 0.6), times=TIMES[::20])
    assert few.growth_rate == pytest.approx(0.3) and math.isnan(few.growth_rate_error) and not few.settled


@pytest.mark.filterwarnings("error")
def test_nothing_to_fit_gives_no_number():
    for found in (fit((0, 0.3, 0.6)), fit((1, 0.3, 0.6), times=TIMES[:1])):
        assert math.isnan(found.growth_rate) and math.isnan(found.frequency) and not found.settled
