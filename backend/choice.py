"""Choosing where kernels run."""

from __future__ import annotations

import os
from contextlib import suppress

from motes.backend.cache import MOVE_CACHE, cache_directory, is_writable
from motes.backend.cpu import Cpu
from motes.backend.cuda_probe import REFUSAL, cuda_obstacle, has_card
from motes.backend.device import Device
from motes.deck.errors import InputError

DEVICES = ("auto", "cpu", "cuda", "emulated")


def _cores_per_rank(ranks_on_node: int) -> int:
    if not hasattr(os, "sched_getaffinity"):
        return max(1, (os.cpu_count() or 1) // ranks_on_node)
    own = shared = os.sched_getaffinity(0)
    # A launcher that binds its ranks keeps the whole allocation in its own mask.
    with suppress(OSError):
        shared = own | os.sched_getaffinity(os.getppid())
    return max(1, min(len(own), len(shared) // ranks_on_node))


def _open_cpu(threads: int | None, ranks_on_node: int) -> Cpu:
    """Without a count, threads follow OMP_NUM_THREADS, or else fill this rank's share of the cores."""
    cores = _cores_per_rank(ranks_on_node)
    if threads is None:
        asked = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
        threads = int(asked) if asked.isdecimal() and int(asked) else cores
    device = Cpu(threads)
    if threads > cores:
        device.warnings.append(f"each rank has {threads} threads but {cores} core(s), which will be slow")
    return device


def _open_cuda(node_rank: int, host: Cpu) -> Device:
    if obstacle := cuda_obstacle():
        raise InputError(REFUSAL + obstacle)
    from motes.backend.cuda import CudaRuntime
    from motes.backend.gpu import Gpu

    return Gpu(CudaRuntime(node_rank), host)


def _open_emulated(host: Cpu) -> Device:
    from motes.backend.emulated import EmulatedRuntime
    from motes.backend.gpu import Gpu

    checking = os.environ.get("MOTES_CHECK_KERNELS", "0") not in ("", "0")
    return Gpu(EmulatedRuntime(checking=checking), host)


def _open_best(node_rank: int, host: Cpu) -> Device:
    if not (obstacle := cuda_obstacle()):
        return _open_cuda(node_rank, host)
    if has_card():
        host.warnings.append(f"this node has a GPU, but the run is on its CPU: {obstacle}")
    else:
        host.description += "; no GPU was found"
    return host


def check_device_name(name: str) -> None:
    if name.lower() not in DEVICES:
        raise InputError(f"there is no device {name!r}; use one of {', '.join(DEVICES)}")


def open_device(name: str, threads: int | None, node_rank: int = 0, ranks_on_node: int = 1) -> Device:
    check_device_name(name)
    if threads is not None and threads < 1:
        raise InputError(f"the number of threads must be at least 1, not {threads}")
    host = _open_cpu(threads, ranks_on_node)
    match name.lower():
        case "cpu":
            device: Device = host
        case "cuda":
            device = _open_cuda(node_rank, host)
        case "emulated":
            device = _open_emulated(host)
        case _:
            device = _open_best(node_rank, host)
    if not is_writable(cache_directory()):
        device.warnings.append(
            f"the compiler cache {cache_directory()} cannot be written, so kernels that it lacks are "
            f"compiled on every run. {MOVE_CACHE}."
        )
    return device
