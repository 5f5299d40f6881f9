"""Pictures of a gyrokinetic run's snapshots: the potential, its harmonics and the mesh."""

from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from numpy.typing import NDArray

from motes.postprocess.catalogue import Catalogue, spread
from motes.postprocess.drawing import (
    COLOURS,
    SIGNED_ON_GREY,
    Picture,
    colour_bar,
    curve,
    panels,
    remark,
    set_heading,
)
from motes.postprocess.poloidal import PoloidalField
from motes.postprocess.sampling import Array, Elements, Sampler, Surfaces
from motes.postprocess.scales import Scale, bulk_peak, power_scale, time_labels
from motes.storage.records import TokamakSnapshot

_PIXELS = 900
_HEIGHT = 4.6  # of a panel, in inches
_CLOSE_UP = 12  # sides of a triangle, from its middle to its edge
_FAINTEST = 0.15  # harmonic that gets a colour, by its root mean square over that of the strongest
_MOST_HARMONICS = 60


class View:
    """A rectangle of the poloidal plane, as pixels."""

    def __init__(self, maps: "Maps", lower: Array, upper: Array) -> None:
        counts = np.ceil(_PIXELS * (upper - lower) / (upper - lower).max()).astype(int)
        major, height = (
            low + (np.arange(count) + 0.5) * (high - low) / count
            for low, high, count in zip(lower, upper, counts, strict=True)
        )
        self.sample = Sampler(maps.elements, major[None, :], height[:, None])
        (left, bottom), (right, top) = np.array([lower, upper]) / maps.mesh.minor_radius
        self.extent = left, right, bottom, top

    @property
    def width(self) -> float:
        """Of a panel, in inches."""
        left, right, bottom, top = self.extent
        return float(_HEIGHT * np.clip((right - left) / (top - bottom), 0.5, 2))

    def frame(self, axes: Axes) -> None:
        axes.set(xlim=self.extent[:2], ylim=self.extent[2:], xlabel="$R/a$", ylabel="$Z/a$", aspect="equal")

    def outline(self, axes: Axes) -> None:
        left, right, bottom, top = self.extent
        axes.add_patch(Rectangle((left, bottom), right - left, top - bottom, fill=False, lw=1, zorder=5))


class Maps:
    """The mesh, which all snapshots of a run share, and what is costly to make from it."""

    def __init__(self, catalogue: Catalogue) -> None:
        self._catalogue = catalogue
        self.steps = catalogue.field_steps.get("phi", [])

    @cached_property
    def mesh(self) -> TokamakSnapshot:
        with self._catalogue.open(max(self._catalogue.times)) as snapshot:
            return snapshot.tokamak()

    def field(self, step: int) -> PoloidalField:
        with self._catalogue.open(step) as snapshot:
            return PoloidalField.of(snapshot.tokamak(), snapshot.time)

    @cached_property
    def elements(self) -> Elements:
        return Elements(self.mesh.nodes[:, 0], self.mesh.nodes[:, 1], self.mesh.cells, self.mesh.order)

    @cached_property
    def surfaces(self) -> Surfaces:
        return Surfaces(self.mesh.radius, self.mesh.angle, self.mesh.cells, self.mesh.order)

    @cached_property
    def whole(self) -> View:
        lower, upper = self.mesh.nodes.min(axis=0), self.mesh.nodes.max(axis=0)
        margin = 0.02 * (upper - lower).max()
        return View(self, lower - margin, upper + margin)

    def around(self, node: int, sides: float) -> View:
        reach = min(sides * self.elements.triangles.spacing, np.ptp(self.mesh.nodes, axis=0).max() / 4)
        return View(self, self.mesh.nodes[node] - reach, self.mesh.nodes[node] + reach)


def potential_picture(maps: Maps) -> Picture:
    title = "Potential"
    fields = [maps.field(step) for step in spread(maps.steps, 3)]
    split = 0 in maps.mesh.modes and any(maps.mesh.modes)
    figure, grid = panels(title, 1 + split, len(fields), (maps.whole.width + 1.2, _HEIGHT))
    for column, field, label in zip(grid.T, fields, labels_of([f.time for f in fields]), strict=True):
        _paint(figure, {column[0]: maps.whole}, field.values, r"$e\Phi/T_0$")
        set_heading(column[0], label)
        if split:
            _paint(figure, {column[1]: maps.whole}, field.values - field.modes[0].real, r"$e\Phi/T_0$")
            set_heading(column[1], f"{label}, without n = 0")
    caption = "The potential at toroidal angle 0. The outboard side is on the right; grey is off the mesh."
    return Picture("phi", title, caption, figure)


def labels_of(times: list[float]) -> list[str]:
    return time_labels(times, Scale(1.0, ""))


def _paint(figure: Figure, views: dict[Axes, View], values: Array, symbol: str) -> None:
    """Fill panels that share a colour bar."""
    scale = power_scale("", values)
    top = float(scale(bulk_peak(values)))
    for axes, view in views.items():
        pixels = scale(view.sample(values))
        norm = Normalize(-(top or 1), top or 1)
        image = axes.imshow(
            pixels, SIGNED_ON_GREY, norm, extent=view.extent, origin="lower", interpolation="antialiased"
        )
        view.frame(axes)
        if not top:
            remark(axes, "zero")
    colour_bar(
        figure, image, list(views), scale.label(symbol), aspect=30, extend="both", ticks=None if top else [0]
    )


def harmonics_picture(maps: Maps, n: int) -> Picture:
    field = maps.field(maps.steps[-1])
    title = f"Mode n = {n} at {labels_of([field.time])[0]}"
    figure, grid = panels(title, 1, 3, (_HEIGHT + 0.6, _HEIGHT))
    whole, close, harmonics = grid[0]
    strongest = int(np.abs(field.modes[n]).argmax())
    # A mode's phase is arbitrary, so its peak is made real.
    mode = field.modes[n] / (field.modes[n][strongest] or 1)
    near = maps.around(strongest, _CLOSE_UP)
    _paint(figure, {whole: maps.whole, close: near}, mode.real, r"Re $\Phi_n$ over its peak")
    near.outline(whole)
    set_heading(whole, "Cross-section")
    set_heading(close, "Around the peak")
    _draw_harmonics(figure, harmonics, maps, n, mode)
    caption = (
        "One toroidal mode, and its poloidal harmonics m in the straight-field-line angle. Harmonic m of a "
        "ballooning mode peaks near its rational surface, q = m/n, which the tick of its colour marks. "
        "Grey is the largest of the fainter harmonics."
    )
    return Picture(f"harmonics_n{n}", title, caption, figure)


def _draw_harmonics(figure: Figure, axes: Axes, maps: Maps, n: int, mode: NDArray[Any]) -> None:
    set_heading(axes, "Poloidal harmonics")
    axes.set(xlabel="$r/a$", ylabel=r"$|\Phi_{nm}|$ over the peak of $\Phi_n$")
    radii = maps.surfaces.radii
    if not len(radii) or not mode.any():
        remark(axes, "zero" if len(radii) else "the mesh holds no closed surface")
        return
    numbers, factors = maps.surfaces.harmonics(mode)
    sizes, strengths = np.abs(factors), np.linalg.norm(factors, axis=0)
    count = min((strengths >= _FAINTEST * strengths.max()).sum(), _MOST_HARMONICS)
    shown = np.sort(strengths.argsort()[-count:])
    axes.fill_between(radii, np.delete(sizes, shown, axis=1).max(axis=1, initial=0), color="0.8", linewidth=0)
    colours = ScalarMappable(Normalize(numbers[shown[0]] - 0.5, numbers[shown[-1]] + 0.5), "turbo")
    r, q = maps.mesh.safety_factor
    for m, size in zip(numbers[shown], sizes.T[shown], strict=True):
        curve(axes, radii, size, color=colours.to_rgba(m), linewidth=1.2)
        for place in _zeros(r, n * q - m):
            axes.axvline(place, 0.96, 1, color=colours.to_rgba(m), linewidth=1.2)
    axes.set(xlim=(radii[0], radii[-1]) if len(radii) > 1 else None, ylim=(0, 1.1 * sizes.max()))
    ticks = np.arange(numbers[shown[0]], numbers[shown[-1]] + 1, 1 + np.ptp(numbers[shown]) // 8)
    colour_bar(figure, colours, [axes], "$m$", aspect=30, ticks=ticks)


def _zeros(x: Array, y: Array) -> Array:
    at = np.flatnonzero((y[:-1] * y[1:] <= 0) & (y[:-1] != y[1:]))
    return np.asarray(x[at] - y[at] * (x[at + 1] - x[at]) / (y[at + 1] - y[at]))


def mesh_picture(maps: Maps) -> Picture:
    title, mesh = "Mesh", maps.mesh
    figure, grid = panels(title, 1, 3, (_HEIGHT, _HEIGHT))
    whole, close, profile = grid[0]
    middle = (mesh.radius.min() + min(mesh.radius.max(), 1)) / 2
    outboard = np.abs(mesh.radius * np.exp(1j * np.nan_to_num(mesh.angle, nan=np.pi)) - middle).argmin()
    near = maps.around(int(outboard), _CLOSE_UP / 3)
    outlines = mesh.vertices[mesh.corners] / mesh.minor_radius
    for axes, view, width in ((whole, maps.whole, min(0.6, 20 / len(outlines) ** 0.5)), (close, near, 0.8)):
        axes.add_collection(PolyCollection(outlines, facecolors="none", edgecolors=COLOURS[0], lw=width))
        view.frame(axes)
    if mesh.radius.min() < 1 < mesh.radius.max() - 1e-3:
        radius = maps.whole.sample(mesh.radius)
        whole.contour(radius, [1], colors=[COLOURS[1]], extent=maps.whole.extent, origin="lower")
    whole.plot(*np.divide(mesh.axis, mesh.minor_radius), "+", color="black")
    near.outline(whole)
    close.plot(*(mesh.nodes / mesh.minor_radius).T, ".", color="black", markersize=2.5)
    set_heading(whole, f"{len(outlines):,} triangles")
    set_heading(close, f"{len(mesh.nodes):,} nodes, of order {mesh.order}")
    curve(profile, *mesh.safety_factor, color=COLOURS[0])
    set_heading(profile, "Safety factor")
    profile.set(xlabel="$r/a$", ylabel="$q$")
    caption = (
        f"The minor radius a is {mesh.minor_radius:.4g} gyroradii. The cross is the magnetic axis, and an "
        "orange line is r = a, if the mesh goes beyond it."
    )
    return Picture("mesh", title, caption, figure)
