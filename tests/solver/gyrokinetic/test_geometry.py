"""From a deck to its equilibrium, profiles and mesh."""

import re

import meshio
import numpy as np
import pytest

from motes.deck.errors import InputError
from motes.deck.load import load_deck
from motes.solver.gyrokinetic.geometry import Geometry

import tokamak_samples as samples

DECK = {
    "model": "gyrokinetic",
    "equilibrium": {
        "kind": "circular",
        "rho_star": 1 / 80,
        "inverse_aspect_ratio": 0.36,
        "safety_factor": "0.28 + 2.24 * r",
    },
    "profiles": {"kind": "local", "temperature_gradient": 7, "density_gradient": 2},
    "mesh": {"radii": [0.3, 0.7], "spacing": 4},
    "fields": {"toroidal_modes": [8]},
    "markers": {"count": 100},
    "time": {"steps": 1, "dt": 0.1},
}
UNFILTERED = {"toroidal_modes": [2], "filter_width": "off"}


def geometry(*overrides, **sections):
    return Geometry.of(load_deck(DECK | sections, overrides))


def from_file(path):
    return {"kind": "geqdsk", "file": str(path), "rho_star": 1 / 40}


@pytest.fixture(scope="module")
def diverted(tmp_path_factory):
    return from_file(samples.write_diverted_geqdsk(tmp_path_factory.mktemp("diverted") / "g", points=33))


@pytest.fixture(scope="module")
def annulus():
    return geometry().triangles


def mesh_file(path, vertices, corners, kind="triangle"):
    points = np.column_stack([vertices, np.zeros(len(vertices))]) if vertices.shape[1] == 2 else vertices
    meshio.write_points_cells(
        path, points, [(kind, corners)], file_format="gmsh" if path.suffix == ".msh" else None
    )
    return {"file": str(path)}


def test_the_local_limit_has_flat_profiles_with_slopes():
    profiles = geometry("profiles.temperature_ratio=2").profiles
    r = np.array([0.0, 0.4, 1.5])
    assert [profiles.density(r).tolist(), profiles.electron_temperature(r).tolist()] == [[1] * 3, [2] * 3]
    assert profiles.temperature_slope(r) == pytest.approx([-7 * 0.36] * 3)
    assert profiles.density_slope(r) == pytest.approx([-2 * 0.36] * 3)


@pytest.mark.parametrize("kind", ["tanh", "table"])
def test_profiles_follow_the_global_cyclone_formula(kind, tmp_path):
    def formula(gradient, r):
        return np.exp(-gradient * 0.3 * 0.36 * np.tanh((r - 0.5) / 0.3))

    r = np.linspace(0, 1, 201)
    np.savetxt(
        tmp_path / "p", np.column_stack([r, 4e19 * formula(2, r), 2140 * formula(7, r), 3210 * formula(7, r)])
    )
    tanh = DECK["profiles"] | {"kind": "tanh", "temperature_ratio": 1.5}
    profiles = geometry(
        profiles=tanh if kind == "tanh" else {"kind": "table", "file": str(tmp_path / "p")}
    ).profiles
    r = np.linspace(0.1, 0.9, 38)
    assert profiles.density(r) == pytest.approx(formula(2, r), rel=1e-6)
    assert profiles.ion_temperature(r) == pytest.approx(formula(7, r), rel=1e-6)
    assert profiles.electron_temperature(r) == pytest.approx(1.5 * formula(7, r), rel=1e-6)
    for slope, gradient in ((profiles.density_slope, 2), (profiles.temperature_slope, 7)):
        assert slope(r) == pytest.approx(-gradient * 0.36 / np.cosh((r - 0.5) / 0.3) ** 2, rel=1e-3)


def test_a_table_must_cover_the_mesh_and_not_repeat_the_deck(tmp_path):
    profiles = {"kind": "table", "file": str(tmp_path / "p")}
    np.savetxt(tmp_path / "p", [[r, 1, 1, 1] for r in (0.3, 0.4, 0.5, 0.6)])
    with pytest.raises(InputError, match=r"runs from r = 0.3 to 0.6, but the mesh from 0.3 to 0.7"):
        geometry(profiles=profiles)
    with pytest.raises(InputError, match="the table gives the electrons' temperature"):
        geometry("mesh.radii=[0.3, 0.6]", "profiles.temperature_ratio=2", profiles=profiles)


def test_nodes_per_wavelength_are_counted_and_the_advice_cures_a_coarse_mesh():
    """At r = 40 rho and q = 1.4, the mode n has a wavelength of 179.5 / n, and P3 nodes are 4/3 apart."""
    fine = geometry()
    assert "k_theta rho = 0.28 and 16.9 nodes" in dict(fine.facts)["mode n = 8"] and not fine.warnings
    assert "only 8.4" in geometry("fields.toroidal_modes=[0, 16]").warnings[0]
    with pytest.raises(
        InputError, match=r"mesh.spacing: the mesh is too coarse for the mode n = 30"
    ) as caught:
        geometry("fields.toroidal_modes=[30]")
    advice = re.search(r"mesh.spacing to ([\d.]+)", str(caught.value))[1]
    assert not geometry("fields.toroidal_modes=[30]", f"mesh.spacing={advice}").warnings


def test_strong_shear_is_warned_of():
    """Rational surfaces are a / (n dq/dr) = 2.38 rho apart."""
    (warning,) = geometry("equilibrium.safety_factor=1.4 * exp(3 * (r - 0.5))").warnings
    nodes = re.search(r"([\d.]+) nodes between rational surfaces", warning)[1]
    assert float(nodes) == pytest.approx(2.38 / (4 / 3), abs=0.1)


@pytest.mark.parametrize(
    ("overrides", "cause"),
    [
        (["equilibrium.safety_factor=1 - 2 * r"], "equilibrium.safety_factor: .* it is 0 at r = 0.5"),
        (["equilibrium.safety_factor=sqrt(r - 0.1)"], "it is nan at r = 0"),
        (["equilibrium.inverse_aspect_ratio=0.98"], "inverse_aspect_ratio: .* 0.95 at most"),
        (["mesh.radii=[0.3, 1.5]"], "end at r = 1.2"),
        (["mesh.spacing=40"], "mesh.spacing: this leaves no vertex"),
        (["mesh.spacing=0.01"], "mesh.spacing: this makes about 1.6e\\+08 triangles"),
        (["profiles.kind=tanh", "profiles.temperature_gradient=900"], "ion temperature at r = "),
    ],
)
def test_faults_name_their_key(overrides, cause):
    with pytest.raises(InputError, match=cause):
        geometry(*overrides)


@pytest.mark.parametrize(("outer", "cause"), [("wall", "open field lines"), (1, "the separatrix")])
def test_the_filter_is_refused_off_closed_surfaces(diverted, outer, cause):
    with pytest.raises(InputError, match=f"fields.filter_width: .* reaches {cause}"):
        geometry(f"mesh.radii=[0.5, {outer}]", equilibrium=diverted)


def test_a_wall_needs_a_limiter_around_the_plasma(tmp_path):
    for wall, cause in (([[], []], "no limiter"), ([[1, 1.5, 1.5], [0, 0, 0.5]], "does not enclose")):
        path = samples.write_diverted_geqdsk(tmp_path / "g", 33, changes={"rlim": wall[0], "zlim": wall[1]})
        with pytest.raises(InputError, match=f"mesh.radii: .*{cause}"):
            geometry("mesh.radii=[0.5, wall]", equilibrium=from_file(path), fields=UNFILTERED)


def test_a_pocket_of_low_flux_beside_the_plasma_is_refused(tmp_path):
    R, Z = np.meshgrid(np.linspace(0.9, 2.5, 65), np.linspace(-1.6, 1.1, 65), indexing="ij")
    flux = samples.diverted_flux(R, Z) - 1.3 * np.exp(-((R - 2.15) ** 2 + (Z + 0.75) ** 2) / 0.06**2)
    path = samples.write_diverted_geqdsk(tmp_path / "g", changes={"psi": samples.DIVERTED_EDGE_FLUX * flux})
    with pytest.raises(InputError, match="outside the plasma and behind no X-point"):
        geometry("mesh.radii=[0.5, wall]", equilibrium=from_file(path), fields=UNFILTERED)


def test_saved_arrays_bring_the_geometry_back_without_its_files(tmp_path):
    np.savetxt(tmp_path / "p", [[r, 2 - r, 3 - 2 * r] for r in (0, 0.4, 0.7, 1)])
    sections = {
        "equilibrium": from_file(samples.write_diverted_geqdsk(tmp_path / "g", points=33)),
        "profiles": {"kind": "table", "file": str(tmp_path / "p")},
        "fields": UNFILTERED,
    }
    deck = load_deck(DECK | sections, ["mesh.radii=[0.5, wall]"])
    first = Geometry.of(deck)
    for name in "gp":
        (tmp_path / name).unlink()
    again = Geometry.from_arrays(deck, first.arrays())

    def described(geometry):
        points, equilibrium = geometry.triangles.vertices.T, geometry.equilibrium
        temperature = geometry.profiles.ion_temperature(equilibrium.radius(*points))
        numbers = [equilibrium.field(*points), equilibrium.angle(*points), temperature, geometry.index.maps]
        return (
            [np.asarray(each).tobytes() for each in numbers],
            geometry.radii,
            geometry.facts,
            geometry.warnings,
        )

    assert described(again) == described(first)
    assert not again.closed and "its last values hold" in again.warnings[0]


@pytest.mark.parametrize("name", ["mesh.msh", "mesh.vtu"])
def test_a_shuffled_clockwise_mesh_file_is_put_in_order(annulus, tmp_path, name, capsys):
    shuffled = np.random.default_rng(0).permutation(annulus.corners)[:, ::-1]
    points = np.vstack([annulus.vertices / 80, [(50.0, 50.0)]])
    if name == "mesh.vtu":
        points = np.insert(points, 1, 0, axis=1)
    read = geometry(mesh=mesh_file(tmp_path / name, points, shuffled))
    assert np.sort(read.triangles.areas) == pytest.approx(np.sort(annulus.areas))
    assert read.radii == pytest.approx((0.3, 0.7), abs=1e-6) and read.closed
    centres = read.triangles.vertices[read.triangles.corners].mean(axis=1)
    assert np.median(np.hypot(*np.diff(centres, axis=0).T)) < 4
    assert not capsys.readouterr().out


def test_a_mesh_file_for_a_geqdsk_is_in_metres(diverted, tmp_path):
    square = np.array([(1.4, -0.2), (2.0, -0.2), (2.0, 0.4), (1.4, 0.4), (1.6, 0.0)])
    corners = np.array([(0, 1, 4), (1, 2, 4), (2, 3, 4), (3, 0, 4)])
    sections = {"equilibrium": diverted, "fields": {"toroidal_modes": [0]}}
    read = geometry(mesh=mesh_file(tmp_path / "m.vtu", square, corners), **sections)
    assert read.radii == pytest.approx((0, np.sqrt(samples.diverted_flux(*square.T).max())), abs=1e-4)
    with pytest.raises(InputError, match=r"the vertex at \(\d{3}, -?\d+\) is outside .* must be in metres"):
        geometry(mesh=mesh_file(tmp_path / "m.vtu", 100 * square, corners), **sections)


def test_a_faulty_mesh_file_is_refused_with_its_cause(annulus, tmp_path):
    points, corners = annulus.vertices / 80, annulus.corners
    at = len(corners) // 2

    def with_triangle(new):
        return np.vstack([corners[:at], [new], corners[at + 1 :]])

    a, b, c = corners[at]
    for mesh, cause in [
        ((points, with_triangle([a, c, b])), f"triangle {at + 1} of .* is inverted"),
        ((points, with_triangle([a, b, b])), f"triangle {at + 1} of .* has no area"),
        ((points, np.vstack([corners, [(b, c, a)]])), "repeats or overlaps"),
        ((np.vstack([points, points[a]]), with_triangle([len(points), b, c])), "without sharing an edge"),
        ((points - [1 / 0.36, 0], corners), r"minor radii, with the axis at \(2.7778, 0\)"),
        ((np.column_stack([points, points[:, 0]]), corners), "not flat"),
        ((points, np.array([[0, 1, 2, 3]]), "quad"), "type quad"),
        ((points, corners[:, :2], "line"), "no triangles"),
    ]:
        with pytest.raises(InputError, match=f"mesh.file: .*{cause}"):
            geometry(mesh=mesh_file(tmp_path / "m.vtu", *mesh))


def test_an_unreadable_mesh_file_is_refused(annulus, tmp_path):
    mesh_file(tmp_path / "m.msh", annulus.vertices / 80, annulus.corners)
    (tmp_path / "m.msh").write_bytes((tmp_path / "m.msh").read_bytes()[:9000])
    for name in ("m.vtu", "m.what"):
        (tmp_path / name).write_text("no mesh")
    causes = {"m.msh": "truncated", "m.vtu": "damaged", "m.what": "no format", "absent.msh": "no such file"}
    for name, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            geometry(mesh={"file": str(tmp_path / name)})


def test_a_mesh_file_that_cuts_flux_surfaces_is_warned_of(annulus, tmp_path):
    vertices, centres = annulus.vertices / 80, annulus.vertices[annulus.corners].mean(axis=1) / 80
    assert not geometry(mesh=mesh_file(tmp_path / "m.vtu", vertices, annulus.corners)).warnings
    (warning,) = geometry(
        mesh=mesh_file(tmp_path / "m.vtu", vertices, annulus.corners[centres[:, 1] < 0.5])
    ).warnings
    assert re.search(r"cuts closed flux surfaces between r = 0.5\d? and 0.69", warning)


def test_the_gradients_of_a_table_are_reported_and_mixed_units_are_warned_of(tmp_path):
    r, profiles = np.linspace(0, 1, 5), {"kind": "table", "file": str(tmp_path / "p")}
    rows = np.column_stack([r, np.exp(-0.36 * 2 * r), np.exp(-0.36 * 7 * r), 1.5 * np.exp(-0.36 * 7 * r)])
    np.savetxt(tmp_path / "p", rows)
    sound = geometry(profiles=profiles)
    assert dict(sound.facts)["profiles"] == "at r = 0.5, R0/L_T = 7, R0/L_n = 2 and T_e/T_i = 1.5"
    assert not sound.warnings
    np.savetxt(tmp_path / "p", rows * [1, 1, 1, 1000])
    assert "T_e/T_i = 1.5e+03" in geometry(profiles=profiles).warnings[0]
