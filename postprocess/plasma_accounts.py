"""Pictures of what enters and leaves a plasma's box."""

from itertools import cycle, product

import numpy as np

from motes.deck.walls import WALL_NAMES
from motes.postprocess.drawing import COLOURS, Picture, curve, legend_beside, panels, shortened
from motes.postprocess.plasma_history import History, time_axis
from motes.postprocess.scales import per_absent_length, prefixed_scale

_GAINS = {
    "injected_energy": "injected particles",
    "electrode_work": "electrodes",
    "laser_energy": "lasers",
    "window_gained_energy": "front of the window",
}
_LOSSES = {
    "lost_energy": "absorbed particles",
    "lost_potential_energy": "their potential energy",
    "radiated_energy": "radiation",
    "window_lost_energy": "back of the window",
}
_MOST_INTERVALS = 200


def accounts_picture(history: History, dimension: int) -> Picture:
    title = "Energy accounts"
    figure, [[axes]] = panels(title, 1, 1, (8.4, 4.0))
    time, total = time_axis(history, [axes]), history["total_energy"]
    terms = [
        (f"{way}: {label}", sign * history[column])
        for way, sign, accounts in (("in", 1, _GAINS), ("out", -1, _LOSSES))
        for column, label in accounts.items()
        if column in history and history[column].any()
    ]
    with np.errstate(invalid="ignore", over="ignore"):
        change, balance = total - total[0], sum((values for _, values in terms), np.zeros(len(time)))
    scale = prefixed_scale(per_absent_length("J", dimension), change, *(values for _, values in terms))
    lines = [
        curve(axes, time, scale(values), color=colour) for (_, values), colour in zip(terms, cycle(COLOURS))
    ]
    lines.append(curve(axes, time, scale(balance), color="0.75", linewidth=4))
    lines.append(curve(axes, time, scale(change), color="black", linestyle="--", linewidth=1.2))
    legend_beside(
        axes, lines, [*(label for label, _ in terms), "sum of these", "change of the stored energy"]
    )
    axes.set_ylabel(scale.label("energy"))
    caption = (
        "The energy that has entered the box since the start, and, below zero, that which has left. Each is "
        "added up by itself, so it is a check that their sum follows the stored energy."
    )
    return Picture("accounts", title, caption, figure)


def wall_charges(history: History, species: list[str]) -> dict[str, dict[str, str]]:
    """By wall and label, the columns of the charge that has crossed it."""
    found: dict[str, dict[str, str]] = {}
    for wall, name, way in product(WALL_NAMES, species, ("injected", "lost")):
        if (column := f"{name}_{way}_charge_{wall}") in history and history[column].any():
            found.setdefault(wall, {})[f"{shortened(name)}, {way}"] = column
    return found


def wall_currents_picture(history: History, dimension: int, walls: dict[str, dict[str, str]]) -> Picture:
    title = "Currents at the walls"
    figure, grid = panels(title, len(walls), 1, (8.0, 2.4))
    time = time_axis(history, list(grid.flat))
    rows = np.unique(np.linspace(0, len(time) - 1, _MOST_INTERVALS + 1).round().astype(int))
    middles, spans = (time[rows[1:]] + time[rows[:-1]]) / 2, np.diff(history["time"][rows])
    labels = sorted({label for columns in walls.values() for label in columns})
    colours = dict(zip(labels, cycle(COLOURS)))
    for axes, (wall, columns) in zip(grid.flat, walls.items(), strict=True):
        currents = {
            label: np.abs(np.diff(history[column][rows])) / spans for label, column in columns.items()
        }
        scale = prefixed_scale(per_absent_length("A", dimension), *currents.values())
        lines = [
            curve(axes, middles, scale(values), color=colours[label]) for label, values in currents.items()
        ]
        legend_beside(axes, lines, list(currents))
        axes.set(title=wall, ylabel=scale.label("current"))
        axes.update_datalim([(middles[0], 0)])
        axes.set_ylim(0, 1.1 * axes.dataLim.y1)
    caption = "The magnitude of the current that each species carries in through a wall, or into it."
    return Picture("wall_currents", title, caption, figure)
