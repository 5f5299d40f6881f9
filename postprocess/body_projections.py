"""Pictures of a group's bodies seen along an axis, at several times."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from motes.postprocess import drawing
from motes.postprocess.body_run import BodyRun, columns
from motes.postprocess.catalogue import Catalogue, spread
from motes.postprocess.drawing import DENSITY, Picture, panels, set_heading, shortened
from motes.postprocess.openpmd import SnapshotFile, StoredGroup
from motes.postprocess.scales import Scale

_MAX_TIMES = 4
_MOST_DOTS = 20_000  # beyond this, a map of the surface density shows more
_PIXELS = 160
_XY, _XZ = (0, 1), (0, 2)


@dataclass(frozen=True)
class _Window:
    """A cube."""

    centre: NDArray[np.float64]
    half_width: float

    def limits(self, axis: int) -> tuple[float, float]:
        return self.centre[axis] - self.half_width, self.centre[axis] + self.half_width


def projection_picture(run: BodyRun, catalogue: Catalogue, name: str) -> Picture:
    title, steps = f"Projections of {shortened(name)}", spread(catalogue.species_steps[name], _MAX_TIMES)
    near, wide, most = [], [], 0
    for step in steps:
        with catalogue.open(step) as snapshot:
            samples = _samples(snapshot)
            near.append(_window(samples, share=0.9, medians=4))
            wide.append(_window(samples, share=0.95, medians=200))
            most = max(most, snapshot.group(name).count)
    views = [(_XY, _levelled(near)), (_XZ, _levelled(near))]
    if any(far.half_width > 3 * close.half_width for far, close in zip(wide, _levelled(near), strict=True)):
        views.append((_XY, [_Window(each.centre, max(far.half_width for far in wide)) for each in wide]))

    figure, grid = panels(title, len(views), len(steps), (3.3, 3.1))
    scale = run.scale("length", [each.half_width for each in near])
    images = []
    for column, step in enumerate(steps):
        with catalogue.open(step) as snapshot:
            group = snapshot.group(name)
            for axes, (plane, windows) in zip(grid[:, column], views, strict=True):
                if most > _MOST_DOTS:
                    images.append(_draw_map(axes, group, plane, windows[column], scale))
                else:
                    _draw_dots(axes, group, plane, windows[column], scale)
                _frame(axes, plane, windows[column], scale, labelled=column == 0)
    for axes, label in zip(grid[0], run.time_labels([catalogue.times[step] for step in steps]), strict=True):
        set_heading(axes, label)
    caption = f"The bodies of {name} seen along z and along y. Each panel says what share of them it holds."
    if images:
        _share_colours(images, grid, run, massless=run.is_massless(name))
    else:
        caption += " Heavier bodies have larger dots."
    if len(views) > 2:
        caption += " The last row is a wider view along z."
    return Picture(f"projection_{name}", title, caption, figure)


def _samples(snapshot: SnapshotFile) -> list[NDArray[np.float64]]:
    """Positions from every group, so that all groups' pictures have the same windows."""
    groups = (snapshot.group(name) for name in snapshot.species_names)
    return [
        np.stack(
            [group.read(axis, slice(None, None, math.ceil(group.count / _MOST_DOTS))) for axis in "xyz"], 1
        )
        for group in groups
        if group.count
    ]


def _window(samples: Sequence[NDArray[np.float64]], share: float, medians: float) -> _Window:
    """Holds that share of each group, unless escapers take it beyond so many median distances."""
    corners = []
    for positions in samples:
        centre = np.median(positions, axis=0)
        distances = np.abs(positions - centre).max(axis=1)
        reach = min(np.quantile(distances, share), medians * np.median(distances))
        corners += [centre - reach, centre + reach]
    lower, upper = (extreme(corners or np.zeros((1, 3)), axis=0) for extreme in (np.min, np.max))
    return _Window((lower + upper) / 2, 1.15 * float((upper - lower).max()) / 2 or 1.0)


def _levelled(windows: Sequence[_Window]) -> list[_Window]:
    """One width for all times shows growth, as long as the smallest system can still be seen."""
    widest = max(each.half_width for each in windows)
    if any(4 * each.half_width < widest for each in windows):
        return list(windows)
    return [_Window(each.centre, widest) for each in windows]


def _draw_dots(axes: Axes, group: StoredGroup, plane: tuple[int, int], window: _Window, scale: Scale) -> None:
    across, up = (group.read("xyz"[axis]) for axis in plane)
    inside = (abs(across - window.centre[plane[0]]) <= window.half_width) & (
        abs(up - window.centre[plane[1]]) <= window.half_width
    )
    mass = group.read("mass")
    usual = np.median(mass[mass > 0]) if mass.any() else 1.0
    area = np.clip(120 / math.sqrt(group.count or 1), 0.8, 16) * np.where(mass > 0, mass / usual, 1) ** 0.6
    style: dict[str, Any] = {"color": "#10305a", "alpha": 0.6, "linewidths": 0}
    axes.scatter(scale(across[inside]), scale(up[inside]), area[inside].clip(0.4, 80), **style)
    _say_share(axes, int(inside.sum()), group.count)


def _draw_map(axes: Axes, group: StoredGroup, plane: tuple[int, int], window: _Window, scale: Scale) -> Any:
    names, limits = ["xyz"[axis] for axis in plane], [window.limits(axis) for axis in plane]
    number, mass, massless = np.zeros((_PIXELS, _PIXELS)), np.zeros((_PIXELS, _PIXELS)), True
    for chunk in group.chunks([*names, "mass"]):
        points = columns(chunk, names)
        number += np.histogramdd(points, _PIXELS, limits)[0]
        mass += np.histogramdd(points, _PIXELS, limits, weights=chunk["mass"])[0]
        massless &= not chunk["mass"].any()
    _say_share(axes, int(number.sum()), group.count)
    density = (number if massless else mass) / (2 * window.half_width / _PIXELS) ** 2
    return axes.imshow(
        drawing.positive(density.T),
        extent=(*scale(limits[0]), *scale(limits[1])),
        origin="lower",
        cmap=DENSITY,
        interpolation="nearest",
    )


def _share_colours(images: Sequence[Any], grid: NDArray[Any], run: BodyRun, *, massless: bool) -> None:
    maps = [image.get_array().filled(np.nan) for image in images]
    colours = drawing.log_colours(maps, room=2)
    for image in images:
        image.set_norm(colours)
    amount = "bodies" if massless else run.labels["mass"] or "mass"
    area = f"{run.labels['length']}²" if run.labels["length"] else "unit area"
    drawing.colour_bar(grid[0, 0].figure, images[0], list(grid.flat), f"{amount} per {area}", aspect=30)


def _say_share(axes: Axes, inside: int, count: int) -> None:
    text = f"{100 * inside // count}%" if count else "no bodies"
    background = {"facecolor": "white", "edgecolor": "none", "alpha": 0.8, "pad": 1.5}
    axes.text(0.97, 0.97, text, transform=axes.transAxes, ha="right", va="top", color="0.3", bbox=background)


def _frame(axes: Axes, plane: tuple[int, int], window: _Window, scale: Scale, *, labelled: bool) -> None:
    across, up = plane
    axes.set(xlim=scale(window.limits(across)), ylim=scale(window.limits(up)), aspect="equal")
    axes.set_xlabel(scale.label(f"${'xyz'[across]}$"))
    if labelled:
        axes.set_ylabel(scale.label(f"${'xyz'[up]}$"))
