"""`motes plot`: a run's pictures, and one page that holds them."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator, Mapping
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motes.deck.errors import InputError
from motes.postprocess.catalogue import Catalogue
from motes.postprocess.gallery import Gallery
from motes.postprocess.openpmd import DamagedSnapshotError
from motes.postprocess.run import Run, open_run
from motes.storage.directory import RunDirectory

if TYPE_CHECKING:
    from motes.postprocess.drawing import Drawing


def plot_run(directory: str | os.PathLike[str]) -> list[Path]:
    """Write `plots/` and `report.html` in a run directory, and return their paths, the report's last.

    A damaged snapshot is left out, and named in the report and on standard error.
    """
    run = open_run(directory)
    place = RunDirectory(Path(directory))
    catalogue = Catalogue(place.snapshot_files())
    drawings, results = _contents(run, place, catalogue)
    pictures = []
    try:
        gallery = Gallery(place.plots)
        for draw in drawings:
            try:
                picture = draw()
            except DamagedSnapshotError as error:
                catalogue.note(error)
                continue
            image = f"image/{picture.format};base64,{base64.b64encode(gallery.save(picture)).decode()}"
            pictures.append({"title": picture.title, "caption": picture.caption, "image": image})
        gallery.remove_stale()
        place.write_text(place.report, _page(run, place, results, pictures, catalogue.problems))
    except OSError as error:
        raise InputError(f"The plots cannot be written in {place.path}: {error}") from error
    return [*gallery.written, place.report]


def _contents(
    run: Run, place: RunDirectory, catalogue: Catalogue
) -> tuple[Iterator[Drawing], dict[str, str]]:
    """The pictures of the run's model, and its results in words."""
    from motes.deck.gyrokinetic import GyrokineticDeck
    from motes.deck.load import load_deck
    from motes.deck.schema import Deck
    from motes.deck.source import read_source
    from motes.postprocess.bodies import body_drawings
    from motes.postprocess.body_run import BodyRun
    from motes.postprocess.plasma import plasma_drawings
    from motes.postprocess.tokamak import tokamak_drawings
    from motes.postprocess.tokamak_run import TokamakRun

    deck = load_deck(read_source(place.deck))
    if isinstance(deck, Deck):
        return plasma_drawings(deck, run.history, catalogue, place), {}
    if isinstance(deck, GyrokineticDeck):
        tokamak = TokamakRun(run.history, run.summary, deck.fields.toroidal_modes, deck.linear)
        return tokamak_drawings(tokamak, catalogue), tokamak.facts()
    mass_bins = run.summary.get("results", {}).get("mass_bins", ())
    tables = run.history, run.escapers, run.orbits
    bodies = BodyRun(*tables, mass_bins, deck.unit_system, deck.gravity.energy_tolerance)
    return body_drawings(bodies, catalogue), {}


def _page(
    run: Run,
    place: RunDirectory,
    results: dict[str, str],
    pictures: list[dict[str, str]],
    problems: list[str],
) -> str:
    import jinja2

    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    template = files("motes.postprocess").joinpath("report.html.jinja").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        name=place.path.resolve().name,
        status=run.summary.get("status", "no summary yet"),
        facts=_facts(run) | results,
        stages=_stages(run.summary),
        problems=problems,
        pictures=pictures,
        deck=place.deck.read_text(encoding="utf-8"),
    )
    return page.encode(errors="replace").decode()  # a directory's name need not be valid Unicode


def _facts(run: Run) -> dict[str, object]:
    summary = run.summary
    keys = ("error", "step", "ranks", "device", "version")
    facts = {key.capitalize(): summary[key] for key in keys if summary.get(key) is not None}
    if len(run.history.get("step", ())):
        facts["History to step"] = int(run.history["step"][-1])
    facts["Snapshots"] = len(run.steps)
    for name, seconds in summary.get("seconds", {}).items():
        facts[f"{name.capitalize()} time"] = f"{seconds:.2f} s"
    return facts


def _stages(summary: Mapping[str, Any]) -> list[tuple[str, float, float]]:
    """Each stage with its seconds and its percentage of the time loop, the slowest first."""
    stages = summary.get("stages", {})
    loop = summary.get("seconds", {}).get("loop") or sum(stages.values()) or 1.0
    slowest_first = sorted(stages, key=stages.get, reverse=True)
    return [(name, stages[name], 100 * stages[name] / loop) for name in slowest_first]
