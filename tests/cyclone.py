"""Gyrokinetic decks for tests."""

import numpy as np
import yaml

from support import ROOT, simulate


def cyclone(**changes):
    """The shipped deck. A change to a section replaces only the keys that it names, and None removes one."""
    deck = yaml.safe_load((ROOT / "inputs" / "cyclone.yaml").read_text())
    del deck["output"]
    return changed(deck, **changes)


def changed(deck, **changes):
    for name, change in changes.items():
        if isinstance(change, dict):
            merged = deck.get(name, {}) | change
            change = {key: value for key, value in merged.items() if value is not None}
        deck = deck | {name: change}
    return deck


def small(**changes):
    """A machine of 60 gyroradii, whose steps take a millisecond."""
    deck = cyclone(
        equilibrium={"rho_star": 1 / 60, "curl_b_drift": True},
        mesh={"radii": [0.2, 0.8]},
        fields={"toroidal_modes": [6]},
        markers={"count": 2001},
        time={"steps": 6},
    )
    return changed(deck, **changes)


def turbulent(**changes):
    """With every term of a nonlinear run large enough to matter within a few steps."""
    deck = small(
        linear=False,
        fields={"toroidal_modes": [0, 3, 6]},
        perturbation={"amplitude": 0.1, "zonal": "0.003 * sin(20 * r)"},
        sinks={"krook_rate": 0.3},
    )
    return changed(deck, **changes)


def from_file(path, rho_star, **more):
    """The `equilibrium` of a G-EQDSK file, as a change to a circular one."""
    circular = dict.fromkeys(["inverse_aspect_ratio", "safety_factor"])
    return circular | {"kind": "geqdsk", "file": str(path), "rho_star": rho_star} | more


def markers_of(source):
    found = source.particles("ions")
    return {name: column[np.argsort(found["id"])] for name, column in found.items()}


def finished(deck, device="cpu"):
    """A simulation at the deck's last step."""
    return simulate(deck, device, deck["time"]["steps"], threads=2)


def leading_mode(deck):
    (mode,) = finished(deck)._model.results()["modes"]
    return mode
