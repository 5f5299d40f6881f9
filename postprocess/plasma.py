"""Which pictures a plasma run gets, and in what order."""

from collections.abc import Iterator
from functools import cache, partial

from motes.deck.schema import Deck
from motes.postprocess.animation import FEWEST_FRAMES
from motes.postprocess.catalogue import Catalogue
from motes.postprocess.diagnostic_pictures import diagnostic_drawings
from motes.postprocess.diagnostics import StoredDiagnostic
from motes.postprocess.drawing import Drawing, Picture
from motes.postprocess.field import split_field_name
from motes.postprocess.field_animation import field_animation
from motes.postprocess.field_maps import field_picture
from motes.postprocess.plasma_accounts import accounts_picture, wall_charges, wall_currents_picture
from motes.postprocess.plasma_history import History, conservation_picture, energy_picture
from motes.postprocess.plasma_particles import (
    all_spectra_picture,
    energy_spectrum_picture,
    phase_space_picture,
    read_distribution,
)
from motes.postprocess.plasma_spectra import field_spectrum_picture
from motes.postprocess.scales import peak
from motes.storage.directory import RunDirectory
from motes.storage.series import DamagedSeriesError

_SAMPLES_PER_AXIS = 64


def plasma_drawings(
    deck: Deck, history: History, catalogue: Catalogue, place: RunDirectory
) -> Iterator[Drawing]:
    dimension = len(deck.grid.cells)
    if len(history.get("time", ())):
        yield partial(energy_picture, history, dimension)
        yield partial(conservation_picture, history, dimension)
    if len(history.get("energy_error", ())) > 1:
        yield partial(accounts_picture, history, dimension)
        if walls := wall_charges(history, list(deck.species)):
            yield partial(wall_currents_picture, history, dimension, walls)
    for (kind, name), series in place.all_series().items():
        try:
            yield from diagnostic_drawings(kind, StoredDiagnostic(name, series), light="B" in deck.meshes)
        except DamagedSeriesError as error:
            catalogue.note(error)
    # A potential has no slope along an axis that the grid lacks.
    absent = {f"E{axis}" for axis in "xyz"[dimension:] if "phi" in deck.meshes}
    for name in sorted(catalogue.field_steps.keys() - absent):
        yield partial(field_picture, catalogue, name)
    if frequent := [name for name, steps in catalogue.field_steps.items() if len(steps) >= FEWEST_FRAMES]:
        yield partial(_snapshot_animation, catalogue, frequent)
    for record in "EB":
        if record + "x" in catalogue.field_steps:
            yield partial(field_spectrum_picture, catalogue, record)

    names = sorted(catalogue.species_steps)
    distribution = cache(partial(read_distribution, catalogue))
    for name in names:
        for draw in (phase_space_picture, energy_spectrum_picture):
            yield partial(lambda draw, name: draw(distribution(name)), draw, name)
    if names:
        yield lambda: all_spectra_picture([distribution(name) for name in names])


def _snapshot_animation(catalogue: Catalogue, names: list[str]) -> Picture:
    """Of each record's strongest component at the end, among those written at the same steps."""
    steps, strongest = max((catalogue.field_steps[name] for name in names), key=len), {}

    def strength(name: str) -> float:
        [found] = [peak(frame.read(_sample(frame.shape))) for frame in catalogue.field_at(name, steps[-1:])]
        return found

    for name in sorted(
        (name for name in sorted(names) if catalogue.field_steps[name] == steps), key=strength
    ):
        strongest[split_field_name(name)[0]] = name
    return field_animation(catalogue, sorted(strongest.values()), "animation", "Fields")


def _sample(shape: tuple[int, ...]) -> list[slice]:
    return [slice(None, None, -(-cells // _SAMPLES_PER_AXIS)) for cells in shape]
