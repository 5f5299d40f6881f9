"""The unit of each column that a run writes. A name ends with its quantity, whatever its species."""

import re
from collections.abc import Mapping

from motes.deck.diagnostics import COMPONENTS
from motes.deck.errors import InputError
from motes.deck.gravity import GravityDeck
from motes.deck.gyrokinetic import GyrokineticDeck
from motes.deck.load import AnyDeck
from motes.postprocess.field import component_unit
from motes.postprocess.scales import per_absent_length

_WALL = "(_[xyz]_(lower|upper))?"
_TOKAMAK = {
    r"step|id|lost_markers|weight_variance": "",
    r"time": "R0/v_t",
    r"R|Z": "rho",
    r"phi|phase_n\d+": "rad",
    r"field_energy(_n\d+)?|.*_work": "n0 T0 rho³",
    r"power": "n0 T0 rho³ v_t/R0",
    r"heat_flux": "n0 T0 v_t rho*²",
    r"heat_diffusivity": "rho² v_t/a",
    r"zonal_flow|v_parallel": "v_t",
    r"mu": "T0/B0",
    r"volume": "rho³ v_t³",
    r"weight(_(re|im)_n\d+)?": "n0 rho³",
}


def column_unit(deck: AnyDeck, name: str) -> str:
    if isinstance(deck, GyrokineticDeck):
        units = _TOKAMAK
    elif isinstance(deck, GravityDeck):
        units = _of_bodies(deck.unit_system.labels)
    else:
        units = _of_plasma(len(deck.grid.cells))
    for pattern, unit in units.items():
        if re.fullmatch(pattern, name):
            return unit
    raise InputError(f"A run of the {deck.model} model has no column {name!r}.")


def _of_plasma(dimension: int) -> dict[str, str]:
    return {
        rf"step|id|gauss_error|energy_error|.*_count{_WALL}": "",
        r"time": "s",
        r"[xyz]": "m",
        r"p[xyz]": "kg m/s",
        r"weight": per_absent_length("1", dimension),
        rf".*_(energy|work){_WALL}": per_absent_length("J", dimension),
        rf".*_charge{_WALL}": per_absent_length("C", dimension),
        **{name: component_unit(name) for name in COMPONENTS},
    }


def _of_bodies(labels: Mapping[str, str]) -> dict[str, str]:
    return {
        r"step|id|group|energy_error|largest_group|binaries|.*_(count|escaped)": "",
        r"time|time_step": labels["time"],
        r"(centre_)?[xyz]|distance|.*_radius(_\d+)?": labels["length"],
        r"v[xyz]|speed": labels["speed"],
        r"(.*_)?mass": labels["mass"],
        r".*_energy": labels["energy"],
        r"core_density": labels["mass"] and f"{labels['mass']}/{labels['length']}^3",
    }
