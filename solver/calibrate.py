"""What `motes calibrate` does."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from motes.backend.cache import MOVE_CACHE, is_writable
from motes.backend.choice import open_device
from motes.comm.calibration import Times, calibrate
from motes.comm.communicator import Communicator
from motes.comm.table import LINKS, RUNS, SIZES, DamagedTableError, Table, table_path
from motes.comm.transports import Transports
from motes.deck.errors import InputError
from motes.solver.failure import all_or_none

_SHOWN_SIZES = {"1 KiB": 1 << 10, "64 KiB": 1 << 16, "4 MiB": 1 << 22}
_SHOWN_RUNS = RUNS[1], RUNS[4]
_REMEDIES = dict(zip(LINKS, ("two ranks on one node", "ranks on two nodes"), strict=True))


def _require_writable(path: Path) -> None:
    if not is_writable(path.parent):
        raise InputError(f"cannot save the table in {path.parent}. {MOVE_CACHE}.")


def _rows(times: Times) -> Iterator[str]:
    rows = [("Microseconds for", list(_SHOWN_SIZES))]
    for part, seconds in times.items():
        series = {part: seconds}
        if seconds.ndim == 2:
            series = {f"{part}, runs of {run} B": seconds[:, RUNS.index(run)] for run in _SHOWN_RUNS}
        for label, by_size in series.items():
            rows.append(
                (label, [f"{1e6 * by_size[SIZES.index(size)]:,.1f}" for size in _SHOWN_SIZES.values()])
            )
    width = max(len(label) for label, _ in rows)
    return (f"  {label:<{width}}" + "".join(f"{cell:>11}" for cell in cells) for label, cells in rows)


def _save(transports: Transports, measured: Times) -> list[str]:
    """A link that these ranks lack keeps the times that it had."""
    earlier = None
    with suppress(DamagedTableError):
        earlier = Table.load(transports.key)
    times = {**(earlier.seconds if earlier else {}), **measured}
    lines = [f"Measured on {transports.device.description}.", *_rows(measured)]
    if transports.gpu:
        lines.append(f"{transports.awareness}.")
    for link, remedy in _REMEDIES.items():
        if not any(part.endswith(link) for part in measured):
            kept = any(part.endswith(link) for part in times)
            outcome = "keep their earlier times" if kept else f"were not measured, since that takes {remedy}"
            lines.append(f"Messages {link} {outcome}.")
    return [*lines, f"Saved {Table(times).save(transports.key)}."]


def measure_and_save(ranks: Communicator, device_name: str) -> list[str]:
    """Gives the lines of a report. Collective."""
    with all_or_none(ranks):
        with ranks.together():
            # One thread, since the table has to serve any number of them.
            device = open_device(device_name, 1, ranks.node_rank, ranks.node_size)
            warnings = [f"Warning: {warning}" for warning in device.warnings]
            transports = Transports(ranks, device)
            key = transports.key
        kinds = ranks.allgather((device.name, transports.awareness.aware))
        with ranks.together():
            if len(set(kinds)) > 1:
                raise InputError(
                    "the ranks differ in their device or their MPI. Calibrate each kind of node apart."
                )
            _require_writable(table_path(key))
        measured = calibrate(transports)
        return [*warnings, *ranks.from_root(lambda: _save(transports, measured))]
