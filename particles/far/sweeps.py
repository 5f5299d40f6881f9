"""The space that bodies sweep through in a step, and the exact test of whether two come close."""

from __future__ import annotations

from motes.backend.marks import Flat, helper, kernel
from motes.particles.bodies import FINE, MASS, ORBIT, POSITION, STRAY, VELOCITY, WIDTH, own_radius
from motes.particles.close.vectors import closest_approach
from motes.particles.far.keys import INNER_MEDIANS, key_of

# The places in a `step`. Boxes are drawn in a frame that moves with the typical star, in units of a typical
# box, so that neither the cluster's place and motion nor the deck's units matter to float32.
DT, RADIUS, MEAN_MASS, CENTRE, DRIFT, SPREAD, SIZE, STEP_SIZE = 0, 1, 2, 3, 6, 9, 10, 11
SAMPLES = 15
_WIDE = 16.0  # typical boxes. Wider ones are kept together, or each would widen a block of others.
_ROUNDING = 2.0**-22  # four times what float32 can move a side by
_LARGEST = 1e37
_SLACK = 1e-12


@helper
def _velocity(rows: Flat, row: int, axis: int) -> float:
    return rows[row + VELOCITY + axis] - rows[row + ORBIT + axis]  # type: ignore[no-any-return]


@helper
def _median(values: Flat, start: int) -> float:
    for one in range(start, start + SAMPLES):
        below = above = 0
        for other in range(start, start + SAMPLES):
            below, above = below + (values[other] < values[one]), above + (values[other] > values[one])
        if max(below, above) <= SAMPLES // 2:
            break
    return values[one]  # type: ignore[no-any-return]


@kernel(cpu_only=True)
def find_frame(count: int, rows: Flat, step: Flat, samples: Flat) -> None:
    """From medians over a few of `count` stars, which is the only index. Any frame gives the same pairs."""
    for stage in range(2):
        for part in range(6 if stage == 0 else 2):
            for sample in range(SAMPLES):
                row = WIDTH * ((2 * sample + 1) * count // (2 * SAMPLES))
                if stage == 0:
                    value = rows[row + POSITION + part] if part < 3 else _velocity(rows, row, part - 3)
                else:
                    value = step[RADIUS]
                    for axis in range(3):
                        offset = rows[row + POSITION + axis] - step[CENTRE + axis]
                        path = step[DT] * (_velocity(rows, row, axis) - step[DRIFT + axis])
                        value = max(value, abs(path if part else offset))
                samples[sample] = value
            step[(SPREAD if stage else CENTRE) + part] = _median(samples, 0)
    if not step[SIZE] > 0.0:
        step[SIZE] = 1.0


@helper
def _side(value: float, rounding: float) -> float:
    side = value - rounding
    return _LARGEST * (1.0 if side > 0.0 else -1.0) if abs(side) > _LARGEST else side


@kernel(grain=8192, cpu_only=True)
def draw_box(body: int, rows: Flat, step: Flat, boxes: Flat) -> None:
    row, scale = WIDTH * body, 1.0 / step[SIZE]
    # No own radius is below RADIUS, so two such margins add up to the larger own radius or more.
    own = own_radius(rows[row + MASS], step[RADIUS], step[MEAN_MASS])
    margin = own - 0.5 * step[RADIUS] + rows[row + STRAY]
    for axis in range(3):
        start = rows[row + POSITION + axis] - step[CENTRE + axis] + rows[row + FINE + axis]
        end = start + step[DT] * (_velocity(rows, row, axis) - step[DRIFT + axis])
        low, high = scale * (min(start, end) - margin), scale * (max(start, end) + margin)
        rounding = _ROUNDING * max(-low, high)
        boxes[6 * body + axis], boxes[6 * body + 3 + axis] = _side(low, rounding), _side(-high, rounding)


@kernel(grain=8192, cpu_only=True)
def find_box_key(body: int, step: Flat, boxes: Flat, keys: Flat) -> None:
    at = 6 * body
    twice_middle = boxes[at] - boxes[at + 3], boxes[at + 1] - boxes[at + 4], boxes[at + 2] - boxes[at + 5]
    width = -min(boxes[at] + boxes[at + 3], boxes[at + 1] + boxes[at + 4], boxes[at + 2] + boxes[at + 5])
    inner = 2.0 * INNER_MEDIANS * max(step[SPREAD] / step[SIZE], 1.0)
    keys[body] = key_of(twice_middle, inner) >> 1 | int(width > _WIDE) << 62


@helper
def _relative(ones: Flat, one: int, others: Flat, other: int, axis: int) -> tuple[float, float]:
    coarse = ones[one + POSITION + axis] - others[other + POSITION + axis]
    fine = ones[one + FINE + axis] - others[other + FINE + axis]
    return coarse + fine, _velocity(ones, one, axis) - _velocity(others, other, axis)


@kernel(grain=8192, cpu_only=True)
def keep_if_close(pair: int, ones: Flat, others: Flat, step: Flat, found: Flat) -> None:
    """Replaces the first row of a pair that stays apart by -1."""
    one, other = WIDTH * found[2 * pair], WIDTH * found[2 * pair + 1]
    x, u = _relative(ones, one, others, other, 0)
    y, v = _relative(ones, one, others, other, 1)
    z, w = _relative(ones, one, others, other, 2)
    own = own_radius(max(ones[one + MASS], others[other + MASS]), step[RADIUS], step[MEAN_MASS])
    reach = own + ones[one + STRAY] + others[other + STRAY] + _SLACK * (abs(x) + abs(y) + abs(z))
    if closest_approach((x, y, z), (u, v, w), step[DT]) > reach * reach:
        found[2 * pair] = -1
