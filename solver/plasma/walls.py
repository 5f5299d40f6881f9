"""The walls as the particles know them, with the accounts of what passes through."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from motes.comm.boxes import Box
from motes.deck.walls import FATES, WALL_NAMES, solid_walls
from motes.mesh.grid import Grid
from motes.particles.emission import Tables
from motes.particles.injection import Injector, faces_of
from motes.particles.sampling import stream_key
from motes.particles.species import Motion, Scheme
from motes.particles.walls import INJECTED, LOST, TALLY_SHAPE, Enclosure, Rules, Sweep, land, meet_walls
from motes.solver.ledger import GAIN, LOSS, NOTE
from motes.solver.plasma.profiles import while_running
from motes.solver.plasma.remains import Remains
from motes.solver.plasma.sources import Source

if TYPE_CHECKING:
    from motes.solver.plasma.plasma import Plasma

_FAR = 1 << 40
_WAYS = {LOST: "lost", INJECTED: "injected"}
_QUANTITIES = ("count", "charge", "energy")


class _Passage(NamedTuple):
    """One species going one way through one wall."""

    first: int  # its place in the tally
    wall: int
    way: int
    unit_charge: float
    unit_energy: float
    accounts: list[str]  # of its count, charge and energy, and of the energy of all


class _Inlet:
    """A source on one rank. Its formulas are evaluated again only if their values may have changed."""

    def __init__(self, source: Source, injector: Injector) -> None:
        self._source, self._injector = source, injector
        self._described: tuple[Grid | None, int] | None = None

    def feed(self, grid: Grid, step: int) -> None:
        variables = self._source.variables
        state = grid if variables else None, step if "t" in variables else 0
        if state != self._described:
            with while_running():
                self._injector.describe(*self._source.on(grid, self._injector.faces, step))
            self._described = state
        self._injector(step)


class ParticleWalls:
    """In a step: `inject` and `meet` after the push, and `settle` after migration's `trade`.

    In a periodic box, or without species, they do nothing and the object is false.
    """

    def __init__(self, plasma: Plasma, scheme: Scheme, motion: Motion, *, conducts: bool) -> None:
        deck, self._domain, self._ledger = plasma.deck, plasma.domain, plasma.ledger
        self._walls = dict(solid_walls(deck.grid.walls)) if deck.species else {}
        self.landed = [0.0] * len(WALL_NAMES)  # the net charge that this rank gave each in the last step
        self._inlets: list[_Inlet] = []
        self._meetings: list[Callable[[int, int], None]] = []
        self.remains = Remains(plasma, self._walls)
        if not self._walls:
            return
        device, interior = self._domain.device, self._domain.grid.interior
        periodic, scheme = np.array(deck.grid.periodic), Scheme(scheme.order, 0)
        enclosure = Enclosure(
            plasma.tiling.tiles,
            self._domain.layout,
            motion,
            tuple(np.where(periodic, -_FAR, interior.lower).tolist()),
            tuple(np.where(periodic, _FAR, interior.upper).tolist()),
            int(conducts),
            plasma.fields.current,
            self.remains.meshes,
            device.upload(self.remains.mesh_of),
            Tables.on(device),
        )
        self._tally = device.zeros(len(deck.species) * int(np.prod(TALLY_SHAPE)), np.float64)
        self._mirror = device.mirror()
        self._open_accounts(plasma)
        self._bind(plasma, scheme, enclosure)

    def __bool__(self) -> bool:
        return bool(self._walls)

    def _open_accounts(self, plasma: Plasma) -> None:
        self._ledger.open("injected_energy", GAIN)
        self._ledger.open("lost_energy", LOSS)
        self._passages: list[_Passage] = []
        for number, (name, species) in enumerate(plasma.deck.species.items()):
            charge, energy = plasma.units.particles * species.charge, plasma.units.rest_energy(species.mass)
            for wall, given in self._walls.items():
                fate, fed = given.particles[name], species.inject and species.inject.wall == WALL_NAMES[wall]
                for way in [LOST] * (fate != "reflect") + [INJECTED] * bool(fed or fate == "thermal"):
                    first = np.ravel_multi_index((number, wall, way, 0), (len(plasma.species), *TALLY_SHAPE))
                    accounts = [f"{name}_{_WAYS[way]}_{each}_{WALL_NAMES[wall]}" for each in _QUANTITIES]
                    for account in accounts:
                        self._ledger.open(account, NOTE)
                    accounts.append(f"{_WAYS[way]}_energy")
                    self._passages.append(_Passage(int(first), wall, way, charge, energy, accounts))

    def _bind(self, plasma: Plasma, scheme: Scheme, enclosure: Enclosure) -> None:
        deck, domain, tiling, device = plasma.deck, self._domain, plasma.tiling, self._domain.device
        clear = tiling.cells_in(self._out_of_reach(tiling.reach))
        near = np.flatnonzero(tiling.cells_in(domain.grid.interior) > clear)
        lanes = tiling.lanes
        self._indices = near.size * lanes
        walls = [wall for pair in deck.grid.walls for wall in pair]
        tallies = self._tally.reshape(len(plasma.species), -1)
        for (name, species), tally in zip(plasma.species.items(), tallies, strict=True):
            rest_energy = deck.species[name].rest_energy
            rules = Rules(
                device.upload([FATES.index(wall.particles[name]) for wall in walls]),
                device.upload(
                    np.array([(wall.temperature[name] or 0) / rest_energy for wall in walls], domain.real)
                ),
                stream_key(deck.seed, name, "walls"),
            )
            sweep = Sweep(device.upload(near), near.size, lanes, species.particles.leaving)
            if near.size:
                launch = device.bind(meet_walls, scheme, species.charges, enclosure, rules, sweep, tally)
                self._meetings.append(launch)
            source = Source(deck, name, plasma.units) if deck.species[name].inject else None
            if source and (faces_of(domain.grid, source.wall) & domain.box).size:
                injector = Injector(
                    tiling,
                    species,
                    scheme,
                    enclosure,
                    tally,
                    wall=source.wall,
                    per_step=source.per_step,
                    first_id=source.first_id,
                    key=stream_key(deck.seed, name, "inject"),
                )
                self._inlets.append(_Inlet(source, injector))
        if self.remains:
            migration = plasma.migration
            self._land = migration.for_routed(lambda routed: device.bind(land, scheme, routed, enclosure))

    def _out_of_reach(self, reach: int) -> Box:
        """The cells from which no wall can be met in a step."""
        grid = self._domain.grid
        box = grid.interior
        for axis in np.flatnonzero(np.logical_not(grid.periodic)).tolist():
            box = box.cut(axis, box.lower[axis] + reach, box.upper[axis] - reach)
        return box

    def inject(self, step: int) -> None:
        for inlet in self._inlets:
            inlet.feed(self._domain.grid, step)

    def meet(self, step: int) -> None:
        """Turn back or absorb those of the particles set aside that lie beyond a wall."""
        if self._walls:
            for launch in self._meetings:
                launch(self._indices, step * self._indices)
            self._mirror.fetch(self._tally)

    def settle(self) -> None:
        """Collective."""
        if not self._walls:
            return
        if self.remains:
            self._land()
            self.remains.gather()
        # In plain floats, since on so few numbers NumPy's calls would cost more than a small step's push.
        tally, self.landed = self._mirror.fetched().tolist(), [0.0] * len(WALL_NAMES)
        self._tally.fill(0)
        for first, wall, way, unit_charge, unit_energy, accounts in self._passages:
            if count := tally[first]:
                charge, energy = unit_charge * tally[first + 1], unit_energy * tally[first + 2]
                for account, amount in zip(accounts, (count, charge, energy, energy), strict=True):
                    self._ledger.add(account, amount)
                self.landed[wall] += charge if way == LOST else -charge
