"""The generic script under a real Slurm, which with_slurm.sh starts: `make test-slurm`."""

import json
import os
import re
import signal
import time
from pathlib import Path

import numpy as np
import psutil
import pytest

import motes
from motes.jobscripts.site import load_site, shipped_sites

from support import BIN, ROOT, launch, motes_command

pytestmark = pytest.mark.slurm

ENDLESS = 10**8
OUTPUT = ("--set", "output.checkpoints.wall_interval=0.3 s", "--set", "output.snapshots.every=100000")


@pytest.fixture(autouse=True)
def own_slurm(monkeypatch):
    assert "MOTES_TEST_SLURM" in os.environ, "These tests submit only to the Slurm of `make test-slurm`."
    monkeypatch.setenv("MPIR_CVAR_ENABLE_HEAVY_YIELD", "1")  # the daemons share the ranks' cores
    yield
    slurm("scancel", "--user=root")
    until(lambda: not slurm("squeue", "--noheader"))


def slurm(*command):
    done = launch(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (met := condition()):
        assert time.monotonic() < deadline, "".join(log.read_text() for log in Path().glob("*.out"))
        time.sleep(0.05)
    return met


def submit(deck, *options, site="slurm"):
    asked = ("--site", site, "--nodes", 1, "--account", "physics", "--walltime", "1 h", "-o", "a run")
    Path("job.sh").write_text(motes_command("job", deck, *asked, *options).stdout)
    return slurm("sbatch", "--parsable", "job.sh").strip()


def shown(job):
    return dict(re.findall(r"(\w+)=(\S+)", slurm("scontrol", "show", "job", job)))


def until_state(job, *states):
    def reached():
        time.sleep(0.3)
        return (now := shown(job))["JobState"] in states and now

    return until(reached)


def ended(job):
    now = until_state(job, "COMPLETED", "FAILED", "CANCELLED", "TIMEOUT")
    return now["JobState"], now["ExitCode"], int(now["Restarts"])


def summary():
    path = Path("a run/summary.json")
    return json.loads(path.read_text()) if path.exists() else {}


def log():
    return "".join(path.read_text() for path in Path().glob("motes-a-run-*.out"))


def until_stepping():
    until(lambda: (now := summary()).get("status") == "running" and now["step"] > now["first_step"])


def end_at(deck, step):
    """Each job reads the deck anew. So a run can last until it is stopped, on a machine of any speed."""
    deck.write_text(re.sub(r"steps: \d+", f"steps: {step}", deck.read_text()))


def has_been_warned(process):
    pending = re.search(r"ShdPnd:\s*(\w+)", Path(f"/proc/{process.pid}/status").read_text())[1]
    return int(pending, 16) >> (signal.SIGUSR1 - 1) & 1


def ranks_of(job):
    tasks = slurm("scontrol", "listpids", job).splitlines()[1:]
    found = [psutil.Process(int(line.split()[0])) for line in tasks]
    ranks = [each for each in found if each.cmdline()[1:5] == ["-P", "-m", "motes", "run"]]
    assert len(ranks) == 2
    return ranks


def bring_the_limit_near(job):
    """Slurm looks at the limits twice a minute, so the ranks are paused until its own signal reaches them."""
    ranks = ranks_of(job)
    for rank in ranks:
        rank.suspend()
    slurm("scontrol", "update", f"JobId={job}", "TimeLimit=5")
    until(lambda: all(map(has_been_warned, ranks)))
    for rank in ranks:
        rank.resume()


def test_a_job_is_signalled_requeues_and_ends_as_an_uninterrupted_run(deck):
    end_at(deck, ENDLESS)
    job, stops = submit(deck, *OUTPUT), [0]
    for restarts in (1, 2):
        until_stepping()
        bring_the_limit_near(job)
        assert until_state(job, "PENDING", "FAILED", "COMPLETED")["Restarts"] == str(restarts), log()
        assert (summary()["status"], summary()["stopped_by"]) == ("stopped", "SIGUSR1")
        assert summary()["first_step"] == stops[-1] < summary()["step"]
        stops.append(summary()["step"])
        end_at(deck, ENDLESS if restarts == 1 else stops[-1] + 50)
        # Slurm would hold a requeued job for two minutes. Its node refuses one that starts at once.
        slurm("scontrol", "update", f"JobId={job}", "TimeLimit=60", "StartTime=now+5")
    assert ended(job) == ("COMPLETED", "0:0", 2), log()
    assert summary().items() >= {"status": "finished", "ranks": 2, "first_step": stops[-1]}.items()
    assert log().count("The kernels of") == 1 and log().count("Stopped by SIGUSR1") == 2

    motes_command("run", deck, "-o", "whole", *OUTPUT, ranks=2)
    assert Path("a run/history.csv").read_text() == Path("whole/history.csv").read_text()
    chain, whole = motes.open_run("a run"), motes.open_run("whole")
    assert chain.steps == whole.steps == [0, stops[-1] + 50]
    np.testing.assert_equal(dict(chain.particles("electrons")), dict(whole.particles("electrons")))
    np.testing.assert_array_equal(chain.field("Ex").values, whole.field("Ex").values)


def test_a_job_that_loses_a_rank_ends_and_is_not_requeued(deck):
    end_at(deck, ENDLESS)
    job = submit(deck, *OUTPUT)
    until_stepping()
    ranks_of(job)[1].kill()
    assert ended(job)[::2] == ("FAILED", 0), log()
    assert "no further job" in log()


def test_a_stop_file_ends_the_chain_and_the_same_script_goes_on(deck):
    end_at(deck, ENDLESS)
    job = submit(deck, *OUTPUT)
    until_stepping()
    Path("a run/STOP").touch()
    assert ended(job) == ("FAILED", "75:0", 0), log()
    stop = summary()["step"]
    end_at(deck, stop + 10)
    assert ended(slurm("sbatch", "--parsable", "job.sh").strip()) == ("COMPLETED", "0:0", 0), log()
    assert summary().items() >= {"status": "finished", "first_step": stop}.items()


def test_a_cancelled_job_leaves_a_checkpoint_and_stays_cancelled(deck):
    end_at(deck, ENDLESS)
    job = submit(deck, *OUTPUT)
    until_stepping()
    slurm("scancel", job)
    assert ended(job)[::2] == ("CANCELLED", 0), log()
    assert (summary()["status"], summary().get("stopped_by")) == ("stopped", "SIGTERM"), log()


def test_the_doctor_under_srun(deck):
    report = slurm("srun", "--mpi=pmi2", "--ntasks=2", BIN / "motes", "doctor")
    assert "2 ranks on 1 node" in report and "Found 0 faults" in report
    alone = launch("srun", "--mpi=none", "--ntasks=2", BIN / "motes", "doctor")
    assert alone.returncode == 2 and "--mpi=pmi2" in alone.stderr


@pytest.mark.parametrize("name", [each for each in shipped_sites() if load_site(each).scheduler == "slurm"])
def test_sbatch_understands_every_script(name, tmp_path):
    """It cannot grant their nodes, but that is a later complaint. Alps adds options of its own."""
    script = tmp_path / "job.sh"
    text = (ROOT / "jobscripts" / f"{name}.sh").read_text()
    script.write_text(re.sub(r"#SBATCH --(uenv|view)=.*\n", "", text))
    complaint = launch("sbatch", "--test-only", script).stderr
    assert re.search("allocation failure|Invalid generic resource", complaint)
    script.write_text(script.read_text().replace("--requeue", "--requeu-x"))
    assert "unrecognized option" in launch("sbatch", "--test-only", script).stderr
