"""Whether CUDA can be used, found without importing CuPy, which is slow."""

from __future__ import annotations

import ctypes
import os
from importlib import util

REFUSAL = "the device cuda cannot be used: "
INSTALL = "Install motes[cuda12] or motes[cuda13], as the CUDA version that nvidia-smi shows allows."
_DRIVER = "libcuda.so.1"
_NO_DEVICE = 100


def _driver_obstacle() -> str | None:
    try:
        driver = ctypes.CDLL(_DRIVER)
    except OSError:
        return (
            f"there is no NVIDIA driver on this node ({_DRIVER} cannot be loaded). Run on a node with a GPU."
        )
    count = ctypes.c_int(0)
    status = driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count))
    if status not in (0, _NO_DEVICE):
        return f"the NVIDIA driver fails to start, with CUDA error {status}. See what nvidia-smi says."
    if not count.value:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        hint = "" if visible is None else f" (CUDA_VISIBLE_DEVICES is {visible!r})"
        return f"the NVIDIA driver sees no card{hint}. Ask the batch system for a GPU."
    return None


def _package_obstacle() -> str | None:
    packages = {"cupy": "CuPy", "numba_cuda": "numba-cuda"}
    if missing := [name for module, name in packages.items() if util.find_spec(module) is None]:
        return f"{' and '.join(missing)} {'are' if missing[1:] else 'is'} not installed. {INSTALL}"
    return None


def has_card() -> bool:
    return _driver_obstacle() is None


def cuda_obstacle() -> str | None:
    """Everything that is missing, with its remedy."""
    return " Also, ".join(filter(None, [_driver_obstacle(), _package_obstacle()])) or None
