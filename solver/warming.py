"""What `motes warm` does: fill the compiler cache by running a miniature of a deck."""

from __future__ import annotations

import io
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack, redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, cast

from motes.backend.cache import MOVE_CACHE, cache_directory, is_writable
from motes.comm.communicator import Communicator
from motes.deck.errors import InputError
from motes.deck.gravity import GravityDeck
from motes.deck.gyrokinetic import GyrokineticDeck
from motes.solver.assembly import read_deck, shared_plan
from motes.solver.job import Options
from motes.solver.runs import start_run

if TYPE_CHECKING:
    from motes.deck.load import AnyDeck
    from motes.deck.schema import Deck
    from motes.particles.far.field import Method

_STEPS = 3
_CELLS_PER_AXIS = {1: 256, 2: 64, 3: 32}  # by dimension
_BODIES, _MARKERS = 256, 4096
# Bodies in a file cannot be made fewer, and on two ranks their steps may take longer than compiling.
_LARGEST_STATE = 64 << 20


def miniature(deck: AnyDeck) -> list[str]:
    """Overrides that make a run small and keep its kernels, which depend on its methods and not its size."""
    if isinstance(deck, GravityDeck):
        smaller = _fewer_bodies(deck)
    elif isinstance(deck, GyrokineticDeck):
        smaller = [f"markers.count={min(deck.markers.count, _MARKERS)}"]
    else:
        smaller = _coarser_plasma(deck)
    return [*smaller, "output.checkpoints.every=1"]


def _coarser_plasma(deck: Deck) -> list[str]:
    """The box stays, so that formulas and positions hold, and so does the step, which is then stable."""
    cells = [min(count, _CELLS_PER_AXIS[len(deck.grid.cells)]) for count in deck.grid.cells]
    fewer = [f"species.{name}.per_cell=1" for name, each in deck.species.items() if each.per_cell]
    return [f"grid.cells={cells}", f"time.dt={deck.dt!r}", *fewer]


def _fewer_bodies(deck: GravityDeck) -> list[str]:
    from motes.particles.far.field import alternates, choose_method
    from motes.solver.gravity.initial import counts

    asked, stars = cast("Method", deck.gravity.forces), counts(deck)[0]
    if alternates(asked, stars):  # only so many stars use both methods, and they are few enough
        most, forces = stars, []
    else:
        most, forces = _BODIES, ["gravity.forces=tree"] if choose_method(asked, stars) == "tree" else []
    fewer = [name for name, group in deck.bodies.items() if (group.count or 0) > most]
    return [*(f"bodies.{name}.count={_BODIES}" for name in fewer), *forces]


def warm(ranks: Communicator, path: Path, overrides: Sequence[str], options: Options) -> str:
    """Gives a line for the user. Collective, on the ranks of one node."""
    deck = read_deck(ranks, path, overrides)
    with ranks.together():
        if ranks.node_size < ranks.size:
            raise InputError("warm the cache on one node. Two ranks are enough.")
        if not is_writable(cache_directory()):
            raise InputError(f"the compiler cache {cache_directory()} cannot be written. {MOVE_CACHE}.")
    try:
        overrides = [*overrides, *miniature(deck), f"time.steps={_STEPS}"]
        if shared_plan(ranks, read_deck(ranks, path, overrides)).checkpoint_bytes > _LARGEST_STATE:
            return f"{path} has no miniature, so its run will compile what it needs."
        with ExitStack() as held:
            folder = ranks.from_root(lambda: held.enter_context(tempfile.TemporaryDirectory()))
            # A miniature's warnings about its resolution would only mislead.
            held.enter_context(redirect_stdout(io.StringIO()))
            stopped_by = start_run(path, Path(folder), overrides, options, overwrite=False)
    except InputError as error:
        raise InputError(f"the miniature of {path} cannot run: {error}") from None
    if stopped_by:
        return f"Warming was stopped by {stopped_by}."
    return f"The kernels of {path} are in {cache_directory()}."
