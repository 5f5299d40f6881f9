"""Text tables of density and temperatures against r."""

from __future__ import annotations

import re
from pathlib import Path

import numpy as np

from motes.deck.errors import Problem, closest, either, quote
from motes.deck.expression import Array
from motes.storage.foreign.columns import is_comment_line, split, uncommented, without_comment, without_quoted
from motes.storage.foreign.table import BLANK, LONG_LINE, LONGEST_LINE, number_in, trimmed
from motes.storage.foreign.text import read_text

NAMES = ("r", "density", "ion_temperature", "electron_temperature")

Line = tuple[int, str]  # with its number

_NEEDED = 3
_FEWEST_ROWS = 4
_SPELLINGS = {
    spelling: column
    for column, spellings in enumerate(
        ("r r/a radius", "density n ni", "iontemperature ti", "electrontemperature te")
    )
    for spelling in spellings.split()
}
_LIKE_ELECTRONS = ("electrontemperature", "telectron", "tekev", "teev")
_LENGTHS = {"m", "cm", "mm"}
_UNIT = re.compile(r"\s*(\[[^\]]*\]|\([^)]*\))")


def read_profiles(path: Path) -> Array:
    """The columns `NAMES` as rows, with r rising. The last is there only if the file has it."""
    lines = [(at, line) for at, line in enumerate(read_text(path).splitlines(), 1) if line.strip(BLANK)]
    if long := next((at for at, line in lines if len(line) > LONGEST_LINE), None):
        raise Problem(f"line {long}: {LONG_LINE}")
    first = next((at for at, (_, line) in enumerate(lines) if _is_row(line)), None)
    if first is None:
        raise Problem(f"the file has no row of numbers; it needs the columns {', '.join(NAMES[:_NEEDED])}")
    delimiter = _delimiter(lines[first][1])
    width = len(_fields(lines[first][1], delimiter))
    header, places = _columns(lines[:first], delimiter, width)
    below = lines[lines.index(header) + 1 :] if header else lines
    rows = [
        (at, line) for at, line in below if not is_comment_line(line) and (not header or line != header[1])
    ]
    marks: set[str] = set()
    table = np.array([_row(at, _fields(line, delimiter), places, width, marks) for at, line in rows])
    if len(table) < _FEWEST_ROWS:
        raise Problem(f"the table needs {_FEWEST_ROWS} rows or more, but has {len(table)}")
    order = np.argsort(table[:, 0], kind="stable")
    if len(twice := np.flatnonzero(np.diff(table[order, 0]) == 0)):
        one, other = order[twice[0] : twice[0] + 2]
        raise Problem(f"lines {rows[one][0]} and {rows[other][0]} both have r = {table[one, 0]:g}")
    return table[order].T


def _delimiter(row: str) -> str | None:
    """None for white space."""
    bare = without_quoted(without_comment(row)).strip()
    for mark in ";|\t":
        if bare.count(mark) >= _NEEDED - 1 and not (mark == "\t" and " " in bare):
            return mark
    words = bare.split()
    has_decimal_commas = len(words) >= _NEEDED and not any("," in (word[0], word[-1]) for word in words)
    return "," if "," in bare and not has_decimal_commas else None


def _fields(line: str, delimiter: str | None) -> list[str]:
    return trimmed(split(without_comment(line), delimiter))


def _is_row(line: str) -> bool:
    return sum(number_in(field) is not None for field in _fields(line, _delimiter(line))) >= 2


def _columns(above: list[Line], delimiter: str | None, width: int) -> tuple[Line | None, list[int]]:
    """The line that names the columns, if one does, and the field of each of `NAMES`."""
    named = [
        line for line in above if sum(_bare(name) in _SPELLINGS for name in _names(line[1], delimiter)) > 1
    ]
    if headers := named or [line for line in above if not is_comment_line(line[1])]:
        at, text = headers[-1]
        try:
            return headers[-1], _places(_names(text, delimiter), width)
        except Problem as problem:
            raise Problem(f"line {at}: the header {quote(text)} {problem}") from None
    if not _NEEDED <= width <= len(NAMES):
        remedy = f"name them in a line such as '{' '.join(NAMES)}'"
        raise Problem(f"the table has {width} columns and no header; {remedy}")
    return None, list(range(width))


def _names(line: str, delimiter: str | None) -> list[str]:
    text = _UNIT.sub(lambda unit: re.sub(r"[\s,;]", "", unit[1]), uncommented(line))
    return _fields(text, delimiter if delimiter and delimiter in text else None)


def _places(names: list[str], width: int) -> list[int]:
    columns = [_SPELLINGS.get(_bare(name)) for name in names]
    if missing := [name for column, name in enumerate(NAMES[:_NEEDED]) if column not in columns]:
        raise Problem(f"names no column {either(missing)}")
    if twice := [name for column, name in enumerate(NAMES) if columns.count(column) > 1]:
        raise Problem(f"has two columns for {twice[0]}")
    if len(columns) != width:
        raise Problem(f"names {len(columns)} columns, but the first row has {width}")
    places = [columns.index(column) for column in range(len(NAMES)) if column in columns]
    # An optional column that is misspelt would be skipped without a word.
    for name, column in zip(names, columns, strict=True):
        if column is None and len(places) == _NEEDED and closest(_bare(name), _LIKE_ELECTRONS):
            raise Problem(f"has an unknown column {quote(name)}; did you mean {NAMES[-1]}?")
    if lengths := _LENGTHS.intersection(_units(names[places[0]])):
        raise Problem(f"gives r in {min(lengths)}, but it must be in minor radii")
    if len(units := {unit for place in places[2:] for unit in _units(names[place])}) > 1:
        raise Problem(f"gives temperatures in {' and '.join(sorted(units))}; they must share a unit")
    return places


def _bare(name: str) -> str:
    return re.sub(r"[\s_',-]", "", _UNIT.sub("", name)).lower()


def _units(name: str) -> list[str]:
    return [unit[1:-1].lower() for unit in _UNIT.findall(name)]


def _row(line: int, fields: list[str], places: list[int], width: int, marks: set[str]) -> list[float]:
    if len(fields) != width:
        raise Problem(f"line {line}: expected {width} values, but the row has {len(fields)}")
    values = []
    for name, place in zip(NAMES, places, strict=False):
        value, given = number_in(fields[place]), f"line {line}: {name} is {quote(fields[place])}"
        if value is None or not np.isfinite(value):
            raise Problem(f"{given}, which is not a finite number")
        if value < 0 or (value == 0 and name != "r"):
            raise Problem(f"{given}, but must be {'0 or more' if name == 'r' else 'positive'}")
        marks |= set(fields[place]) & set(".,")
        if len(marks) > 1:
            raise Problem(
                f"{given}, so the table has both '.' and ','; use one, and no separator of thousands"
            )
        values.append(value)
    return values
