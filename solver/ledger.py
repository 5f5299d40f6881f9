"""Running totals of what has entered and left a run, each added up by itself."""

from __future__ import annotations

from typing import Any

import numpy as np

from motes.backend.device import Device
from motes.backend.memory import DeviceArray
from motes.comm.communicator import Communicator

GAIN, LOSS, NOTE = 1, -1, 0  # what an account means for the stored energy


class Ledger:
    """Each rank adds its own share. Every account is a column of the history, in SI units."""

    def __init__(self, ranks: Communicator) -> None:
        self._ranks = ranks
        self.signs: dict[str, int] = {}
        self._shares: dict[str, float] = {}
        self._on_device: dict[str, DeviceArray] = {}

    def open(self, name: str, sign: int) -> None:
        """On all ranks, in the same order. An account that is open already keeps its total."""
        self.signs[name] = sign
        self._shares.setdefault(name, 0.0)

    def open_on(self, device: Device, name: str, sign: int) -> DeviceArray:
        """An account that kernels add to, in the one element of the result, so that no step waits for it."""
        self.open(name, sign)
        self._on_device[name] = device.upload(np.array([self._shares[name]]))
        return self._on_device[name]

    def _own_shares(self) -> list[float]:
        self._shares |= {name: float(total[0]) for name, total in self._on_device.items()}
        return [self._shares[name] for name in self.signs]

    def add(self, name: str, amount: float) -> None:
        self._shares[name] += amount

    def totals(self) -> dict[str, float]:
        """Collective."""
        shares = self._own_shares()
        return dict(zip(self.signs, self._ranks.sum(shares).tolist(), strict=True)) if shares else {}

    def state(self) -> dict[str, list[float]]:
        """Collective. The shares are kept apart, so that the same ranks go on to the same bits."""
        shares = np.zeros((len(self.signs), self._ranks.size))
        shares[:, self._ranks.rank] = self._own_shares()
        return dict(zip(self.signs, self._ranks.sum(shares).tolist(), strict=True)) if self.signs else {}

    def restore(self, state: dict[str, Any]) -> None:
        for name, shares in state.items():
            self._shares[name] = float(sum(shares[self._ranks.rank :: self._ranks.size]))
            if name in self._on_device:
                self._on_device[name].fill(self._shares[name])
