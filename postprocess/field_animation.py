"""Fields in motion, from a slice or from snapshots."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from motes.postprocess.animation import MOST_FRAMES, Animation
from motes.postprocess.catalogue import spread
from motes.postprocess.drawing import COLOURS, Picture, panels
from motes.postprocess.field import FieldFrame, FieldSource, component_unit, field_symbol
from motes.postprocess.field_maps import colour_limit, paint, panel_shape
from motes.postprocess.reduction import envelope, long_axes, read_plane
from motes.postprocess.scales import peak, prefixed_scale, time_labels

_MOST_FIELDS = 4
Painter = tuple[Artist, Callable[[FieldFrame], None]]


def field_animation(source: FieldSource, names: Sequence[str], stem: str, title: str) -> Picture:
    names = names[:_MOST_FIELDS]
    steps = spread(sorted(set.intersection(*(set(source.field_steps[name]) for name in names))), MOST_FRAMES)
    times, corners = [], []
    for frame in source.field_at(names[0], steps):
        times.append(frame.time)
        corners.append([along[0] for along in frame.coordinates])
    for frame in source.field_at(names[0], steps[:1]):
        axes = (long_axes(frame.shape) or [0])[:2]
        shape = panel_shape(read_plane(frame, (axes[0], axes[1]))) if len(axes) == 2 else 0.35
    columns = min(len(names), 2 if shape > 0.5 else 1)
    width = min(6.5, 3.6 / shape)
    figure, grid = panels(title, -(-len(names) // columns), columns, (width + 0.8, width * shape + 0.5))
    for spare in grid.flat[len(names) :]:
        spare.remove()
    moved = np.ptp(corners, axis=0) > 0
    labels = [f"${'xyz'[axis]}$" + " in the window" * bool(moved[axis]) for axis in axes]
    start = _line if len(axes) == 1 else partial(_map, figure)
    painters = [
        start(panel, source, name, steps, axes, labels) for panel, name in zip(grid.flat, names, strict=False)
    ]

    def show(index: int) -> None:
        for name, (_, update) in zip(names, painters, strict=True):
            for frame in source.field_at(name, [steps[index]]):
                update(frame)

    caption = f"{', '.join(names)} at {len(steps)} times, on a fixed scale."
    if len(corners[0]) == 3 and len(long_axes(frame.shape)) == 3:
        caption += " The plane is that through the middle of z."
    animation = Animation(grid[0, 0], time_labels(times), [artist for artist, _ in painters], show)
    return Picture(stem, title, caption, figure, animation)


def _line(
    panel: Axes, source: FieldSource, name: str, steps: list[int], axes: list[int], labels: list[str]
) -> Painter:
    [x] = [frame.coordinates[axes[0]] for frame in source.field_at(name, steps[:1])]
    lines = [envelope(x, frame.read().ravel())[1] for frame in source.field_at(name, steps)]
    length, scale = (
        prefixed_scale("m", x),
        prefixed_scale(component_unit(name), peak(*lines)),
    )
    [line] = panel.plot([], [], color=COLOURS[0], linewidth=1.4)
    values = scale(np.concatenate(lines))
    panel.update_datalim(
        [(length(x[end]), bound) for end, bound in ((0, np.nanmin(values)), (-1, np.nanmax(values)))]
    )
    panel.margins(x=0)
    panel.grid(visible=True, alpha=0.25)
    panel.set(xlabel=length.label(labels[0]), ylabel=scale.label(field_symbol(name)))

    def update(frame: FieldFrame) -> None:
        along, values = envelope(x, frame.read().ravel())
        line.set_data(length(along), scale(values))

    for frame in source.field_at(name, steps[-1:]):
        update(frame)
    return line, update


def _map(
    figure: Figure,
    panel: Axes,
    source: FieldSource,
    name: str,
    steps: list[int],
    axes: list[int],
    labels: list[str],
) -> Painter:
    pair = axes[0], axes[1]
    limit = max(colour_limit([read_plane(frame, pair)]) for frame in source.field_at(name, steps))
    [plane] = [read_plane(frame, pair) for frame in source.field_at(name, steps[:1])]
    length, unit = prefixed_scale("m", *plane.edges), component_unit(name)
    paint(figure, [(panel, plane)], length, limit, field_symbol(name), unit, changing=True)
    panel.set(xlabel=length.label(labels[0]), ylabel=length.label(labels[1]))
    [image], scale = panel.get_images(), prefixed_scale(unit, limit)
    return image, lambda frame: image.set_data(scale(read_plane(frame, pair).values.T))
