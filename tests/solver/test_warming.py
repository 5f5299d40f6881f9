"""`motes warm` compiles what the run will need, and leaves nothing else."""

import json
import sys

import pytest

from motes.deck.load import load_deck
from motes.deck.source import read_source
from motes.solver.assembly import make_plan
from motes.solver.warming import miniature

from support import ROOT, launch, motes_command

# Notes the key of all code that a command asks the cache for.
NOTING = """
import atexit, json, os, sys
from pathlib import Path
from motes import cli
from motes.backend import cache
asked, remembered = set(), cache.remembered
cache.remembered = lambda label, key, build: asked.add(f"{label} {key}") or remembered(label, key, build)
atexit.register(lambda: Path(f"{sys.argv[1]}-{os.getpid()}.json").write_text(json.dumps(list(asked))))
cli.main()
"""


def example(name, overrides=()):
    return load_deck(read_source(ROOT / "inputs" / f"{name}.yaml"), overrides)


@pytest.mark.parametrize("name", ["weibel", "landau", "wakefield", "free_floating_planets"])
def test_a_miniature_is_a_small_valid_deck(name):
    assert make_plan(example(name, miniature(example(name))), 2).checkpoint_bytes < 2e6


def test_a_miniature_keeps_the_step_and_the_method_of_forces():
    assert example("weibel", miniature(example("weibel"))).dt == example("weibel").dt
    assert "gravity.forces=tree" in miniature(example("plummer", ["bodies.stars.count=1e6"]))
    assert not any("stars" in each or "forces" in each for each in miniature(example("plummer")))


def test_a_cache_that_cannot_be_written_is_refused(tmp_path):
    (tmp_path / "file").touch()
    env = {"MOTES_CACHE_DIR": str(tmp_path / "file" / "cache")}
    assert "MOTES_CACHE_DIR" in motes_command("warm", ROOT / "inputs/weibel.yaml", env=env, status=2).stderr


@pytest.mark.validation
@pytest.mark.parametrize("name", ["weibel", "wakefield", "sheath", "cyclone", "plummer"])
def test_the_first_steps_of_a_run_find_their_kernels(name, tmp_path):
    def asked(command, *more):
        words = (sys.executable, "-c", NOTING, command, ROOT / "inputs" / f"{name}.yaml", *more)
        done = launch(*words, ranks=2, cwd=tmp_path, env={"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"})
        assert done.returncode == 0, done.stdout + done.stderr
        return {key for file in tmp_path.glob(f"{command}-*.json") for key in json.loads(file.read_text())}

    warmed = asked("warm")
    assert {file.suffix for file in tmp_path.iterdir()} == {".json"}
    needed = asked("run", "--set", "time.steps=3", "--set", "output.checkpoints.every=1")
    assert needed and not [key.partition(" ")[0] for key in needed - warmed]
