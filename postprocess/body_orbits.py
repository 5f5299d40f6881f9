"""The picture of the orbits of a few bodies."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import NDArray

from motes.postprocess import drawing
from motes.postprocess.body_run import BodyRun, columns
from motes.postprocess.drawing import COLOURS, Picture, panels, set_heading, shortened
from motes.postprocess.scales import Scale

# The most that the velocities at two records may stray from the line between them, for a cubic to join them.
_LARGEST_TURN, _LARGEST_MISS = math.radians(50), 0.4
_POINTS_PER_CUBIC = 8
_MOST_POINTS = 50_000
_FLAT = 1e-3  # of the extent, below which an axis is not worth a panel


@dataclass(frozen=True)
class _Path:
    label: str
    colour: Any
    steps: NDArray[np.int64]
    times: NDArray[np.float64]
    positions: NDArray[np.float64]  # [time, axis]
    velocities: NDArray[np.float64]

    @cached_property
    def _stretches(self) -> tuple[NDArray[np.float64], ...]:
        """From each record to the next: the chord, and where the first and the last velocity would lead."""
        durations = np.diff(self.times)[:, None]
        return (
            np.diff(self.positions, axis=0),
            self.velocities[:-1] * durations,
            self.velocities[1:] * durations,
        )

    @cached_property
    def joined(self) -> NDArray[np.bool_]:
        """Whether each record and the next are near enough to tell the path between them."""
        chords, first, last = self._stretches
        lengths = np.linalg.norm(chords, axis=1)
        # The mean of both velocities misses the chord if whole turns lie between two records.
        joined = np.linalg.norm((first + last) / 2 - chords, axis=1) <= _LARGEST_MISS * lengths
        for flight in (first, last):
            along = np.sum(flight * chords, axis=1)
            joined &= along >= math.cos(_LARGEST_TURN) * np.linalg.norm(flight, axis=1) * lengths
        return np.asarray(joined)

    def line(self) -> NDArray[np.float64]:
        """Cubics with the records' positions and velocities, and gaps where records are not joined."""
        chords, first, last = (each[:, None] for each in self._stretches)
        count = int(np.clip(_MOST_POINTS // len(self.times), 2, _POINTS_PER_CUBIC))
        share = np.linspace(0, 1, count)[:, None]
        bend = share * (1 - share) * ((1 - share) * (first - chords) - share * (last - chords))
        points = self.positions[:-1, None] + share * chords + bend
        return np.where(self.joined[:, None, None], points, np.nan).reshape(-1, 3)

    @cached_property
    def on_line(self) -> NDArray[np.bool_]:
        """Whether each record is joined to another."""
        return np.pad(self.joined, (0, 1)) | np.pad(self.joined, (1, 0))


def orbits_picture(run: BodyRun) -> Picture:
    title, paths = "Orbits", _paths(run)
    everywhere = np.concatenate([path.positions for path in paths])
    extents = np.ptp(everywhere, axis=0)
    spanned = [axis for axis in range(3) if extents[axis] > _FLAT * extents.max()]
    in_one_plane = [plane for plane in ((0, 1), (0, 2), (1, 2)) if set(spanned) <= set(plane)]
    planes = in_one_plane[:1] or [(0, 1), (0, 2)]
    views = [("Whole paths", plane, everywhere) for plane in planes]
    start = np.array([path.positions[0] for path in paths])
    if 0 < 5 * np.ptp(start, axis=0).max() < extents.max():
        reach = 0.9 * np.ptp(start, axis=0).max()
        views.append(("Near the start", planes[0], start.mean(axis=0) + np.array([[-reach], [reach]])))

    figure, [row] = panels(title, 1, len(views) + (len(paths) > 1), (4.6, 4.2))
    for axes, (heading, plane, held) in zip(row, views, strict=False):
        _draw_view(axes, paths, plane, held, run.scale("length", held))
        set_heading(axes, heading)
    if len(paths) > 1:
        _draw_distances(row[-1], paths, run)
    handles = [Line2D([], [], color=path.colour) for path in paths]
    drawing.legend_beside(row[-1], handles, [path.label for path in paths])
    caption = "A ring marks where each body starts, and a disc where it ends."
    if not all(path.joined.all() for path in paths):
        caption += (
            " Where the records are too far apart to follow a path, it has gaps and dots: "
            "a shorter output.history.interval fills them."
        )
    return Picture("orbits", title, caption, figure)


def _paths(run: BodyRun) -> list[_Path]:
    table, ids = run.orbits, np.unique(run.orbits["id"])
    colours = COLOURS if len(ids) <= len(COLOURS) else [colormaps["tab20"](index) for index in range(20)]
    positions, velocities = columns(table, "xyz"), columns(table, ("vx", "vy", "vz")) * run.units.speed
    paths = []
    for index, body in enumerate(ids):
        own = table["id"] == body
        label = f"id {body} ({shortened(str(table['group'][own][0]))})"
        records = (table["step"][own], table["time"][own], positions[own], velocities[own])
        paths.append(_Path(label, colours[index % len(colours)], *records))
    return paths


def _draw_view(
    axes: Axes, paths: Sequence[_Path], plane: Sequence[int], held: NDArray[np.float64], scale: Scale
) -> None:
    for path in paths:
        points = scale(path.positions[:, plane])
        axes.plot(*scale(path.line()[:, plane]).T, color=path.colour, linewidth=1.0)
        _draw_dots(axes, points[~path.on_line, 0], points[~path.on_line, 1], path.colour)
        axes.plot(*points[0], "o", color=path.colour, markerfacecolor="white", markersize=7, zorder=3)
        axes.plot(*points[-1], "o", color=path.colour, markersize=5.5, markeredgecolor="white", zorder=4)
    lower, upper = scale(held[:, plane].min(axis=0)), scale(held[:, plane].max(axis=0))
    reach = 0.55 * float((upper - lower).max()) or 1.0
    across, up = ((middle - reach, middle + reach) for middle in (lower + upper) / 2)
    labels = [scale.label(f"${'xyz'[axis]}$") for axis in plane]
    axes.set(xlim=across, ylim=up, aspect="equal", xlabel=labels[0], ylabel=labels[1])


def _draw_dots(axes: Axes, across: NDArray[Any], up: NDArray[Any], colour: Any) -> None:
    shown = slice(None, None, math.ceil(len(across) / _MOST_POINTS) or 1)
    axes.plot(across[shown], up[shown], "o", color=colour, markersize=2.5, markeredgewidth=0)


def _nearest(path: _Path, paths: Sequence[_Path]) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """At each record, the distance to the nearest body that is left, and whether both are on their lines."""
    distance, on_lines = np.full(len(path.steps), np.inf), path.on_line.copy()
    for other in paths:
        if other is not path:
            _, own, theirs = np.intersect1d(path.steps, other.steps, assume_unique=True, return_indices=True)
            apart = np.linalg.norm(path.positions[own] - other.positions[theirs], axis=1)
            nearer = apart < distance[own]
            distance[own[nearer]] = apart[nearer]
            on_lines[own[nearer]] = (path.on_line[own] & other.on_line[theirs])[nearer]
    return distance, on_lines


def _draw_distances(axes: Axes, paths: Sequence[_Path], run: BodyRun) -> None:
    distances, all_on_lines = zip(*(_nearest(path, paths) for path in paths), strict=True)
    time, length = run.time_axis(axes), run.scale("length", *distances)
    drawing.fitted_log_axis(axes, [length(distance) for distance in distances])
    for path, distance, on_lines in zip(paths, map(length, distances), all_on_lines, strict=True):
        # A line through records that are turns apart would show a period that is not there.
        times, line = time(path.times), np.where(on_lines, drawing.positive(distance), np.nan)
        drawing.curve(axes, times, line, color=path.colour, linewidth=0.9, markersize=2)
        _draw_dots(axes, times[~on_lines], distance[~on_lines], path.colour)
    axes.set(title="Nearest neighbour", ylabel=length.label("distance"))
    axes.set_box_aspect(1)
