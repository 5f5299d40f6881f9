"""The gyrokinetic field solve, against manufactured solutions and between its forms."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from motes.backend.choice import open_device
from motes.backend.emulated_array import traffic
from motes.comm.communicator import Communicator, world
from motes.deck.errors import Problem
from motes.mesh.tokamak import lagrange
from motes.mesh.tokamak.analytic import circular
from motes.mesh.tokamak.meshing import closed_mesh
from motes.mesh.tokamak.profiles import Profiles
from motes.mesh.tokamak.quasineutrality import FieldSettings, FieldSolver
from motes.mesh.tokamak.space import Space, quadrature
from motes.mesh.tokamak.triangles import Triangles

from support import on_ranks

MINOR, ASPECT = 40.0, 0.3
MAJOR = MINOR / ASPECT
PROFILES = replace(Profiles.tanh(0.5, 0.3, -0.8, -2.0, 1), electron_temperature=lambda r: 2 - np.square(r))


def safety_factor(r):
    return 1 + np.square(r)


@cache
def machine(sign=1):
    return circular(1 / MINOR, ASPECT, lambda r: sign * safety_factor(r))


@cache
def space_of(spacing, order, radii=(0.0, 1.0)):
    return Space(closed_mesh(machine(), *radii, spacing), order)


def solver_on(space, modes, width, device="cpu", threads=1, *, pade=True, spacing=2.5, tuned=True, **others):
    others = {"ranks": Communicator(), "equilibrium": machine(), "profiles": PROFILES, **others}
    settings = FieldSettings(modes, pade, width, spacing)
    solver = FieldSolver(
        device=open_device(device, threads), space=space, settings=settings, tuned=tuned, **others
    )
    solver.slots = (len(modes), len(space.cells) + 1, 2 * lagrange.pair_count(space.order))
    return solver


def solved(solver, charge):
    """The nodal potential of a charge by [mode, triangle, local node], or with copies before those."""
    slots = np.zeros((solver.copies, *solver.slots), complex)
    slots[: len(charge) if charge.ndim == 4 else 1, :, : charge.shape[-2], : charge.shape[-1]] = charge
    solver.charge[:] = solver._device.upload(slots.view(float).ravel())
    solver.solve()
    return solver.nodal()


def noise(solver, seed=0):
    """In every place, even those that must be ignored. Sums of these are exact."""
    return np.random.default_rng(seed).integers(-999, 999, (*solver.slots, 2)) @ np.array([1, 1j]) / 1024


def points_of(space):
    return tuple(space.at_points(each) for each in space.nodes.T)


def charge_of(space, density):
    """The integrals over each triangle of a function times the basis functions."""
    R, Z = points_of(space)
    shapes = np.array(lagrange.values(space.order, *quadrature(2 * space.order + 2)[:2]))
    return space.measure(2 * np.pi * R * density(R, Z)) @ shapes[: space.cells.shape[1]].T


def relative_error(space, nodal, exact):
    values = exact(*points_of(space))
    return np.sqrt(
        space.measure(abs(space.at_points(nodal) - values) ** 2).sum() / space.measure(abs(values) ** 2).sum()
    )


def radius(R, Z):
    return np.hypot(R - MAJOR, Z) / MINOR


def straight_angle(R, Z):
    ratio = ASPECT * radius(R, Z)
    return 2 * np.arctan(np.sqrt((1 - ratio) / (1 + ratio)) * np.tan(np.arctan2(Z, R - MAJOR) / 2))


def ring(r):
    return np.exp(-(((r - 0.5) / 0.12) ** 2))


def harmonic(m):
    return lambda R, Z: ring(radius(R, Z)) * np.exp(-1j * m * straight_angle(R, Z))


def polarised(function, step=0.01):
    """-div((n / B^2) grad f) by differences, with the circular model's own B."""

    def conductance(R, Z):
        r = radius(R, Z)
        poloidal = MINOR * r / (safety_factor(r) * np.sqrt(1 - (ASPECT * r) ** 2))
        return R**3 * PROFILES.density(r) / (MAJOR**2 + poloidal**2)

    def result(R, Z):
        moves = ((step, 0), (-step, 0), (0, step), (0, -step))
        flows = (
            conductance(R + x / 2, Z + y / 2) * (function(R, Z) - function(R + x, Z + y)) for x, y in moves
        )
        return sum(flows) / (R * step**2)

    return result


def manufactured(field, pade, average=lambda r: 0):
    """A potential and its charge density. With Pade's form, `field` is the auxiliary one."""

    def potential(R, Z):
        r = radius(R, Z)
        return field(R, Z) + pade * PROFILES.ion_temperature(r) / PROFILES.density(r) * polarised(field)(R, Z)

    def density(R, Z):
        r = radius(R, Z)
        adiabatic = PROFILES.density(r) / PROFILES.electron_temperature(r) * (potential(R, Z) - average(r))
        return adiabatic + polarised(field)(R, Z)

    return potential, density


@pytest.mark.parametrize("order", [1, 2, pytest.param(3, marks=pytest.mark.validation)])
@pytest.mark.parametrize(("pade", "width"), [(False, None), (True, None), (True, 3)])
def test_the_potential_converges_at_the_order_of_the_elements(order, pade, width):
    potential, density = manufactured(harmonic(4), pade)
    errors = []
    for spacing in (3.0, 1.5):
        space = space_of(spacing, order)
        solver = solver_on(space, (3,), width, pade=pade, spacing=0.1)
        errors.append(relative_error(space, solved(solver, charge_of(space, density)[None])[0], potential))
    assert errors[1] < {1: 0.03, 2: 2e-3, 3: 2e-4}[order]
    assert np.log2(errors[0] / errors[1]) > order + 0.75


@pytest.mark.parametrize("width", [None, 5])
def test_electrons_do_not_answer_the_flux_surface_average(width):
    """The volume weights an angle by R, so g (1 + cos theta) averages to g (1 + r / 2 R0)."""

    def average(r):
        return ring(r) * (1 + ASPECT * r / 2)

    def field(R, Z):
        return ring(radius(R, Z)) * (1 + np.cos(np.arctan2(Z, R - MAJOR)))

    space, (potential, density) = space_of(3.0, 3, (0.05, 1.0)), manufactured(field, False, average)
    solver = solver_on(space, (2, 0), width, pade=False, spacing=1.5)
    other, zonal = solved(solver, np.array([charge_of(space, density)] * 2))
    assert relative_error(space, zonal, potential) < 2e-3
    assert relative_error(space, other, potential) > 0.5
    radii, profile = solver.zonal_profile()
    np.testing.assert_allclose(profile, average(radii), atol=2e-3)
    r = np.linspace(0.05, 1, 2000)
    flow = np.sqrt(np.average(np.gradient(average(r), MINOR * r) ** 2, weights=r))
    assert solver.zonal_flow() == pytest.approx(flow, rel=3e-3)
    assert solver.volume == pytest.approx(2 * np.pi**2 * MAJOR * MINOR**2 * (1 - 0.05**2), rel=2e-3)


@pytest.mark.parametrize("order", [1, 3])
@pytest.mark.parametrize("width", [None, 5])
def test_a_long_zonal_wave_meets_the_polarisation_alone(order, width):
    """With a = 1,000 gyroradii the electrons' term is 1e5 times larger, and must cancel."""
    scale, space = 25, space_of(float(order), order)
    large = Space(Triangles(scale * space.triangles.vertices, space.triangles.corners), order)
    potential = lambda R, Z: np.cos(np.pi / 2 * radius(R, Z)) ** 2  # noqa: E731
    solver = solver_on(large, (0,), width, equilibrium=circular(1 / (scale * MINOR), ASPECT, safety_factor))
    (found,) = solved(solver, scale * charge_of(space, polarised(potential))[None])
    assert relative_error(space, found, potential) < 1e-3


def test_open_field_lines_have_no_average():
    """A charge deep in the open region is screened as any other mode's is. On closed surfaces it is not."""
    space, equilibrium = space_of(3.0, 3), replace(machine(), reach=float(machine().label_of(0.3)))
    solver = solver_on(space, (0, 1), None, equilibrium=equilibrium)
    for centre, screened in ((0.8, True), (0.1, False)):
        charge = charge_of(space, lambda R, Z, at=centre: np.exp(-(((radius(R, Z) - at) / 0.06) ** 2)))
        zonal, other = solved(solver, np.array([charge] * 2))
        peak = abs(other).argmax()
        assert zonal[peak] == pytest.approx(other[peak]) if screened else abs(zonal[peak] / other[peak]) > 5
    with pytest.raises(Problem, match="closed flux surfaces"):
        solver_on(space, (1,), 5, equilibrium=equilibrium)


@pytest.mark.parametrize("sign", [1, -1])
def test_the_filter_keeps_the_harmonics_near_n_q_alone(sign):
    space = space_of(3.0, 3, (0.1, 0.9))
    solver = solver_on(space, (8,), 3, equilibrium=machine(sign), pade=False)
    for m, kept in ((10, True), (-10, False), (2, False), (20, False)):
        potential, density = manufactured(harmonic(sign * m), False)
        (found,) = solved(solver, charge_of(space, density)[None])
        assert relative_error(space, found, potential) < 0.01 if kept else abs(found).max() < 0.01


@pytest.mark.parametrize(("order", "spacing"), [(1, 4.0), (2, 6.0), (3, 8.0)])
def test_a_basis_richer_than_the_mesh_stays_sound(order, spacing):
    """A solve in a subspace has less energy than one in a larger space."""
    space = space_of(spacing, order)
    full, wide, narrow = (solver_on(space, (0, 2), width, spacing=0.01) for width in (None, 10**6, 1))
    charge = noise(full)
    peaks = [abs(solved(solver, charge)).max() for solver in (full, wide, narrow)]
    assert (full.energies() > wide.energies()).all() and (wide.energies() > narrow.energies()).all()
    assert (narrow.energies() > 0).all() and max(peaks[1:]) < 2 * peaks[0]
    # The splines are fewer than the layers of nodes, so they cannot swing between those.
    (zonal,) = solved(flat := solver_on(space, (0,), 0, spacing=0.01), charge[:1].real)
    radii, profile = flat.zonal_profile()
    assert len(radii) // 2 <= round(MINOR * order / spacing / 1.5)
    assert abs(profile).max() == pytest.approx(abs(zonal).max(), rel=0.1)


@pytest.mark.parametrize("part", ["wedge", "rings"])
def test_so_does_one_on_a_part_of_the_disc(device, part):
    """In a wedge the harmonics are all but dependent. Between two rings there are splines without nodes."""
    whole = space_of(3.0, 3).triangles
    R, Z = whole.vertices[whole.corners].mean(axis=1).T
    kept = abs(straight_angle(R, Z)) < 0.3 if part == "wedge" else abs(radius(R, Z) - 0.55) > 0.25
    space = Space(Triangles(whole.vertices, whole.corners[kept]).without_spare_vertices(), 3)
    full, filtered = solver_on(space, (0, 2), None), solver_on(space, (0, 2), 8, device)
    charge = np.array([charge_of(space, lambda R, Z: np.sin(10 * radius(R, Z)))] * 2)
    peaks = [abs(solved(solver, charge)).max(axis=1) for solver in (full, filtered)]
    assert (full.energies() > filtered.energies()).all()
    np.testing.assert_allclose(filtered.energies(), full.energies(), rtol=0.1)
    np.testing.assert_allclose(*peaks, rtol=0.2)


def test_a_mode_that_the_mesh_cannot_hold_is_reported():
    space = space_of(4.0, 1)
    assert not solver_on(space, (0, 1), 1).warnings
    assert "n = 6 between r = 0.2" in solver_on(space, (6,), 1).warnings[0]
    with pytest.raises(Problem, match="n = 60 at every radius"):
        solver_on(space, (60,), 1)
    lone = Triangles(space.triangles.vertices, space.triangles.corners[-1:]).without_spare_vertices()
    for width in (None, 1):
        with pytest.raises(Problem, match="no nodes but"):
            solver_on(Space(lone, 2), (1,), width)


@pytest.mark.parametrize("width", [None, 2])
@pytest.mark.parametrize("order", [1, 3])
def test_all_forms_agree_and_leave_the_arrays_as_markers_need_them(device, order, width):
    space, modes = space_of(4.0, order), (3, 0, 1)
    solver = solver_on(space, modes, width, device, tuned=device != "cpu")
    charge, count = noise(solver), space.cells.shape[1]
    solved(solver, noise(solver, 1))
    found = solved(solver, charge)
    for mode, own, nodal in zip(modes, charge, found, strict=True):
        (alone,) = solved(solver_on(space, (mode,), width), own[None, :-1, :count])
        np.testing.assert_allclose(nodal, alone, atol=1e-10 * abs(alone).max(), rtol=0)
    assert not found[:, space.boundary].any() and not solver._device.download(solver.charge).any()
    expected = np.zeros(solver.slots, complex)
    expected[:, :-1, :count] = found[:, space.cells]
    np.testing.assert_array_equal(solver._device.download(solver.potential), expected.view(float).ravel())
    np.testing.assert_allclose(
        solver.energies(), np.sum(expected.conj() * charge, axis=(1, 2)).real, rtol=1e-10
    )
    assert not solver.turns().any()
    turns = np.array([0.3, 0.0, -2.0])
    solved(solver, 1.5 * charge * np.exp(1j * turns)[:, None, None])
    np.testing.assert_allclose(solver.turns(), turns, atol=1e-10)


@pytest.mark.parametrize("width", [None, 2])
def test_a_solve_stays_on_the_card(width):
    solver = solver_on(space_of(4.0, 3), (0, 1, 2, 3), width, "emulated")
    before = replace(traffic)
    solver.solve()
    assert replace(traffic, launches=0) == replace(before, launches=0)
    assert traffic.launches - before.launches < 40


@pytest.mark.parametrize("width", [None, 5])
def test_threads_change_no_bit(width):
    space, found = space_of(3.0, 3), []
    for threads in (1, 3):
        with threadpool_limits(threads):
            solver = solver_on(space, tuple(range(14)), width, threads=threads)
            shares = np.array([noise(solver, seed) for seed in range(3)])
            found.append(solved(solver, shares if threads > 1 else shares.sum(axis=0)))
        assert not solver.charge.any()
    np.testing.assert_array_equal(*found)


def solve_on_each_rank():
    ranks, space = world(), space_of(4.0, 3)
    for device in ("cpu", "emulated"):
        for width in (None, 2):
            shared, alone = (
                solver_on(space, (0, 2), width, device, ranks=ranks),
                solver_on(space, (0, 2), width),
            )
            expected = solved(alone, sum(noise(alone, rank) for rank in range(ranks.size)))
            found = solved(shared, noise(shared, ranks.rank))
            np.testing.assert_allclose(found, expected, atol=1e-10 * abs(expected).max(), rtol=0)
            np.testing.assert_allclose(shared.energies(), alone.energies(), rtol=1e-10)


def test_ranks_sum_their_charge():
    on_ranks(2, solve_on_each_rank)
