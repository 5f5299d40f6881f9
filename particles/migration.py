"""Keeping particles in their tiles. Crossing to another tile, wall or rank is one and the same operation."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from motes.backend.device import Launch
from motes.backend.memory import DeviceArray
from motes.comm.boxes import meetings
from motes.comm.mail import Mail
from motes.particles.census import Census
from motes.particles.container import Particles
from motes.particles.parcel import Parcel
from motes.particles.routing import Bins, Leavers, Routed, collect, insert, post, route
from motes.particles.tiles import Tiling

# The tally is all that the host learns in a step. After these come the size of each message and, for each
# species, the pair of `Charges.broken`.
_LEAVERS, _CROWDED, _MESSAGES = 0, 1, 2
_RUN = 64  # leavers that the CPU collects at a time


def _with_margin(count: int) -> int:
    """In whole runs."""
    return ((count + count // 4) // _RUN + 2) * _RUN


class _Batch:
    """A parcel, with the kernels that deliver it."""

    def __init__(
        self, tiling: Tiling, bins: Bins, species: Sequence[Particles], total: DeviceArray, *, has_bins: bool
    ) -> None:
        device, self.parcel = tiling.domain.device, Parcel(tiling.domain)
        self.routed = Routed(self.parcel.records, total, device.growing(np.int64), device.growing(np.int64))
        self.route = device.bind(route, self.routed, tiling.tiles, bins, int(has_bins))
        self.inserts = [
            device.bind(insert, self.routed, tiling.tiles, number, each.columns)
            for number, each in enumerate(species)
        ]
        self.count = 0

    def reserve(self, count: int) -> None:
        for growing in (self.parcel, self.routed.bin, self.routed.place):
            growing.reserve(count)


def _partners(source: Tiling, target: Tiling) -> list[int]:
    """The ranks that particles may go to or come from."""
    old, new = source.domain, target.domain
    pairs = (
        [(old.box.grown(source.reach), old.boxes)]
        if source is target
        else [(old.box, new.boxes), (new.box, old.boxes)]
    )
    return sorted({rank for pair in pairs for rank, _ in meetings(*pair, old.grid.period)} - {old.ranks.rank})


class Migration:
    """The comings and goings of all species: `prepare`, `trade` and `settle`, in that order.

    They cost one message to each neighbour, and one wait for the device. Particles come from the census
    itself, or from that of another decomposition.
    """

    def __init__(self, census: Census, source: Census | None = None) -> None:
        self._source = source = source or census
        self.tiling, self.species, self._counts, self._spans = (
            census.tiling,
            census.species,
            census.counts,
            census.spans,
        )
        domain = self.tiling.domain
        device = domain.device
        self._neighbours = _partners(source.tiling, self.tiling)
        self._first_broken = _MESSAGES + len(self._neighbours)
        # The running sum of the leavers ends in their total, which is where the tally begins.
        ledger = device.zeros(source.size + self._first_broken + 2 * len(self.species), np.int64)
        self._running_sum, self._tally = ledger[1 : source.size + 1], ledger[source.size :]
        self._bins = self._make_bins(census.size)

        self._leavers = _Batch(self.tiling, self._bins, self.species, self._tally[_LEAVERS:], has_bins=True)
        self._arrivals = _Batch(
            self.tiling, self._bins, self.species, device.upload([np.iinfo(np.int64).max]), has_bins=False
        )
        self.inbox, self._run = self._arrivals.parcel, 1 if device.is_gpu else _RUN
        leavers = [
            Leavers(each.columns, source.tiling.tiles, ledger[span.start :], number, self._run)
            for number, (each, span) in enumerate(zip(source.species, source.spans, strict=True))
        ]
        self._collects = [
            device.bind(collect, each, self._leavers.routed, self.tiling.tiles, self._bins)
            for each in leavers
        ]
        self.mail = Mail(domain.transports, self._neighbours)
        self._posts = [
            device.bind(post, self._leavers.routed, self._bins, Parcel(domain, outbox).records)
            for outbox in self.mail.outboxes
        ]
        self._tally_mirror = device.mirror()
        self._expected_leavers = 0

    def _make_bins(self, tiles: int) -> Bins:
        device, boxes = self.tiling.domain.device, self.tiling.domain.boxes.select(self._neighbours)
        return Bins(
            tiles,
            device.zeros(tiles, np.int64),
            self._counts.room,
            self._tally[_CROWDED : self._first_broken],
            len(self._neighbours),
            self._tally[_MESSAGES:],
            tuple(map(device.upload, boxes.lower.T)),
            tuple(map(device.upload, boxes.upper.T)),
        )

    def broken(self, species: int) -> DeviceArray:
        return self._tally[self._first_broken + 2 * species :][:2]

    def _start_counting(self) -> None:
        self._bins.sizes[...] = self._counts.filled
        self._bins.crowded.fill(0)  # and the message sizes after it

    def prepare(self) -> None:
        """Find where the particles that were set aside belong, without waiting for the device."""
        np.cumsum(self._source.counts.leaving, out=self._running_sum)
        self._source.counts.leaving.fill(0)
        self._route_leavers()

    def _route_leavers(self) -> None:
        """As many as are expected. If there are more, it is done again."""
        expected = self._expected_leavers
        self._leavers.reserve(expected)
        for launch in self._collects:
            launch(expected // self._run)
        self._start_counting()
        self._leavers.route(expected)
        if self._neighbours:
            posts = [partial(launch, expected) for launch in self._posts]
            self.mail.dispatch(expected * self.inbox.dtype.itemsize, posts)
        self._tally_mirror.fetch(self._tally)

    def trade(self) -> dict[int, int]:
        """Collective. Returns, for each species with a momentum that is not finite, a tile that holds one."""
        self._leavers.count = int(self._tally_mirror.fetched()[_LEAVERS])
        if self._leavers.count > self._expected_leavers:
            self._expected_leavers = _with_margin(self._leavers.count)
            self._route_leavers()
        tally = self._tally_mirror.fetched().tolist()
        pairs = zip(tally[self._first_broken :: 2], tally[self._first_broken + 1 :: 2], strict=True)
        self._arrivals.count = 0
        if self._neighbours:
            self._trade_records(tally[_MESSAGES : self._first_broken])
        return {species: tile for species, (count, tile) in enumerate(pairs) if count}

    def _trade_records(self, counts: Sequence[int]) -> None:
        record = self.inbox.dtype.itemsize
        arrived = self.mail.trade([count * record for count in counts], self.inbox.bytes)
        self._arrivals.count = count = arrived // record
        if count:
            self._arrivals.reserve(count)  # the parcel has room already, so it keeps them
            self._arrivals.route(count)
            self._tally_mirror.fetch(self._tally)

    def settle(self) -> None:
        """Put every routed particle in its tile. A halo's wait since `trade` serves this as well."""
        crowded = self._tally_mirror.fetched()[_CROWDED]
        for number, (particles, span) in enumerate(zip(self.species, self._spans, strict=True)):
            if crowded:
                particles.make_room(self._bins.sizes[span])
            for batch in (self._leavers, self._arrivals):
                batch.inserts[number](batch.count)
        self._counts.filled[...] = self._bins.sizes

    def for_routed(self, bind: Callable[[Routed], Launch]) -> Callable[[], None]:
        """A kernel for every record that the last `trade` has routed."""
        launches = [(bind(batch.routed), batch) for batch in (self._leavers, self._arrivals)]

        def run() -> None:
            for launch, batch in launches:
                launch(batch.count)

        return run

    def reserve_inbox(self, count: int) -> None:
        self._arrivals.reserve(count)

    def make_room(self, species: int, fillings: Iterable[int]) -> None:
        """For all that the inbox will hold: the iterable fills it again and again, and yields each count."""
        self._start_counting()
        for count in fillings:
            self._arrivals.route(count)
        self.species[species].make_room(self._bins.sizes[self._spans[species]])

    def admit(self, count: int) -> None:
        """Take in those of the inbox's first records that lie in this rank's box."""
        self._start_counting()
        self._leavers.count, self._arrivals.count = 0, count
        self._arrivals.route(count)
        self._tally_mirror.fetch(self._tally)
        self.settle()
