import json
import runpy
import sys
from pathlib import Path
from time import perf_counter

import pytest

import motes

from support import launch

TOY = Path(__file__).with_name("toy.py")

DECK = """\
model: electromagnetic
grid: {cells: [12], size: [24]}
time: {steps: 10, dt: 1e-9}
species:
  electrons: {particle: electron, density: 1 m^-3, per_cell: 1}
background: matching
output:
  history: {every: 3}
  snapshots: {every: 4}
  checkpoints: {every: 5}
"""


class Bench:
    """A deck and a run directory for the toy model, and ways to run it and see what it left."""

    def __init__(self, folder, monkeypatch):
        self.deck, self.path = folder / "toy.yaml", folder / "run"
        self.deck.write_text(DECK)
        self._monkeypatch = monkeypatch

    def expect(self, events):
        self._monkeypatch.setenv("TOY", events)

    def run(self, *overrides, events="", **options):
        self.expect(events)
        return motes.run(self.deck, self.path, overrides=overrides, **options)

    def resume(self, *overrides, events="", **options):
        self.expect(events)
        return motes.resume(self.path, overrides=overrides, **options)

    def stop_at(self, step, *overrides):
        with pytest.warns(UserWarning, match="stopped early by SIGUSR1"):
            return self.run(*overrides, events=f"SIGUSR1:{step}")

    def fail_at(self, step, *overrides):
        with pytest.raises(RuntimeError, match="the toy's"):
            self.run(*overrides, events=f"bad:{step}")

    def go_on(self, *overrides, events=""):
        from motes.solver.job import Options
        from motes.solver.runs import continue_run
        from motes.solver.signals import StopSignals

        self.expect(events)
        options = Options("auto", None, None, perf_counter(), StopSignals())
        return continue_run(self.deck, self.path, overrides, options)

    def words(self, *arguments):
        return [sys.executable, "-P", TOY, *(arguments or ("run", self.deck, "-o", self.path))]

    def command(self, *arguments, events="", status=0, ranks=1):
        """The command line, by default `run DECK -o DIR`."""
        done = launch(*self.words(*arguments), ranks=ranks, env={"TOY": events})
        assert done.returncode == status, done.stdout + done.stderr
        return done

    @property
    def summary(self):
        return json.loads((self.path / "summary.json").read_text())

    @property
    def log(self):
        return (self.path / "log.txt").read_text()

    @property
    def rows(self):
        return motes.open_run(self.path).history["step"].tolist()

    def steps(self, folder):
        return sorted(int(file.stem.removeprefix("step_")) for file in (self.path / folder).glob("*.h5"))

    def files(self):
        return {file: file.read_bytes() for file in self.path.rglob("*") if file.is_file()}

    def results(self):
        run = motes.open_run(self.path)
        fields = {step: run.field("Ex", step).values.tolist() for step in run.steps}
        return (self.path / "history.csv").read_text(), fields

    def uninterrupted(self, *overrides):
        other = Bench(self.deck.parent, self._monkeypatch)
        other.path = self.path.with_name("uninterrupted")
        other.run(*overrides)
        return other.results()


@pytest.fixture
def toy(tmp_path, monkeypatch):
    runpy.run_path(str(TOY))["install"](monkeypatch.setattr)
    bench = Bench(tmp_path, monkeypatch)
    monkeypatch.setenv("TOY_RUN", str(bench.path))
    return bench
