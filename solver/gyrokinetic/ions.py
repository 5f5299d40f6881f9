"""One rank's markers and the field, with the kernels bound to them."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from motes.comm.rows import even_share
from motes.mesh.tokamak.quasineutrality import FieldSettings, FieldSolver
from motes.mesh.tokamak.space import Space
from motes.particles.gyro.kernels import Kernels, LaneKernels, Scene
from motes.particles.gyro.magnetic import Magnet
from motes.particles.gyro.markers import Markers, weight_names
from motes.particles.gyro.motion import Background
from motes.particles.gyro.ring import Plane
from motes.particles.gyro.sinks import Damping, Sinks
from motes.particles.gyro.sorting import Sorter
from motes.particles.gyro.stage import Scheme
from motes.solver.gyrokinetic.scales import radial_extent

if TYPE_CHECKING:
    from motes.backend.device import Device
    from motes.comm.communicator import Communicator
    from motes.deck.gyrokinetic import GyrokineticDeck
    from motes.solver.gyrokinetic.geometry import Geometry

_WIDEST_RING = 20  # gyroradii: from further beyond the mesh no marker feels the field
_LONGEST_RETURN = 200  # R0 / v_t: a slower marker is put back only so far along its orbit


def field_settings(deck: GyrokineticDeck) -> FieldSettings:
    fields = deck.fields
    pade = fields.polarisation == "pade"
    return FieldSettings(fields.toroidal_modes, pade, fields.filter_width, fields.radial_spacing)


class Ions:
    def __init__(
        self, deck: GyrokineticDeck, geometry: Geometry, ranks: Communicator, device: Device
    ) -> None:
        equilibrium, modes = geometry.equilibrium, deck.fields.toroidal_modes
        tuned = deck.numerics.kernel == "tuned"
        self.rows = even_share(deck.markers.count, ranks.rank, ranks.size)
        self.markers = Markers(
            device, len(self.rows), weight_names(modes, deck.linear), deck.markers.ring_points
        )
        self.markers.fill_idle_slots(*equilibrium.axis)
        self.space = Space(geometry.triangles, deck.mesh.order)
        self.field = FieldSolver(
            ranks, device, self.space, equilibrium, geometry.profiles, field_settings(deck), tuned=tuned
        )
        outermost = equilibrium.label_of(geometry.radii[1] + _WIDEST_RING / equilibrium.minor_radius)
        scene = Scene(
            Scheme(deck.mesh.order, int(deck.linear)),
            Magnet.of(equilibrium, deck.equilibrium.curl_b_drift, device.upload),
            Plane.of(geometry.index, deck.markers.ring_points, modes, device.upload),
            Background.of(equilibrium, geometry.profiles, float(outermost), device.upload),
            self.field.charge,
            self.field.potential,
        )
        if tuned and not device.is_gpu:
            self.kernels: Kernels = LaneKernels(self.markers, scene, geometry.triangles, self.field.spans)
        else:
            self.kernels = Kernels(self.markers, scene)
        self.deposit_state, self.deposit_stage = map(
            self.kernels.deposit, (self.markers.state, self.markers.stage)
        )
        dt, reach = float(deck.dt * equilibrium.major_radius), float(equilibrium.reach)
        self.pushes = self.kernels.runge_kutta(dt, reach)
        self.return_lost = self.kernels.return_lost(dt, reach, math.ceil(_LONGEST_RETURN / deck.dt))
        damping = _damping(deck, geometry)
        self.sinks = (
            Sinks(ranks, self.markers, equilibrium, damping) if damping.buffer or damping.krook else None
        )
        self.sorter = Sorter(self.markers, geometry.triangles, equilibrium, radial_extent(geometry))


def _damping(deck: GyrokineticDeck, geometry: Geometry) -> Damping:
    sinks, modes = deck.sinks, deck.fields.toroidal_modes
    zonal = (2 * modes.index(0) if 0 in modes else -1) if deck.linear else 0
    buffer = sinks.buffer_rate if sinks.buffer_width else 0.0
    rates = buffer * deck.dt, sinks.krook_rate * deck.dt
    return Damping(geometry.radii, sinks.buffer_width, *rates, deck.fields.radial_spacing, zonal)
