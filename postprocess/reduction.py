"""Brings data of any size down to what a picture can show, without aliasing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.postprocess.field import FieldFrame

_MAX_PIXELS = 1024
_MAX_PANEL_PIXELS = 512
_MAX_POINTS = 8192
_CELLS_PER_STRIP = 1 << 22


@dataclass(frozen=True)
class Plane:
    """A map of a field over two of its axes."""

    axes: tuple[int, int]
    values: NDArray[np.float64]
    edges: tuple[NDArray[np.float64], NDArray[np.float64]]  # of the pixels
    cut: tuple[int, float] | None  # in 3D, the third axis and the place on it
    averaged: bool  # whether a pixel covers several cells


def read_plane(field: FieldFrame, axes: tuple[int, int]) -> Plane:
    """The plane through the middle of the box, read strip by strip and averaged over blocks if large."""
    box = [slice(cells // 2, cells // 2 + 1) for cells in field.shape]
    bounds = [_block_bounds(field.shape[axis], _MAX_PIXELS) for axis in axes]
    strips = []
    box[axes[1]] = slice(None)
    blocks = max(1, _CELLS_PER_STRIP // int(bounds[0][1] * field.shape[axes[1]]))
    for first in range(0, len(bounds[0]) - 1, blocks):
        rows = bounds[0][first : first + blocks + 1]
        box[axes[0]] = slice(int(rows[0]), int(rows[-1]))
        strip = field.read(box).reshape(rows[-1] - rows[0], -1)
        strips.append(_block_means(_block_means(strip, rows - rows[0]).T, bounds[1]).T)
    across, up = (
        field.coordinates[axis][0] + (bound - 0.5) * field.spacing[axis]
        for axis, bound in zip(axes, bounds, strict=True)
    )
    cuts = [(axis, float(at[len(at) // 2])) for axis, at in enumerate(field.coordinates) if axis not in axes]
    averaged = any(field.shape[axis] > _MAX_PIXELS for axis in axes)
    return Plane(axes, np.concatenate(strips), (across, up), cuts[0] if cuts else None, averaged)


def _block_bounds(size: int, most_blocks: int) -> NDArray[np.int64]:
    """They are even but for the last."""
    return np.append(np.arange(0, size, math.ceil(size / most_blocks)), size)


def _block_means(values: NDArray[np.float64], bounds: NDArray[Any]) -> NDArray[np.float64]:
    with np.errstate(invalid="ignore", over="ignore"):
        return np.asarray(np.add.reduceat(values, bounds[:-1]) / np.diff(bounds)[:, None])


def coarsened(
    values: NDArray[np.float64], rows: NDArray[Any], columns: NDArray[Any], join: np.ufunc = np.add
) -> tuple[NDArray[np.float64], NDArray[np.float64], NDArray[np.float64]]:
    """A map with the places of its rows and columns, as blocks with their edges. Sums become means."""
    up, across = (_block_bounds(size, _MAX_PANEL_PIXELS) for size in values.shape)
    with np.errstate(invalid="ignore", over="ignore"):
        blocks = np.array([join.reduceat(join.reduce(values[a:b]), across[:-1]) for a, b in pairwise(up)])
    if join is np.add:
        blocks /= np.outer(np.diff(up), np.diff(across))
    return blocks, _edges(rows)[up], _edges(columns)[across]


def _edges(centres: NDArray[Any]) -> NDArray[np.float64]:
    padded = (
        np.pad(centres, 1, "reflect", reflect_type="odd") if len(centres) > 1 else centres + np.arange(-1, 2)
    )
    return np.asarray((padded[1:] + padded[:-1]) / 2)


def envelope(x: NDArray[Any], y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The points of a long curve that bound it: the highest and the lowest of each short stretch."""
    if len(x) <= _MAX_POINTS:
        return x, y
    length = math.ceil(2 * len(x) / _MAX_POINTS)
    kept = {0, len(x) - 1}
    for start in range(0, len(x), length):
        stretch = y[start : start + length]
        kept |= {start + int(stretch.argmin()), start + int(stretch.argmax())}
    return x[sorted(kept)], y[sorted(kept)]


def long_axes(shape: Sequence[int]) -> list[int]:
    """The axes along which a field can vary."""
    return [axis for axis, cells in enumerate(shape) if cells > 1]
