"""What `motes calibrate` measured: its file, and times for messages that it did not measure."""

from __future__ import annotations

import hashlib
import json
import platform
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.backend.cache import cache_directory, write_whole
from motes.backend.device import Device
from motes.backend.machine import processor

_FORMAT = 1
SIZES = tuple(64 << 2 * power for power in range(9))  # bytes in a message, up to 4 MiB
RUNS = (8, 32, 128, 512, 4096, 65536)  # bytes that lie together in the array
LINKS = ("within a node", "between nodes")

# The parts of a message's way, as the table names them.
PACK, UNPACK, LIBRARY_PACK = "pack", "unpack", "MPI_Pack"
MAPPED_PACK, MAPPED_UNPACK = "pack to mapped memory", "unpack from mapped memory"
DOWNLOAD, UPLOAD = "copy to the host", "copy to the device"
# The name of a link follows each of these.
HOST_WIRE, DEVICE_WIRE = "exchange from the host", "exchange from the device"
TYPED_WIRE = "exchange with datatypes"


class DamagedTableError(ValueError):
    """The message says what is wrong with the file."""


def identity(device: Device, library: str, aware: bool) -> dict[str, Any]:
    """All that must be the same for a table to hold."""
    return {
        "format": _FORMAT,
        # The nodes of one cluster differ in the digits of their names.
        "machine": re.sub(r"\d+", "#", platform.node()),
        "processor": processor()[0],
        "device": device.description if device.is_gpu else device.name,
        "library": library,
        "GPU-aware": aware,
    }


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]


def table_path(key: Mapping[str, Any]) -> Path:
    return cache_directory() / "transports" / f"{_digest(key)}.json"


@dataclass(frozen=True)
class Table:
    """Seconds for each named part of a message's way, indexed [size] or [size, run]."""

    seconds: Mapping[str, NDArray[np.float64]]

    def time(self, part: str, size: int, run: float) -> float:
        """Time grows with the bytes and with the number of runs, so those are what is interpolated in."""
        by_size = self.seconds[part]
        if by_size.ndim == 2:
            by_size = np.array([np.interp(-1 / run, -1 / np.array(RUNS), row) for row in by_size])
        return float(np.interp(size, SIZES, by_size)) * max(1, size / SIZES[-1])

    def save(self, key: Mapping[str, Any]) -> Path:
        path, seconds = table_path(key), {part: times.tolist() for part, times in self.seconds.items()}
        content = {"key": key, "sizes": SIZES, "runs": RUNS, "seconds": seconds, "checksum": _digest(seconds)}
        path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(path, (json.dumps(content, indent=1) + "\n").encode())
        return path

    @classmethod
    def load(cls, key: Mapping[str, Any]) -> Table | None:
        """None if there is none for this key."""
        try:
            content = json.loads(table_path(key).read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return None
        except OSError as error:
            raise DamagedTableError(f"cannot be read ({error.strerror})") from None
        except ValueError:
            raise DamagedTableError("is damaged: it is not JSON") from None
        if not isinstance(content, dict) or content.get("checksum") != _digest(content.get("seconds")):
            raise DamagedTableError("is damaged: its times do not match its checksum")
        if content.get("key") != key:
            raise DamagedTableError("was measured with another machine, device or MPI library")
        return cls({part: np.array(times) for part, times in content["seconds"].items()})
