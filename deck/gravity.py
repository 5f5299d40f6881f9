"""The deck of the gravity model. All values are in the deck's own units."""

from pathlib import Path
from typing import Annotated

from motes.deck.base import BaseDeck
from motes.deck.dimensions import ACCELERATION, LENGTH, MASS, NUMBER, TIME, VELOCITY
from motes.deck.document import FLAG_WORDS, Tree
from motes.deck.errors import Problem, quote, unknown
from motes.deck.gravity_bodies import Group
from motes.deck.gravity_kinds import Edges, Formula, Measure, Switch
from motes.deck.gravity_tide import Tide
from motes.deck.kinds import MAX_EXACT, Choice, Flag, Quantity, Text, Whole
from motes.deck.lists import Components, Selection
from motes.deck.output import (
    Checkpoints,
    History,
    check_snapshot_species,
    checkpoints_key,
    history_key,
    snapshots_key,
    with_snapshot_species,
)
from motes.deck.schedule import Schedule
from motes.deck.scope import AXES, Scope
from motes.deck.section import OneOf, Section, as_mapping, key
from motes.deck.species import Vector, check_names
from motes.deck.unit_system import UNIT_SYSTEMS, UnitSystem

__all__ = ["BodySnapshots", "Gravity", "GravityDeck", "Group", "Tide", "UnitSystem"]

_UNITS = Choice(tuple(UNIT_SYSTEMS))


class GravityTime(Section):
    alternatives = (OneOf("steps", "end", required=True),)

    steps: Annotated[int | None, Whole(0)] = key("The number of the last step.")
    end: Annotated[float | None, Measure(TIME, "not negative")] = key("The time at which the run ends.")
    dt: Annotated[float | None, Measure(TIME, "positive")] = key("The step. By default the model chooses it.")


class Gravity(Section):
    integrator: Annotated[str, Choice(("hybrid", "hermite", "leapfrog"))] = key(
        "`hermite` sums all forces directly, and `leapfrog` needs a softening.", "hybrid"
    )
    softening: Annotated[float, Measure(LENGTH, "not negative")] = key("The Plummer softening length.", "0")
    forces: Annotated[str, Choice(("auto", "direct", "tree"))] = key(
        "How far forces are summed. `auto` goes by the number of stars.", "auto"
    )
    opening_angle: Annotated[float, Quantity(NUMBER, "not negative")] = key("Of the tree, at most 1.", "0.35")
    changeover_radius: Annotated[float | None, Measure(LENGTH, "positive")] = key(
        "Within it, `hybrid` hands a pair's force to the close integrator. By default the model chooses it."
    )
    eta: Annotated[float | None, Quantity(NUMBER, "positive")] = key(
        "The accuracy of Hermite steps, at most 1. By default the integrator chooses it."
    )
    kepler_drift: Annotated[bool, Flag()] = key("Whether unperturbed pairs move analytically.", "true")
    slow_down: Annotated[str, Switch()] = key("Whether weakly perturbed binaries are slowed down.", "auto")
    energy_tolerance: Annotated[float, Quantity(NUMBER, "positive")] = key(
        "The run warns when its relative energy error passes this.", "1e-3"
    )

    def check(self, scope: Scope) -> None:
        for name, value in (("opening_angle", self.opening_angle), ("eta", self.eta)):
            if value and value > 1:
                raise Problem(f"must be at most 1, but is {value:.6g}", name)
        if self.integrator == "leapfrog" and self.softening == 0:
            raise Problem("the leapfrog integrator needs a softening above 0", "softening")
        if self.integrator == "hermite" and self.forces == "tree":
            raise Problem("the hermite integrator takes only direct forces", "forces")
        if self.integrator != "hybrid" and self.changeover_radius is not None:
            raise Problem("goes only with the hybrid integrator", "changeover_radius")


class External(Section):
    acceleration: Annotated[Vector | None, Components(Formula(ACCELERATION))] = key("Acts on every body.")


class StellarEvolution(Section):
    neutron_star_kick: Annotated[float, Measure(VELOCITY, "not negative")] = key(
        "The dispersion of each component of a neutron star's kick.", "265"
    )


class EscaperRule(Section):
    radius: Annotated[float | None, Measure(LENGTH, "positive")] = key(
        "The distance from the density centre beyond which a body has escaped. By default it is two Jacobi "
        "radii or, without a tide, 20 half-mass radii for an unbound body."
    )
    remove: Annotated[bool, Flag()] = key("Whether escapers leave the run.", "false")


class BodyHistory(History):
    interval: Annotated[float | None, Measure(TIME, "positive")] = key("Simulated time between rows.")
    mass_bins: Annotated[tuple[float, ...] | None, Edges(Measure(MASS, "not negative"))] = key(
        "Bins of birth mass, each with its half-mass radius. By default they span the stars' masses."
    )


class BodySnapshots(Schedule):
    interval: Annotated[float | None, Measure(TIME, "positive")] = key("Simulated time between writes.")
    species: Annotated[tuple[str, ...], Selection(Text("the name of a group"))] = key(
        "The groups to write: all, unless listed."
    )


class BodyCheckpoints(Checkpoints):
    interval: Annotated[float | None, Measure(TIME, "positive")] = key("Simulated time between writes.")


class GravityOutput(Section):
    history: BodyHistory = history_key()
    snapshots: BodySnapshots | None = snapshots_key("The bodies")
    checkpoints: BodyCheckpoints = checkpoints_key()


class GravityDeck(BaseDeck):
    units: Annotated[str, _UNITS] = key("`henon` has G = 1. `astro` has pc, Msun, km/s and Myr.", "henon")
    bodies: dict[str, Group] = key(
        "Groups of bodies, by names made of letters, digits, underscores and hyphens.", required=True
    )
    time: GravityTime = key("The length of the run and of its steps.", required=True)
    gravity: Gravity = key("The numerical method.", {})
    tide: Tide | None = key("The galaxy's tide. `solar_neighbourhood` alone will do.")
    external: External = key("Forces given as formulas.", {})
    stellar_evolution: StellarEvolution | None = key(
        "Stars die and leave remnants, if the deck names this section. It needs astro units."
    )
    escapers: EscaperRule = key("When a body has escaped, and what becomes of it.", {})
    output: GravityOutput = key("What the run writes.", {})

    @property
    def unit_system(self) -> UnitSystem:
        return UNIT_SYSTEMS[self.units]

    @property
    def warnings(self) -> list[str]:
        """Of values that are valid, but probably not what was meant."""
        return [
            f"bodies.{name}.virial_ratio is {group.virial_ratio:g}, so the group is not bound. "
            "Equilibrium is 0.5."
            for name, group in self.bodies.items()
            if group.virial_ratio is not None and group.virial_ratio >= 1
        ]

    @classmethod
    def scope_of(cls, written: dict[str, Tree], folder: Path) -> Scope:
        try:
            name = "henon" if written.get("units") is None else _UNITS.read(written["units"], Scope({}, ()))
        except Problem as problem:
            raise problem.under("units") from None
        return Scope(cls.constants_of(written), AXES, UNIT_SYSTEMS[name], folder)

    @classmethod
    def fill(cls, written: dict[str, Tree]) -> dict[str, Tree]:
        filled = super().fill(written)
        names = list(as_mapping(filled["bodies"]))
        if not names:
            raise Problem("give at least one group", "bodies")
        check_names(names, "bodies", "a group")
        for name in ("tide", "stellar_evolution"):
            if (word := str(filled[name]).lower()) == "none" or FLAG_WORDS.get(word) is False:
                filled[name] = None
        if FLAG_WORDS.get(str(filled["stellar_evolution"]).lower()):
            filled["stellar_evolution"] = {}
        return filled | {"output": with_snapshot_species(filled["output"], names)}

    def check(self, scope: Scope) -> None:
        if self.stellar_evolution and not scope.units.physical:
            raise Problem("stellar evolution needs 'units: astro'", "stellar_evolution")
        for name, group in self.bodies.items():
            if group.like and not self._named(group.like, name, "like").distribution:
                raise Problem(f"{quote(group.like)} has no 'distribution'", "bodies", name, "like")
            if group.around and self._named(group.around, name, "around").around:
                raise Problem(f"{quote(group.around)} are planets themselves", "bodies", name, "around")
        if self.output.snapshots:
            check_snapshot_species(self.output.snapshots.species, self.bodies, "group")
        self._check_times()

    def _named(self, other: str, *path: str) -> Group:
        if other not in self.bodies:
            others = [name for name in self.bodies if name != path[0]]
            raise unknown("group", other, others).under("bodies", *path)
        return self.bodies[other]

    def _check_times(self) -> None:
        spans = {f"output.{name}.interval": schedule.interval for name, schedule in self.output if schedule}
        for name, span in {"time.dt": self.time.dt, **spans}.items():
            if span and self.time.end and self.time.end / span > MAX_EXACT:
                message = f"{span:.6g} is lost to rounding in a run that ends at {self.time.end:.6g}"
                raise Problem(message, *name.split("."))
