"""A field component at several times: lines in 1D, maps in 2D, mid-plane slices in 3D."""

import math
from collections.abc import Sequence
from itertools import combinations

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from motes.postprocess.catalogue import spread
from motes.postprocess.drawing import COLOURS, SIGNED, Picture, colour_bar, curve, panels, remark, set_heading
from motes.postprocess.field import FieldSource, component_unit, field_symbol, field_unit, split_field_name
from motes.postprocess.reduction import Plane, envelope, long_axes, read_plane
from motes.postprocess.scales import Scale, bulk_peak, peak, prefixed_scale, time_labels

_MAX_TIMES = 6
_MAX_TIMES_3D = 4
_MAX_TRUE_ASPECT = 6
_MAX_SHARED_RANGE = 5  # beyond this ratio of amplitudes, a shared scale would leave the weaker panel blank
_NOUNS = {
    "E": "Electric field",
    "B": "Magnetic field",
    "J": "Current density",
    "rho": "Charge density",
    "phi": "Potential",
}


def field_picture(source: FieldSource, name: str, origin: str = "") -> Picture:
    """`origin` ends the title."""
    record, component = split_field_name(name)
    title = (f"{_NOUNS[record]}, {component} component" if component else _NOUNS[record]) + origin
    symbol = field_symbol(name)
    steps = source.field_steps[name]
    [axes] = [long_axes(field.shape) for field in source.field_at(name, steps[-1:])]
    shown = spread(steps, _MAX_TIMES_3D if len(axes) == 3 else _MAX_TIMES)
    caption = f"{name} at step{'s' if len(shown) > 1 else ''} {', '.join(map(str, shown))}."

    if len(axes) < 2:
        figure = _lines(source, name, shown, axes[0] if axes else 0, title, symbol)
        return Picture(name, title, caption, figure)

    times, planes = [], []
    for field in source.field_at(name, shown):
        times.append(field.time)
        planes.append([read_plane(field, pair) for pair in combinations(axes, 2)])
    if len(axes) == 3:
        caption += " Each row is a slice through the middle of the box."
    if any(plane.averaged for plane in planes[0]):
        caption += " Each pixel is the mean of several cells, so the finest structure does not show."
    if not all(np.isfinite(plane.values).all() for at_time in planes for plane in at_time):
        caption += " Green marks values that are not finite."
    return Picture(name, title, caption, _maps(planes, times, title, symbol, field_unit(record)))


def _lines(source: FieldSource, name: str, steps: list[int], axis: int, title: str, symbol: str) -> Figure:
    times, lines = [], []
    for field in source.field_at(name, steps):
        times.append(field.time)
        lines.append(envelope(field.coordinates[axis], field.read().ravel()))
    figure, grid = panels(title, *arrangement(len(steps)), (4.0, 2.7))
    length = prefixed_scale("m", *(x for x, _ in lines))
    unit = component_unit(name)
    for panel, (x, values), label in zip(grid.flat, lines, time_labels(times), strict=False):
        scale = prefixed_scale(unit, values)
        curve(panel, length(x), scale(values), color=COLOURS[0])
        panel.margins(x=0)
        set_heading(panel, label)
        panel.set(xlabel=length.label(f"${'xyz'[axis]}$"), ylabel=scale.label(symbol))
        if not np.isfinite(values).all():
            remark(panel, "some values are not finite")
        elif not values.any():
            remark(panel, "zero")
            panel.set_yticks([0])
    for spare in grid.flat[len(steps) :]:
        spare.remove()
    return figure


def arrangement(count: int) -> tuple[int, int]:
    rows = 1 if count <= 3 else 2
    return rows, math.ceil(count / rows)


def _shape(plane: Plane) -> float:
    """Height over width."""
    return float(np.ptp(plane.edges[1]) / np.ptp(plane.edges[0]))


def _true_aspect(plane: Plane) -> bool:
    return 1 / _MAX_TRUE_ASPECT <= _shape(plane) <= _MAX_TRUE_ASPECT


def panel_shape(plane: Plane) -> float:
    return _shape(plane) if _true_aspect(plane) else 0.6


def _maps(planes: list[list[Plane]], times: list[float], title: str, symbol: str, unit: str) -> Figure:
    """`planes` is indexed [time][slice]. In 3D each time is a column of slices."""
    in_columns = len(planes[0]) > 1
    shapes = [panel_shape(plane) for plane in planes[0]]
    shape = float(np.mean(shapes))
    width = 3.2 / math.sqrt(shape)
    rows, columns = (3, len(times)) if in_columns else arrangement(len(times))
    if not in_columns and shape < 0.4:
        rows, columns = columns, rows
    if not in_columns and shape > 2:
        rows, columns = 1, len(times)

    limits = [colour_limit(at_time) for at_time in planes]
    # The first snapshot is often the blank before anything has grown, and needs no scale of its own.
    later = [limit for limit in limits[1:] if limit] or [max(limits)]
    shared = max(limits) <= _MAX_SHARED_RANGE * min(later)
    margins = 0.5 if shared else 1.4, 0.9 if in_columns else 0.55
    figure, grid = panels(title, rows, columns, (width + margins[0], width * shape + margins[1]))
    groups = [list(column) for column in grid.T] if in_columns else [[panel] for panel in grid.flat]
    for [spare] in groups[len(times) :]:
        spare.remove()
    groups = groups[: len(times)]

    length = prefixed_scale("m", *(edges for plane in planes[0] for edges in plane.edges))
    for index, label in enumerate(time_labels(times)):
        for panel, plane in zip(groups[index], planes[index], strict=True):
            heading = [label] if panel is groups[index][0] else []
            if in_columns and plane.cut:
                heading.append(f"{'xyz'[plane.cut[0]]} = {length.text(plane.cut[1])}")
            set_heading(panel, ", ".join(heading))
            if in_columns or index + columns >= len(times):
                panel.set_xlabel(length.label(f"${'xyz'[plane.axes[0]]}$"))
            if index % columns == 0:
                panel.set_ylabel(length.label(f"${'xyz'[plane.axes[1]]}$"))
    for members in [range(len(times))] if shared else [[index] for index in range(len(times))]:
        pairs = [pair for index in members for pair in zip(groups[index], planes[index], strict=True)]
        paint(figure, pairs, length, max(limits[index] for index in members), symbol, unit)
    return figure


def colour_limit(planes: Sequence[Plane]) -> float:
    return bulk_peak(np.concatenate([plane.values.ravel() for plane in planes]))


def paint(
    figure: Figure,
    pairs: list[tuple[Axes, Plane]],
    length: Scale,
    limit: float,
    symbol: str,
    unit: str,
    *,
    changing: bool = False,
) -> None:
    """Fill panels that share a colour bar. If they are `changing`, their values now are not the last."""
    scale = prefixed_scale(unit, limit)
    top = float(scale(limit)) or 1.0
    for panel, plane in pairs:
        across, up = (length(edges) for edges in plane.edges)
        # Blocks are even but for the last, which the limits crop.
        ends = [edges[0] + (len(edges) - 1) * (edges[1] - edges[0]) for edges in (across, up)]
        image = panel.imshow(
            scale(plane.values.T),
            extent=(across[0], ends[0], up[0], ends[1]),
            origin="lower",
            aspect="equal" if _true_aspect(plane) else "auto",
            cmap=SIGNED,
            vmin=-top,
            vmax=top,
            interpolation="antialiased",
        )
        panel.set(xlim=(across[0], across[-1]), ylim=(up[0], up[-1]))
        if _true_aspect(plane) and _shape(plane) > 2.5:
            panel.locator_params(axis="x", nbins=2)
        if _true_aspect(plane) and _shape(plane) < 0.4:
            panel.locator_params(axis="y", nbins=3)
        if not (changing or plane.values.any()):
            remark(panel, "zero")
    saturated = changing or peak(*(plane.values for _, plane in pairs)) > 1.001 * limit
    colour_bar(
        figure,
        image,
        [panel for panel, _ in pairs],
        scale.label(symbol),
        extend="both" if saturated else "neither",
        aspect=20 if len(pairs) == 1 else 35,
        ticks=None if limit else [0],
    )
