"""The bodies at time 0. They are the same on any number of ranks."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from motes.backend.memory import return_freed_memory
from motes.comm.communicator import Communicator
from motes.deck.errors import InputError
from motes.deck.gravity import GravityDeck
from motes.particles import bodies
from motes.particles.bodies import Rows
from motes.particles.models.coincidence import first_coincidence
from motes.particles.models.pieces import MASS, POSITION, VELOCITY, Piece, total
from motes.particles.models.virial import FEWEST_FOR_A_CLUSTER, measure
from motes.solver.gravity.drawn import draw_family, draw_planets, family_of, planet_count
from motes.solver.gravity.given import GivenGroup
from motes.storage.foreign.base import locate

_PLAUSIBLE_RATIOS = 0.1, 1.0


@dataclass(frozen=True)
class Loaded:
    """This rank's share of the bodies, and what to tell the user about all of them."""

    stars: Rows
    tracers: Rows
    facts: list[tuple[str, str]]
    warnings: list[str]


def counts(deck: GravityDeck) -> tuple[int, int]:
    """Of stars and of massless bodies. Files are read and their rows checked, but nothing is kept."""
    found: dict[str, tuple[int, int]] = {}
    for name, group in sorted(deck.bodies.items(), key=lambda item: item[1].around is not None):
        if group.table or group.file:
            found[name] = GivenGroup(deck, name).counts()
            continue
        count = planet_count(deck, name, found[group.around][0]) if group.around else group.count or 0
        found[name] = (0, count) if group.mass == 0 or (group.around and not group.mass) else (count, 0)
    return sum(stars for stars, _ in found.values()), sum(tracers for _, tracers in found.values())


def load(deck: GravityDeck, ranks: Communicator) -> Loaded:
    """Collective. Bad input raises the same `InputError` on every rank."""
    loaded = _Loading(deck, ranks).finish()
    return_freed_memory()  # which is over half as much as the tables take
    return loaded


class _Loading:
    def __init__(self, deck: GravityDeck, ranks: Communicator) -> None:
        self._deck, self._ranks = deck, ranks
        self._pieces: dict[str, list[Piece]] = {name: [] for name in deck.bodies}
        self._given: dict[str, GivenGroup] = {}
        self._ratios: dict[str, str] = {}  # of each set of stars that was measured by itself
        self._warnings: list[str] = []
        for name, group in deck.bodies.items():
            if group.table or group.file:
                self._read(name)
        self._draw_spheres()
        for name, group in deck.bodies.items():
            if group.around:
                self._pieces[name] = draw_planets(deck, ranks, name, self._pieces[group.around])
        self._counts = [self._tally(name)[0] for name in deck.bodies]
        self._first_ids = {name: sum(self._counts[:at]) for at, name in enumerate(deck.bodies)}

    def finish(self) -> Loaded:
        self._require_apart()
        facts = [(f"group {name}", self._describe(name)) for name in self._deck.bodies]
        facts.append(("virial ratio", self._overall_ratio()))
        return Loaded(self._rows(massive=True), self._rows(massive=False), facts, self._warnings)

    def _read(self, name: str) -> None:
        group = self._deck.bodies[name]
        assert group.position and group.velocity
        with self._ranks.together():
            given = self._given[name] = GivenGroup(self._deck, name)
            pieces = self._pieces[name] = given.pieces(self._ranks)
        self._warnings += given.warnings
        energies = measure(self._ranks, pieces)
        if group.virial_ratio is not None:
            with self._ranks.together():
                if not energies.binding or (group.virial_ratio and not energies.kinetic):
                    reason = "its stars do not move" if energies.binding else "it has no two stars apart"
                    raise self._deck.error(
                        f"bodies.{name}.virial_ratio", f"cannot be reached, since {reason}"
                    )
            factor = math.sqrt(group.virial_ratio / energies.ratio) if group.virial_ratio else 0.0
            for piece in pieces:
                _scale_motions(piece, energies.drift, factor)
            self._ratios[name] = _ratio_text(group.virial_ratio, exact=True)
        elif energies.binding:
            self._ratios[name] = _ratio_text(energies.ratio, energies.exact)
            lowest, highest = _PLAUSIBLE_RATIOS
            if (
                group.file
                and energies.count >= FEWEST_FOR_A_CLUSTER
                and not lowest < energies.ratio < highest
            ):
                self._warnings.append(
                    f"The virial ratio of {group.file} is {energies.ratio:.3g}, and equilibrium is 0.5. "
                    f"If that is not meant, check bodies.{name}.units."
                )
        for piece in pieces:
            piece.shift(group.position, np.array(group.velocity) * self._deck.unit_system.speed)

    def _draw_spheres(self) -> None:
        deck = self._deck

        def is_massless(head: str) -> bool:
            return all(
                deck.bodies[name].mass == 0 or not deck.bodies[name].count for name in family_of(deck, head)
            )

        for head in sorted((name for name in deck.bodies if deck.bodies[name].distribution), key=is_massless):
            (mass,) = total(self._ranks, [piece.masses.sum() for piece in self._cluster()])
            family, measured = draw_family(deck, self._ranks, head, mass or deck.unit_system.G)
            self._pieces |= family
            if measured:
                self._ratios[head] = _ratio_text(deck.bodies[head].virial_ratio or 0.0, exact=True)

    def _cluster(self) -> list[Piece]:
        """All but the planets, whose orbits are no motions within the cluster."""
        groups = self._deck.bodies
        return [piece for name in groups if not groups[name].around for piece in self._pieces[name]]

    def _tally(self, name: str) -> tuple[int, int, int, float]:
        """A group's bodies, stars, binaries and mass."""
        terms = [
            (len(piece.masses), int(np.count_nonzero(piece.masses)), len(piece.pairs), piece.masses.sum())
            for piece in self._pieces[name]
        ]
        count, stars, binaries, mass = total(self._ranks, terms, 4)
        return int(count), int(stars), int(binaries), mass / self._deck.unit_system.G

    def _require_apart(self) -> None:
        pieces = ((self._first_ids[name], piece) for name, some in self._pieces.items() for piece in some)
        ids = first_coincidence(self._ranks, pieces)
        with self._ranks.together():
            if ids:
                earlier, later = map(self._place, ids)
                raise InputError(f"{later}: two bodies are at the same position; the other is at {earlier}")

    def _place(self, body: int) -> str:
        at, number = locate(self._counts, body)
        name = list(self._deck.bodies)[at]
        if name in self._given:
            return self._given[name].place(number)
        return f"{self._deck.place(f'bodies.{name}')}, body {number}"

    def _describe(self, name: str) -> str:
        group = self._deck.bodies[name]
        count, stars, binaries, mass = self._tally(name)
        parts = [f"{count} {'body' if count == 1 else 'bodies'}"]
        if group.distribution:
            parts[0] += f" from a {group.distribution.capitalize()} model"
        elif name in self._given:
            parts[0] += f" from {self._given[name].origin}"
        else:
            parts[0] += f" like {group.like}" if group.like else f" around {group.around}"
        if stars < count:
            parts.append(f"{count - stars} massless" if stars else "massless")
        if stars:
            parts.append(f"mass {mass:.6g} {self._deck.unit_system.labels['mass']}".rstrip())
        if binaries:
            parts.append(f"{2 * binaries} in {'binaries' if group.binaries else 'tight pairs'}")
        if name in self._ratios and len(self._ratios) > 1:
            parts.append(f"virial ratio {self._ratios[name]}")
        return ", ".join(parts)

    def _overall_ratio(self) -> str:
        groups = self._deck.bodies
        heads = {
            groups[name].like or name for name in groups if not groups[name].around and self._tally(name)[1]
        }
        if len(heads) == 1 and heads <= self._ratios.keys():
            return self._ratios[heads.pop()]
        energies = measure(self._ranks, self._cluster())
        return _ratio_text(energies.ratio, energies.exact) if energies.binding else "none, without two stars"

    def _rows(self, massive: bool) -> Rows:
        """In the order of their ids."""
        chosen = [
            (at, self._first_ids[name], piece, (piece.masses > 0) == massive)
            for at, name in enumerate(self._deck.bodies)
            for piece in self._pieces[name]
        ]
        ids = np.sort(
            np.concatenate([[], *(first + piece.numbers[kept] for _, first, piece, kept in chosen)])
        )
        rows = np.zeros((len(ids), bodies.WIDTH))
        for at, first, piece, kept in chosen:
            own, table = first + piece.numbers[kept], piece.table[kept]
            new = bodies.new_rows(own, at, table[:, MASS], table[:, POSITION], table[:, VELOCITY])
            new[:, bodies.FINE : bodies.FINE + 3] = piece.fine[kept]
            rows[np.searchsorted(ids, own.astype(np.float64))] = new
        return rows


def _scale_motions(piece: Piece, drift: Rows, factor: float) -> None:
    """About the `drift`. The orbits inside binaries stay as they are."""
    moving = piece.table[:, VELOCITY].copy()
    moving[piece.pairs] = moving[piece.pairs + 1] = piece.binaries()[:, VELOCITY]
    piece.table[:, VELOCITY] += (factor - 1) * (moving - drift)


def _ratio_text(ratio: float, exact: bool) -> str:
    return f"{ratio:#.3g}".rstrip(".") + ("" if exact else " (from a sample of pairs)")
