"""Text tables of m x y z vx vy vz: McLuster's, NBODY6's dat.10, and CSV with named columns."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np

from motes.deck.errors import InputError, Problem, quote
from motes.deck.source import marked_encoding
from motes.storage.foreign.base import COLUMNS, SLAB, BodyFile, Values, no_bodies
from motes.storage.foreign.columns import (
    ORDER,
    Header,
    delimiter_of,
    describing,
    is_comment_line,
    split,
    units_in,
    without_comment,
)

# Spreadsheets save an empty row as its delimiters, and DOS ends a file with Ctrl-Z.
BLANK = ' \t\n\f,;|"\x1a\N{NO-BREAK SPACE}\N{ZERO WIDTH NO-BREAK SPACE}'
LONGEST_LINE = 20_000  # characters; searching a line can take a time that grows as its square
LONG_LINE = f"this is no row of a table: it has more than {LONGEST_LINE:,} characters"
_NUMBER = re.compile(r"[-+]?(\d+(\.\d*)?|\.\d+)([eE][-+]?\d+)?|[-+]?(nan|inf|infinity)", re.IGNORECASE)
_SUMMARY = re.compile(r'[\s,;|"]*(grand total|totals?|sum|mean|average)\b', re.IGNORECASE)
_PLAIN = str.maketrans("dD,\N{MINUS SIGN}", "ee.-", "\x1a\N{ZERO WIDTH NO-BREAK SPACE}")


def text_encoding(head: bytes) -> str | None:
    """None if a file that begins so is not text. A wrongly decoded letter cannot change a number."""
    return marked_encoding(head) or (None if b"\0" in head else "utf-8")


def number_in(field: str) -> float | None:
    # Fortran drops the letter from an exponent of three digits.
    text = re.sub(r"(?<=\d)(?=[-+]\d{3}$)", "e", field.translate(_PLAIN).strip())
    return float(text) if _NUMBER.fullmatch(text) else None


class TextTable(BodyFile):
    description = "table"

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with path.open("rb") as file:
            self._encoding = text_encoding(file.read(4))
        self._places = list(range(len(COLUMNS)))
        self._header: Header | None = None
        self._decimal_marks: dict[str, int] = {}  # with the first line that has each
        self._first, row, comments = self._preamble()
        self._delimiter = delimiter_of(row)
        if self._header and self._header.delimiter == "\t":
            by_tabs = len(split(row, "\t")) == len(self._header.columns)
            self._delimiter = "\t" if by_tabs else self._delimiter
        self._find_columns(trimmed(split(without_comment(row), self._delimiter)), comments)

    def _error(self, line: int, message: object) -> InputError:
        return InputError(f"{self.path}, line {line}: {message}")

    def _lines(self) -> Iterator[tuple[int, str]]:
        with self.path.open(encoding=self._encoding, errors="replace") as file:
            for line, text in enumerate(iter(partial(file.readline, LONGEST_LINE + 1), ""), 1):
                if len(text) > LONGEST_LINE:
                    raise self._error(line, LONG_LINE)
                if text.strip(BLANK):
                    yield line, text.rstrip("\n")

    def _preamble(self) -> tuple[int, str, list[Header]]:
        """The first row with its line, and the comments above it that may name columns."""
        comments: list[Header] = []
        title: tuple[int, str] | None = None
        for line, text in self._lines():
            try:
                header = Header.read(line, text)
                units = units_in(text)
                numbers = sum(number_in(field) is not None for field in split(text, delimiter_of(text)))
            except Problem as problem:
                raise self._error(line, problem) from None
            if header.is_comment:
                comments += [header] * header.is_likely
            elif header.is_likely and not numbers:
                self._header, title = header, None
            elif self._header and units is not None:
                self.labels += tuple(units)
            elif numbers > len(COLUMNS) // 2 or self._header or (numbers > 1 and number_in(text.split()[0])):
                if title is None:
                    return line, text, comments
                break
            elif not text.startswith("sep="):
                title = title or (line, text)
        if title:
            remedy = f"a header names {ORDER}, and a comment begins with #"
            raise self._error(title[0], f"{quote(title[1])} is no row of {len(COLUMNS)} numbers; {remedy}")
        raise no_bodies(self.path)

    def _find_columns(self, fields: list[str], comments: list[Header]) -> None:
        header = self._header or describing(comments, len(fields))
        self._width = max(len(fields), len(COLUMNS))
        if header:
            try:
                self._places, self.labels = header.places(), (*self.labels, *header.units)
            except Problem as problem:
                raise self._error(header.line, problem) from None
            if not header.is_comment:
                self._width = len(header.columns)
            return
        for comment in comments:
            if len(comment.named) == len(COLUMNS) and comment.named != self._places:
                doubt = f"this comment names the columns in another order than {ORDER}"
                raise self._error(comment.line, f"{doubt}; add a header of one name for each column")
        if len(fields) > len(COLUMNS):
            surplus = f"{len(fields)} columns and no header"
            if fields[0].strip().isdigit():
                doubt = f"the table has {surplus}, and the first may be an id"
                raise self._error(self._first, f"{doubt}; name the columns in a line such as '# id {ORDER}'")
            self.warnings = (f"{self.path} has {surplus}. The first seven are taken as {ORDER}.",)

    def _rows(self) -> Iterator[tuple[int, str]]:
        # Tables that were joined repeat their header.
        header = self._header.text if self._header else None
        for line, text in self._lines():
            bare = text.lstrip("\N{ZERO WIDTH NO-BREAK SPACE}")
            if line >= self._first and bare != header and not is_comment_line(bare):
                yield line, bare

    def _slabs(self) -> Iterator[Values]:
        rows = self._rows()
        while slab := [self._values(line, text) for line, text in islice(rows, SLAB)]:
            yield np.array(slab)

    def _values(self, line: int, text: str) -> list[float]:
        try:
            fields = self._fields(text)
            if _SUMMARY.match(text):
                raise Problem("this row sums up the others, and is no body; remove it")
            if "_" not in text and "," not in self._decimal_marks:
                try:
                    values = [float(fields[at]) for at in self._places]
                except ValueError:
                    pass
                else:
                    if not self._decimal_marks and any("." in fields[at] for at in self._places):
                        self._decimal_marks["."] = line
                    return values
            return [
                self._value(line, name, fields[at]) for name, at in zip(COLUMNS, self._places, strict=True)
            ]
        except Problem as problem:
            raise self._error(line, problem) from None

    def _fields(self, text: str) -> list[str]:
        fields = split(without_comment(text), self._delimiter)
        if len(fields) == self._width:
            return fields
        # What looked like a comment may be part of a name.
        if len(whole := split(text, self._delimiter)) == self._width and self._header and self._delimiter:
            return whole
        found = len(trimmed(fields))
        # Empty cells at the end of a row may be left out, or added.
        if max(self._places) < found <= self._width and self._delimiter and self._header:
            return fields
        if found == self._width:
            return fields
        expected = f"{self._width} values" + f" ({ORDER})" * (self._width == len(COLUMNS))
        raise Problem(f"expected {expected}, but the row has {found}")

    def _value(self, line: int, name: str, field: str) -> float:
        value = number_in(field)
        if value is None:
            raise Problem(
                f"{name} is {quote(field)}, which is not a number" if field.strip() else f"{name} is empty"
            )
        for mark, other in (".,", ",."):
            if mark in field:
                self._decimal_marks.setdefault(mark, line)
                if other in self._decimal_marks:
                    raise Problem(
                        f"{name} is {quote(field)}, but line {self._decimal_marks[other]} has '{other}' in a "
                        "number; use one decimal mark, and no separator of thousands"
                    )
        return value

    def place(self, number: int) -> str:
        line, _ = next(islice(self._rows(), number, None))
        return f"{self.path}, line {line}"


def trimmed(fields: list[str]) -> list[str]:
    end = len(fields)
    while end and not fields[end - 1].strip():
        end -= 1
    return fields[:end]
