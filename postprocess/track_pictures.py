"""The picture of tracked particles."""

from itertools import cycle

import numpy as np
from scipy.constants import c

from motes.postprocess.catalogue import spread
from motes.postprocess.diagnostics import StoredDiagnostic
from motes.postprocess.distributions import kinetic_energy
from motes.postprocess.drawing import COLOURS, Picture, curve, panels, shortened
from motes.postprocess.scales import power_scale, prefixed_scale

_MOST_TRACKS = 30
_MOST_POINTS = 8192


def tracks_picture(tracks: StoredDiagnostic) -> Picture:
    title, about = f"Tracks {shortened(tracks.name)}", tracks.description
    figure, [row] = panels(title, 1, 3, (4.3, 3.6))
    ids = np.unique(tracks.records["id"])
    shown = ids[spread(range(len(ids)), _MOST_TRACKS)]
    rows = tracks.records[np.isin(tracks.records["id"], shown)]
    ux, uy, uz = (rows[f"p{axis}"] / (about["mass"] * c) for axis in "xyz")
    energy = kinetic_energy(ux**2 + uy**2 + uz**2, about["mass"])
    length = prefixed_scale("m", *(rows[axis] for axis in tracks.grid_axes))
    quantities = {
        **{f"${axis}$": (rows[axis], length) for axis in tracks.grid_axes},
        "$t$": (rows["time"], prefixed_scale("s", rows["time"])),
        "$p_x / mc$": (ux, power_scale("", ux)),
        "kinetic energy": (energy, prefixed_scale("eV", energy)),
    }
    views = [
        ("$x$", "$y$") if "$y$" in quantities else ("$t$", "$x$"),
        ("$x$", "$p_x / mc$"),
        ("$t$", "kinetic energy"),
    ]
    turns = np.unique(tracks.steps).searchsorted(rows["step"])
    for number, colour in zip(shown, cycle(COLOURS)):
        own = np.flatnonzero(rows["id"] == number)
        thinning = -(-len(own) // (_MOST_POINTS // 2))
        own = own[::thinning]
        # No line is drawn through a periodic wall, or over times at which the particle was not chosen.
        apart = np.diff(turns[own]) > thinning
        for axis, period in about["periods"].items():
            apart |= np.abs(np.diff(rows[axis][own])) > period / 2
        for axes, view in zip(row, views, strict=True):
            across, up = (quantities[name][1](quantities[name][0][own]) for name in view)
            broken = (np.insert(each, np.flatnonzero(apart) + 1, np.nan) for each in (across, up))
            curve(axes, *broken, color=colour, linewidth=1.0)
    for axes, view in zip(row, views, strict=True):
        xlabel, ylabel = (quantities[name][1].label(name) for name in view)
        axes.set(xlabel=xlabel, ylabel=ylabel)
    caption = f"{len(shown)} of the {len(ids)} tracked macroparticles of {about['species']}."
    return Picture(f"tracks_{tracks.name}", title, caption, figure)
