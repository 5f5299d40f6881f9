"""Which pictures a gyrokinetic run gets, and in what order."""

from collections.abc import Iterator
from functools import partial

from motes.postprocess import tokamak_history, tokamak_maps
from motes.postprocess.catalogue import Catalogue
from motes.postprocess.drawing import Drawing
from motes.postprocess.tokamak_run import TokamakRun
from motes.postprocess.tokamak_zonal import zonal_picture

_MOST_MODES = 6


def tokamak_drawings(run: TokamakRun, catalogue: Catalogue) -> Iterator[Drawing]:
    has_history = bool(len(run.history.get("time", ())))
    maps = tokamak_maps.Maps(catalogue)
    if has_history:
        yield partial(tokamak_history.energy_picture, run)
    if "phi" in catalogue.field_steps:
        yield partial(tokamak_maps.potential_picture, maps)
        for n in run.strongest_modes(_MOST_MODES):
            yield partial(tokamak_maps.harmonics_picture, maps, n)
    if has_history:
        if any(run.modes):
            yield partial(tokamak_history.heat_picture, run)
        if 0 in run.modes:
            yield partial(zonal_picture, run, maps)
        yield partial(tokamak_history.power_picture, run)
    if catalogue.times:
        yield partial(tokamak_maps.mesh_picture, maps)
