"""Schedules, stopping and failing, in one process."""

import os
import signal
import threading

import pytest

import motes
from motes.solver.model import SimulationError
from motes.solver.signals import STOP_SIGNALS
from motes.solver.walltime import Budget


def test_output_follows_its_schedules_and_includes_both_ends(toy):
    run = toy.run()
    assert toy.rows == [0, 3, 6, 9, 10]
    assert run.history["time"].tolist() == [step * 1e-9 for step in toy.rows]
    assert run.history["total_energy"].tolist() == [66 + 6 * step * (step + 1) for step in toy.rows]
    assert run.steps == [0, 4, 8, 10]
    assert toy.steps("checkpoints") == [5, 10]


def test_defaults_are_every_row_and_nothing_else(toy):
    toy.run("output=null")
    assert toy.rows == list(range(11))
    assert toy.steps("snapshots") == toy.steps("checkpoints") == []


def test_an_interval_fires_at_the_first_step_at_or_after_each_multiple(toy):
    toy.run("output.history={interval: 2.5e-9}")
    assert toy.rows == [0, 3, 5, 8, 10]


def test_a_wall_interval_writes_checkpoints(toy):
    toy.run("output.checkpoints={wall_interval: 0.2 s, keep: 20}", events="pause:3")
    assert {3, 10} <= set(toy.steps("checkpoints"))


def test_summary_and_log(toy, capsys):
    summary = toy.run(events="compile:0,compile:2,pause:3").summary
    expected = {
        "status": "finished",
        "step": 10,
        "time": 10 * 1e-9,
        "ranks": 1,
        "device": "cpu",
        "threads": 1,
    }
    assert (
        summary.items() >= (expected | {"version": motes.__version__, "particles": 12, "results": {}}).items()
    )
    assert set(summary["stages"]) == {"add", "history", "snapshots", "checkpoints"}
    assert summary["seconds"]["compile"] == pytest.approx(0.6)
    assert 0.3 <= sum(summary["stages"].values()) <= summary["seconds"]["loop"]
    assert toy.log == capsys.readouterr().out
    for text in (
        "[red]1 µm",
        "Warning: from the plan",
        "Warning: from the model",
        "a toy",
        "ns/particle/step",
    ):
        assert text in toy.log


@pytest.mark.parametrize("name", ["SIGUSR1", "SIGTERM", "SIGINT"])
def test_a_signal_stops_with_a_checkpoint_and_handlers_are_restored(toy, name):
    before = [signal.getsignal(number) for number in STOP_SIGNALS]
    with pytest.warns(UserWarning, match=name):
        summary = toy.run(events=f"{name}:7").summary
    assert (summary["status"], summary["step"], summary["stopped_by"]) == ("stopped", 7, name)
    assert toy.steps("checkpoints") == [5, 7]
    assert toy.rows == [0, 3, 6]
    assert [signal.getsignal(number) for number in STOP_SIGNALS] == before


def test_a_signal_during_set_up_is_not_lost(toy):
    assert toy.stop_at(0).summary["step"] == 0
    assert toy.steps("checkpoints") == [0]


@pytest.mark.parametrize("events", ["STOP:7,pause:7", "STOP:7,SIGTERM:7"])
@pytest.mark.parametrize("way", ["resume", "go_on"])
def test_a_stop_file_stops_one_launch_and_stays_until_the_next(toy, events, way):
    with pytest.warns(UserWarning, match="STOP"):
        summary = toy.run(events=events).summary
    assert (summary["step"], summary["stopped_by"], toy.steps("checkpoints")) == (7, "STOP", [5, 7])
    with pytest.raises(motes.InputError, match="seed"):
        getattr(toy, way)("seed=1")
    assert (toy.path / "STOP").exists()
    getattr(toy, way)()
    assert not (toy.path / "STOP").exists()
    assert toy.results() == toy.uninterrupted()


def test_a_stop_file_from_between_launches_is_obeyed(toy):
    toy.stop_at(4)
    for _ in range(2):
        (toy.path / "STOP").touch()
        later = (toy.path / "summary.json").stat().st_mtime + 1
        os.utime(toy.path / "STOP", (later, later))
        assert (toy.go_on(), toy.summary["step"]) == ("STOP", 4)


def test_a_stop_file_that_came_too_late_does_not_stop_another_run(toy):
    assert toy.run(events="STOP:10").summary["status"] == "finished"
    assert toy.run(overwrite=True).summary["status"] == "finished"


def test_a_signal_in_the_last_step_does_not_undo_the_finish(toy):
    assert toy.run(events="SIGTERM:10").summary["status"] == "finished"


def test_a_second_interrupt_aborts(toy):
    with pytest.raises(KeyboardInterrupt):
        toy.run(events="SIGINT:7,pause:7,SIGINT:7")
    assert toy.summary["status"] == "failed"
    assert toy.steps("checkpoints") == [5]


def test_a_run_works_outside_the_main_thread(toy):
    thread = threading.Thread(target=toy.run)
    thread.start()
    thread.join()
    assert toy.summary["status"] == "finished"


def test_every_launch_takes_a_step_however_short_its_walltime(toy):
    with pytest.warns(UserWarning, match="walltime"):
        assert toy.run(walltime=1e-6).summary["step"] == 1
    with pytest.warns(UserWarning, match="walltime"):
        assert toy.resume(walltime="0.001 s").summary["step"] == 2
    assert toy.resume(walltime="1 h").summary["status"] == "finished"


@pytest.mark.parametrize("walltime", [0, -1, float("nan"), "soon", "3 m/s"])
def test_a_bad_walltime_is_refused(toy, walltime):
    with pytest.raises(motes.InputError, match="walltime"):
        toy.run(walltime=walltime)
    assert not toy.path.exists()


def test_the_budget_keeps_time_for_the_longest_step_and_the_checkpoint():
    budget = Budget(1000, checkpoint_bytes=2e9, nodes=1)
    assert not budget.is_spent(950)
    assert budget.is_spent(980)
    budget.note_checkpoint(1)
    assert not budget.is_spent(980)
    budget.note_step(30)
    budget.note_step(1)
    assert budget.is_spent(960)


def test_a_row_that_is_not_finite_fails_the_run_and_leaves_the_last_good_checkpoint(toy):
    with pytest.raises(SimulationError, match="total_energy is nan"):
        toy.run(events="nan:7")
    assert (toy.summary["status"], toy.summary["step"]) == ("failed", 9)
    assert "total_energy is nan" in toy.log
    assert "at step 9" in toy.log
    assert toy.rows == [0, 3, 6]
    assert toy.steps("checkpoints") == [5]
