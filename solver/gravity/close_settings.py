"""The integrator of close neighbours, set up as a deck asks."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from motes.particles.close import group
from motes.particles.close.neighbours import Neighbours

if TYPE_CHECKING:
    from motes.particles.bodies import Bodies
    from motes.solver.gravity.integrator import Setting

_ETA = 0.06
_SLOWED_PERTURBATION = 1e-4


def close_integrator(setting: Setting, stars: Bodies, tolerance: float) -> Neighbours:
    gravity, close = setting.deck.gravity, Neighbours(setting.device.host, stars, setting.tracers)
    slows = gravity.slow_down != "off"
    close.settings[group.SOFTENING], close.settings[group.TOLERANCE] = gravity.softening, tolerance
    close.settings[group.ETA], close.settings[group.KEPLER] = gravity.eta or _ETA, gravity.kepler_drift
    close.settings[group.SLOW_DOWN] = _SLOWED_PERTURBATION if slows and not gravity.softening else 0.0
    close.settings[group.LONGEST_SLOWED], close.settings[group.OMEGA] = math.inf, setting.outside.omega
    return close
