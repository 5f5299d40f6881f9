"""Pictures of the histograms that a run has recorded."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from scipy.constants import electron_volt

from motes.postprocess import drawing
from motes.postprocess.animation import FEWEST_FRAMES, MOST_FRAMES, Animation
from motes.postprocess.catalogue import spread
from motes.postprocess.diagnostics import Reals, StoredDiagnostic
from motes.postprocess.drawing import DENSITY, SIGNED, Picture, panels, remark, set_heading, shortened
from motes.postprocess.field_maps import arrangement
from motes.postprocess.reduction import coarsened
from motes.postprocess.scales import Scale, peak, per_absent_words, power_scale, prefixed_scale, time_labels

_MAX_TIMES = 6


@dataclass(frozen=True)
class _Axis:
    name: str
    edges: Reals
    shifts: Reals
    scale: Scale
    spacing: str

    def label(self, *, in_window: bool) -> str:
        return self.scale.label(
            shortened(self.name) + " in the window" * bool(in_window and self.shifts.any())
        )


def _scale(unit: str, values: Reals) -> Scale:
    if unit == "J":
        scale = prefixed_scale("eV", values / electron_volt)
        return Scale(scale.factor * electron_volt, scale.unit)
    return prefixed_scale(unit, values) if unit in ("m", "s") else power_scale(unit, values)


class HistogramPictures:
    def __init__(self, stored: StoredDiagnostic) -> None:
        about, self._found = stored.description, stored.histogram()
        self._name, self._title = stored.name, f"Histogram {shortened(stored.name)}"
        along = zip(about["axes"], self._found.edges, self._found.shifts.T, strict=True)
        self._axes = [
            _Axis(axis["name"], edges, shifts, _scale(axis["unit"], edges), axis["scale"])
            for axis, edges, shifts in along
        ]
        absent = per_absent_words(about["dimensions"])
        noun = "particles" if about["amount"] == "1" else shortened(about["amount"])
        self._sums = self._scale_of_sums((about["unit"] + absent).strip())
        self._amount = self._sums.label(f"{noun} in a bin")
        self._caption = (
            f"The sum of {about['amount']} over the real particles of {about['species']} in each bin."
        )
        if noun == "particles":
            self._caption = f"The real particles of {about['species']} in each bin."
        if len(self._axes) == 3:
            self._caption += f" The bins are summed along {self._axes[2].name}."
        if outside := float(self._found.outside[-1]):
            inside = self._found.values[-1].sum()
            self._caption += f" At the end, {outside:.3g} lies outside them and {inside:.3g} inside."

    def _scale_of_sums(self, unit: str) -> Scale:
        """Those of one sign go on logarithmic scales, which show their own powers of ten."""
        records = (self._found.values[index] for index in self._spread(MOST_FRAMES))
        extremes = np.array([(each.min(), each.max()) for each in records])
        return power_scale(unit, extremes) if (extremes < 0).any() else Scale(1.0, unit)

    @property
    def moves(self) -> bool:
        return len(self._axes) > 1 and len(self._found.times) >= FEWEST_FRAMES

    def still(self) -> Picture:
        shown = self._spread(_MAX_TIMES)
        figure = (self._curves if len(self._axes) == 1 else self._maps)(shown)
        return Picture(f"histogram_{self._name}", self._title, self._caption, figure)

    def moving(self) -> Picture:
        shown = self._spread(MOST_FRAMES)
        figure, [[axes]] = panels(self._title, 1, 1, (6.4, 4.2))
        mesh = self._map(axes, shown[-1], _colours([self._at(index) for index in shown]), in_window=True)
        drawing.colour_bar(figure, mesh, [axes], self._amount)
        labels = time_labels(self._found.times[shown].tolist())
        animation = Animation(axes, labels, [mesh], lambda frame: mesh.set_array(self._at(shown[frame]).T))
        return Picture(f"animation_histogram_{self._name}", self._title, self._caption, figure, animation)

    def _spread(self, limit: int) -> list[int]:
        return spread(range(len(self._found.times)), limit)

    def _at(self, index: int) -> Reals:
        values: Reals = self._sums(self._found.values[index])
        return values.sum(axis=2) if values.ndim == 3 else values

    def _curves(self, shown: list[int]) -> Any:
        [axis], times = self._axes, self._found.times
        figure, [row] = panels(self._title, 1, 1 + (len(times) >= FEWEST_FRAMES), (5.4, 3.8))
        curves = [self._at(index) for index in shown]
        if min(each.min() for each in curves) >= 0 and not drawing.log_axis(row[0], curves, decades=8):
            remark(row[0], "empty")
        lines = [
            drawing.stairs(row[0], axis.scale(axis.edges + axis.shifts[index]), values, color=colour)
            for index, values, colour in zip(shown, curves, drawing.time_colours(len(shown)), strict=True)
        ]
        drawing.legend(row[0], lines, time_labels(times[shown].tolist()))
        row[0].set(xscale=axis.spacing, xlabel=axis.label(in_window=False), ylabel=self._amount)
        for axes in row[1:]:
            values, when, bins = coarsened(self._found.values, times, np.arange(len(axis.edges) - 1) + 0.5)
            values = self._sums(values)
            time, edges = prefixed_scale("s", when), axis.scale(axis.edges[np.rint(bins).astype(int)])
            mesh = axes.pcolormesh(time(when), edges, values.T, **_colours([values]))
            axes.set(yscale=axis.spacing, xlabel=time.label("$t$"), ylabel=axis.label(in_window=True))
            drawing.colour_bar(figure, mesh, [axes], self._amount)
        return figure

    def _maps(self, shown: list[int]) -> Any:
        figure, grid = panels(self._title, *arrangement(len(shown)), (3.8, 3.1))
        colours, used = _colours([self._at(index) for index in shown]), list(grid.flat[: len(shown)])
        for axes, index, label in zip(
            used, shown, time_labels(self._found.times[shown].tolist()), strict=True
        ):
            mesh = self._map(axes, index, colours, in_window=False)
            set_heading(axes, label)
        for spare in grid.flat[len(shown) :]:
            spare.remove()
        drawing.colour_bar(figure, mesh, used, self._amount, aspect=30)
        return figure

    def _map(self, axes: Axes, index: int, colours: dict[str, Any], *, in_window: bool) -> Any:
        across, up = self._axes[:2]
        edges = (axis.scale(axis.edges + axis.shifts[0 if in_window else index]) for axis in (across, up))
        for axis, own in ((across, "x"), (up, "y")):
            axes.set(**{f"{own}label": axis.label(in_window=in_window)})
            if axis.spacing == "log":
                axes.set(**{f"{own}scale": "log"})
        return axes.pcolormesh(*edges, self._at(index).T, **colours)


def _colours(histograms: list[Reals]) -> dict[str, Any]:
    top = peak(*histograms) or 1.0
    if any((each < 0).any() for each in histograms):
        return {"cmap": SIGNED, "norm": Normalize(-top, top)}
    return {"cmap": DENSITY, "norm": drawing.log_colours(histograms)}
