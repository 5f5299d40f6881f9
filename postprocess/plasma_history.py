"""Pictures of a plasma run's history."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from motes.postprocess.drawing import (
    COLOURS,
    Picture,
    curve,
    legend,
    log_axis,
    panels,
    positive,
    remark,
    set_heading,
    set_time_axis,
)
from motes.postprocess.scales import Scale, per_absent_length, power_scale, prefixed_scale

History = Mapping[str, NDArray[Any]]

_COLOURS = {"total": "black", "kinetic": COLOURS[2], "electric": COLOURS[0], "magnetic": COLOURS[1]}
_FIELDS = ("electric", "magnetic")


def energy_picture(history: History, dimension: int) -> Picture:
    title = "Energy"
    figure, grid = panels(title, 1, 3, (4.2, 3.4))
    time = time_axis(history, grid[0])
    unit = per_absent_length("J", dimension)
    held = [form for form in _COLOURS if form != "magnetic" or history["magnetic_energy"].any()]
    fields = [form for form in held if form in _FIELDS]
    views = [("All forms", held), ("Fields", fields), ("Fields, logarithmic", fields)]
    for axes, (heading, forms) in zip(grid[0], views, strict=True):
        energies = [history[f"{form}_energy"] for form in forms]
        scale = prefixed_scale(unit, *energies)
        if axes is grid[0, 2]:
            scale, energies = Scale(1.0, unit), [positive(energy) for energy in energies]
            if not log_axis(axes, energies):
                remark(axes, "no field energy")
        lines = [
            curve(axes, time, scale(energy), color=_COLOURS[form])
            for form, energy in zip(forms, energies, strict=True)
        ]
        legend(axes, lines, list(forms))
        set_heading(axes, heading)
        axes.set_ylabel(scale.label("energy"))
    caption = (
        "Energy in the whole box. An instability is a straight rise on the logarithmic axis, "
        "where energy grows at twice the rate of the amplitude."
    )
    return Picture("energy", title, caption + _failure(history), figure)


def energy_drift(history: History) -> tuple[NDArray[Any], bool]:
    """What nothing explains, and whether that is relative. It is not if the run began with no energy."""
    if "energy_error" in history:
        return history["energy_error"], True
    total = history["total_energy"]
    with np.errstate(invalid="ignore", over="ignore"):
        return (total - total[0]) / (total[0] if total[0] > 0 else 1), bool(total[0] > 0)


def conservation_errors(history: History, dimension: int) -> dict[str, NDArray[Any]]:
    drift, is_relative = energy_drift(history)
    measure = "relative" if is_relative else f"in {per_absent_length('J', dimension)}"
    return {f"Error of the energy, {measure}": drift, "Residual of Gauss's law": history["gauss_error"]}


def conservation_picture(history: History, dimension: int) -> Picture:
    title = "Conservation"
    figure, grid = panels(title, 1, 2, (4.8, 3.4))
    time = time_axis(history, grid[0])
    drift_axes, gauss_axes = grid[0]

    drift, is_relative = energy_drift(history)
    heading, meaning = "Drift of the total energy", "The change of the total energy W from its first value W₀"
    scale, quantity = power_scale("", drift), r"$(W - W_0)\,/\,W_0$"
    if "energy_error" in history:
        heading, quantity = "Energy not accounted for", "share of the energy supplied"
        meaning = "The gain of energy that no wall, source or laser explains"
    elif not is_relative:
        scale, quantity = prefixed_scale(per_absent_length("J", dimension), drift), "$W - W_0$"
    curve(drift_axes, time, scale(drift), color="black")
    set_heading(drift_axes, heading)
    drift_axes.set_ylabel(scale.label(quantity))

    error = positive(history["gauss_error"])
    if not log_axis(gauss_axes, [error]):
        remark(gauss_axes, "no error above zero")
    curve(gauss_axes, time, error, color=COLOURS[3])
    set_heading(gauss_axes, "Gauss's law")
    gauss_axes.set_ylabel("relative residual")
    caption = (
        f"{meaning}, and the largest residual of Gauss's law relative to the largest charge density of any "
        "species. A steady rise of the first with no external field is numerical heating."
    )
    return Picture("conservation", title, caption + _failure(history), figure)


def time_axis(history: History, row: list[Axes]) -> NDArray[Any]:
    scale = prefixed_scale("s", history["time"])
    time = scale(history["time"])
    set_time_axis(row, time, scale.label("$t$"))
    return time


def _failure(history: History) -> str:
    bad = ~np.isfinite(history["total_energy"]) | ~np.isfinite(history["gauss_error"])
    if not bad.any():
        return ""
    return f" Values that are not finite, first at step {int(history['step'][bad][0])}, are left out."
