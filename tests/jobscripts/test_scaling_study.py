"""The scaling study, with the real `motes job` and stand-ins for the scheduler."""

import json
import re
import shlex
from pathlib import Path

import pytest

from motes.deck.load import load_deck
from motes.deck.source import read_source

from support import BIN, ROOT, launch

STUDY = ROOT / "jobscripts/scaling/study.sh"


@pytest.fixture
def shell(tmp_path):
    (commands := tmp_path / "bin").mkdir()
    for name in ("sbatch", "qsub", "srun"):
        (commands / name).symlink_to(Path(__file__).with_name("stand_in.sh"))

    def run(*words, status=0, **variables):
        environment = {"PATH": f"{commands}:{BIN}:/usr/bin:/bin", "CALLS": str(tmp_path / "calls")}
        done = launch("bash", *words, env=environment | variables, cwd=tmp_path)
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


def deck_of(script):
    text = script.read_text()
    [path] = shlex.split(re.search(r"^deck=(.*)", text, re.M)[1])
    options = shlex.split(re.search(r"^options=\((.*)\)$", text, re.M)[1])
    return load_deck(read_source(Path(path)), [each[6:] for each in options if each.startswith("--set=")])


def test_the_largest_job_is_written_submitted_and_read(shell, tmp_path):
    shell(STUDY, "write", "a study", "--site", "slurm", CASES="32768:32", MODELS="electrostatic")
    script = tmp_path / "a study/electrostatic-32768-32.sh"
    lines = {"#SBATCH --nodes=256", "#SBATCH --ntasks-per-node=128", "export OMP_NUM_THREADS=1"}
    assert lines <= set(script.read_text().splitlines())
    assert (deck_of(script).model, tuple(deck_of(script).grid.cells)) == ("electrostatic", (1024,) * 3)
    done = launch(BIN / "shellcheck", STUDY, script)
    assert done.returncode == 0, done.stdout

    script.with_name("gyrokinetic-8-4.sh").write_text("#PBS -r y\n")
    shell(STUDY, "submit", "a study")
    assert (tmp_path / "calls").read_text() == f"sbatch\t{script.name}\nqsub\tgyrokinetic-8-4.sh\n"

    (run := script.with_suffix("")).mkdir()
    good = {"status": "finished", "ranks": 32768, "first_step": 0, "step": 160}
    for change, shown in (
        ({}, "| 9.0 | 50.00 |"),
        ({"status": "failed"}, "|  | failed |"),
        ({"ranks": 1}, "|  | ran on 1 rank(s) |"),
        ({"first_step": 7}, "|  | took several jobs |"),
    ):
        (run / "summary.json").write_text(json.dumps(good | change | {"seconds": {"setup": 9, "loop": 8}}))
        rows = shell(STUDY, "table", "a study").splitlines()[2:]
        assert rows == [f"| electrostatic | 32768 | 32 {shown}", "| gyrokinetic | 8 | 4 |  | not started |"]
    again = shell(STUDY, "write", "a study", status=2, CASES="32768:32", MODELS="electrostatic")
    assert "holds an earlier run" in again


@pytest.mark.parametrize(
    ("words", "variables", "message"),
    [
        ([], {}, "usage:"),
        (["write"], {}, "usage:"),
        (["submit", "."], {}, "holds no job"),
        (["table", "absent"], {}, "no folder absent"),
        (["write", "s"], {"CASES": "8"}, "a case is RANKS:SIDE"),
        (["write", "s"], {"CASES": "100:32"}, "not a cube"),
        (["write", "s"], {"CASES": "512:32", "RANKS_PER_NODE": "48"}, "do not fill nodes of 48"),
        (["write", "s"], {"RANKS_PER_NODE": "many"}, "must be a count"),
        (["write", "s"], {"MODELS": "gravity"}, "not 'gravity'"),
        (["write", "s", "--site", "nowhere"], {}, "nowhere"),
    ],
)
def test_bad_input_leaves_no_job(shell, tmp_path, words, variables, message):
    assert message in shell(STUDY, *words, status=2, **variables)
    assert not list(tmp_path.glob("s/*.sh"))


@pytest.mark.validation
def test_the_jobs_run(shell, tmp_path):
    """The real motes, on the one rank that the stand-in for srun starts."""
    shell(STUDY, "write", "s", "--site", "slurm", CASES="1:8", STEPS="4")
    for script in tmp_path.glob("s/*.sh"):
        # The stand-in looks for a command of this name.
        script.write_text(re.sub(r"(?m)^python=.*", f"python={BIN}/python", script.read_text()))
        assert "the run has finished" in shell(script, SLURM_JOB_ID="17")
    rows = shell(STUDY, "table", "s").splitlines()[2:]
    assert len(rows) == 3 and all(float(row.split("|")[5]) > 0 for row in rows)
