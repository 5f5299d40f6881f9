"""What differs between two decks that a resumed run may not change."""

import os
from collections.abc import Iterator
from pathlib import Path

from motes.deck.load import AnyDeck
from motes.deck.schema import Deck, Species
from motes.deck.section import Section

# A constant counts through the values that use it, and the tolerance only decides when to warn.
_FREE = ("constants", "time.steps", "time.end", "output", "numerics.kernel", "gravity.energy_tolerance")


def physics_changes(old: AnyDeck, new: AnyDeck) -> list[str]:
    """The dotted keys whose evaluated meaning differs, other than those that leave the physics alone.

    Of two ways to say a thing, such as `size` and `upper`, the result names the one that `new` uses.
    """
    if old.model != new.model:
        return ["model"]
    if not isinstance(old, Deck) or not isinstance(new, Deck):
        return list(_differences(old, new, ""))
    before, after = _physics(old), _physics(new)
    changed = [key for key in after if key in before and before[key] != after[key]]
    changed += _differences(old.grid.window, new.grid.window, "grid.window")
    changed += _differences(getattr(old, "lasers", None), getattr(new, "lasers", None), "lasers")
    spellings = _spellings(old, new)
    return list(dict.fromkeys(spellings.get(key, key) for key in changed))


def _differences(old: object, new: object, key: str) -> Iterator[str]:
    if key in _FREE:
        return
    if isinstance(old, Path) and isinstance(new, Path):
        old, new = os.path.realpath(old), os.path.realpath(new)
    before, after = _entries(old), _entries(new)
    if before is not None and after is not None and list(before) == list(after):
        for name in after:
            yield from _differences(before[name], after[name], f"{key}.{name}" if key else name)
    elif before is not None or old != new:  # Groups in another order differ too: they get other ids.
        yield key


def _entries(value: object) -> dict[str, object] | None:
    if isinstance(value, Section):
        return {field.alias or name: getattr(value, name) for name, field in type(value).model_fields.items()}
    return value if isinstance(value, dict) else None


def _physics(deck: Deck) -> dict[str, object]:
    values: dict[str, object] = {
        "model": deck.model,
        "seed": deck.seed,
        "grid.cells": deck.grid.cells,
        "grid.lower": deck.grid.lower,
        "grid.upper": deck.grid.upper,
        "grid.boundaries": deck.grid.walls,
        "grid.absorbing_cells": deck.grid.absorbing_cells,
        "time.dt": deck.dt,
        # Order counts: it keys the random numbers and orders the sums of currents.
        "species": list(deck.species),
        "background": deck.background,
    }
    values |= {f"numerics.{name}": value for name, value in deck.numerics if name != "kernel"}
    for name, species in deck.species.items():
        values |= {f"species.{name}.{key}": value for key, value in _species_physics(species).items()}
    for kind, fields in deck.fields:
        values |= {f"fields.{kind}.{name}": value for name, value in fields}
    return values


def _species_physics(species: Species) -> dict[str, object]:
    # Starting from all its keys, so that a new one counts as physics unless it is excused here.
    values = {
        name: value for name, value in species if name not in ("particle", "given_charge", "given_mass")
    }
    values["inject"] = species.inject and dict(species.inject)
    even = species.lattice is None or len(set(species.lattice)) == 1
    per_cell = species.per_cell_count if even else species.lattice
    return {"charge": species.charge, "mass": species.mass, **values, "per_cell": per_cell}


def _spellings(old: Deck, new: Deck) -> dict[str, str]:
    spellings: dict[str, str] = {}
    if new.grid.given_size:
        spellings |= {"grid.lower": "grid.size", "grid.upper": "grid.size"}
    if new.time.cfl not in (None, old.time.cfl):
        spellings["time.dt"] = "time.cfl"
    for name, species in new.species.items():
        if species.particle:
            spellings |= {f"species.{name}.{key}": f"species.{name}.particle" for key in ("charge", "mass")}
    return spellings
