"""A small run of each model that writes every kind of file, and a way to compare all that two have left."""

import json
import warnings
from pathlib import Path
from time import perf_counter

import h5py
import numpy as np
import yaml

from motes.solver.job import Options
from motes.solver.runs import continue_run
from motes.solver.signals import StopSignals

from cyclone import changed, small
from stars import gravity, sphere
from support import ROOT, stormy

KEPT = ROOT / "tests" / "faults" / "kept"
STEPS = 8
SCHEDULES = {"snapshots": {"every": 3}, "checkpoints": {"every": 2}}


def _diagnostics(at, field):
    return {
        "probes": {"point": {"at": at, "fields": [field]}},
        "slices": {"all": {"at": {}, "fields": [field], "every": 2}},
        "histograms": {"places": {"species": "electrons", "axes": {"x": {"bins": 7}}}},
        "tracks": {"some": {"species": "ions", "ids": [30, 2, 17], "every": 3}},
    }


def _sheath():
    deck = yaml.safe_load((ROOT / "inputs" / "sheath.yaml").read_text())
    species = {name: each | {"per_cell": 4} for name, each in deck["species"].items()}
    return changed(deck, grid={"cells": [48]}, species=species)


def _cluster(count):
    """Bodies keep crossing the escapers' radius, so that their file grows as the run goes."""
    groups = {"stars": sphere(count), "planets": {"like": "stars", "count": count // 2, "mass": 0}}
    return gravity(groups, escapers={"radius": 1})


def _deck(physics, time=(), **output):
    return physics | {"time": {"steps": STEPS, **dict(time)}, "output": SCHEDULES | output}


DECKS = {
    "electromagnetic": _deck(stormy((20, 18)), **_diagnostics([0, "2 * skin"], "Bz")),
    "electrostatic": _deck(_sheath(), {"dt": "0.1 / wp"}, **_diagnostics(["debye"], "Ex")),
    "gyrokinetic": _deck(small(markers={"count": 301}), {"dt": 0.1}),
    "cluster": _deck(_cluster(100), history={"interval": 0.02}),
    "few_bodies": _deck(_cluster(8), history={"interval": 0.2}),
}


def go_on(deck, folder, *overrides):
    """`motes run --continue`, in this process."""
    with warnings.catch_warnings(action="ignore"):
        options = Options("cpu", 1, None, perf_counter(), StopSignals())
        return continue_run(deck, Path(folder), overrides, options)


def written(deck, path):
    path.write_text(yaml.safe_dump(deck, sort_keys=False))
    return path


def _datasets(path):
    found = {}

    def note(name, item):
        if isinstance(item, h5py.Dataset):
            found[name] = np.asarray(item).tobytes()

    with h5py.File(path) as file:
        file.visititems(note)
    return found


def outcome(folder):
    """Every file, a stray one too, but for those that tell of the interruptions themselves."""
    found = {}
    for path in sorted(Path(folder).rglob("*")):
        name = str(path.relative_to(folder))
        if name == "summary.json":
            summary = json.loads(path.read_text())
            found[name] = [summary[key] for key in ("status", "step", "time", "particles", "results")]
        elif path.is_file() and name not in ("log.txt", "STOP") and path.suffix != ".damaged":
            found[name] = _datasets(path) if path.suffix == ".h5" else path.read_bytes()
    return found


def assert_same(found, expected, label=""):
    """To the bit. A kill between a checkpoint and the removal of the oldest may leave one more."""
    spare = [name for name in found if name.startswith("checkpoints/step_") and name not in expected]
    assert len(spare) <= 1, label
    assert [name for name in found if name not in spare] == list(expected), label
    assert [name for name in expected if found[name] != expected[name]] == [], label
