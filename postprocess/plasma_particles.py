"""Pictures of a plasma's particles: phase space and energy spectra."""

import math
from dataclasses import dataclass
from itertools import cycle, product

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import NDArray

from motes.postprocess import drawing
from motes.postprocess.catalogue import Catalogue, spread
from motes.postprocess.distributions import Extent, Survey, densities, survey
from motes.postprocess.drawing import DENSITY, Picture, panels, remark, set_heading, shortened
from motes.postprocess.scales import Scale, per_absent_words, power_scale, prefixed_scale, time_labels

_MAX_TIMES = 4

Grid = dict[str, NDArray[np.float64]]


@dataclass(frozen=True)
class Distribution:
    """All histograms of one species, so that its pictures share two passes over the particles."""

    name: str
    dimension: int
    survey: Survey
    times: list[float]
    planes: list[Grid]
    phase_space: list[list[NDArray[np.float64]]]  # [time][plane]
    energy_edges: NDArray[np.float64]
    spectra: list[NDArray[np.float64]]  # [time]
    log_edges: NDArray[np.float64]
    last_log_spectrum: NDArray[np.float64]


def read_distribution(catalogue: Catalogue, name: str) -> Distribution:
    steps = spread(catalogue.species_steps[name], _MAX_TIMES)
    found = survey(catalogue.species_at(name, steps))
    extents = found.extents
    bins = int(np.clip(math.sqrt(found.count) / 2, 24, 256))
    planes = []
    for axis in "xyz":
        if axis != "x" and extents["u" + axis] == Extent(0, 0):
            continue
        position = axis if axis in extents else "x"
        planes.append({position: extents[position].edges(bins), "u" + axis: extents["u" + axis].edges(bins)})
    top = 1.02 * extents["energy"].high if extents["energy"].high > 0 else 1.0
    energy_edges = Extent(0, top).edges(min(2 * bins, 120))
    log_edges = np.geomspace(top * 1e-6, top, 121)

    times, histograms = [], []
    for species in catalogue.species_at(name, steps):
        times.append(species.time)
        histograms.append(densities(species, [*planes, {"energy": energy_edges}, {"energy": log_edges}]))
    return Distribution(
        name=name,
        dimension=sum(axis in extents for axis in "xyz"),
        survey=found,
        times=times,
        planes=planes,
        phase_space=[at_time[:-2] for at_time in histograms],
        energy_edges=energy_edges,
        spectra=[at_time[-2] for at_time in histograms],
        log_edges=log_edges,
        last_log_spectrum=histograms[-1][-1],
    )


def phase_space_picture(species: Distribution) -> Picture:
    title = f"Phase space of {shortened(species.name)}"
    figure, grid = panels(title, len(species.planes), len(species.times), (3.2, 2.8))
    unit = {1: "m⁻³", 2: "m⁻²", 3: "m⁻¹"}[species.dimension]
    for row, plane in enumerate(species.planes):
        (position, across), (momentum, up) = plane.items()
        length, speed = prefixed_scale("m", across), power_scale("", up)
        histograms = [at_time[row] for at_time in species.phase_space]
        norm = drawing.log_colours(histograms)
        for axes, histogram in zip(grid[row], histograms, strict=True):
            image = axes.imshow(
                drawing.positive(histogram.T),
                extent=(*length(across[[0, -1]]), *speed(up[[0, -1]])),
                origin="lower",
                aspect="auto",
                cmap=DENSITY,
                norm=norm,
                interpolation="nearest",
            )
            axes.set_xlabel(length.label(f"${position}$"))
            axes.tick_params(labelleft=axes is grid[row, 0])
            if not histogram.any():
                remark(axes, "no particles")
        grid[row, 0].set_ylabel(speed.label(f"$p_{momentum[1]}\\,/\\,mc$"))
        if any(histogram.any() for histogram in histograms):
            label = f"$dN\\,/\\,d{position}\\,d(p_{momentum[1]}/mc)$ ({unit})"
            drawing.colour_bar(figure, image, grid[row], label, aspect=14)
    for axes, label in zip(grid[0], time_labels(species.times), strict=True):
        set_heading(axes, label)
    caption = (
        f"Real particles of {species.name} per unit of position and of momentum, "
        "summed over the other coordinates."
    )
    return Picture(f"phase_space_{species.name}", title, caption + _left_out(species), figure)


def energy_spectrum_picture(species: Distribution) -> Picture:
    title = f"Energy spectrum of {shortened(species.name)}"
    figure, [[axes]] = panels(title, 1, 1, (6.4, 4.0))
    scale = prefixed_scale("eV", species.energy_edges)
    # Particles at rest fill a bin of arbitrary width, whose height would mean nothing.
    moving = species.survey.extents["energy"].high > 0
    spectra = [spectrum * scale.factor * moving for spectrum in species.spectra]
    if _energy_axes(axes, spectra, scale, species.dimension):
        lines = [
            drawing.stairs(axes, scale(species.energy_edges), spectrum, color=colour)
            for spectrum, colour in zip(spectra, drawing.time_colours(len(spectra)), strict=True)
        ]
        drawing.legend(axes, lines, time_labels(species.times))
    caption = f"Real particles of {species.name} per unit of kinetic energy. The integral is their number."
    return Picture(f"energy_spectrum_{species.name}", title, caption + _left_out(species), figure)


def all_spectra_picture(all_species: list[Distribution]) -> Picture:
    title = "Energy spectra of all species"
    figure, [[axes]] = panels(title, 1, 1, (6.4, 4.0))
    spectra = [species.last_log_spectrum for species in all_species]
    times = time_labels([species.times[-1] for species in all_species])
    if _energy_axes(axes, spectra, Scale(1.0, "eV"), all_species[0].dimension):
        lines, labels, filled = [], [], Extent()
        styles = cycle(product(("-", "--", ":"), drawing.COLOURS))
        for species, spectrum, time in zip(all_species, spectra, times, strict=True):
            dashes, colour = next(styles)
            lines.append(drawing.stairs(axes, species.log_edges, spectrum, color=colour, linestyle=dashes))
            notes = [time] * (len(set(times)) > 1) + ["none moving"] * (not spectrum.any())
            labels.append(shortened(species.name) + (f" ({', '.join(notes)})" if notes else ""))
            if spectrum.any():
                bins = np.flatnonzero(spectrum)
                filled |= Extent(species.log_edges[bins[0]], species.log_edges[bins[-1] + 1])
        room = max(1.5, math.sqrt(30 * filled.low / filled.high))
        drawing.log_abscissa(axes, filled.low / room, filled.high * room)
        drawing.legend(axes, lines, labels)
    if len(set(times)) == 1:
        set_heading(axes, times[0])
    caption = (
        "Real particles per unit of kinetic energy, in each species' last snapshot, "
        "over the six decades below its highest energy."
    )
    return Picture("energy_spectra", title, caption, figure)


def _energy_axes(axes: Axes, spectra: list[NDArray[np.float64]], scale: Scale, dimension: int) -> bool:
    """Label the axes, and tell whether there is anything to draw on them."""
    axes.set_xlabel(scale.label("kinetic energy $E$"))
    absent = per_absent_words(dimension)
    axes.set_ylabel(f"$dN/dE$ (per {scale.unit}{absent})")
    if drawing.log_axis(axes, spectra, decades=12):
        return True
    axes.set_xticks([])
    remark(axes, "no moving particles")
    return False


def _left_out(species: Distribution) -> str:
    count = species.survey.left_out
    return f" Macroparticles whose values are not finite are left out: up to {count}." if count else ""
