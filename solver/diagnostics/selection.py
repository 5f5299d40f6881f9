"""The deck's formulas of a particle, and the particles that they choose."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import constants as si

from motes.deck.expression import Expression
from motes.deck.selection import Filter
from motes.particles.sampling import stream_key, uniform
from motes.postprocess.distributions import gamma_less_one
from motes.solver.plasma.batches import Batch, batches
from motes.solver.plasma.plasma import Plasma


class Variables(dict[str, NDArray[Any]]):
    """Those of a batch, each worked out when it is first used."""

    def __init__(self, batch: Batch, time: float) -> None:
        super().__init__(t=np.array(time))
        self._batch = batch

    def __missing__(self, name: str) -> NDArray[Any]:
        if name == "gamma - 1":
            self[name] = gamma_less_one(self["ux"] ** 2 + self["uy"] ** 2 + self["uz"] ** 2)
        elif name == "gamma":
            self[name] = 1 + self["gamma - 1"]
        elif name == "energy":
            self[name] = self["gamma - 1"] * (self._batch.mass * si.c**2)
        elif name[0] == "v":
            self[name] = si.c * self[f"u{name[1]}"] / self["gamma"]
        else:
            self[name] = self._batch.column(name)
        return self[name]

    def of(self, formula: Expression) -> NDArray[np.float64]:
        return np.broadcast_to(formula.evaluate_on(self), self._batch.count)


class Selector:
    """Its choice depends on the particle and the seed alone, and so not on the ranks or on a restart."""

    def __init__(self, wanted: Filter, species: str, seed: int) -> None:
        self._wanted, self._species, self._key = wanted, species, stream_key(seed, "lots", species)
        self._ids = None if wanted.ids is None else np.array(wanted.ids, np.uint64)
        self.met_undefined = False  # a formula that is not a number for one of this rank's particles

    def lots(self, ids: Any) -> NDArray[np.float64]:
        """Spread evenly between 0 and 1."""
        return np.asarray(uniform(self._key, ids))

    def chosen(self, plasma: Plasma, time: float) -> Iterator[Batch]:
        """This rank's."""
        where, fraction = self._wanted.where, self._wanted.fraction
        for batch in batches(plasma, self._species):
            if self._ids is not None:
                batch = batch.narrowed(np.isin(batch.column("id"), self._ids))
            if where is not None and batch.count:
                test = Variables(batch, time).of(where)
                batch = batch.narrowed(self.defined(test) & (test != 0))
            if fraction is not None and batch.count:
                share = np.minimum(Variables(batch, time).of(fraction), 1)
                batch = batch.narrowed(self.defined(share) & (self.lots(batch.column("id")) < share), share)
            if batch.count:
                yield batch

    def defined(self, values: NDArray[np.float64]) -> NDArray[np.bool_]:
        defined: NDArray[np.bool_] = ~np.isnan(values)
        self.met_undefined |= not defined.all()
        return defined
