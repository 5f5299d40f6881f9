"""The Poisson solver by itself, on a box from 0 to 1 along each axis, against exact solutions."""

import itertools
import math

import numpy as np
import pytest
from scipy import special

from motes.backend.choice import open_device
from motes.comm.communicator import Communicator, world
from motes.comm.decomposition import bisect
from motes.comm.transports import Transports
from motes.mesh import poisson
from motes.mesh.domain import Domain
from motes.mesh.grid import Edge, Grid

from support import on_ranks

EDGES = {"c": Edge(-1, 0), "i": Edge(1, 0), "o": Edge(0, 0)}
PAIRS = ["pp", *map("".join, itertools.product(EDGES, repeat=2))]
GUARDS = 2


def grid_of(walls, cells):
    """`walls` has two letters for each axis: periodic, conductor, insulating or open."""
    edges = [None if pair == "pp" else (EDGES[pair[0]], EDGES[pair[1]]) for pair in walls]
    nodes = tuple(count + bool(pair) for count, pair in zip(cells, edges, strict=True))
    return Grid(nodes, (0.0,) * len(cells), tuple(1 / count for count in cells), (*edges, None, None)[:3])


def nodes_of(grid):
    return list(grid.points(grid.box, (0, 0, 0)).values())


def solved(grid, charge, device="cpu", ranks=None, threads=1):
    """This rank's padded box, and on it the solution of -laplacian(phi) = charge."""
    ranks, device = ranks or Communicator(), open_device(device, threads)
    domain = Domain(Transports(ranks, device, "auto"), grid, bisect(grid.box, ranks.size), GUARDS, float)
    source = domain.zeros(1)
    domain.own(source)[0] = device.upload(charge[domain.box.slices_in(grid.box)])
    solve = poisson.Poisson(domain, source, [step**-2 for step in grid.spacing])
    solve()
    return domain.padded, device.download(solve.potential)[0]


def potential(grid, charge, **options):
    padded, values = solved(grid, charge, **options)
    return values[grid.box.slices_in(padded)]


def factor(pair, x):
    """A function that meets the walls' conditions and is no single wave, and its second derivative."""
    if pair == "pp":
        k = 2 * np.pi
        value = np.exp(np.sin(k * x))
        return value, value * k**2 * (np.cos(k * x) ** 2 - np.sin(k * x))
    # Towards open space it ends flat, at zero.
    lower, upper = ({"c": 1, "i": 2, "o": 5}[end] for end in pair)
    line = np.polynomial.Polynomial([0, 1])
    shape = 4 * line**lower * (1 - line) ** upper * (1 + line**2)
    if pair[0] == "i":
        shape += (1 - line) ** 5 * (1 + 5 * line)
    if pair[1] == "i":
        shape -= line**5 * (6 - 5 * line) / 2
    return shape(x), shape.deriv(2)(x)


def error_of(walls, cells, **options):
    grid = grid_of(walls, cells)
    values, curvatures = zip(*map(factor, walls, nodes_of(grid)), strict=True)
    exact = math.prod(values)
    charge = -sum(
        math.prod([*values[:axis], each, *values[axis + 1 :]]) for axis, each in enumerate(curvatures)
    )
    error = potential(grid, charge, **options) - exact
    if "c" not in "".join(walls):
        error -= error.mean()
    return np.abs(error).max() / np.abs(exact).max()


def assert_second_order(walls, cells, **options):
    coarse, fine = (error_of(walls, [factor * each for each in cells], **options) for factor in (1, 2))
    assert fine < 0.02, walls
    assert 1.85 < math.log2(coarse / fine) < 2.15, walls


@pytest.mark.parametrize("cells", [(37,), (40, 35)], ids=str)
def test_second_order_for_every_mix_of_walls(device, cells):
    for walls in itertools.product(PAIRS, repeat=len(cells)):
        assert_second_order(walls, cells, device=device)


def test_second_order_in_three_dimensions():
    for first in range(len(PAIRS)):
        assert_second_order([PAIRS[(first + step) % len(PAIRS)] for step in (0, 3, 7)], (28, 24, 25))


@pytest.mark.validation
def test_second_order_for_every_mix_of_closed_walls_in_three_dimensions():
    for walls in itertools.product([pair for pair in PAIRS if "o" not in pair], repeat=3):
        assert_second_order(walls, (28, 24, 25))


def gaussian(offsets, width):
    """A unit charge and its potential in free space, up to a constant."""
    r = np.sqrt(sum(each**2 for each in offsets)).clip(min=1e-9)
    s, dimensions = r / (width * 2**0.5), len(offsets)
    charge = np.exp(-(s**2)) / (2 * np.pi * width**2) ** (dimensions / 2)
    if dimensions == 1:
        return charge, -r * special.erf(s) / 2 - width**2 * charge
    if dimensions == 2:
        return charge, -(special.exp1(s**2) + 2 * np.log(r)) / (4 * np.pi)
    return charge, special.erf(s) / (4 * np.pi * r)


@pytest.mark.parametrize("first", ["oo", "co", "oc", "io", "oi"])
@pytest.mark.parametrize("dimensions", [1, 2, 3])
def test_a_charge_in_open_space_has_its_own_potential_and_its_images(dimensions, first):
    def error(scale):
        grid = grid_of([first, "oo", "oo"][:dimensions], [scale * each for each in (18, 16, 20)[:dimensions]])
        x, *others = nodes_of(grid)
        others = [each - 0.5 for each in others]
        charge, exact = gaussian([x - 0.47, *others], 0.08)
        for wall, end in enumerate(first):
            exact = exact + EDGES[end].image * gaussian([x + 0.47 - 2 * wall, *others], 0.08)[1]
        difference = potential(grid, charge) - exact
        if dimensions < 3 and "c" not in first:
            difference -= difference.mean()
        return np.abs(difference).max() / np.ptp(exact)

    coarse, fine = error(1), error(2)
    assert fine < 0.01
    assert 1.8 < math.log2(coarse / fine) < 2.2


def test_the_potential_of_one_node_is_watsons_integral():
    grid = grid_of(["oo"] * 3, (4, 4, 4))
    charge = np.zeros(grid.cells)
    charge[0, 1, 4] = 4**2
    gammas = math.prod(math.gamma(each / 24) for each in (1, 5, 7, 11))
    watson = 6**0.5 / (32 * math.pi**3) * gammas
    assert potential(grid, charge)[0, 1, 4] == pytest.approx(watson / 6, rel=1e-12)


@pytest.mark.parametrize(
    ("walls", "cells"),
    [
        (["oo"], [700]),
        (["oo", "oo"], [9, 200]),
        (["pp", "oc", "io"], [1, 7, 6]),
        (["ci", "pp", "oo"], [5, 3, 8]),
    ],
)
def test_the_difference_equation_holds_to_rounding(walls, cells):
    grid = grid_of(walls, cells)
    charge = np.random.default_rng(1).random(grid.cells)
    padded, values = solved(grid, charge)
    laplacian = sum(
        (np.roll(values, 1, axis) - 2 * values + np.roll(values, -1, axis)) / step**2
        for axis, step in enumerate(grid.spacing)
    )
    residual = laplacian[grid.box.slices_in(padded)] + charge
    assert np.abs(residual[grid.inside((0, 0, 0), on_walls=False).slices_in(grid.box)]).max() < 1e-8


def test_threads_and_slabs_leave_the_result_alone(monkeypatch):
    grid = grid_of(["ci", "pp", "oo"], (21, 19, 9))
    charge = np.random.default_rng(2).random(grid.cells)
    at_once = potential(grid, charge)
    monkeypatch.setattr(poisson, "_SLAB", 2000)
    in_slabs = potential(grid, charge)
    np.testing.assert_allclose(in_slabs, at_once, rtol=0, atol=1e-14)
    np.testing.assert_array_equal(potential(grid, charge, threads=3), in_slabs)


def compare_on_each_rank(device):
    cases = [(["pp"], [9]), (["ic"], [7]), (["co", "pp"], [9, 1]), (["pp", "oo"], [8, 11])]
    for walls, cells in [*cases, (["cc", "pp", "oi"], [6, 7, 5]), (["oo"] * 3, [4, 5, 6])]:
        grid = grid_of(walls, cells)
        charge = np.random.default_rng(3).random(grid.cells)
        whole, expected = solved(grid, charge)
        padded, found = solved(grid, charge, device, world())
        np.testing.assert_allclose(
            found, expected[padded.slices_in(whole)], rtol=0, atol=1e-13, err_msg=str(walls)
        )


def test_three_ranks_agree_with_one(device):
    on_ranks(3, compare_on_each_rank, device)
