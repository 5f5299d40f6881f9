"""The Harris sheet of the example deck."""

import warnings

import numpy as np
import pytest
from scipy import constants as si
from scipy import special

import motes

from support import ROOT

DENSITY, THETA, DRIFT = 1e18, 0.25, 0.3
REST_ENERGY = si.m_e * si.c**2
WP = (DENSITY * si.e**2 / (si.epsilon_0 * si.m_e)) ** 0.5
B0 = (4 * si.mu_0 * DENSITY * THETA * REST_ENERGY * (1 - DRIFT**2) ** 0.5) ** 0.5


def flux_along_sheet(run, step):
    field = run.field("By", step)
    x, y = field.coordinates
    return field.time, x, np.cumsum(field.values[:, np.abs(y).argmin()]) * (x[1] - x[0])


@pytest.mark.validation
def test_the_sheet_reconnects_at_the_collisionless_rate(tmp_path):
    """Of the order of 0.1 vA B0, with the Alfvén speed of the hot pairs upstream."""
    with warnings.catch_warnings(action="error"):
        run = motes.run(ROOT / "inputs/harris.yaml", tmp_path, device="cpu")
    enthalpy = special.kn(3, 1 / THETA) / special.kn(2, 1 / THETA)
    sigma = B0**2 / (si.mu_0 * 0.4 * DENSITY * REST_ENERGY * enthalpy)
    alfven = si.c * (sigma / (1 + sigma)) ** 0.5
    assert alfven == pytest.approx(0.76 * si.c, rel=0.01)
    (early, _, before), (late, x, after) = (flux_along_sheet(run, run.steps[each]) for each in (8, 12))
    assert 0.05 < (np.ptp(after) - np.ptp(before)) / (late - early) / (alfven * B0) < 0.15
    assert abs(x[after.argmin()]) < 3 * si.c / WP, "the X-point is in the middle"

    history = run.history
    magnetic, total = (
        history[f"{each}_energy"] / history[f"{each}_energy"][0] for each in ("magnetic", "total")
    )
    assert magnetic[history["time"] * WP < 15].min() > 0.99, "it starts near equilibrium"
    assert magnetic[-1] == pytest.approx(0.8, abs=0.04)
    assert np.abs(total - 1).max() < 2e-3
    assert history["gauss_error"].max() < 1e-12
