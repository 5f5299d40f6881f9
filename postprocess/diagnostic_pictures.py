"""Which pictures each diagnostic gets."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from motes.postprocess.animation import FEWEST_FRAMES
from motes.postprocess.diagnostics import SliceFrames, StoredDiagnostic
from motes.postprocess.drawing import Drawing, Picture, shortened
from motes.postprocess.field_animation import field_animation
from motes.postprocess.field_maps import field_picture
from motes.postprocess.frequencies import FEWEST_TIMES
from motes.postprocess.histogram_pictures import HistogramPictures
from motes.postprocess.track_pictures import tracks_picture
from motes.postprocess.wave_pictures import dispersion_picture, line_picture, place_text, probe_picture


def diagnostic_drawings(kind: str, stored: StoredDiagnostic, *, light: bool) -> Iterator[Drawing]:
    """`light` tells whether the model has light waves."""
    if not len(stored.records):
        return
    if kind == "probes":
        yield partial(probe_picture, stored)
    elif kind == "slices":
        yield from _slice_drawings(stored, light)
    elif kind == "histograms":
        pictures = HistogramPictures(stored)
        yield pictures.still
        if pictures.moves:
            yield pictures.moving
    else:
        yield partial(tracks_picture, stored)


def _slice_drawings(stored: StoredDiagnostic, light: bool) -> Iterator[Drawing]:
    frames, [periodic, *_] = SliceFrames(stored), stored.description["periodic"]
    names = list(frames.field_steps)
    count = len(frames.field_steps[names[0]])
    for field in map(stored.field, names if count else ()):
        is_line = field.values.ndim == 2 and field.values.shape[1] > 1
        if is_line and count >= FEWEST_TIMES:
            yield partial(line_picture, stored.name, field)
            yield partial(dispersion_picture, stored.name, field, periodic=periodic, light=light)
        else:
            yield partial(_few_times, stored, frames, field.name)
    if count >= FEWEST_FRAMES:
        title = f"Slice {shortened(stored.name)}"
        yield partial(field_animation, frames, names, f"animation_slice_{stored.name}", title)


def _few_times(stored: StoredDiagnostic, frames: SliceFrames, name: str) -> Picture:
    picture, at = field_picture(frames, name, f", slice {shortened(stored.name)}"), stored.field(name).at
    place = f" The slice lies at {place_text(at)}." if at else ""
    return replace(picture, name=f"slice_{stored.name}_{name}", caption=picture.caption + place)
