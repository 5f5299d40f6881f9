"""The three ways into a run: start it, resume it, or do whichever it needs.

Each is collective, and gives the reason why the run stopped early, or None if it has finished.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from motes.comm.communicator import world
from motes.deck.changes import physics_changes
from motes.deck.errors import InputError
from motes.deck.load import load_deck, load_file
from motes.deck.schema import Deck
from motes.deck.source import DeckSource
from motes.solver import ownership
from motes.solver.assembly import Assembly, DeckInput, assemble, read_deck, shared_plan
from motes.solver.clock import clock_of
from motes.solver.diagnostics.continuity import require_continuable
from motes.solver.end import Moment
from motes.solver.job import Job, Options
from motes.solver.launch import run_to_the_end
from motes.storage.checkpoint import Checkpoint, newest_sound_checkpoint
from motes.storage.directory import RunDirectory

if TYPE_CHECKING:
    from motes.deck.load import AnyDeck
    from motes.solver.model import Plan


def default_directory(deck: DeckInput) -> Path:
    if isinstance(deck, Mapping):
        raise InputError("a deck given as a dict has no name, so the run needs a directory.")
    return Path(Path(deck).stem)


def start_run(
    source: DeckInput, path: Path, overrides: Sequence[str], options: Options, *, overwrite: bool
) -> str | None:
    job = Job(world(), path, options)
    with job.guarded():
        return _start(job, read_deck(job.ranks, source, overrides), overwrite)


def resume_run(path: Path, overrides: Sequence[str], options: Options) -> str | None:
    job = Job(world(), path, options)
    with job.guarded():
        with job.ranks.together():
            if job.ranks.rank == 0 and not ownership.is_run(job.directory):
                reason = "it holds no run" if path.is_dir() else "there is no such directory"
                raise InputError(f"cannot resume {path}: {reason}.")
        return _go_on(job, read_deck(job.ranks, job.directory.deck, overrides), may_restart=False)


def continue_run(source: DeckInput, path: Path, overrides: Sequence[str], options: Options) -> str | None:
    job = Job(world(), path, options)
    with job.guarded():
        deck = read_deck(job.ranks, source, overrides)
        if job.ranks.from_root(lambda: _holds_run(job)):
            return _go_on(job, deck, may_restart=True)
        return _start(job, deck, overwrite=False)


def require_fit_directory(path: Path, deck: AnyDeck) -> None:
    """What `continue_run` would refuse, as far as shows without a lock or a checkpoint. For one process."""
    directory = RunDirectory(path)
    ownership.require_usable(directory)
    if not ownership.is_run(directory):
        ownership.require_vacant(directory)
    elif directory.deck.exists():
        _require_same_physics(path, load_file(directory.deck), deck)


def _holds_run(job: Job) -> bool:
    ownership.require_usable(job.directory)
    return ownership.is_run(job.directory)


def _start(job: Job, deck: AnyDeck, overwrite: bool) -> str | None:
    """The directory is touched only once the model has started, so that bad input loses nothing."""

    def look() -> None:
        holds_run = _holds_run(job)
        if not overwrite:
            ownership.require_vacant(job.directory)
        elif holds_run:
            job.lock()

    def take() -> None:
        job.lock()
        if overwrite:
            ownership.vacate(job.directory, job.log)
        else:
            # Another run may have come and gone while the model started.
            ownership.require_vacant(job.directory)

    plan = shared_plan(job.ranks, deck)
    job.ranks.from_root(look)
    assembly = _assemble(job, deck, plan)
    assembly.start()
    job.ranks.from_root(take)
    return run_to_the_end(job, assembly, None)


def _go_on(job: Job, deck: AnyDeck, may_restart: bool) -> str | None:
    def look() -> dict[str, Any]:
        ownership.require_usable(job.directory)
        job.lock()
        return ownership.own_summary(job.directory) or {}

    summary = job.ranks.from_root(look)
    checkpoint = newest_sound_checkpoint(job.ranks, job.path, job.log.warn)
    if checkpoint is not None:
        job.held.enter_context(checkpoint)
    earlier = _earlier_deck(job, checkpoint)
    finished, end = summary.get("status") == "finished", clock_of(deck).end
    reached = _reached(summary, None if finished else checkpoint)
    with job.ranks.together():
        _require_same_physics(job.path, earlier, deck)
        if finished and (end.left(reached) == 0 or (may_restart and end.left(reached) < 0)):
            job.log.say(f"The run in {job.path} has already finished, at {end.place(reached)}.")
            return None
        if checkpoint is None:
            _require_restartable(job, summary, may_restart)
        elif end.left(reached) < 0:
            place = "finished" if finished else "has a checkpoint"
            raise deck.error(
                "time", f"the run would end at {end}, but {job.path} {place} at {end.place(reached)}."
            )
        elif isinstance(deck, Deck) and job.ranks.rank == 0:
            require_continuable(deck, job.directory, checkpoint.step)
    assembly = _assemble(job, deck, shared_plan(job.ranks, deck, checkpoint))
    if checkpoint is None:
        job.log.say(f"The run in {job.path} ended before its first checkpoint, so it starts afresh.")
        assembly.start()
    else:
        job.log.say(f"Resuming from {checkpoint.path}.")
        assembly.model.restore(checkpoint)
        job.now = Moment(checkpoint.step, float(assembly.model.time))
        checkpoint.close()
    job.ranks.from_root(lambda: ownership.remove_spent_stop(job.directory, job.log))
    job.ranks.from_root(lambda: ownership.keep_edited_deck(job.directory, job.log))
    return run_to_the_end(job, assembly, None if checkpoint is None else earlier)


def _reached(summary: Mapping[str, Any], checkpoint: Checkpoint | None) -> Moment:
    """A run with a fixed step goes by the step alone, and its files need not hold the time."""
    if checkpoint is None:
        return Moment(summary.get("step", 0), summary.get("time", math.nan))
    return Moment(checkpoint.step, checkpoint.metadata.get("time", math.nan))


def _assemble(job: Job, deck: AnyDeck, plan: Plan) -> Assembly:
    job.log.show_status("Setting up. The first run of a kind compiles its kernels.")
    return assemble(job.ranks, deck, plan, job.options.device, job.options.threads)


def _earlier_deck(job: Job, checkpoint: Checkpoint | None) -> AnyDeck | None:
    """The deck that the run has followed so far. Unlike deck.yaml, a checkpoint's cannot have been edited."""
    if checkpoint is not None:
        with job.ranks.together():
            return load_deck(DeckSource(f"the deck in {checkpoint.path}", checkpoint.metadata["deck"]))
    if job.ranks.from_root(job.directory.deck.exists):
        return read_deck(job.ranks, job.directory.deck, ())
    return None


def _require_same_physics(path: Path, earlier: AnyDeck | None, deck: AnyDeck) -> None:
    if earlier is not None and (changes := physics_changes(earlier, deck)):
        raise InputError(
            f"the physics differs from that of the run in {path}: {', '.join(changes)}. "
            "Only the end time and the output may change. For other physics, start a new run. "
            "If an input file has only moved, `motes resume` needs none."
        )


def _require_restartable(job: Job, summary: Mapping[str, Any], may_restart: bool) -> None:
    status = summary.get("status")
    if status == "finished":
        raise InputError(
            f"the run in {job.path} finished at step {summary['step']} without a checkpoint, so its end "
            "cannot move. Start it again, elsewhere or with --overwrite. A deck that names "
            "output.checkpoints leaves one at its end."
        )
    # Any other summary tells of a checkpoint that has since been removed, and of results worth keeping.
    died_young = (status, summary.get("step")) == ("running", 0) or (
        (status, summary.get("first_step")) == ("failed", 0)
    )
    if not (died_young and may_restart):
        remedy = "--continue" if died_young else "--overwrite"
        raise InputError(f"the run in {job.path} has no checkpoint. Start it again with motes run {remedy}.")
