"""G-EQDSK files and tables of profiles, as they come from elsewhere."""

import numpy as np
import pytest

from motes.deck.errors import Problem
from motes.storage.foreign.geqdsk import read_geqdsk
from motes.storage.foreign.profile_table import read_profiles

import tokamak_samples as samples


@pytest.fixture(scope="module")
def lines(tmp_path_factory):
    path = samples.write_diverted_geqdsk(tmp_path_factory.mktemp("diverted") / "g", points=20)
    return path.read_text().splitlines()


def written(folder, lines, ending="\n"):
    (folder / "file").write_bytes(ending.join(lines).encode())
    return folder / "file"


@pytest.mark.parametrize(
    ("edit", "ending"),
    [
        (lambda lines: ["20  20", *lines[1:]], "\n"),
        (lambda lines: [*lines, "    0  2.0", "&OUT1 ISHOT=1", ""], "\n"),
        (lambda lines: [line.replace("E", "e") + "  " for line in lines], "\r\n"),
        (lambda lines: ["65 12" if line.split() == ["65", "12"] else line for line in lines], "\n\n"),
    ],
)
def test_dialects_of_geqdsk_give_the_same_tables(lines, tmp_path, edit, ending):
    tables, warnings = read_geqdsk(written(tmp_path, edit(lines), ending))
    R, Z = np.linspace(tables.lower, tables.upper, 20).T
    assert tables.psi == pytest.approx(
        samples.DIVERTED_EDGE_FLUX * samples.diverted_flux(R[:, None], Z), abs=1e-7
    )
    assert tables.wall == pytest.approx(samples.DIVERTED_WALL)
    assert not warnings


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda lines: [], "no G-EQDSK file"),
        (lambda lines: lines[1:], "no G-EQDSK file"),
        (lambda lines: lines[:1], "truncated: it ends in the header"),
        (lambda lines: lines[:7], "truncated: it ends in the table of F"),
        (lambda lines: [*lines[:50], lines[50][:30]], "truncated: it ends in the table of psi"),
        (lambda lines: lines[:103], "truncated: it ends in the table of q"),
        (lambda lines: [*lines[:-1], lines[-1][:-5]], "truncated: it ends in the boundary or the limiter"),
        (lambda lines: lines[:50] + lines[51:], "a line may be missing"),
        (lambda lines: lines[:51] + lines[50:], "a line may be missing"),
        (lambda lines: ["x 0 19 20", *lines[1:]], "grid"),
        (lambda lines: [*lines[:50], "*" * 16 + lines[50][16:], *lines[51:]], "line 51: .* table of psi"),
        (lambda lines: [*lines[:50], f"{'NaN':>16}{lines[50][16:]}", *lines[51:]], "psi holds a NaN"),
    ],
)
def test_a_damaged_geqdsk_is_refused_with_its_cause(lines, tmp_path, edit, cause):
    with pytest.raises(Problem, match=cause):
        read_geqdsk(written(tmp_path, edit(lines)))


def test_a_header_that_contradicts_itself_is_reported(lines, tmp_path):
    changed = [*lines[:2], f"{1.5:16.9E}{lines[2][16:]}", *lines[3:]]
    tables, warnings = read_geqdsk(written(tmp_path, changed))
    assert tables.axis[0] == 1.7 and "two values for rmagx" in warnings[0]


ROWS = ["0 4.5e19 2.5", "0.25 4e19 2", "0.5 3e19 1.5", "1 1e19 0.5"]


def parted(delimiter, rows=ROWS):
    return [row.replace(" ", delimiter) for row in rows]


@pytest.mark.parametrize(
    "lines",
    [
        ROWS,
        ["# shot 1234, 3000 ms", "# r density ion_temperature", *ROWS[::-1]],
        ["\ufeffr,density,ion_temperature", *parted(","), ",,"],
        [
            "Profiles",
            "r/a;Density (m^-3);Ion temperature [keV]",
            *[row.replace(".", ",") for row in parted(";")],
        ],
        ["T_i\tn\tr", *["\t".join(row.split()[::-1]) for row in ROWS]],
        ["r, n, Ti, note", *[f"{row}, fitted" for row in parted(", ")]],
    ],
)
def test_tables_of_profiles_are_read_in_common_forms(tmp_path, lines):
    assert read_profiles(written(tmp_path, lines)).T.tolist() == [
        list(map(float, row.split())) for row in ROWS
    ]


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["r density ion_temperature"], "no row of numbers"),
        (["r n Ti", "- m^-3 keV", *ROWS], "line 2: r is '-'"),
        (ROWS[:3], "4 rows or more"),
        (["psi density ion_temperature", *ROWS], "line 1: .* no column r"),
        (["r density Te", *ROWS], "no column ion_temperature"),
        (["r [m], n, Ti", *parted(",")], "r in m, but it must be in minor radii"),
        (["r n Ti Telectron", *[f"{row} 1" for row in ROWS]], "'Telectron'"),
        (["r n Ti[keV] Te[eV]", *[f"{row} 1" for row in ROWS]], "share a unit"),
        ([f"{row} 1 2" for row in ROWS], "5 columns and no header"),
        ([*ROWS, "0.7 2e19"], "line 5: expected 3 values"),
        ([*ROWS, "1.1 0 0.1"], "line 5: density is '0', but must be positive"),
        ([*ROWS, "1.1 1 nan"], "line 5: ion_temperature is 'nan'"),
        ([*ROWS, "1.1 1 1,200"], "separator of thousands"),
        ([*ROWS, "0.5 1 1"], "lines 3 and 5 both have r = 0.5"),
    ],
)
def test_a_faulty_table_of_profiles_is_refused_with_its_cause(tmp_path, lines, cause):
    with pytest.raises(Problem, match=cause):
        read_profiles(written(tmp_path, lines))
