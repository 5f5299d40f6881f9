"""How the lines of a text table split into fields, and which field is which."""

from __future__ import annotations

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from motes.deck.errors import Problem, either
from motes.storage.foreign.base import COLUMNS

ORDER = " ".join(COLUMNS)

# A spreadsheet's error, such as #DIV/0!, is no comment: its row would be lost without a word.
_COMMENT = re.compile(r"#(?!DIV/0!|N/A|NAME\?|NULL!|NUM!|REF!|VALUE!)|%|//|(?<!/0)(?<![A-Z])!")
_UNIT = re.compile(r"\[([^\]]*)\]|\(([^)]*)\)")
_UNITS = "msun|msol|solmass|kg|[km]?pc|au|km_?/?s|pc_?/?myr"
_UNIT_SUFFIX = re.compile(rf"[_ /]+({_UNITS})$")
_SPELLINGS = {"m": 0, "mass": 0, "masses": 0} | {
    form.format(axis): first + at
    for first, forms in ((1, "{} r{} pos{} position{} {}pos"), (4, "v{} vel{} velocity{} {}vel"))
    for form in forms.split()
    for at, axis in enumerate("xyz")
}
_SPELLINGS |= {name: at for at, name in enumerate(("x1", "x2", "x3", "v1", "v2", "v3"), 1)}  # NBODY6's
_LABEL = re.compile(rf"[\[(]?({_UNITS})[\])]?|[-=]+")


def delimiter_of(line: str) -> str | None:
    """None for white space."""
    line = without_quoted(_UNIT.sub("", without_comment(line)))
    for mark in ";|":
        if line.count(mark) > 2:  # One or two may be part of a name.
            return mark
    words = line.split()
    has_decimal_commas = len(words) > 2 and not any(word[0] == "," or word[-1] == "," for word in words)
    return "," if "," in line and not (has_decimal_commas and len(words) * 2 > line.count(",") + 2) else None


def is_comment_line(line: str) -> bool:
    return bool(_COMMENT.match(line.lstrip()))


def without_comment(line: str) -> str:
    return _COMMENT.split(line, maxsplit=1)[0]


def without_quoted(line: str) -> str:
    """A quoted field may hold any delimiter."""
    return re.sub(r'"[^"]*"', "0", line)


def uncommented(line: str) -> str:
    """The names in a header that may be a comment, as in `# columns: m x y z`."""
    return re.sub(r"^[\s#%!/]+([A-Za-z ]+:)?", "", line) if is_comment_line(line) else line


def split(line: str, delimiter: str | None) -> list[str]:
    if '"' not in line:
        return line.split(delimiter)
    if delimiter is None:
        return [word.strip('"') for word in re.findall(r'"[^"]*"|\S+', line)]
    try:
        return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    except csv.Error as error:
        raise Problem(f"cannot split the row: {error}") from None


@dataclass(frozen=True)
class Header:
    """A line that may name the columns."""

    line: int
    text: str
    is_comment: bool
    delimiter: str | None
    columns: list[int | None]  # for each of its fields, which of `COLUMNS` it names
    units: list[str]

    @classmethod
    def read(cls, line: int, text: str) -> Header:
        is_comment = is_comment_line(text)
        names = uncommented(text)
        if is_comment and names.count(",") < len(COLUMNS) - 1:  # too few to part the columns
            names = names.replace(",", " ")
        delimiter = delimiter_of(names)
        if delimiter is None and not is_comment and len(split(names, "\t")) >= len(COLUMNS):
            delimiter = "\t"
        if delimiter is None:
            names = re.sub(r"\s*(\[[^\]]*\]|\([^)]*\))", lambda unit: "".join(unit[1].split()), names)
        fields = [_column_and_unit(name) for name in split(without_comment(names), delimiter)]
        units = [unit for column, unit in fields if column is not None and unit]
        return cls(line, text, is_comment, delimiter, [column for column, _ in fields], units)

    @property
    def named(self) -> list[int]:
        return [column for column in self.columns if column is not None]

    @property
    def is_likely(self) -> bool:
        return len(set(self.named)) >= (4 if self.is_comment else 3)

    def places(self) -> list[int]:
        """The field of each of `COLUMNS`."""
        if missing := [name for column, name in enumerate(COLUMNS) if column not in self.columns]:
            raise Problem(f"the header names no column {either(missing)}; it needs {ORDER}, in any order")
        if twice := [name for column, name in enumerate(COLUMNS) if self.columns.count(column) > 1]:
            raise Problem(f"the header has two columns for {twice[0]}")
        return [self.columns.index(column) for column in range(len(COLUMNS))]


def units_in(line: str) -> list[str] | None:
    """Those of a row of units or dashes, as catalogues have below their header. None for any other row."""
    labels = [_LABEL.fullmatch(field.strip()) for field in split(line.lower(), delimiter_of(line))]
    if not any(labels) or re.search(r"\d", line):
        return None
    return [label[1] for label in labels if label and label[1]]


def _column_and_unit(name: str) -> tuple[int | None, str]:
    name = name.strip().strip("'").lower()
    unit = _UNIT.search(name) or _UNIT_SUFFIX.search(name)
    bare = name[: unit.start()] if unit else name
    # As in `2:x`.
    column = _SPELLINGS.get(re.sub(r"^\d+[:.]|[\s_.-]", "", bare))
    return column, "".join(filter(None, unit.groups())).strip() if unit else ""


def describing(comments: Sequence[Header], width: int) -> Header | None:
    """The comment that names the columns of rows of that width. Any other may be mere prose."""
    for comment in reversed(comments):
        in_place = all(column in (None, at) for at, column in enumerate(comment.columns))
        if comment.columns[: len(COLUMNS)] == list(range(len(COLUMNS))):
            return comment
        if len(comment.columns) == width and (len(comment.named) >= len(COLUMNS) or not in_place):
            return comment
    return None
