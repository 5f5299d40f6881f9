"""The potential of a gyrokinetic run, on the nodes of its triangles."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from motes.postprocess.field import Field
from motes.storage.records import TokamakSnapshot


@dataclass(frozen=True, eq=False)
class PoloidalField(Field):
    """`values` is the real field at toroidal angle 0, and `coordinates` are R and Z of its nodes."""

    modes: dict[int, NDArray[np.complex128]]  # by toroidal mode number, the factor of exp(i n phi)
    radius: NDArray[np.float64]  # r/a
    angle: NDArray[np.float64]  # the straight-field-line angle; NaN off closed surfaces
    cells: NDArray[Any]  # the nodes of each element
    order: int

    @classmethod
    def of(cls, snapshot: TokamakSnapshot, time: float) -> PoloidalField:
        assert snapshot.potential is not None
        modes = {n: values.copy() for n, values in zip(snapshot.modes, snapshot.potential, strict=True)}
        major, height = snapshot.nodes.T.copy()
        return cls(
            name="phi",
            values=_real_field(modes, 0.0),
            coordinates=(major, height),
            time=time,
            unit="T0/e",
            modes=modes,
            radius=snapshot.radius.copy(),
            angle=snapshot.angle.copy(),
            cells=snapshot.cells.copy(),
            order=snapshot.order,
        )

    def at(self, toroidal_angle: float) -> NDArray[np.float64]:
        """The real field in another poloidal plane."""
        return _real_field(self.modes, toroidal_angle)

    @property
    def triangles(self) -> NDArray[Any]:
        """The elements cut into flat triangles between their nodes, as `tripcolor` takes them."""
        from motes.mesh.tokamak.lagrange import node_weights

        lattice = np.rint(self.order * np.array(node_weights(self.order))).astype(int)
        node = {(b, c): index for index, (b, c) in enumerate(lattice.tolist())}
        upright = [((b, c), (b + 1, c), (b, c + 1)) for b, c in node]
        inverted = [((b + 1, c), (b + 1, c + 1), (b, c + 1)) for b, c in node]
        pieces = [[node[at] for at in piece] for piece in upright + inverted if node.keys() >= set(piece)]
        return self.cells[:, pieces].reshape(-1, 3)


def _real_field(modes: dict[int, NDArray[np.complex128]], phi: float) -> NDArray[np.float64]:
    """Each mode above 0 comes with its conjugate."""
    terms = [(2 if n else 1) * (mode * np.exp(1j * n * phi)).real for n, mode in modes.items()]
    return np.asarray(np.sum(terms, axis=0))
