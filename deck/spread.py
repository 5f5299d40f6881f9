"""Points at which to sample a formula."""

import numpy as np
from numpy.typing import NDArray

# Powers of the root of x⁴ = x + 1: steps that spread points evenly through a cube.
_STEPS = 1.2207440846057596 ** -np.arange(1, 4)


def spread_points(count: int) -> NDArray[np.float64]:
    """In the unit cube, indexed [axis, point]."""
    return np.asarray((0.5 + np.outer(_STEPS, np.arange(count))) % 1)
