"""The split of a pair's force into a hard part, which groups integrate, and a soft part, which kicks.

The weight is that of Wang et al. (2020), MNRAS 497, 536. It is 1 within 3% of the pair's changeover
radius and 0 beyond the whole, and has three continuous derivatives. With their 10%, the soft force sets in
so abruptly that the kicks err 1.7 times as much in a passage.
"""

from math import sqrt

from motes.backend.marks import helper

CLOSE = 0.1  # of the radius. Within it a pair's force is all but wholly hard.
_INNER = 0.03
_CONTRAST = (1 - _INNER) / (1 + _INNER)


@helper
def hard_weight(distance: float, radius: float) -> tuple[float, float]:
    """The hard share of the force, and its derivative by the distance."""
    if distance >= radius:
        return 0.0, 0.0
    per_width = 1.0 / ((1.0 - _INNER) * radius)
    x = (distance - _INNER * radius) * per_width
    if x <= 0.0:
        return 1.0, 0.0
    rest = 1.0 - x
    cube = rest * rest * rest
    weight = cube * rest * (1.0 + x * (4.0 + x * (10.0 + x * (20.0 + 35.0 * _CONTRAST * x))))
    return weight, -140.0 * cube * x * x * x * (1.0 - _CONTRAST + 2.0 * _CONTRAST * x) * per_width


@helper
def hard_pull(squared: float, radius: float) -> float:
    """The hard acceleration, per mass and per separation."""
    distance = sqrt(squared)
    return hard_weight(distance, radius)[0] / (squared * distance)
