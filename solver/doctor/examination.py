"""The doctor's examinations in their order, with the findings of all ranks brought together."""

from __future__ import annotations

import os
import platform
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from importlib import metadata

from motes import __version__
from motes.backend.choice import check_device_name, open_device
from motes.backend.cuda_probe import REFUSAL, cuda_obstacle, has_card
from motes.backend.device import Device
from motes.comm.awareness import OVERRIDE
from motes.comm.communicator import Communicator
from motes.comm.transports import Transports
from motes.deck.errors import InputError
from motes.solver.doctor.binding import Seat, describe_seats, examine_seats
from motes.solver.doctor.finding import Finding, Verdict, fault, warning
from motes.solver.doctor.folders import examine_cache, examine_working_directory
from motes.solver.doctor.library import examine_mpi
from motes.solver.doctor.self_test import halos_are_right
from motes.solver.failure import all_or_none
from motes.solver.wording import count_text

_PACKAGES = ("numpy", "numba", "mpi4py", "h5py")


def examine(ranks: Communicator, device_name: str, threads: int | None, say: Callable[[str], None]) -> bool:
    """Says each finding at once, since a self-test may crash. Gives whether all is sound. Collective."""
    verdicts = []
    with all_or_none(ranks):
        for findings in _examinations(ranks, device_name, threads):
            for finding in _from_all_ranks(ranks, findings):
                verdicts.append(finding.verdict)
                say(str(finding))
    faults, warnings = verdicts.count(Verdict.FAULT), verdicts.count(Verdict.WARNING)
    say(f"Found {count_text(faults, 'fault')} and {count_text(warnings, 'warning')}.")
    return not faults


def _from_all_ranks(ranks: Communicator, findings: Iterable[Finding]) -> list[Finding]:
    """Each once. What is sound is told only as rank 0 sees it, and the rest with the first node to see it."""
    own = [each for each in findings if ranks.rank == 0 or each.verdict != Verdict.OK]
    merged: dict[Finding, str] = {}
    for rank, (node, some) in enumerate(ranks.allgather((platform.node(), own))):
        for each in some:
            merged.setdefault(each, f"On rank {rank}, on {node}: " if rank else "")
    return [Finding(each.topic, at + each.text, each.verdict, each.remedy) for each, at in merged.items()]


def _examinations(ranks: Communicator, device_name: str, threads: int | None) -> Iterator[Iterable[Finding]]:
    with ranks.together():
        check_device_name(device_name)
    packages = ", ".join(f"{name} {metadata.version(name)}" for name in _PACKAGES)
    yield [Finding("motes", f"{__version__}, with Python {platform.python_version()}, {packages}.")]
    yield examine_mpi(ranks, ranks.count_nodes())
    yield examine_cache() if ranks.node_rank == 0 else []
    yield examine_working_directory(ranks)
    try:
        with ranks.together():
            device = open_device(device_name, threads, ranks.node_rank, ranks.node_size)
    except InputError as error:
        remedy = str(error).removeprefix(REFUSAL)
        yield [fault("GPU", "No card can be used, so the self-test was left out.", remedy)]
        return
    transports = Transports(ranks, device)
    yield _examine_device(transports, device_name.lower())
    yield _examine_binding(ranks, device, transports.gpu.card.identity if transports.gpu else None)
    yield [_self_test(transports)]


def _examine_device(transports: Transports, asked: str) -> list[Finding]:
    ranks, device = transports.ranks, transports.device
    found = [Finding("device", f"{device.description}.")]
    if len(kinds := set(ranks.allgather(device.name))) > 1:
        text = f"The ranks have different devices: {' and '.join(sorted(kinds))}."
        found.append(warning("device", text, "Ask for nodes of one kind, and name the device with --device."))
    if asked == "auto" and not device.is_gpu and has_card():
        found.append(warning("GPU", "This node has a card that motes cannot use.", str(cuda_obstacle())))
    if device.is_gpu and transports.awareness.aware:
        found.append(Finding("GPU", f"{transports.awareness}. If the self-test crashes, set {OVERRIDE}=0."))
    elif device.is_gpu and ranks.size > 1:
        remedy = "Load a GPU-aware MPI. Cray's needs MPICH_GPU_SUPPORT_ENABLED=1."
        found.append(warning("GPU", f"{transports.awareness}. Messages go through the host.", remedy))
    return found


def _cpus_of(process: int) -> frozenset[int]:
    if not hasattr(os, "sched_getaffinity"):
        return frozenset(range(os.cpu_count() or 1))
    with suppress(OSError):
        return frozenset(os.sched_getaffinity(process))
    return frozenset()


def _examine_binding(ranks: Communicator, device: Device, card: str | None) -> list[Finding]:
    seats = ranks.node_allgather(Seat(ranks.rank, _cpus_of(0), device.host.threads, card))
    if ranks.node_rank:
        return []
    allowed = _cpus_of(os.getppid()).union(*(seat.cpus for seat in seats))
    return [describe_seats(seats), *examine_seats(seats, len(allowed))]


def _self_test(transports: Transports) -> Finding:
    ranks, device = transports.ranks, transports.device
    what = f"A halo exchange on {count_text(ranks.size, 'rank')}, with kernels on {device.name},"
    if not ranks.max(int(not halos_are_right(transports))):
        return Finding("test", f"{what} gives the right sums.")
    remedy = (
        f"Do not run here until it passes. Empty the cache; with GPUs, try {OVERRIDE}=0; try another MPI."
    )
    return fault("test", f"{what} gives wrong sums.", remedy)
