"""Pictures of how a plasma's field energy is shared among wavenumbers."""

from dataclasses import replace

import numpy as np
from scipy.constants import epsilon_0, mu_0

from motes.postprocess.catalogue import Catalogue, spread
from motes.postprocess.drawing import (
    Picture,
    curve,
    legend,
    log_abscissa,
    log_axis,
    panels,
    positive,
    remark,
    set_heading,
    time_colours,
)
from motes.postprocess.scales import per_absent_length, prefixed_scale, time_labels
from motes.postprocess.spectra import Spectrum, field_spectrum

_MAX_TIMES = 6
_RECORDS = {"E": ("electric", epsilon_0 / 2), "B": ("magnetic", 1 / (2 * mu_0))}


def energy_spectrum(catalogue: Catalogue, record: str, step: int) -> Spectrum:
    """The spectrum of the electric or magnetic energy, summed over components."""
    parts = [field_spectrum(field) for axis in "xyz" for field in catalogue.field_at(record + axis, [step])]
    factor = _RECORDS[record][1]
    return replace(
        parts[0],
        density=factor * np.sum([part.density for part in parts], axis=0),
        uniform=factor * sum(part.uniform for part in parts),
    )


def field_spectrum_picture(catalogue: Catalogue, record: str) -> Picture:
    adjective = _RECORDS[record][0]
    title = f"Spectrum of the {adjective} energy"
    steps = spread(catalogue.field_steps[record + "x"], _MAX_TIMES)
    times, shapes = zip(*((f.time, f.shape) for f in catalogue.field_at(record + "x", steps)), strict=True)
    spectra = [energy_spectrum(catalogue, record, step) for step in steps]
    edges, cells = spectra[0].edges, spectra[0].cells

    figure, [[axes]] = panels(title, 1, 1, (6.4, 4.0))
    length = prefixed_scale("m", 2 * np.pi / edges[edges > 0])
    wavenumbers = (edges[1:] + edges[:-1]) / 2 * length.factor
    densities = [positive(spectrum.density / length.factor) for spectrum in spectra]
    if log_axis(axes, densities, decades=12):
        log_abscissa(axes, edges[0] * length.factor, max(edges[-1], 30 * edges[0]) * length.factor)
        lines = [
            curve(axes, wavenumbers, density, color=colour)
            for density, colour in zip(densities, time_colours(len(steps)), strict=True)
        ]
        labels = [label + _why_absent(each) for label, each in zip(time_labels(times), spectra, strict=True)]
        legend(axes, lines, labels)
    else:
        axes.set_xticks([])
        remark(axes, "no finite energy at k > 0")
    axes.set_xlabel(f"$|k|$ (rad/{length.unit})")
    axes.set_ylabel(f"$dW/dk$ ({per_absent_length('J', len(cells))} per rad/{length.unit})")

    caption = (
        f"The {adjective} energy in shells of |k|. The integral over k is the {adjective} energy, "
        "less that of the uniform part of the field."
    )
    if cells != shapes[0]:
        block = " × ".join(map(str, cells))
        set_heading(axes, f"in the central {block} cells only")
        caption += f" The grid is large, so this covers the central {block} cells, under a Hann window."
    return Picture(f"spectrum_{record}", title, caption, figure)


def _why_absent(spectrum: Spectrum) -> str:
    if not np.isfinite(spectrum.density).all():
        return " (not finite)"
    return "" if spectrum.density.any() else " (zero)"
