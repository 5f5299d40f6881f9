"""The deck of the electrostatic model."""

from typing import Annotated, ClassVar

from motes.deck.errors import Problem
from motes.deck.kinds import Choice
from motes.deck.lists import Selection
from motes.deck.output import Output, Snapshots
from motes.deck.schema import Deck
from motes.deck.scope import Scope
from motes.deck.section import key
from motes.deck.walls import WALL_NAMES, solid_walls

_MESHES = ("E", "rho", "phi")


class ElectrostaticSnapshots(Snapshots):
    fields: Annotated[tuple[str, ...], Selection(Choice(_MESHES))] = key(
        "The fields to write.", list(_MESHES)
    )


class ElectrostaticOutput(Output):
    snapshots: ElectrostaticSnapshots | None = key(str(Output.model_fields["snapshots"].description))


class ElectrostaticDeck(Deck):
    meshes: ClassVar[tuple[str, ...]] = _MESHES

    output: ElectrostaticOutput = key("What the run writes.", {})

    @property
    def warnings(self) -> list[str]:
        if self.time.dt is not None or not self.species:
            return super().warnings
        message = (
            f"has no dt, so the speed of light sets a step of {self.dt:.3g} s, which this model does not "
            "need. Give time.dt, such as a tenth of 1 / wp."
        )
        return [*super().warnings, str(self.error("time", message))]

    def check(self, scope: Scope) -> None:
        super().check(scope)
        for name, formulas in self.fields.initial:
            if any(each.constant != 0 for each in formulas):
                message = (
                    "an electrostatic field follows from the charge; prescribe one under fields.external"
                )
                raise Problem(message, "fields", "initial", name)
        self._check_electrodes()

    def _check_electrodes(self) -> None:
        walls = dict(solid_walls(self.grid.walls))
        conductors = {number: wall for number, wall in walls.items() if wall.kind == "conductor"}
        is_open = any(wall.kind == "open" for wall in walls.values())
        if is_open and len({number // 2 for number in conductors}) > 1:
            for number, wall in conductors.items():
                if wall.potential.constant != 0:
                    message = (
                        f"the wall {WALL_NAMES[number]} has a potential, but conductors that meet in a "
                        "corner must be grounded if another wall is open. Make the open walls insulating"
                    )
                    raise Problem(message, "grid", "boundaries")
