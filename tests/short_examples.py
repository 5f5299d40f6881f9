"""Every deck of inputs/, cut down to a second or two."""

from motes.deck.load import load_deck
from motes.deck.source import read_source

from support import ROOT

EXAMPLES = {path.stem: path for path in sorted((ROOT / "inputs").glob("*.yaml"))}

# The others keep their size, and only end early.
_STEPS = "time.steps=4"
_CHANGES = {
    "cyclone": [_STEPS, "markers.count=2048", "mesh.radii=[0.46, 0.54]"],
    "diode": ["time.steps=200"],
    "free_floating_planets": [_STEPS, "bodies.stars.count=128", "bodies.planets.count=128"],
    "landau": ["species.electrons.per_cell=256"],
    "plummer": [_STEPS, "bodies.stars.count=256"],
    "pythagorean": ["time.end=2"],
    "thermal_plasma": [_STEPS, "constants.cells=8"],
    "two_stream": [],
    "weibel": [_STEPS, "grid.cells=[32, 32]"],
}


def cut_short(deck):
    return load_deck(deck, [_STEPS]).to_yaml()


def shortened(name):
    return load_deck(read_source(EXAMPLES[name]), _CHANGES.get(name, [_STEPS])).to_yaml()
