"""The loop as a batch script meets it: under mpirun, killed, or with nobody reading its output."""

import os
import pty
import re
import signal
import subprocess
import time
from contextlib import suppress

import psutil
import pytest

from support import MPIRUN


def test_a_signal_to_one_rank_stops_all_at_one_step_and_other_ranks_go_on(toy):
    done = toy.command(ranks=3, events="SIGUSR1:7:2", status=75)
    assert done.stdout == toy.log
    assert done.stdout.count("Stopped by SIGUSR1 at step 7") == 1
    assert "slowest rank" in done.stdout
    assert (toy.summary["status"], toy.summary["ranks"], toy.steps("checkpoints")) == ("stopped", 3, [5, 7])
    toy.command("resume", toy.path, ranks=2)
    assert toy.results() == toy.uninterrupted()


@pytest.mark.parametrize(("events", "rank", "traceback"), [("bad:8:1", 1, False), ("bug:8", 0, True)])
def test_an_error_on_some_ranks_stops_all_and_is_recorded_once(toy, events, rank, traceback):
    done = toy.command(ranks=2, events=events, status=1)
    for text in (done.stderr, toy.log):
        assert text.count("Error: the toy's [bold]") == 1
        assert f"on rank {rank} of 2 at step 7" in text
        assert ("Traceback" in text) == traceback
    assert (toy.summary["status"], toy.summary["step"], toy.steps("checkpoints")) == ("failed", 7, [5])


def own_errors(done):
    """Less what Open MPI's launcher says of a status above 0."""
    return re.sub(
        r"^-{70,}\nprterun detected.*?^-{70,}\n|^[^\n]*PMIX ERROR[^\n]*\n", "", done.stderr, flags=re.M | re.S
    )


def test_an_error_on_every_rank_needs_no_abort(toy):
    done = toy.command(ranks=2, events="nan:6:1", status=1)
    assert own_errors(done) == (
        "Error: the state is no longer finite: total_energy is nan.\nThe run failed at step 6.\n"
    )
    assert toy.summary["status"] == "failed"


def test_bad_input_found_as_the_model_starts_gives_one_message(toy):
    assert own_errors(toy.command(ranks=2, events="refuse:0", status=2)) == "Error: the toy's [bold]refuse\n"
    assert not toy.path.exists()


def test_memory_is_summed_over_the_ranks_of_a_node(toy, monkeypatch):
    monkeypatch.setenv("TOY_MEMORY", str(psutil.virtual_memory().total * 0.6))
    message = toy.command(ranks=2, status=2).stderr
    assert message.count("toy.yaml") == 1
    for text in ("grid.cells", "2 ranks", "is available", "more nodes"):
        assert text in message
    assert not toy.path.exists()


def test_a_killed_run_does_not_claim_its_earlier_status(toy):
    toy.run()
    toy.command("resume", toy.path, "--set", "time.steps=14", events="SIGKILL:13", status=-9)
    assert toy.summary["status"] == "running"
    toy.resume()
    assert toy.results() == toy.uninterrupted("time.steps=14")


def test_continue_starts_afresh_a_run_killed_before_its_first_checkpoint(toy):
    toy.command(events="SIGKILL:5", status=-9)
    toy.go_on()
    assert toy.results() == toy.uninterrupted()


def test_a_second_interrupt_ends_a_long_kernel(toy):
    toy.expect("kernel:7")
    with subprocess.Popen(toy.words(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as run:
        try:
            for awaited in ("in the kernel", "A second Ctrl-C aborts"):
                assert any(awaited in line for line in run.stdout)
                time.sleep(0.3)
                run.send_signal(signal.SIGINT)
            assert run.wait(60) == 1
            assert "interrupted within a step" in run.stdout.read()
        finally:
            run.kill()
    toy.resume()
    assert toy.results() == toy.uninterrupted()


def test_a_closed_pipe_does_not_lose_the_run(toy):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer) as pipe:
        done = subprocess.run(toy.words(), stdout=pipe, stderr=subprocess.PIPE, timeout=600, check=False)
    assert (done.returncode, done.stderr) == (0, b"")
    assert "Finished at step 10" in toy.log


def shown_on_a_terminal(words):
    screen, device = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=device, env=environment) as process:
        os.close(device)
        shown = b""
        with suppress(OSError):
            while more := os.read(screen, 4096):
                shown += more
    os.close(screen)
    assert process.returncode == 0
    return shown.decode()


@pytest.mark.parametrize("launcher", [[], [MPIRUN, "-n", "2"]], ids=["alone", "mpirun"])
def test_a_terminal_gets_a_bar_and_the_log_does_not(toy, launcher):
    shown = shown_on_a_terminal([*launcher, *toy.words()])
    assert "━" in shown
    assert "left" in shown
    assert not set("━\x1b") & set(toy.log)


def test_output_that_a_rank_pipes_elsewhere_gets_no_bar(toy):
    shown = shown_on_a_terminal([MPIRUN, "-n", "1", "sh", "-c", '"$@" | cat', "sh", *toy.words()])
    assert "Finished" in shown
    assert "\x1b" not in shown
