"""G-EQDSK files of tokamak equilibria, read through freeqdsk."""

from __future__ import annotations

import io
import re
import warnings
from pathlib import Path
from typing import Any

import numpy as np

from motes.deck.errors import Problem, quote
from motes.deck.expression import Array
from motes.mesh.tokamak.measured import Tables
from motes.storage.foreign.text import read_text

_WIDTH, _PER_LINE = 16, 5  # of a number, in characters; numbers on a line
_FEWEST_POINTS = 8
_LARGEST = 1e20  # far beyond any machine in SI, and products of a few stay finite
_NARROWEST = 1e-6  # of the grid, in metres and as a share of its distance from the origin


def read_geqdsk(path: Path) -> tuple[Tables, list[str]]:
    """The tables, and warnings."""
    from freeqdsk import geqdsk

    title, *lines = [line.rstrip() for line in read_text(path).splitlines()] or [""]
    shape = _shape(title)
    numbered = [(number, _aligned(line)) for number, line in enumerate(lines, 2) if line]
    # freeqdsk wants a comment and three numbers in the first line, which many files lack.
    stream = io.StringIO("\n".join([f"- 0 {shape[0]} {shape[1]}", *(line for _, line in numbered)]))
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            file = geqdsk.read(stream)
    except EOFError:
        raise _truncated(shape, len(numbered)) from None
    except (ValueError, TypeError, MemoryError):
        at = stream.getvalue().count("\n", 0, stream.tell() - 1) - 1
        if at == len(numbered) - 1:
            raise _truncated(shape, at) from None
        number, line = numbered[at]
        fault = f"{quote(line)} is not what {_section(shape, at)} should hold"
        raise Problem(
            f"line {number}: {fault}; a line may be missing, or the grid's size in line 1 wrong"
        ) from None
    _check_widths(shape, numbered[: stream.getvalue().count("\n", 0, stream.tell() - 1)], len(numbered))
    messages = [str(warning.message) for warning in caught]
    doubled = [name for message in messages for name in re.findall(r"'(\w+)' should be duplicated", message)]
    if any("Additional elements" in message for message in messages):
        size = f"{shape[0]} by {shape[1]} points"
        raise Problem(f"its tables do not fit the grid of line 1, {size}; a line may be missing or doubled")
    notes = [f"{path} gives two values for {', '.join(doubled)} in its header. The second is used."]
    return _tables(file), notes * bool(doubled)


def _shape(title: str) -> tuple[int, int]:
    # Sizes of four digits run together.
    match = re.search(r"(?:^|\s)(\d{1,4})\s+(\d{1,4})$", title) or re.search(r"([ \d]{3}\d)(\d{4})$", title)
    if not match or min(int(match[1]), int(match[2])) < _FEWEST_POINTS:
        raise Problem(
            f"this is no G-EQDSK file: line 1 should end with the grid's size, but is {quote(title)}"
        )
    return int(match[1]), int(match[2])


def _aligned(line: str) -> str:
    """The counts of boundary and limiter points, in the columns where Fortran looks for them."""
    counts = re.fullmatch(r"\s*(\d{1,5})\s+(\d{1,5})", line)
    return f"{counts[1]:>5}{counts[2]:>5}" if counts else line


def _section(shape: tuple[int, int], line: int) -> str:
    """Which part the line of that number belongs to, counting from 0 after the title."""
    parts = {"the header": 20} | {
        f"the table of {name}": shape[0] for name in ("F", "pressure", "F F'", "p'")
    }
    parts |= {"the table of psi": shape[0] * shape[1], "the table of q": shape[0]}
    for name, count in parts.items():
        line -= -(-count // _PER_LINE)
        if line < 0:
            return name
    return "the boundary or the limiter"


def _truncated(shape: tuple[int, int], line: int) -> Problem:
    return Problem(f"the file is truncated: it ends in {_section(shape, line)}")


def _check_widths(shape: tuple[int, int], lines: list[tuple[int, str]], total: int) -> None:
    """Fortran reads half a number, or one that is out of its columns, without complaint."""
    for at, (number, line) in enumerate(lines):
        if "." in line and len(line) % _WIDTH:
            if at == total - 1:
                raise _truncated(shape, at)
            raise Problem(f"line {number}: the numbers of {quote(line)} are not {_WIDTH} characters wide")


def _tables(file: Any) -> Tables:
    lower = float(file.rleft), float(file.zmid - file.zdim / 2)
    tables = Tables(
        psi=np.asarray(file.psi, dtype=float),
        lower=lower,
        upper=(lower[0] + float(file.rdim), lower[1] + float(file.zdim)),
        axis=(float(file.rmagx), float(file.zmagx)),
        psi_axis=float(file.simagx),
        psi_edge=float(file.sibdry),
        plasma_current=float(file.cpasma),
        current=np.asarray(file.fpol, dtype=float),
        # Some codes write an infinite q for the separatrix.
        safety_factor=np.nan_to_num(np.asarray(file.qpsi, dtype=float), posinf=0, neginf=0),
        boundary=_polygon(file.rbdry, file.zbdry),
        wall=_polygon(file.rlim, file.zlim),
    )
    for name, values in vars(tables).items():
        if not np.isfinite(values).all():
            raise Problem(f"its {name.replace('_', ' ')} holds a NaN or an infinity")
        # Some codes write a vast q for the separatrix, and only the middle of q is used.
        if name != "safety_factor" and (largest := np.abs(values).max(initial=0)) > _LARGEST:
            raise Problem(f"its {name.replace('_', ' ')} holds {largest:.3g}, which is no value in SI units")
    if min(file.rdim, file.zdim) <= 0 or file.rleft < 0:
        raise Problem("the header gives the grid a negative R, or no positive width and height")
    if min(file.rdim, file.zdim) < _NARROWEST * max(1, *np.abs(tables.upper)):
        size = f"{file.rdim:.3g} by {file.zdim:.3g} m, from ({lower[0]:.3g}, {lower[1]:.3g}) m"
        raise Problem(f"the header's grid is too small to hold a plasma: {size}")
    return tables


def _polygon(R: Array | None, Z: Array | None) -> Array:
    return np.empty((0, 2)) if R is None or Z is None else np.column_stack([R, Z]).astype(float)
