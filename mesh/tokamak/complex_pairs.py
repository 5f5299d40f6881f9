"""Complex numbers as compiled code holds them: a real and an imaginary part."""

from motes.backend.marks import Number, formula

Complex = tuple[Number, Number]


@formula
def rotated(value: Complex, turn: Complex) -> Complex:
    return value[0] * turn[0] - value[1] * turn[1], value[0] * turn[1] + value[1] * turn[0]
