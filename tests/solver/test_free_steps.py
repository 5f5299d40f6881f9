"""The run loop with a model that chooses its own steps, and the files that bodies get."""

import itertools
import re
import runpy
import sys
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import motes
from motes import actions
from motes.solver.clock import FreeClock
from motes.solver.end import EndTime

from support import launch

TOY = Path(__file__).with_name("toy_bodies.py")
SPEED = 1.0227121650537077  # km/s in pc/Myr
DECK = """\
model: gravity
units: astro
bodies:
  stars:
    table: [[2, 0, 0, 0, 0, 0, 0], [3, 1, 0, 0, 8, 0, 0]]
  comets:
    table: [[0, 0, 1, 0, 0, 3, 0], [0, 0, 0, 1, 0.5, 0, 0]]
time: {end: 1}
output:
  history: {interval: 0.1}
  snapshots: {interval: 0.25}
  checkpoints: {every: 3}
"""
CROWD = "bodies.stars.table=" + str([[1, index / 100, 0, 0, 0, 0, 0] for index in range(19)])


@pytest.fixture
def deck(tmp_path, monkeypatch):
    runpy.run_path(str(TOY))["install"](monkeypatch.setattr)
    monkeypatch.chdir(tmp_path)
    Path("deck.yaml").write_text(DECK)
    return "deck.yaml"


def outcome(directory):
    run = motes.open_run(directory)
    bodies = [
        {key: each.tolist() for key, each in run.particles("comets", step).items()} for step in run.steps
    ]
    tables = [Path(directory, f"{name}.csv").read_text() for name in ("history", "escapers", "orbits")]
    return run.steps, run.times, bodies, tables


@pytest.mark.parametrize(
    "intervals", [("1/10", "1/4"), ("1/10", "3/10"), ("1/3", "1/7"), ("7/1000", "7/100")]
)
def test_stops_agree_with_exact_arithmetic(intervals):
    intervals, end = [Fraction(each) for each in intervals], Fraction(21, 10)
    expected = sorted({each * count for each in intervals for count in range(1, end // each + 1)} | {end})
    clock, stops = FreeClock([float(each) for each in intervals], EndTime(2.1, "")), [0.0]
    while stops[-1] < 2.1 and len(stops) < 1000:
        stops.append(clock.until(stops[-1]))
    assert stops[1:] == pytest.approx([float(each) for each in expected], rel=1e-15)


def test_output_times_are_hit_exactly(deck):
    run = motes.run(deck, "run")
    assert run.history["time"].tolist() == [tenths / 10 for tenths in range(11)]
    assert run.times == [0, 0.25, 0.5, 0.75, 1]
    assert (run.summary["time"], run.summary["step"]) == (1, run.steps[-1])
    assert "t = 0 to 1 Myr" in Path("run/log.txt").read_text()


def test_a_run_may_end_at_a_step_and_write_by_steps(deck):
    run = motes.run(deck, "run", overrides=["time.steps=5", "output={snapshots: {every: 2}}"])
    assert (run.history["step"].tolist(), run.steps) == ([0, 1, 2, 3, 4, 5], [0, 2, 4, 5])
    assert run.times == pytest.approx([0, 0.14, 0.28, 0.35])


def test_bodies_escapers_and_orbits_are_in_the_units_of_the_deck(deck):
    run = motes.run(deck, "run")
    stars = run.particles("stars")
    assert (run.species, stars["id"].tolist()) == (["comets", "stars"], [0, 1])
    np.testing.assert_allclose(
        [stars[key] for key in ("mass", "x", "vx")], [[2, 3], [0, 1 + 8 * SPEED], [0, 8]]
    )
    escapers, orbits = run.escapers, run.orbits
    assert (escapers["id"].tolist(), escapers["group"].tolist()) == ([1, 2], ["stars", "comets"])
    np.testing.assert_allclose(
        [escapers[key] for key in ("time", "mass", "speed")], [[0.25, 0.67], [3, 0], [8, 3]]
    )
    assert list(zip(orbits["time"], orbits["id"], strict=True)) == list(
        itertools.product(run.history["time"], range(4))
    )
    np.testing.assert_allclose(orbits["y"][orbits["id"] == 2], 1 + 3 * SPEED * run.history["time"])
    assert Path("run/log.txt").read_text().count("has left") == 2


def test_many_bodies_have_no_orbits_even_after_a_resume(deck):
    assert motes.run(deck, "run", overrides=[CROWD]).orbits == {}
    assert motes.resume("run", overrides=["time.end=2"]).orbits == {}


@pytest.mark.parametrize("step", [2, 5, 7, 15])
def test_a_stopped_run_ends_as_an_uninterrupted_one(deck, monkeypatch, step):
    motes.run(deck, "whole")
    with monkeypatch.context() as patch, pytest.warns(UserWarning, match="stopped early"):
        patch.setenv("TOY_STOP", str(step))
        assert motes.run(deck, "run").summary["step"] == step
    motes.resume("run")
    assert outcome("run") == outcome("whole")
    log = Path("run/log.txt").read_text()
    assert "lacks rows" not in log and re.search(f"planned from +step {step}", log)


def test_output_beyond_the_checkpoint_is_made_again_and_not_twice(deck):
    motes.run(deck, "run", overrides=["output.checkpoints={every: 3, keep: 100, at_end: false}"])
    expected = outcome("run")
    actions.export(Path("run"), "gadget")
    for path in set(Path("run/checkpoints").iterdir()) - {Path("run/checkpoints/step_6.h5")}:
        path.unlink()
    Path("run/summary.json").unlink()
    motes.resume("run")
    assert outcome("run") == expected
    assert sorted(path.name for path in Path("run/gadget").iterdir()) == ["step_0.hdf5", "step_5.hdf5"]


def test_an_extended_run_is_as_a_longer_one_and_cannot_be_shortened(deck):
    motes.run(deck, "whole")
    motes.run(deck, "run", overrides=["time.end=0.3"])
    motes.resume("run", overrides=["time.end=1"])
    assert outcome("run") == outcome("whole")
    with pytest.raises(motes.InputError, match=r"end at t = 0\.5 Myr, but run finished at t = 1 Myr"):
        motes.resume("run", overrides=["time.end=0.5"])
    motes.resume("run")
    assert Path("run/summary.json").exists() and outcome("run") == outcome("whole")


def test_lost_tables_are_reported(deck):
    motes.run(deck, "run")
    Path("run/escapers.csv").unlink()
    Path("run/history.csv").write_text("".join(Path("run/history.csv").read_text().splitlines(True)[:4]))
    motes.resume("run", overrides=["time.end=2"])
    log = Path("run/log.txt").read_text()
    assert "escapers.csv is missing" in log and "history.csv lacks rows" in log


def test_a_users_file_with_the_name_of_a_table_is_kept(deck):
    motes.run(deck, "run", overrides=[CROWD])
    Path("run/orbits.csv").write_text("my own\n")
    assert len(motes.run(deck, "run", overwrite=True).orbits["id"]) == 44
    assert Path("run/orbits.original.csv").read_text() == "my own\n"
    assert not Path("run/escapers.original.csv").exists()


def test_ranks_write_what_one_process_does(deck):
    motes.run(deck, "alone")
    done = launch(sys.executable, "-P", TOY, "run", deck, "-o", "run", ranks=3)
    assert done.returncode == 0, done.stderr
    assert outcome("run") == outcome("alone")


def test_a_step_beyond_its_limit_is_a_failure(deck):
    simulation = motes.Simulation(deck)
    simulation._model.advance = lambda step, until: setattr(simulation._model, "time", 2 * until)
    with pytest.raises(RuntimeError, match=r"had to end by 0\.5 ended at 1\.0"):
        simulation.advance_to(0.5)


def test_a_simulation_advances_to_a_time(deck):
    simulation = motes.Simulation(deck)
    assert simulation.dt == 0
    simulation.step(2)
    with pytest.warns(UserWarning, match="body 1 has left"):
        simulation.advance_to(0.3)
    assert (simulation.steps_taken, simulation.time, simulation.dt) == (5, 0.3, pytest.approx(0.02))
    np.testing.assert_allclose(simulation.particles("comets")["y"], [1 + 0.9 * SPEED, 0])
    for time in (0.2, np.nan, np.inf):
        with pytest.raises(motes.InputError, match="Cannot advance"):
            simulation.advance_to(time)
    with pytest.raises(motes.InputError, match="no fields"):
        simulation.field("Ex")


def test_check_counts_timed_output_and_gives_a_rate_for_the_rest(deck, capsys):
    actions.check(Path(deck), [], 1)
    assert "5 snapshots of 1 kB" in (timed := capsys.readouterr().out) and "for every" not in timed
    actions.check(Path(deck), ["output.history.every=2"], 1)
    assert "400 kB for every 1,000 steps" in capsys.readouterr().out
