"""What the pictures of all models share. Nothing here touches matplotlib's global state."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.ticker import LogLocator, MaxNLocator, NullFormatter, ScalarFormatter
from numpy.typing import NDArray

from motes.postprocess.animation import Animation
from motes.postprocess.reduction import envelope
from motes.postprocess.scales import peak

# Okabe and Ito's, which readers with any common colour blindness can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
SIGNED = colormaps["RdBu_r"].with_extremes(bad="#4daf4a")  # green where a value is not finite
SIGNED_ON_GREY = SIGNED.with_extremes(bad="0.85")  # grey where there is none
DENSITY = colormaps["magma_r"].with_extremes(bad="white")
LABEL_SIZE = 12
_COLOUR_DECADES = 4


@dataclass(frozen=True)
class Picture:
    name: str  # the file's stem; any text, which the report makes safe
    title: str
    caption: str
    figure: Figure
    animation: Animation | None = None

    @property
    def format(self) -> str:
        return "png" if self.animation is None else "gif"


# Pictures are drawn one at a time, so that a damaged snapshot costs only those that need it.
Drawing = Callable[[], Picture]


def panels(title: str, rows: int, columns: int, size: tuple[float, float]) -> tuple[Figure, NDArray[Any]]:
    """A figure and its [row, column] array of axes, each of about `size` inches. The title is plain text."""
    layout = ConstrainedLayoutEngine(w_pad=0.1, h_pad=0.08, compress=True)
    figure = Figure(figsize=(columns * size[0] + 1.2, rows * size[1] + 0.9), layout=layout)
    figure.suptitle(title, fontsize=15, parse_math=False, usetex=False)
    grid = figure.subplots(rows, columns, squeeze=False)
    for axes in grid.flat:
        axes.tick_params(labelsize=11)
        axes.ticklabel_format(style="plain", useOffset=False)
        axes.locator_params(nbins=5, steps=[1, 2, 2.5, 5, 10])
        for text in (axes.title, axes.xaxis.label, axes.yaxis.label):
            text.set_fontsize(LABEL_SIZE)
    return figure, grid


def shortened(name: str) -> str:
    """A user's name on one line, and short enough for a title or a legend."""
    name = " ".join(name.split())
    return name if len(name) <= 32 else f"{name[:20]}…{name[-11:]}"


def curve(axes: Axes, x: NDArray[Any], y: NDArray[Any], **style: Any) -> Artist:
    """A line with gaps where values are not finite. Points that join no neighbour get markers."""
    x, y = envelope(x, y)
    finite = np.pad(np.isfinite(y), 1)
    lone = finite[1:-1] & ~finite[:-2] & ~finite[2:]
    axes.grid(visible=True, alpha=0.25)
    markers = {"marker": "o", "markersize": 4, "markevery": list(lone)} if lone.any() else {}
    return axes.plot(x, np.where(finite[1:-1], y, np.nan), **{"linewidth": 1.6, **markers, **style})[0]


def stairs(axes: Axes, edges: NDArray[Any], values: NDArray[Any], **style: Any) -> Artist:
    axes.grid(visible=True, alpha=0.25)
    axes.margins(x=0.01)
    if axes.get_yscale() == "log":  # Empty bins lie below the axis, so that a lone full one shows as a spike.
        values = np.maximum(values, axes.get_ylim()[0] / 10)
    return axes.stairs(values, edges, baseline=None, linewidth=1.6, **style)


def set_time_axis(all_axes: Iterable[Axes], time: NDArray[Any], label: str) -> None:
    """To the end, so that rows which cannot be drawn leave a visible gap."""
    for axes in all_axes:
        axes.set_xlabel(label)
        if time[-1] > time[0]:
            axes.set_xlim(time[0], time[-1])


def log_colours(histograms: Sequence[NDArray[Any]], room: float = 1.0) -> LogNorm:
    """From `room` times below the least value that is above zero."""
    top = peak(*histograms) or 1.0
    least = min(float(np.min(each, where=each > 0, initial=top)) for each in histograms)
    return LogNorm(float(np.clip(least / room, top / 10**_COLOUR_DECADES, top / 101)), top)


def log_axis(axes: Axes, curves: Sequence[NDArray[Any]], decades: float = np.inf) -> bool:
    """Make the y axis logarithmic, if any value can be shown on it, down to `decades` below the largest."""
    exponents = _exponents(curves)
    if not exponents.size:
        axes.set_yticks([])
        return False
    high = exponents.max()
    low = max(exponents.min(), high - decades)
    # Two labelled decades at least: within less, matplotlib labels minor ticks with long products.
    margin = max(0.05 * (high - low), (2.1 - (high - low)) / 2)
    axes.set_yscale("log", nonpositive="mask")
    axes.set_ylim(10 ** (low - margin), 10 ** (high + margin))
    return True


def fitted_log_axis(axes: Axes, curves: Sequence[NDArray[Any]]) -> bool:
    """The same for values that may change by only a small factor, which two decades would flatten."""
    if not log_axis(axes, curves):
        return False
    exponents = _exponents(curves)
    low, high = exponents.min(), exponents.max()
    margin = max(0.05 * (high - low), (0.75 - (high - low)) / 2)
    axes.set_ylim(10 ** (low - margin), 10 ** (high + margin))
    _label_short_range(axes.yaxis, is_short=high - low + 2 * margin < 3)
    return True


def _exponents(curves: Sequence[NDArray[Any]]) -> NDArray[Any]:
    values = np.concatenate([[], *curves])
    exponents: NDArray[Any] = np.log10(values[np.isfinite(values) & (values > 0)])
    return exponents.clip(-150, 150)  # matplotlib's ticks overflow near the limits of floats


def log_abscissa(axes: Axes, low: float, high: float) -> None:
    axes.set_xscale("log")
    axes.set_xlim(low, high)
    _label_short_range(axes.xaxis, is_short=high < 100 * low)


def _label_short_range(axis: Axis, *, is_short: bool) -> None:
    """There, matplotlib's own labels are products that run into each other."""
    axis.set_minor_formatter(NullFormatter())
    if is_short:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")


def positive(values: NDArray[Any]) -> NDArray[Any]:
    """With gaps where a logarithmic axis has no place for a value."""
    return np.where(values > 0, values, np.nan)


def legend(axes: Axes, handles: Sequence[Artist], labels: Sequence[str], **place: Any) -> None:
    """Labels are plain text, set afterwards because matplotlib drops those that start with an underscore."""
    drawn = axes.legend(handles, ["label"] * len(labels), fontsize=10, ncols=1 + len(labels) // 10, **place)
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set(text=label, parse_math=False, usetex=False)


def legend_beside(axes: Axes, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """For curves that leave no corner free."""
    legend(axes, handles, labels, loc="upper left", bbox_to_anchor=(1.02, 1), borderaxespad=0, frameon=False)


def set_heading(axes: Axes, text: str) -> None:
    """A panel's title, as plain text, since it may hold a user's name."""
    axes.set_title(text, fontsize=LABEL_SIZE, parse_math=False, usetex=False)


def remark(axes: Axes, text: str) -> None:
    """Say why a panel is blank."""
    axes.text(0.5, 0.6, text, transform=axes.transAxes, ha="center", va="center", fontsize=11, color="0.35")


def time_colours(count: int) -> list[Any]:
    """From light to dark, so that the last time stands out."""
    return [colormaps["viridis"](place) for place in np.linspace(0.05, 0.85, count)[::-1]]


def colour_bar(figure: Figure, image: ScalarMappable, axes: Sequence[Axes], label: str, **style: Any) -> None:
    bar = figure.colorbar(image, ax=list(axes), pad=0.02, **style)
    bar.set_label(label, fontsize=LABEL_SIZE)
    bar.ax.tick_params(labelsize=11)
    if bar.ax.get_yscale() == "linear":
        formatter = ScalarFormatter(useOffset=False)
        formatter.set_scientific(False)
        bar.formatter = formatter
        if style.get("ticks") is None:
            bar.locator = MaxNLocator(7, steps=[1, 2, 5, 10], symmetric=True)
