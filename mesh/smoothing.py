"""The binomial filter."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from motes.backend.marks import Flat, kernel
from motes.mesh.domain import Array, Domain
from motes.mesh.images import ON_NODES, Plane, Staggers, planes


@kernel()
def _smooth(at: int, result: Flat, values: Flat, stride: int) -> None:
    result[at] = 0.25 * (values[at - stride] + values[at + stride]) + 0.5 * values[at]


@kernel()
def _smooth_at_end(at: int, result: Flat, values: Flat, first: int, inward: int, odd: int, half: int) -> None:
    """Mends the points beside a mirror, as if the sweep had spilt over it and been folded."""
    at += first
    here, within = values[at], values[at + inward]
    if half:
        result[at] = (0.25 if odd else 0.75) * here + 0.25 * within
    else:
        result[at] = (1.0 if odd else 0.5) * here + 0.5 * within
        if odd:
            result[at + inward] = 0.5 * within + 0.25 * values[at + 2 * inward]


def _mender(domain: Domain, pair: tuple[Array, Array], plane: Plane, half: bool) -> Callable[[], None]:
    """The end of a margin counts as an insulator, so that no charge is lost."""
    settings = -plane.outward * half * plane.side, -plane.outward, int((plane.image < 0) != half), int(half)
    return domain.device.bind(_smooth_at_end, *pair, *settings, over=plane.nodes)


def binomial_filter(
    domain: Domain, array: Array, scratch: Array, passes: int, staggers: Staggers = ON_NODES
) -> Callable[[], None]:
    """Smooths the array's own cells by (1, 2, 1) / 4 along each axis. `scratch` has one component."""
    if not passes:
        return lambda: None
    strides = list(domain.layout.strides[: domain.grid.dimensions])
    # Sweeps go to the scratch and back, and one with a stride of zero is a copy.
    strides += [0] * (len(strides) % 2)
    sweeps: list[Callable[[], None]] = []
    for component, stagger in zip(array, staggers, strict=True):
        for number, stride in enumerate(strides):
            pair = (component, scratch) if number % 2 else (scratch, component)
            launch = domain.device.bind(_smooth, *pair, stride)
            sweeps.append(partial(launch, domain.padded.size - 2 * stride, stride))
            ends = (plane for plane in planes(domain, ends=True) if plane.axis == number)
            sweeps += [_mender(domain, pair, plane, bool(stagger[number])) for plane in ends]
    share = domain.halo_copy(array)

    def apply() -> None:
        for done in range(passes):
            # Each pass spoils one more layer of guards.
            if done % domain.guards == 0:
                share()
            for sweep in sweeps:
                sweep()

    return apply
