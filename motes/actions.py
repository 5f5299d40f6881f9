"""What the commands do. Each returns an exit status, and imports only what it needs."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from motes.deck.errors import InputError
from motes.solver.signals import StopSignals
from motes.solver.terminal import write
from motes.solver.walltime import process_start

if TYPE_CHECKING:
    from motes.solver.job import Options

# EX_TEMPFAIL of sysexits.h: try again later.
_STOPPED = 75


@dataclass(frozen=True)
class Launch:
    """The options that `run` and `resume` share."""

    overrides: Sequence[str]
    device: str
    threads: int | None
    walltime: str | None
    signals: StopSignals

    def run(self, deck: Path, directory: Path | None, overwrite: bool, go_on: bool) -> int:
        from motes.solver.runs import continue_run, default_directory, start_run

        directory = directory or default_directory(deck)
        if go_on:
            return _status(continue_run(deck, directory, self.overrides, self._options()))
        return _status(start_run(deck, directory, self.overrides, self._options(), overwrite=overwrite))

    def resume(self, directory: Path) -> int:
        from motes.solver.runs import resume_run

        return _status(resume_run(directory, self.overrides, self._options()))

    def warm(self, deck: Path) -> int:
        from motes.comm.communicator import world
        from motes.solver.warming import warm

        _print_once(warm(world(), deck, self.overrides, self._options()))
        return 0

    def _options(self) -> Options:
        from motes.solver.job import Options
        from motes.solver.walltime import parse_walltime

        walltime = parse_walltime(self.walltime, "--walltime")
        return Options(self.device, self.threads, walltime, process_start(), self.signals)


def _status(stopped_by: str | None) -> int:
    return 0 if stopped_by is None else _STOPPED


def check(path: Path, overrides: Sequence[str], rank_count: int) -> int:
    from motes.comm.communicator import Communicator
    from motes.solver import assembly
    from motes.solver.overview import memory_warnings, overview
    from motes.solver.wording import count_text

    deck = assembly.read_deck(Communicator(), path, overrides)
    plan = assembly.make_plan(deck, rank_count)
    _print(f"{path} is a valid deck. On {count_text(rank_count, 'rank')}:", overview(deck, plan, rank_count))
    warnings = (*deck.warnings, *plan.warnings, *memory_warnings(plan, rank_count))
    _print(*(f"Warning: {warning}" for warning in warnings))
    return 0


@dataclass(frozen=True)
class Allocation:
    """The options of `job` that say what to ask the batch system for."""

    site: str
    nodes: int
    walltime: str
    account: str | None
    partition: str | None
    ranks_per_node: int | None
    cores_per_node: int | None


def job(path: Path, directory: Path | None, overrides: Sequence[str], asked: Allocation) -> int:
    """The deck and the directory are checked here, and not after a wait in the queue."""
    from motes.comm.communicator import Communicator
    from motes.jobscripts.script import JobRequest, batch_script
    from motes.jobscripts.site import load_site
    from motes.solver import assembly
    from motes.solver.runs import default_directory, require_fit_directory
    from motes.solver.walltime import parse_walltime

    site = load_site(asked.site)
    site = replace(
        site,
        ranks_per_node=asked.ranks_per_node or site.ranks_per_node,
        cores_per_node=asked.cores_per_node or site.cores_per_node,
    )
    request = JobRequest(
        deck=path.absolute(),
        directory=(directory or default_directory(path)).absolute(),
        nodes=asked.nodes,
        seconds=parse_walltime(asked.walltime, "--walltime") or 0.0,
        account=asked.account,
        partition=asked.partition,
        overrides=overrides,
        python=Path(sys.executable),
    )
    script = batch_script(site, request)
    deck = assembly.read_deck(Communicator(), path, overrides)
    plan = assembly.make_plan(deck, asked.nodes * site.ranks_per_node)
    try:
        require_fit_directory(request.directory, deck)
    except InputError as error:
        raise InputError(f"the job would be refused by motes run --continue: {error}") from None
    write(sys.stderr, "".join(f"Warning: {warning}\n" for warning in (*deck.warnings, *plan.warnings)))
    _print_file(script)
    return 0


def doctor(device: str, threads: int | None) -> int:
    from motes.comm.communicator import world
    from motes.solver.doctor.examination import examine
    from motes.solver.failure import FAILED

    return 0 if examine(world(), device, threads, _print_once) else FAILED


def calibrate(device: str) -> int:
    from motes.comm.communicator import world
    from motes.solver.calibrate import measure_and_save

    _print_once(*measure_and_save(world(), device))
    return 0


def plot(directory: Path) -> int:
    from motes.postprocess.report import plot_run

    _print(*(f"Wrote {path}" for path in plot_run(directory)))
    return 0


def export(directory: Path, form: str) -> int:
    from importlib import import_module

    for path in import_module(f"motes.postprocess.{form}").export_run(directory):
        _print(f"Wrote {path}")
    return 0


def example(name: str | None) -> int:
    from importlib.resources import files

    decks = {
        file.name.removesuffix(".yaml"): file.read_text(encoding="utf-8")
        for file in sorted(files("motes.inputs").iterdir(), key=lambda file: file.name)
        if file.name.endswith(".yaml")
    }
    if name is None:
        width = max(map(len, decks))
        _print(*(f"{name:<{width}}  {_opening_comment(text)}" for name, text in decks.items()))
    elif (text := decks.get(name.removesuffix(".yaml"))) is not None:
        _print_file(text)
    else:
        raise InputError(f"There is no example {name!r}. Choose from {', '.join(decks)}.")
    return 0


def schema() -> int:
    from motes.deck.json_schema import json_schema_text

    _print_file(json_schema_text())
    return 0


def _print_file(text: str) -> None:
    """Not by `write`: this usually goes to a file, and one cut short by a full disk must be an error."""
    sys.stdout.buffer.write(text.encode())
    sys.stdout.buffer.flush()


def _opening_comment(text: str) -> str:
    line = text.partition("\n")[0]
    return line.lstrip("# ") if line.startswith("#") else ""


def _print(*lines: str) -> None:
    write(sys.stdout, "".join(f"{line}\n" for line in lines))


def _print_once(*lines: str) -> None:
    """For the commands that run on all ranks."""
    from motes.comm.communicator import world

    if world().rank == 0:
        _print(*lines)
