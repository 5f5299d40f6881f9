"""Any table, equilibrium or mesh is read to finite numbers, or is refused in a line."""

import struct

import meshio
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from motes.deck.load import load_deck
from motes.solver.gyrokinetic.geometry import Geometry
from motes.storage.foreign.formats import open_bodies
from motes.storage.foreign.geqdsk import read_geqdsk
from motes.storage.foreign.profile_table import read_profiles

import tokamak_samples
from any_input import NUMBERS, answer, damaged, damaged_bytes, seeded

BODIES = ["m", "x", "y", "z", "vx", "vy", "vz"]
PROFILES = ["r", "density", "ion_temperature", "electron_temperature"]
FINITE = [number for number in NUMBERS if abs(float(number)) < np.inf]


@pytest.fixture(scope="module")
def save(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def save(content, name="file"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return folder / name

    return save


@st.composite
def tables(draw, names):
    """A table in one of the dialects that people save, and its numbers in the order of `names`."""
    row = st.lists(st.floats(1e-9, 1e20), min_size=len(names), max_size=len(names))
    rows = draw(st.lists(row, min_size=4, max_size=5, unique_by=lambda row: f"{row[0]:.3e}"))
    form = draw(st.sampled_from(["{!r}", "{:.8e}", "{:+.5E}", "{:.6g}", '"{:.6g}"']))
    delimiter, mark = draw(
        st.sampled_from([" .", "\t.", ",.", ";.", ";,", "\t,", "|.", (", ", "."), ("   ", ".")])
    )
    header = draw(st.sampled_from([None, "", "# "]))
    order = range(len(names)) if header is None else draw(st.permutations(range(len(names))))
    cells = [[form.format(value) for value in row] for row in rows]
    lines = [delimiter.join(row[at].replace(".", mark) for at in order) for row in cells]
    if header is not None:
        lines.insert(0, header + delimiter.join(names[at] for at in order))
    text = draw(st.sampled_from(["\n", "\r\n", "\r", "\n\n"])).join(
        [*lines, *draw(st.sampled_from([[], [""]]))]
    )
    return text, [[float(cell.strip('"')) for cell in row] for row in cells]


def bodies_in(path):
    return np.concatenate([values for _, values in open_bodies(path, None, None, "stars").read()])


def encodings(text):
    return st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]).map(text.encode)


def spoilt(names):
    texts = tables(names).map(lambda table: table[0])
    return texts.flatmap(damaged) | texts.flatmap(encodings).flatmap(damaged_bytes) | st.text() | st.binary()


@seeded(60)
@given(tables(BODIES), st.data())
def test_bodies_are_the_same_in_any_dialect(save, table, data):
    assert bodies_in(save(data.draw(encodings(table[0])))).tolist() == table[1]


@seeded(60)
@given(tables(PROFILES) | tables(PROFILES[:3]), st.data())
def test_profiles_are_the_same_in_any_dialect(save, table, data):
    assert read_profiles(save(data.draw(encodings(table[0])))).T.tolist() == sorted(table[1])


TIPSY = struct.pack(">d5I4x", 0, 2, 3, 0, 1, 1) + np.arange(20, dtype=">f4").tobytes()


@seeded(150)
@given(spoilt(BODIES) | damaged_bytes(TIPSY))
def test_any_file_of_bodies(save, content):
    if (values := answer(lambda: bodies_in(save(content)))) is not None:
        assert values.shape[1] == 7 and np.isfinite(values).all() and (values[:, 0] >= 0).all()


@seeded(150)
@given(spoilt(PROFILES))
def test_any_table_of_profiles(save, content):
    if (table := answer(lambda: read_profiles(save(content)))) is not None:
        assert np.isfinite(table).all() and (np.diff(table[0]) > 0).all() and (table[1:] > 0).all()


@pytest.fixture(scope="module")
def geqdsk(tmp_path_factory):
    return tokamak_samples.write_diverted_geqdsk(tmp_path_factory.mktemp("g") / "g", points=20).read_text()


@seeded(100)
@given(st.data())
def test_any_geqdsk_text(save, geqdsk, data):
    title, _, rest = geqdsk.partition("\n")
    text = data.draw(damaged(geqdsk) | damaged(title).map(lambda title: f"{title}\n{rest}"))
    if read := answer(lambda: read_geqdsk(save(text))):
        assert all(np.isfinite(values).all() for values in vars(read[0]).values())


def assert_sound_machine(**sections):
    deck = {
        "model": "gyrokinetic",
        "equilibrium": {
            "kind": "circular",
            "rho_star": 0.01,
            "inverse_aspect_ratio": 0.3,
            "safety_factor": 2,
        },
        "profiles": {"kind": "local", "temperature_gradient": 1, "density_gradient": 1},
        "mesh": {"radii": [0.4, 0.7], "spacing": 10},
        "fields": {"toroidal_modes": [0]},
        "markers": {"count": 100},
        "time": {"steps": 1, "dt": 0.1},
    }
    checked = load_deck(deck | sections)
    if geometry := answer(lambda: Geometry.of(checked)):
        assert (geometry.triangles.areas > 0).all()
        assert np.isfinite(geometry.equilibrium.flux_coefficients).all()
        assert np.isfinite(geometry.profiles.temperature_slope(np.linspace(*geometry.radii))).all()
    return geometry


@pytest.mark.validation
@seeded(40)
@given(st.data())
def test_any_numbers_in_a_geqdsk_file(save, geqdsk, data):
    lines = geqdsk.splitlines()
    for _ in range(data.draw(st.integers(1, 2))):
        at = data.draw(st.integers(1, 4) | st.integers(1, len(lines) - 1))
        start = 16 * data.draw(st.integers(0, (len(lines[at]) - 1) // 16))
        if "." in lines[at]:
            number = f"{float(data.draw(st.sampled_from(FINITE))):16.7E}"
            lines[at] = lines[at][:start] + number + lines[at][start + 16 :]
    assert_sound_machine(equilibrium={"kind": "geqdsk", "file": save("\n".join(lines)), "rho_star": 0.01})


@pytest.mark.validation
@seeded(25)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 3), st.sampled_from(FINITE)), max_size=3))
def test_any_numbers_in_a_table_of_profiles(save, changes):
    rows = [[str(r), "2", "3", "4"] for r in (0, 0.3, 0.5, 0.8, 1)]
    for row, column, number in changes:
        rows[row][column] = number
    path = save("\n".join(map(" ".join, rows)))
    assert assert_sound_machine(profiles={"kind": "table", "file": path}) or changes


@pytest.mark.validation
@seeded(50)
@given(st.data())
def test_any_mesh_file(save, data):
    points = [(3.7, 0, 0), (3.9, 0, 0), (3.9, 0.2, 0), (3.7, 0.2, 0), (3.8, 0.1, 0)]
    mesh = meshio.Mesh(points, [("triangle", [(at, (at + 1) % 4, 4) for at in range(4)])])
    mesh.write(path := save("", "mesh.vtk"), binary=False)
    text = path.read_text()
    changed = data.draw(st.just(text) | damaged(text))
    assert assert_sound_machine(mesh={"file": save(changed, "mesh.vtk")}) or changed != text


@pytest.mark.parametrize("scrap", ["1", " ", "(", "[", '"', "m ", "1,", "-"])
@pytest.mark.parametrize("read", [bodies_in, read_profiles, read_geqdsk])
def test_a_file_of_one_vast_line_is_refused(save, read, scrap):
    assert answer(lambda: read(save(f"m r{scrap * 10**6}x\n{scrap * 10**6}x\n1 2 3\n"))) is None
