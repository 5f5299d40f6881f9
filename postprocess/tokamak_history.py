"""Pictures of a gyrokinetic run's history."""

from typing import Any

import numpy as np
from matplotlib import colormaps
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
)
from motes.postprocess.growth import with_error
from motes.postprocess.scales import peak, power_scale
from motes.postprocess.tokamak_run import TokamakRun

_RATE, _ENERGY, _FLUX = "$v_t/R_0$", r"$n_0 T_0 \rho^3$", r"$n_0 T_0 v_t \rho_*^2$"
_MOST_NAMED = 9


def energy_picture(run: TokamakRun) -> Picture:
    title = "Field energy"
    figure, grid = panels(title, 1, 1 if not any(run.modes) else 3 if run.linear else 2, (4.6, 3.8))
    axes = grid[0, 0]
    time = run.time_axis(axes)
    energies = {n: positive(run.energy(n)) for n in sorted(run.modes)}
    if not log_axis(axes, list(energies.values()), np.inf if run.linear else 10):
        remark(axes, "no field energy")
    colours = _mode_colours(run)
    lines = {n: curve(axes, time, energy, color=colours[n]) for n, energy in energies.items()}
    named = [0] * (0 in run.modes) + run.strongest_modes(_MOST_NAMED - 1)
    legend(axes, [lines[n] for n in named], [f"n = {n}" for n in named])
    set_heading(axes, "Energy of each toroidal mode")
    axes.set_ylabel(f"$W_n$ ({_ENERGY})")
    if not any(run.modes):
        caption = "The energy of the axisymmetric field."
    elif run.linear:
        _draw_fits(run, axes, grid[0, 1], grid[0, 2])
        caption = (
            "Energy grows at twice the growth rate. Dashed lines are the fits, over the shaded window. "
            "A mode has settled once its rates are level. A frequency is positive in the ion direction."
        )
    else:
        _draw_spectrum(run, grid[0, 1])
        caption = "The energy of each toroidal mode, and its mean over the last 40% of the run."
    return Picture("energy", title, caption, figure)


def _mode_colours(run: TokamakRun) -> dict[int, Any]:
    waves = sorted(n for n in run.modes if n)
    shades = colormaps["viridis"](np.linspace(0, 0.9, len(waves)))
    return {0: "black", **dict(zip(waves, COLOURS if len(waves) < len(COLOURS) else shades, strict=False))}


def _draw_fits(run: TokamakRun, energy_axes: Axes, growth_axes: Axes, frequency_axes: Axes) -> None:
    time, colours = run.time_axis(growth_axes, frequency_axes), _mode_colours(run)
    fits = {n: run.fit(n) for n in sorted(run.modes) if n}
    fits = {n: fit for n, fit in fits.items() if np.isfinite(fit.growth_rate) and len(time) > 1}
    for n, fit in fits.items():
        within = time >= fit.window[0]
        rise = 2 * fit.growth_rate * (time[within] - time[-1])
        level = np.mean(np.log(positive(run.energy(n)[within])) - rise)
        energy_axes.plot(time[within], np.exp(level + rise), "--", color="black", linewidth=1.2)
    views = (
        (growth_axes, "Growth rate", r"$\gamma$", "growth_rate"),
        (frequency_axes, "Frequency", r"$\omega$", "frequency"),
    )
    for axes, heading, symbol, name in views:
        set_heading(axes, heading)
        axes.set_ylabel(f"{symbol} ({_RATE})")
        if not fits:
            remark(axes, "nothing to fit")
            continue
        lines, labels, rates = [], [], []
        for n, fit in fits.items():
            rising = (
                np.log(positive(run.energy(n))) / 2 if axes is growth_axes else run.history[f"phase_n{n}"]
            )
            rates.append(np.gradient(rising, time))
            lines.append(curve(axes, time, rates[-1], color=colours[n]))
            value, error = getattr(fit, name), getattr(fit, f"{name}_error")
            axes.plot(fit.window, [value, value], "--", color="black", linewidth=1.2)
            labels.append(f"n = {n}: {with_error(value, error)}{'' if fit.settled else ', not settled'}")
        if len(fits) <= _MOST_NAMED:
            legend(axes, lines, labels)
        _frame_the_end(run, axes, rates)
    for fit in list(fits.values())[:1]:
        for axes in (energy_axes, growth_axes, frequency_axes):
            axes.axvspan(*fit.window, color="0.5", alpha=0.12, linewidth=0)


def _frame_the_end(run: TokamakRun, axes: Axes, rates: list[NDArray[Any]]) -> None:
    """The first steps' rates may be far larger than those that matter."""
    if reach := 2 * peak(*(rate[run.late] for rate in rates)):
        low, high = np.clip(np.add(axes.get_ylim(), [-0.1 * reach, 0.1 * reach]), -reach, reach)
        axes.set_ylim(min(low, 0), max(high, 0))


def _draw_spectrum(run: TokamakRun, axes: Axes) -> None:
    modes = sorted(run.modes)
    means = positive(np.array([run.energy(n)[run.late].mean() for n in modes]))
    if not log_axis(axes, [means]):
        remark(axes, "no field energy")
    curve(axes, np.array(modes), means, color=COLOURS[0], marker="o", markersize=4, markevery=None)
    axes.locator_params(axis="x", integer=True)
    set_heading(axes, "Late spectrum")
    axes.set(xlabel="$n$", ylabel=f"mean $W_n$ ({_ENERGY})")


def heat_picture(run: TokamakRun) -> Picture:
    title = "Heat flux"
    diffusivity = run.history.get("heat_diffusivity")  # which needs a temperature gradient
    figure, grid = panels(title, 1, 1 + (run.linear or diffusivity is not None), (5.0, 3.6))
    time, left, right = run.time_axis(*grid[0]), grid[0, 0], grid[0, -1]
    flux = run.history["heat_flux"]
    if run.linear:
        if not log_axis(left, [np.abs(flux)]):
            remark(left, "no heat flux")
        curve(left, time, positive(np.abs(flux)), color=COLOURS[1])
        set_heading(left, "Ion heat flux")
        left.set_ylabel(f"$|Q|$ ({_FLUX})")
        _draw_with_mean(run, right, flux / positive(run.history["field_energy"]), "Per field energy", "$Q/W$")
        caption = "A linear run has no scale, so only the ratio of the flux to the energy has a meaning."
    else:
        _draw_with_mean(run, left, flux, "Ion heat flux", "$Q$", _FLUX)
        if diffusivity is not None:
            _draw_with_mean(run, right, diffusivity, "Diffusivity", r"$\chi$", r"$\rho^2 v_t/a$")
        caption = "The ions' heat flux across flux surfaces, averaged over the mesh."
    caption += " It is positive outward. A dashed line is the mean over the last 40% of the run."
    return Picture("heat_flux", title, caption, figure)


def _draw_with_mean(
    run: TokamakRun, axes: Axes, values: NDArray[Any], heading: str, symbol: str, unit: str = ""
) -> None:
    time, scale = run.history["time"], power_scale(unit, values)
    curve(axes, time, scale(values), color=COLOURS[1])
    if np.isfinite(mean := values[run.late].mean()):
        [line] = axes.plot(time[run.late][[0, -1]], scale([mean, mean]), "--", color="black", linewidth=1.2)
        legend(axes, [line], [f"mean {mean:.3g}"])
    set_heading(axes, heading)
    axes.set_ylabel(scale.label(symbol))


def power_picture(run: TokamakRun) -> Picture:
    title = "Power balance"
    figure, grid = panels(title, 1, 1 if run.linear else 3, (6.0, 3.6) if run.linear else (4.4, 3.6))
    run.time_axis(*grid[0])
    if run.linear:
        _draw_rates(run, grid[0, 0])
        caption = (
            "Two independent measures of the growth rate: the change of the field energy W, and the power P "
            "that the markers give to the field. They part if the step is too long, or if sinks act."
        )
    else:
        _draw_accounts(run, *grid[0])
        caption = (
            "The field energy W changes by the work of the markers and of the sinks. What is left over is "
            "numerical error. A variance of the weights that keeps rising is growing noise."
        )
        if lost := int(run.history["lost_markers"][-1]):
            caption += f" Lost markers: {lost:,}."
    return Picture("power_balance", title, caption, figure)


def conservation_errors(run: TokamakRun) -> dict[str, NDArray[Any]]:
    if run.linear:
        measured, given = _rates(run)
        return {"Growth rate from W less that from the power, late in the run": (measured - given)[run.late]}
    return {"Energy left over, as a share of the largest W": _left_over(run)}


def _rates(run: TokamakRun) -> tuple[NDArray[Any], NDArray[Any]]:
    """The growth rate from the field's energy, and from the power that the markers give it."""
    time, energy = run.history["time"], positive(run.history["field_energy"])
    measured = np.gradient(np.log(energy), time) / 2 if len(time) > 1 else np.full(1, np.nan)
    return measured, run.history["power"] / (2 * energy)


def _works(run: TokamakRun) -> list[NDArray[Any]]:
    """The change of W since the start, and the work of the markers, of noise and of the sinks."""
    names = "field_energy", "marker_work", "noise_work", "sink_work"
    return [run.history[name] - run.history[name][0] for name in names]


def _left_over(run: TokamakRun) -> NDArray[Any]:
    change, *works = _works(run)
    return np.asarray((change - sum(works)) / (peak(run.history["field_energy"]) or 1.0))


def _draw_rates(run: TokamakRun, axes: Axes) -> None:
    time, (measured, given) = run.history["time"], _rates(run)
    lines = [curve(axes, time, measured, color="black"), curve(axes, time, given, color=COLOURS[1], ls="--")]
    legend(axes, lines, ["(dW/dt) / 2W", "P / 2W"])
    axes.set_ylabel(f"rate ({_RATE})")
    _frame_the_end(run, axes, [measured, given])


def _draw_accounts(run: TokamakRun, terms_axes: Axes, rest_axes: Axes, noise_axes: Axes) -> None:
    history, time = run.history, run.history["time"]
    change, markers, noise, sinks = _works(run)
    scale = power_scale(_ENERGY, change, markers, sinks)
    terms = {
        "change of W": (change, "black", "-"),
        "markers": (markers, COLOURS[2], "-"),
        "sinks": (sinks, COLOURS[0], "-"),
        "noise": (noise, COLOURS[4], "-"),
        "their sum": (markers + sinks + noise, COLOURS[1], "--"),
    }
    lines = [curve(terms_axes, time, scale(values), color=c, ls=ls) for values, c, ls in terms.values()]
    legend(terms_axes, lines, list(terms))
    set_heading(terms_axes, "Work since the start")
    terms_axes.set_ylabel(scale.label("energy"))

    rest = _left_over(run)
    scale = power_scale("", rest)
    curve(rest_axes, time, scale(rest), color=COLOURS[3])
    set_heading(rest_axes, "Left over")
    rest_axes.set_ylabel(scale.label("share of the largest $W$"))

    variance = positive(history["weight_variance"])
    if not log_axis(noise_axes, [variance]):
        remark(noise_axes, "all weights are zero")
    curve(noise_axes, time, variance, color=COLOURS[4])
    set_heading(noise_axes, "Variance of the weights")
