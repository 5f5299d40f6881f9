"""The deck of the gyrokinetic model. Lengths are in gyroradii or minor radii, and times in R0 / v_t."""

from pathlib import Path
from typing import Annotated

from motes.deck.base import BaseDeck
from motes.deck.document import Tree
from motes.deck.errors import Problem
from motes.deck.expression import Expression
from motes.deck.gyrokinetic_geometry import EquilibriumSection, MeshSection, ProfilesSection
from motes.deck.gyrokinetic_kinds import ModeNumbers, OrWord, Radial, not_negative, positive
from motes.deck.kinds import Choice, Flag, Whole
from motes.deck.lists import Selection, read_part
from motes.deck.output import Checkpoints, History, checkpoints_key, history_key, snapshots_key
from motes.deck.schedule import Schedule, last_step_of
from motes.deck.scope import Scope
from motes.deck.section import OneOf, Section, key

SPECIES = ("ions",)
FIELDS = ("phi",)

_SPAN, _RATE = positive("R0/v_t"), not_negative("v_t/R0")


class FieldsSection(Section):
    toroidal_modes: Annotated[tuple[int, ...], ModeNumbers()] = key(
        "The toroidal mode numbers `n`. 0 carries the zonal flow.", required=True
    )
    polarisation: Annotated[str, Choice(("pade", "long_wavelength"))] = key(
        "The form of the ions' polarisation density.", "pade"
    )
    given_filter_width: Annotated[int | str, OrWord(Whole(1, 1000), "off")] = key(
        "Keeps poloidal harmonics within this of `n q`. The filter needs closed flux surfaces.",
        "5",
        name="filter_width",
    )
    radial_spacing: Annotated[float, positive("gyroradii", 1e-3)] = key(
        "Between the knots of the splines of the filter and of the flux-surface average.", "2.5"
    )

    @property
    def filter_width(self) -> int | None:
        return self.given_filter_width if isinstance(self.given_filter_width, int) else None


class MarkersSection(Section):
    count: Annotated[int, Whole(1, 10**12)] = key("Over all ranks.", required=True)
    ring_points: Annotated[int, Whole(1, 32)] = key("Points of the gyro-average.", "4")
    loading_temperature: Annotated[float, positive(lowest=0.6, highest=10)] = key(
        "Of the markers' Maxwellian, over the local ion temperature.", "1.5"
    )


class PerturbationSection(Section):
    amplitude: Annotated[float, not_negative(highest=1)] = key(
        "`delta n / n` of the seed in each mode above 0.", "1e-3"
    )
    centre: Annotated[float | None, not_negative("minor radii", 10)] = key(
        "Of the seed. By default the mesh sets it."
    )
    width: Annotated[float | None, positive("minor radii")] = key("Likewise.")
    zonal: Annotated[Expression, Radial()] = key("`delta n / n` of the mode 0.", "0")


class SinksSection(Section):
    buffer_width: Annotated[float, not_negative(highest=0.5)] = key(
        "The share of the radial range, at each wall, in which weights are damped. "
        "By default it is 0.1, or 0 in a linear run."
    )
    buffer_rate: Annotated[float, _RATE] = key("The damping at the wall.", "1")
    krook_rate: Annotated[float, _RATE] = key(
        "Damps the weights everywhere, to hold down noise. By default it is 0.02, or 0 in a linear run."
    )


class GyrokineticNumerics(Section):
    kernel: Annotated[str, Choice(("tuned", "plain"))] = key(
        "The fast marker kernels, or the simple ones that are their reference.", "tuned"
    )


class GyrokineticTime(Section):
    alternatives = (OneOf("steps", "end", required=True),)

    steps: Annotated[int | None, Whole(0)] = key("The number of the last step.")
    end: Annotated[float | None, not_negative("R0/v_t")] = key(
        "The run ends at the first step at or after this time."
    )
    dt: Annotated[float, _SPAN] = key("The time step.", required=True)


class GyrokineticHistory(History):
    interval: Annotated[float | None, _SPAN] = key("Simulated time between rows.")


class GyrokineticSnapshots(Schedule):
    interval: Annotated[float | None, _SPAN] = key("Simulated time between writes.")
    fields: Annotated[tuple[str, ...], Selection(Choice(FIELDS))] = key("The fields to write.", [*FIELDS])
    species: Annotated[tuple[str, ...], Selection(Choice(SPECIES))] = key("The markers to write.", [*SPECIES])


class GyrokineticCheckpoints(Checkpoints):
    interval: Annotated[float | None, _SPAN] = key("Simulated time between writes.")


class GyrokineticOutput(Section):
    history: GyrokineticHistory = history_key()
    snapshots: GyrokineticSnapshots | None = snapshots_key("The mesh, the potential and the markers")
    checkpoints: GyrokineticCheckpoints = checkpoints_key()


class GyrokineticDeck(BaseDeck):
    equilibrium: EquilibriumSection = key("The magnetic field.", required=True)
    profiles: ProfilesSection = key("Density and temperatures.", required=True)
    mesh: MeshSection = key("The triangles in the poloidal plane.", required=True)
    fields: FieldsSection = key("The potential and its equation.", required=True)
    markers: MarkersSection = key("The guiding centres that sample the ions.", required=True)
    linear: Annotated[bool, Flag()] = key("Whether markers keep to their unperturbed orbits.", "false")
    perturbation: PerturbationSection = key("The weights at time 0.", {})
    sinks: SinksSection = key("Damping of the weights.", {})
    time: GyrokineticTime = key("The length of the run and of its steps.", required=True)
    numerics: GyrokineticNumerics = key("The numerical method.", {})
    output: GyrokineticOutput = key("What the run writes.", {})

    @property
    def dt(self) -> float:
        return self.time.dt

    @property
    def last_step(self) -> int:
        return last_step_of(self.time.steps, self.time.end, self.dt)

    @property
    def warnings(self) -> list[str]:
        """Of values that are valid, but probably not what was meant."""
        seed = self.perturbation
        if seed.zonal.constant != 0 or (seed.amplitude and any(self.fields.toroidal_modes)):
            return []
        key = "amplitude" if any(self.fields.toroidal_modes) else "zonal"
        return [f"perturbation.{key} is 0, so the weights and the potential will stay 0."]

    @classmethod
    def scope_of(cls, written: dict[str, Tree], folder: Path) -> Scope:
        return Scope(cls.constants_of(written), ("r",), folder=folder)

    @classmethod
    def fill(cls, written: dict[str, Tree]) -> dict[str, Tree]:
        filled = super().fill(written)
        linear = read_part(Flag(), filled["linear"], Scope({}, ()), "linear")
        sinks = {} if filled["sinks"] == "" else filled["sinks"]
        if isinstance(sinks, dict):
            usual = {"buffer_width": "0.1", "krook_rate": "0.02"}
            missing = [name for name in usual if sinks.get(name) is None]
            filled["sinks"] = sinks | {name: "0" if linear else usual[name] for name in missing}
        return filled

    def check(self, scope: Scope) -> None:
        if self.mesh.radii and self.mesh.radii[1] == "wall" and self.equilibrium.kind != "geqdsk":
            message = f"a {self.equilibrium.kind} equilibrium has no wall; give a radius"
            raise Problem(message, "mesh", "radii", 1)
        if self.perturbation.zonal.constant != 0 and 0 not in self.fields.toroidal_modes:
            raise Problem("needs the mode 0 among fields.toroidal_modes", "perturbation", "zonal")
