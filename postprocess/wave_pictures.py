"""Pictures of probes and of line slices: fields against time, and against frequency."""

import numpy as np
from matplotlib.colors import LogNorm
from scipy.constants import c

from motes.postprocess import drawing
from motes.postprocess.diagnostics import FieldSlice, Reals, StoredDiagnostic
from motes.postprocess.drawing import COLOURS, SIGNED_ON_GREY, Picture, curve, panels, remark, shortened
from motes.postprocess.field import component_unit, field_symbol
from motes.postprocess.frequencies import FEWEST_TIMES, frequency_power, frequency_wavenumber_power
from motes.postprocess.reduction import coarsened
from motes.postprocess.scales import peak, power_scale, prefixed_scale

_DECADES = 6
_NOTABLE = 1e-4  # of the strongest wave's power


def place_text(at: dict[str, Reals]) -> str:
    def text(axis: str, places: Reals) -> str:
        length = prefixed_scale("m", places)
        ends = dict.fromkeys(length.text(place) for place in places[[0, -1]])
        return f"{axis} = {' to '.join(ends)}"

    return ", ".join(text(axis, places) for axis, places in at.items())


def probe_picture(probe: StoredDiagnostic) -> Picture:
    title, fields = f"Probe {shortened(probe.name)}", probe.description["fields"]
    figure, grid = panels(title, len(fields), 2, (5.0, 2.4))
    time, columns = prefixed_scale("s", probe.times), probe.columns()
    for (trace, spectrum), name in zip(grid, fields, strict=True):
        values, unit = columns[name], component_unit(name)
        times, scale = probe.times + fields[name]["time_offset"], prefixed_scale(unit, values)
        curve(trace, time(times), scale(values), color=COLOURS[0], linewidth=1.1)
        trace.margins(x=0)
        trace.set(xlabel=time.label("$t$"), ylabel=scale.label(field_symbol(name)))
        inside = np.isfinite(values)
        if inside.sum() < FEWEST_TIMES or not np.ptp(values[inside]):
            spectrum.set_axis_off()
            remark(spectrum, "no spectrum: constant, or too few records")
            continue
        frequencies, power = frequency_power(times[inside], values[inside].__getitem__)
        shown = frequencies <= _reach(frequencies, power[:, 0])
        frequency, rms = power_scale("rad/s", frequencies[shown]), drawing.positive(np.sqrt(power[shown, 0]))
        drawing.log_axis(spectrum, [rms], decades=_DECADES)
        curve(spectrum, frequency(frequencies[shown]), rms, color=COLOURS[1], linewidth=1.1)
        spectrum.margins(x=0)
        spectrum.set(xlabel=frequency.label(r"$\omega$"), ylabel=f"r.m.s. ({unit})")
    caption = (
        f"The fields at {place_text({axis: columns[axis] for axis in probe.grid_axes})}, and their "
        "amplitudes by frequency, less the mean and under a Hann window. A gap is a time outside the box."
    )
    return Picture(f"probe_{probe.name}", title, caption, figure)


def _reach(places: Reals, power: Reals) -> float:
    """How far from zero a view must go to hold all that is notable, with some room."""
    notable = np.abs(places[power >= _NOTABLE * power.max()]).max()
    return float(min(max(1.5 * notable, 12 * (places[1] - places[0])), np.abs(places).max()))


def line_picture(name: str, line: FieldSlice) -> Picture:
    title = f"{line.name} along slice {shortened(name)}"
    figure, [[axes]] = panels(title, 1, 1, (6.8, 4.4))
    values, times, places = coarsened(line.values, line.times, line.coordinates[0])
    time, length = prefixed_scale("s", times), prefixed_scale("m", places)
    scale = prefixed_scale(line.unit, values)
    top = float(scale(peak(values))) or 1.0
    image = axes.pcolorfast(
        length(places), time(times), scale(values), cmap=SIGNED_ON_GREY, vmin=-top, vmax=top
    )
    position = f"${line.axes[0]}$" + " in the window" * bool(line.shifts.any())
    axes.set(xlabel=length.label(position), ylabel=time.label("$t$"))
    drawing.colour_bar(figure, image, [axes], scale.label(field_symbol(line.name)))
    caption = f"{line.name} against position and time{' at ' * bool(line.at)}{place_text(line.at)}."
    if values.shape != line.values.shape:
        caption += " Each pixel is the mean of several values, so the finest structure does not show."
    return Picture(f"slice_{name}_{line.name}", title, caption, figure)


def dispersion_picture(name: str, line: FieldSlice, *, periodic: bool, light: bool) -> Picture:
    title = f"Waves of {line.name} along slice {shortened(name)}"
    figure, [[axes]] = panels(title, 1, 1, (6.8, 4.4))
    frequencies, wavenumbers, power = frequency_wavenumber_power(line, periodic=periodic)
    caption = (
        f"The mean square of {line.name} by frequency and wavenumber in the lab frame, less what does not "
        f"change in time. Waves at positive k travel towards larger {line.axes[0]}."
    )
    if top := peak(power):
        rows = frequencies <= _reach(frequencies, power.max(axis=1))
        columns = np.abs(wavenumbers) <= _reach(wavenumbers, power.max(axis=0))
        shown, up, across = coarsened(
            power[rows][:, columns], frequencies[rows], wavenumbers[columns], np.maximum
        )
        frequency, wavenumber = power_scale("rad/s", up), power_scale("rad/m", across)
        norm = LogNorm(10.0**-_DECADES, 1, clip=True)
        image = axes.pcolorfast(wavenumber(across), frequency(up), shown / top, cmap="magma_r", norm=norm)
        axes.set(xlim=wavenumber(across[[0, -1]]), ylim=(0, frequency(up[-1])))
        axes.set(xlabel=wavenumber.label(f"$k_{line.axes[0]}$"), ylabel=frequency.label(r"$\omega$"))
        drawing.colour_bar(figure, image, [axes], "share of the strongest")
        if light:
            ends = np.array([across[0], 0, across[-1]])
            axes.plot(wavenumber(ends), frequency(c * np.abs(ends)), "--", color=COLOURS[5], linewidth=1)
            caption += " The dashed lines are those of light in a vacuum."
    else:
        axes.set_axis_off()
        remark(axes, "no waves")
    return Picture(f"dispersion_{name}_{line.name}", title, caption, figure)
