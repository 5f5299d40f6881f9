"""The four ways for a message to travel, and the choice among them."""

from __future__ import annotations

from collections.abc import Iterable
from enum import StrEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from motes.backend.device import Device
from motes.comm.awareness import OVERRIDE, Awareness, gpu_awareness, switch
from motes.comm.communicator import Communicator
from motes.comm.table import (
    DEVICE_WIRE,
    DOWNLOAD,
    HOST_WIRE,
    LIBRARY_PACK,
    LINKS,
    MAPPED_PACK,
    MAPPED_UNPACK,
    PACK,
    TYPED_WIRE,
    UNPACK,
    UPLOAD,
    DamagedTableError,
    Table,
    identity,
    table_path,
)
from motes.deck.errors import Problem

if TYPE_CHECKING:
    from motes.backend.gpu import Gpu

# The default gives way only to a gain that noise in the table is unlikely to explain.
_LEAST_GAIN = 0.05
# The other parts take one launch for all their messages.
_BY_THE_LIBRARY = (HOST_WIRE, DEVICE_WIRE, TYPED_WIRE, LIBRARY_PACK)


class Transport(StrEnum):
    MPI = "mpi"  # the library follows a derived datatype
    DEVICE = "device"  # packed in the device's memory, and sent from there
    ONE_SHOT = "one_shot"  # packed straight into host memory that is mapped to the device
    STAGED = "staged"  # packed in the device's memory, and copied to the host


def _awareness(device: Device) -> Awareness:
    if not device.is_gpu:
        return Awareness(True, "the CPU's memory is the host's")
    if device.name == "emulated" and switch(OVERRIDE) is None:
        return Awareness(True, "it is emulated")
    return gpu_awareness()


def parts_of(transport: Transport, link: str, *, gpu: bool, direct: bool) -> list[str]:
    """The rows of the table that a message passes through, from one array to the other."""
    own_wire, host_wire = f"{DEVICE_WIRE if gpu else HOST_WIRE} {link}", f"{HOST_WIRE} {link}"
    match transport:
        case Transport.MPI if direct:
            return [f"{TYPED_WIRE} {link}"]
        case Transport.MPI:
            return [LIBRARY_PACK, own_wire, UNPACK]
        case Transport.DEVICE:
            return [PACK, own_wire, UNPACK]
        case Transport.ONE_SHOT:
            return [MAPPED_PACK, host_wire, MAPPED_UNPACK]
        case Transport.STAGED:
            return [PACK, DOWNLOAD, host_wire, UPLOAD, UNPACK]


class Transports:
    """One rank's way to the others. It chooses alone, since all transports put the same bytes on the wire."""

    def __init__(self, ranks: Communicator, device: Device, wanted: str = "auto") -> None:
        """Raises a Problem if the wanted transport cannot work."""
        self.ranks, self.device = ranks, device
        self.gpu = cast("Gpu", device) if device.is_gpu else None
        self.table: Table | None = None
        self._forced = None if wanted == "auto" else Transport(wanted)
        if ranks.size > 1 and self._forced in (Transport.MPI, Transport.DEVICE):
            self._require_awareness()
        self._why = f"parallel.transport is {wanted}" if self._forced else self._load_table()

    def _require_awareness(self) -> None:
        if not self.awareness.aware:
            raise Problem(
                f"{self._forced} needs a GPU-aware MPI, but {self.awareness.reason}. Use auto, one_shot or "
                f"staged, or load a GPU-aware library; if this is one, set {OVERRIDE}=1"
            )

    @cached_property
    def awareness(self) -> Awareness:
        return _awareness(self.device)

    @property
    def key(self) -> dict[str, Any]:
        return identity(self.device, self.ranks.library(), self.awareness.aware)

    def _load_table(self) -> str:
        if self.ranks.size == 1:
            return "one rank"
        key = self.key
        try:
            self.table = Table.load(key)
        except DamagedTableError as error:
            self.device.warnings.append(
                f"the table of transports {table_path(key)} {error}, so the default transport is used. "
                "Run motes calibrate again."
            )
            return "the default, since the table is unusable"
        if self.table is None:
            return "the default, since motes calibrate has not measured this machine, device and MPI library"
        return f"by the table {table_path(key)}"

    @property
    def possible(self) -> list[Transport]:
        """Those that differ from each other here, the default first."""
        if not self.gpu:
            return [Transport.DEVICE, Transport.MPI]
        through_host = [Transport.STAGED, Transport.ONE_SHOT]
        return [Transport.DEVICE, *through_host, Transport.MPI] if self.awareness.aware else through_host

    def may_choose(self, transport: Transport) -> bool:
        if self._forced:
            return transport is self._forced
        return transport in (self.possible if self.table else self.possible[:1])

    def link_to(self, rank: int) -> str:
        return LINKS[rank not in self.ranks.on_node]

    def choose(self, rank: int, size: int, runs: int, *, direct: bool, among: int = 1) -> Transport:
        """For a message of `size` bytes in so many runs, which is one `among` those of an exchange.

        If `direct`, MPI may use the arrays themselves.
        """
        if self._forced:
            return self._forced if self.gpu or self._forced is Transport.MPI else Transport.DEVICE
        # On a GPU, MPI_Pack would need the wait that the overlap is there to put off.
        choices = [each for each in self.possible if direct or not self.gpu or each is not Transport.MPI]
        if (table := self.table) is None or not size:
            return choices[0]
        ways = {
            each: set(parts_of(each, self.link_to(rank), gpu=bool(self.gpu), direct=direct))
            for each in choices
        }
        if direct and runs == 1 and Transport.MPI in ways:  # a plain buffer to the library
            ways[Transport.MPI] = ways[Transport.DEVICE] - {PACK, UNPACK}
        # A link that was not measured does not matter where all the choices share it.
        if len({frozenset(parts - table.seconds.keys()) for parts in ways.values()}) > 1:
            return choices[0]

        def time(part: str) -> float:
            launch = 0 if part.startswith(_BY_THE_LIBRARY) else float(table.seconds[part].min())
            return table.time(part, size, size / runs) - launch * (1 - 1 / among)

        times = {each: sum(map(time, sorted(parts & table.seconds.keys()))) for each, parts in ways.items()}
        times[choices[0]] *= 1 - _LEAST_GAIN
        return min(choices, key=times.__getitem__)

    def choose_for_records(self, rank: int, size: int, among: int = 1) -> Transport:
        """Records lie together once they are posted, so MPI's own transport is the device's."""
        if not self.gpu:
            return Transport.DEVICE
        chosen = self.choose(rank, size, 1, direct=False, among=among)
        return Transport.DEVICE if chosen is Transport.MPI else chosen

    def name_of(self, transport: Transport) -> str:
        return "packed" if transport is Transport.DEVICE and not self.gpu else transport.value

    def describe(self, **kinds: Iterable[Transport]) -> str:
        """For the log: how many messages of each kind go by each transport, and why. Collective."""
        uses = []
        for kind, chosen in kinds.items():
            own = list(chosen)
            counts = zip(Transport, self.ranks.sum([own.count(each) for each in Transport]), strict=True)
            uses.append(f"{kind} {' and '.join(f'{n} {self.name_of(each)}' for each, n in counts if n)}")
        reasons = [self._why]
        if self.table is not None:
            between = self.ranks.node_size < self.ranks.size
            for link, is_used in zip(LINKS, (self.ranks.node_size > 1, between), strict=True):
                if is_used and f"{HOST_WIRE} {link}" not in self.table.seconds:
                    reasons.append(f"it has no times {link}, so the default stands in for them")
        if self.gpu:
            reasons.append(str(self.awareness))
        elif self._forced not in (None, Transport.MPI):
            reasons.append("on the CPU device, one_shot and staged are the same, with nothing to copy")
        return "; ".join([f"messages of {', '.join(uses)}", *reasons])
