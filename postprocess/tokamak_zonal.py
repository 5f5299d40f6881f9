"""The picture of a gyrokinetic run's zonal flow."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from motes.postprocess.catalogue import spread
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
from motes.postprocess.sampling import Surfaces
from motes.postprocess.scales import bulk_peak, power_scale
from motes.postprocess.tokamak_maps import Maps, labels_of
from motes.postprocess.tokamak_run import TIME_LABEL, TokamakRun

_FLOW = r"$d\langle\Phi\rangle/dr$"
_UNIT = "$v_t$"
_MOST_TIMES, _ANGLES = 200, 128


def zonal_picture(run: TokamakRun, maps: Maps) -> Picture:
    title = "Zonal flow"
    figure, grid = panels(title, 1, 1 + min(len(maps.steps), 2), (4.8, 3.8))
    axes, flow = grid[0, 0], run.history["zonal_flow"]
    scale = power_scale(_UNIT, flow)
    curve(axes, run.time_axis(axes), scale(flow), color=COLOURS[0])
    axes.set_ylim(bottom=0)
    set_heading(axes, "Root mean square")
    axes.set_ylabel(scale.label(_FLOW))
    caption = "The radial slope of the potential's flux-surface average, which is the zonal E × B speed."
    if maps.steps:
        _draw_profiles(figure, list(grid[0, 1:]), maps)
        caption += " Profiles come from the snapshots, and are only as frequent."
    return Picture("zonal_flow", title, caption, figure)


def _draw_profiles(figure: Figure, row: list[Axes], maps: Maps) -> None:
    mesh = maps.mesh
    surfaces = Surfaces(mesh.radius, mesh.angle, mesh.cells, mesh.order, _ANGLES)
    radii = surfaces.radii
    if len(radii) < 2:
        for axes in row:
            remark(axes, "the mesh holds no closed surfaces")
        return
    times, flows = [], []
    for field in map(maps.field, spread(maps.steps, _MOST_TIMES)):
        times.append(field.time)
        average = surfaces.average(field.modes[0].real, field.coordinates[0])
        flows.append(np.gradient(average, radii * mesh.minor_radius))
    scale = power_scale(_UNIT, flows[-1])
    curve(row[0], radii, scale(flows[-1]), color=COLOURS[0])
    set_heading(row[0], f"At {labels_of(times)[-1]}")
    row[0].set(xlabel="$r/a$", ylabel=scale.label(_FLOW), xlim=(radii[0], radii[-1]))
    for axes in row[1:]:
        scale = power_scale(_UNIT, flows)
        top = float(scale(bulk_peak(flows))) or 1.0
        image = axes.pcolormesh(
            times, radii, scale(flows).T, shading="nearest", cmap=SIGNED_ON_GREY, vmin=-top, vmax=top
        )
        set_heading(axes, "Against radius and time")
        axes.set(xlabel=TIME_LABEL, ylabel="$r/a$", xlim=(times[0], times[-1]))
        colour_bar(figure, image, [axes], scale.label(_FLOW), extend="both")
