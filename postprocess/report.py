"""`motes plot`: a run's pictures, and one page that holds them."""

from __future__ import annotations

import base64
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motes.deck.errors import InputError
from motes.postprocess.catalogue import Catalogue
from motes.postprocess.gallery import Gallery
from motes.postprocess.openpmd import DamagedSnapshotError
from motes.postprocess.report_tables import conservation_rows, imbalance_text, stage_rows
from motes.postprocess.run import Run, open_run
from motes.storage.directory import RunDirectory

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from motes.postprocess.drawing import Drawing


@dataclass(frozen=True)
class _Contents:
    """What depends on the model."""

    drawings: Iterator[Drawing]
    errors: Mapping[str, NDArray[Any]]  # of what it should conserve, for rows of the history
    results: Mapping[str, str] = field(default_factory=dict)


def plot_run(directory: str | os.PathLike[str]) -> list[Path]:
    """Write `plots/` and `report.html` in a run directory, and return their paths, the report's last.

    A damaged snapshot is left out, and named in the report and on standard error.
    """
    run = open_run(directory)
    place = RunDirectory(Path(directory))
    catalogue = Catalogue(place.snapshot_files())
    contents = _contents(run, place, catalogue)
    pictures = []
    try:
        gallery = Gallery(place.plots)
        for draw in contents.drawings:
            try:
                picture = draw()
            except DamagedSnapshotError as error:
                catalogue.note(error)
                continue
            image = f"image/{picture.format};base64,{base64.b64encode(gallery.save(picture)).decode()}"
            pictures.append({"title": picture.title, "caption": picture.caption, "image": image})
        gallery.remove_stale()
        place.write_text(place.report, _page(run, place, contents, pictures, catalogue.problems))
    except OSError as error:
        raise InputError(f"The plots cannot be written in {place.path}: {error}") from error
    return [*gallery.written, place.report]


def _contents(run: Run, place: RunDirectory, catalogue: Catalogue) -> _Contents:
    from motes.deck.gyrokinetic import GyrokineticDeck
    from motes.deck.load import load_file
    from motes.deck.schema import Deck
    from motes.postprocess import plasma_history, tokamak_history
    from motes.postprocess.bodies import body_drawings
    from motes.postprocess.body_run import BodyRun
    from motes.postprocess.plasma import plasma_drawings
    from motes.postprocess.tokamak import tokamak_drawings
    from motes.postprocess.tokamak_run import TokamakRun

    deck = load_file(place.deck)
    has_steps = len(run.history.get("time", ())) > 1
    if isinstance(deck, Deck):
        errors = plasma_history.conservation_errors(run.history, len(deck.grid.cells)) if has_steps else {}
        return _Contents(plasma_drawings(deck, run.history, catalogue, place), errors)
    if isinstance(deck, GyrokineticDeck):
        tokamak = TokamakRun(run.history, run.summary, deck.fields.toroidal_modes, deck.linear)
        errors = tokamak_history.conservation_errors(tokamak) if has_steps else {}
        return _Contents(tokamak_drawings(tokamak, catalogue), errors, tokamak.facts())
    mass_bins = run.summary.get("results", {}).get("mass_bins", ())
    tables = run.history, run.escapers, run.orbits
    bodies = BodyRun(*tables, mass_bins, deck.unit_system, deck.gravity.energy_tolerance)
    errors = {"Error of the energy, relative": run.history["energy_error"]} if has_steps else {}
    return _Contents(body_drawings(bodies, catalogue), errors)


def _page(
    run: Run,
    place: RunDirectory,
    contents: _Contents,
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
        facts={**_facts(run), **contents.results},
        conservation=conservation_rows(contents.errors),
        stages=stage_rows(run.summary),
        imbalance=imbalance_text(run.summary),
        warnings=_warnings(place),
        problems=problems,
        pictures=pictures,
        deck=place.deck.read_text(encoding="utf-8"),
    )
    return page.encode(errors="replace").decode()  # a directory's name need not be valid Unicode


def _facts(run: Run) -> dict[str, object]:
    summary = run.summary
    keys = ("error", "step", "ranks", "threads", "device", "version")
    facts = {key.capitalize(): summary[key] for key in keys if summary.get(key) is not None}
    if len(run.history.get("step", ())):
        facts["History to step"] = int(run.history["step"][-1])
    facts["Snapshots"] = len(run.steps)
    for name, seconds in summary.get("seconds", {}).items():
        facts[f"{name.capitalize()} time"] = f"{seconds:.2f} s"
    return facts


def _warnings(place: RunDirectory) -> list[str]:
    """Each once, though every launch repeats those of the deck."""
    if not place.log.exists():
        return []
    with place.log.open(encoding="utf-8", errors="replace") as log:
        return list(dict.fromkeys(line.strip() for line in log if line.startswith("Warning: ")))
