"""The scripts' logic, with stand-ins for the schedulers and, mostly, for motes."""

import json
import re
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import motes
from motes.jobscripts.__main__ import sample_script
from motes.jobscripts.script import JobRequest, batch_script
from motes.jobscripts.site import load_site, shipped_sites

from support import BIN, ROOT, launch, motes_command

HERE = Path(__file__).parent
BOTH = pytest.mark.parametrize("site", ["slurm", "pbs"])
AWKWARD = """-it's a "$(touch hacked)" `touch hacked` \\ * {{ x }} é; #"""


class Cluster:
    def __init__(self, folder):
        self.folder, self.commands, self.run = folder, folder / "bin", folder / "run"
        self.commands.mkdir()
        for name in ("srun", "mpiexec", "scontrol", "qsub", "module", "python"):
            (self.commands / name).symlink_to(HERE / "stand_in.sh")
        self.request = JobRequest(Path("d.yaml"), self.run, 3, 3600, "abc", python=self.commands / "python")

    def job(self, site, script=None, **variables):
        """Run one job, and give its status."""
        (self.folder / "job.sh").write_text(script or batch_script(load_site(site), self.request))
        (calls := self.folder / "calls").write_text("")
        environment = {
            "PATH": f"{self.commands}:/usr/bin:/bin",
            "CALLS": str(calls),
            "RUN": str(self.request.directory),
            "SLURM_JOB_ID": "17",
            "SLURM_CPUS_ON_NODE": "12",
            "PBS_O_WORKDIR": str(self.folder),
        }
        done = launch("bash", "job.sh", env=environment | variables, cwd=self.folder)
        self.said = done.stdout + done.stderr
        self.calls = [line.split("\t") for line in calls.read_text().splitlines()]
        return done.returncode

    def called(self, *names):
        return [call[1:] for call in self.calls if call[0] in names]

    @property
    def queued(self):
        return self.called("scontrol", "qsub")

    @property
    def walltime(self):
        return int(re.search(r"--walltime=(\d+)", " ".join(self.called("python")[-1]))[1])


@pytest.fixture
def cluster(tmp_path):
    return Cluster(tmp_path)


def test_the_shipped_scripts_are_those_of_the_template():
    """`make docs` writes them."""
    found = {path.stem: path.read_text() for path in (ROOT / "jobscripts").glob("*.sh")}
    assert found == {name: sample_script(name) for name in shipped_sites()}
    assert len(found) == 9 and all(re.search("^# (Tried|Not tried)", text, re.M) for text in found.values())


def test_shellcheck(cluster):
    awkward = replace(cluster.request, deck=Path(AWKWARD), overrides=[f"constants.a={AWKWARD}"])
    (script := cluster.folder / "awkward.sh").write_text(batch_script(load_site("pbs"), awkward))
    done = launch(BIN / "shellcheck", script, *(ROOT / "jobscripts").glob("*.sh"), *HERE.glob("*.sh"))
    assert done.returncode == 0, done.stdout


@pytest.mark.parametrize(
    ("site", "ranks", "device", "gpu", "threads"),
    [
        ("slurm", 2, "cpu", "", ""),
        ("slurm-gpu", 4, "cuda", "", ""),
        ("pbs", 2, "cpu", "", ""),
        ("perlmutter", 4, "cuda", "2", "16"),
        ("leonardo", 4, "cuda", "", "8"),
        ("juwels", 4, "cuda", "", "12"),
        ("alps", 4, "cuda", "", "72"),
        ("polaris", 4, "cuda", "2", "8"),
        ("lumi", 16, "cpu", "", "8"),
    ],
)
def test_each_site_warms_on_two_ranks_and_runs_on_all(cluster, site, ranks, device, gpu, threads):
    assert cluster.job(site, ON_RUN="stop walltime 0 5; exit 75", CUDA_VISIBLE_DEVICES="") == 0, cluster.said
    started = [
        re.search(r"(-n |--ntasks=)(\d+)", " ".join(call))[2] for call in cluster.called("srun", "mpiexec")
    ]
    assert started == ["2", str(3 * ranks)]
    warm, run = cluster.called("python")
    assert warm[:3] == ["warm", "d.yaml", f"--device={device}"]
    assert {"run", "--continue", f"--device={device}", f"gpu={gpu}", f"threads={threads}"} <= set(run)
    assert 3500 < cluster.walltime <= 3540
    next_job = [str(cluster.folder / "job.sh")] if site in ("pbs", "polaris") else ["requeue", "17"]
    assert cluster.queued == [next_job]

    assert cluster.job(site) == 0
    assert [call[0] for call in cluster.called("python")] == ["run"] and not cluster.queued


@BOTH
@pytest.mark.parametrize(
    ("run", "status", "goes_on"),
    [
        ("exit 0", 0, False),
        ("exit 1", 1, False),
        ("exit 2", 2, False),
        ("kill -KILL $$", 137, False),
        ("stop walltime 5 9; exit 1", 1, False),
        ("stop SIGUSR1 5 9; exit 75", 0, True),
        ("stop walltime 5 9; exit 137", 0, True),
        ("""echo '  "status": "finished",' >"$RUN/summary.json"; exit 137""", 0, False),
        ("""echo '  "status": "running",' >"$RUN/summary.json"; exit 137""", 137, False),
        ("stop walltime 5 9; exit 0", 0, True),
        ("""echo '  "status": "failed",' >"$RUN/summary.json"; exit 0""", 1, False),
        ("""echo '  "status": "running",' >"$RUN/summary.json"; exit 0""", 1, False),
        ("stop SIGTERM 5 9; exit 75", 75, False),
        ("stop STOP 5 9; exit 75", 75, False),
        ('stop walltime 5 9; touch "$RUN/STOP"; exit 75', 75, False),
        ("kill -TERM $PPID; stop walltime 5 9; exit 75", 75, False),
    ],
)
def test_only_a_stop_for_time_queues_another_job(cluster, site, run, status, goes_on):
    """The summary of an earlier job, which stopped for time, must not count."""
    cluster.job(site, ON_RUN="stop walltime 0 5; exit 75")
    assert (cluster.job(site, ON_RUN=run), bool(cluster.queued)) == (status, goes_on), cluster.said


@BOTH
def test_the_warning_reaches_the_ranks_and_the_job_waits_for_their_checkpoint(cluster, site):
    handler = "trap 'sleep 0.1; stop SIGUSR1 0 5; exit 75' USR1"
    run = f"{handler}; sleep 0.1; kill -USR1 $PPID; for _ in {{1..600}}; do sleep 0.05; done; exit 1"
    assert cluster.job(site, ON_RUN=run) == 0 and cluster.queued, cluster.said


def test_a_stop_file_that_came_too_late_for_the_run_does_not_stop_the_next_submission(cluster):
    assert cluster.job("slurm", ON_RUN='stop walltime 0 5; touch "$RUN/STOP"; exit 75') == 75
    assert not cluster.queued and not (cluster.run / "STOP").exists()


def test_a_warning_while_the_cache_is_warmed_is_not_lost(cluster):
    assert cluster.job("slurm", ON_WARM="trap '' USR1; kill -USR1 $PPID") == 0
    assert cluster.walltime == 1


def test_the_time_of_warming_is_taken_from_the_run_and_its_failure_is_not_fatal(cluster):
    assert cluster.job("slurm", ON_WARM="sleep 1; exit 2") == 0
    assert cluster.walltime < 3540 and "was not warmed" in cluster.said


def test_a_job_cancelled_while_it_warms_does_not_run(cluster):
    assert cluster.job("slurm", ON_WARM="kill -TERM $PPID") == 143
    assert len(cluster.called("python")) == 1 and not cluster.queued


def test_jobs_that_take_no_step_end_the_chain(cluster):
    steps = [(0, 0), (0, 4), (4, 4), (4, 4)]
    statuses = [cluster.job("slurm", ON_RUN=f"stop SIGUSR1 {first} {last}; exit 75") for first, last in steps]
    assert statuses == [0, 0, 0, 75] and not cluster.queued and "longer limit" in cluster.said


@pytest.mark.parametrize(("site", "command"), [("slurm", "scontrol"), ("pbs", "qsub")])
def test_a_scheduler_that_refuses_is_reported(cluster, site, command):
    assert cluster.job(site, ON_RUN="stop walltime 0 5; exit 75", REFUSING=command) == 75
    assert "Submit this script again" in cluster.said


def test_a_missing_module_ends_the_job(cluster):
    assert cluster.job("lumi", REFUSING="module") == 1
    assert not cluster.called("srun") and not cluster.queued


@pytest.mark.parametrize(
    ("library", "protocol"),
    [
        ("MPICH Version: 5.0.2\nMPICH configure: --with-pm=hydra", "pmi2"),
        ("MPICH Version: 4.3\nMPICH configure: --with-pmix=/usr", "pmix"),
        ("Open MPI v4.1.4", "pmix"),
        ("MPI VERSION    : CRAY MPICH version 8.1", ""),
    ],
)
def test_srun_gets_the_protocol_of_the_library(cluster, library, protocol):
    cluster.job("slurm", LIBRARY=library)
    assert cluster.called("python")[-1][-1] == f"mpi={protocol}"
    assert "--cpus-per-task=6" in cluster.called("srun")[-1]


@pytest.mark.parametrize("site", ["slurm", "polaris"])
def test_awkward_values_arrive_as_they_were_given(cluster, site):
    directory, deck = cluster.folder / AWKWARD, cluster.folder / f"{AWKWARD}.yaml"
    cluster.request = replace(cluster.request, deck=deck, directory=directory, overrides=[AWKWARD, "b=1"])
    assert cluster.job(site, ON_RUN="stop STOP 0 5; exit 75") == 75, cluster.said
    run = cluster.called("python")[-1]
    assert run[1:3] == [str(deck), f"--output={directory}"] and run[6:8] == [f"--set={AWKWARD}", "--set=b=1"]
    assert not list(cluster.folder.rglob("hacked"))


def test_a_chain_of_pbs_jobs_ends_as_an_uninterrupted_run(cluster, deck):
    """With the real motes and mpiexec. The first job finds its time already spent."""
    (cluster.commands / "mpiexec").unlink()
    asked = ("--site", "pbs", "--nodes", 1, "--ranks-per-node", 1, "--walltime", "1 h", "-o", cluster.run)
    script = motes_command("job", deck, *asked).stdout
    assert f"python={sys.executable.removesuffix('3')}" in script
    assert cluster.job("pbs", script, SECONDS="3600") == 0 and cluster.queued, cluster.said
    summary = json.loads((cluster.run / "summary.json").read_text())
    assert (summary["step"], summary["stopped_by"]) == (1, "walltime") and "The kernels of" in cluster.said
    assert cluster.job("pbs", script) == 0 and not cluster.queued, cluster.said
    motes.run(deck, "whole")
    assert (cluster.run / "history.csv").read_text() == Path("whole/history.csv").read_text()
