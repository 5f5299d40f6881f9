"""From a deck to a model that is ready to start. Nothing here writes a file of the run."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from time import perf_counter
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from motes.comm.communicator import Communicator, mark_shared
from motes.comm.distinct import distinct
from motes.deck.errors import InputError
from motes.deck.load import load_deck
from motes.deck.source import read_source
from motes.solver.clock import Clock, clock_of
from motes.solver.memory import claim_cards, require_memory
from motes.solver.stages import QueuedStages, Stages

if TYPE_CHECKING:
    from motes.backend.device import Device
    from motes.backend.gpu import Gpu
    from motes.deck.load import AnyDeck
    from motes.solver.model import Model, Plan
    from motes.storage.checkpoint import Checkpoint

DeckInput = str | os.PathLike[str] | Mapping[str, Any]


def read_deck(ranks: Communicator, deck: DeckInput, overrides: Sequence[str]) -> AnyDeck:
    """All ranks get rank 0's deck, so they cannot disagree about a file that is being edited."""
    source = ranks.from_root(lambda: dict(deck) if isinstance(deck, Mapping) else read_source(Path(deck)))
    with ranks.together():
        return load_deck(source, overrides)


def make_plan(deck: AnyDeck, rank_count: int) -> Plan:
    plan: Plan = _planner(deck).plan(deck, rank_count)
    return plan


def shared_plan(ranks: Communicator, deck: AnyDeck, checkpoint: Checkpoint | None = None) -> Plan:
    """A model whose plan reads input files offers `resumed_plan`, so that a resume does not need them."""
    with ranks.together():
        if checkpoint is None or not hasattr(_planner(deck), "resumed_plan"):
            return make_plan(deck, ranks.size)
        plan: Plan = _planner(deck).resumed_plan(deck, ranks.size, checkpoint)
        return plan


def _planner(deck: AnyDeck) -> ModuleType:
    """Each model is the package of its name, and only the one in use is imported."""
    return import_module(f"motes.solver.{deck.model}.plan")


@dataclass(frozen=True)
class Assembly:
    """A model with what it was built from."""

    ranks: Communicator
    deck: AnyDeck
    clock: Clock
    plan: Plan
    device: Device
    stages: Stages  # whose clock stands still while kernels compile
    model: Model

    def start(self) -> None:
        try:
            self.model.start()
        except InputError as error:
            mark_shared(error)
            raise

    def warnings(self) -> list[str]:
        """Collective, since nodes may differ in what they have to say about their devices."""
        devices = distinct(self.ranks, self.device.warnings)
        if len(kinds := distinct(self.ranks, [self.device.name])) > 1:
            devices.append(
                f"the ranks have different devices ({' and '.join(sorted(kinds))}), and all will wait for "
                "the slowest. Choose one with --device."
            )
        return list(dict.fromkeys([*self.deck.warnings, *self.plan.warnings, *devices, *self.model.warnings]))


def assemble(
    ranks: Communicator, deck: AnyDeck, plan: Plan, device_name: str, threads: int | None
) -> Assembly:
    with ranks.together():
        device = _open_device(device_name, threads, ranks.node_rank, ranks.node_size)

    def wall_clock() -> float:
        return perf_counter() - device.compile_seconds

    gpu = cast("Gpu", device) if device.is_gpu else None
    require_memory(ranks, deck, plan, on_host=gpu is None)
    claim_cards(ranks, deck, plan, gpu)
    stages = QueuedStages(wall_clock, gpu) if gpu else Stages(wall_clock)
    return Assembly(ranks, deck, clock_of(deck), plan, device, stages, plan.build(ranks, device, stages))


def _open_device(name: str, threads: int | None, node_rank: int, ranks_on_node: int) -> Device:
    # This loads the compiler, which a check need not wait for.
    from motes.backend.choice import open_device

    return open_device(name, threads, node_rank, ranks_on_node)
