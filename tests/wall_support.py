"""Small plasmas between walls."""

import numpy as np

from support import electrons, plasma

HOT = {"temperature": "0.3 * mc2"}
THERMAL = {"particles": "thermal", "temperature": "0.2 * mc2"}


def walled(cells, boundaries, model="electromagnetic", **sections):
    deck = plasma(cells, (0.2, 0.27, 0.16), (-1.3, 0.4, 7.0), model=model, **sections)
    deck["grid"]["boundaries"] = boundaries
    return deck


def busy(cells, model="electromagnetic", **numerics):
    """Every fate at every kind of wall, with corners between them, and a beam that varies along its wall."""
    other = "absorbing" if model == "electromagnetic" else "insulating"
    mixed = {"particles": {"ions": "reflect", "beam": "thermal"}, "temperature": "0.4 * mc2"}
    boundaries = [
        [{"kind": "conductor", **mixed}, other],
        [{"kind": other, **THERMAL}, "conductor"],
        [{"kind": "conductor", "particles": "reflect"}, {"kind": other, "particles": "reflect"}],
    ]
    across = " * (1 + sin(y / skin))" * (len(cells) > 1)
    inject = {
        "wall": "x_upper",
        "current_density": f"0.1 * q_e * n0 * c * (1 + wp * t){across}",
        "drift": ["-0.6 * c", "0.5 * c", "0.2 * c"],
        "per_step": 1.5,
    }
    species = {
        "electrons": electrons(**HOT, per_cell=3, inject=inject | {"wall": "x_lower", "drift": [0, 0, 0]}),
        "ions": {"charge": "2 * q_e", "mass": "3 * m_e", "density": "0.5 * n0", "per_cell": 2, **HOT},
        "beam": {"particle": "positron", "inject": inject, **HOT},
    }
    deck = walled(cells, boundaries[: len(cells)], model, species=species, numerics=numerics)
    # In the electrostatic model, a step in which the fastest cross several cells.
    deck["time"] |= {"dt": "0.45 / wp"} if model == "electrostatic" else {}
    return deck


def total(row, prefix):
    """Over the walls."""
    return sum(value for name, value in row.items() if name.startswith(prefix))


def imbalance(history):
    """The energy that no account explains, over the most that was ever stored."""
    stored = history["total_energy"]
    gained, lost = (
        sum(history[name] for name in names if name in history)
        for names in (("injected_energy", "electrode_work"), ("lost_energy", "lost_potential_energy"))
    )
    return np.abs(stored + lost - stored[0] - gained).max() / stored.max()
