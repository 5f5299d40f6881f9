"""`motes job`: its options, and the sites of users."""

import re
from dataclasses import replace
from pathlib import Path

import pytest

import motes
from motes import InputError, actions
from motes.commands import app
from motes.jobscripts.site import shipped_sites

ASKED = actions.Allocation("slurm", 2, "90 min", "m1234_g", None, None, None)


@pytest.fixture
def job(deck, capfd):
    def script(directory=None, overrides=(), **changes):
        actions.job(Path(deck.name), directory, overrides, replace(ASKED, **changes))
        return capfd.readouterr().out

    return script


def directives(script):
    """Those that a scheduler reads: it stops at the first command."""
    header = re.match(r"(#.*\n|\n)*", script)[0]
    return re.findall(r"^#(?:SBATCH|PBS) (.*)", header, re.M)


def test_slurm_directives(job, deck):
    script = job(site="perlmutter", partition="gpu", walltime="1-02:03:04")
    wanted = ["--account=m1234_g", "--partition=gpu", "--time=26:04:00", "--nodes=2", "--cpus-per-task=32"]
    assert {*wanted, "--job-name=motes-tiny", "--signal=B:USR1@300", "--requeue"} <= set(directives(script))
    assert f"deck={deck}\ndirectory={deck.with_suffix('')}\n" in script and "limit=93840 " in script


def test_pbs_directives(job):
    script = job(Path("my run!"), site="pbs", partition="long", ranks_per_node=4, cores_per_node=30)
    wanted = {"-N motes-my-run", "-A m1234_g", "-q long", "-l walltime=01:30:00"}
    assert wanted | {"-l select=2:ncpus=28:mpiprocs=4"} <= set(directives(script))
    assert "export OMP_NUM_THREADS=7\n" in script


def test_the_help_names_every_site(capsys):
    with pytest.raises(SystemExit):
        app(["job", "--help"])
    assert set(shipped_sites()) <= set(re.findall(r"[\w-]+", capsys.readouterr().out.replace("-\n", "-")))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"site": "frontier"}, "no site 'frontier'. Choose from alps, juwels"),
        ({"site": "none.yaml"}, "none.yaml: cannot read the site"),
        ({"account": "a\n#SBATCH --nodes=999"}, "--account: .* cannot stand in a directive"),
        ({"account": ""}, "--account: "),
        ({"partition": "a b"}, "--partition: .* cannot stand in a directive"),
        ({"partition": "-x"}, "--partition: "),
        ({"site": "lumi", "account": None}, "Give --account"),
        ({"site": "lumi", "ranks_per_node": 129}, "more than its 128 cores"),
        ({"walltime": "12"}, "at least a minute"),
        ({"walltime": "1e300"}, "at most a year"),
        ({"walltime": "soon"}, "--walltime: "),
        ({"directory": Path("a\nb")}, "line break"),
        ({"overrides": ["time.steps=1\n"]}, "line break"),
        ({"overrides": ["time.stepz=1"]}, "did you mean 'steps'"),
        ({"nodes": 1000}, "grid.cells"),
        ({"directory": Path("tiny.yaml/run")}, "tiny.yaml is not a directory"),
    ],
)
def test_refusals(job, capfd, changes, message):
    with pytest.raises(InputError, match=message):
        job(**changes)
    assert not capfd.readouterr().out


def test_what_the_directory_holds_is_checked_before_the_queue(job, deck):
    Path("log.txt").write_text("mine")
    with pytest.raises(InputError, match=r"job would be refused.*already holds log\.txt"):
        job(Path())
    motes.run(deck)
    assert "#SBATCH" in job(overrides=["time.steps=20"])
    with pytest.raises(InputError, match=r"job would be refused.*physics differs.*electrons\.per_cell"):
        job(overrides=["species.electrons.per_cell=4"])


def test_a_users_site_changes_a_shipped_one(job):
    Path("ours.yaml").write_text(
        "like: leonardo\n"
        "notes: |\n  Ask first.\n  #SBATCH --nodes=9\n"
        "ranks_per_node: 2\n"
        "partition: null\n"
        "directives: ['--gres=gpu:h100:{ranks_per_node}']\n"
        "setup: module load mpi\n"
    )
    script = job(site="ours.yaml")
    assert {"--gres=gpu:h100:2", "--cpus-per-task=16", "--ntasks-per-node=2"} <= set(directives(script))
    assert not re.search("^#SBATCH --(partition|nodes=9)|Leonardo|CINECA", script, re.M)
    assert "\nmodule load mpi\n" in script and "--device=cuda" in script


def test_a_users_site_from_nothing(job):
    Path("ours.yml").write_text('scheduler: pbs\nlaunch: aprun -n "$ranks"\ndirectives: ["-l nodes={nodes}"]')
    assert '    aprun -n "$ranks" \\\n' in job(site="ours.yml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "a site is a mapping"),
        (
            "like: slurm\nrank_per_node: 2",
            "line 2: rank_per_node: unknown key; did you mean 'ranks_per_node'",
        ),
        ("like: ours.yaml", "like: unknown choice"),
        ("like: null", "like: expected text"),
        ("like: slurm\nscheduler: pbs", "scheduler: the site under 'like' has slurm"),
        ("scheduler: slurm", "launch: this key is required"),
        ("like: pbs\nranks_per_node: 0", "ranks_per_node: must be a whole number"),
        ("like: pbs\ndirectives: -l", "expected a list"),
        ('like: pbs\ndirectives: ["-l a\\nrm x"]', r"directives\[0\]: expected one line"),
        ("like: pbs\ndirectives: ['-l {node}']", "unknown placeholder {node}; did you mean 'nodes'"),
        ('like: pbs\ntitle: "a\\nrm x"', "title: must be one line"),
        ('like: pbs\nnotes: "a\\rb"', "notes: holds a control character"),
        ("like: pbs\npartition: a;b", "partition: .* cannot stand in a directive"),
        ("like: [", "not valid YAML"),
    ],
)
def test_a_faulty_site_is_refused_with_its_place(job, text, message):
    Path("ours.yaml").write_text(text)
    with pytest.raises(InputError, match=f"ours.yaml, .*{message}"):
        job(site="ours.yaml")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("like: pbs\ndirectives: [-l place=scatter]", "do not ask PBS for the 2 nodes"),
        ("like: polaris\ncores_per_node: null", "Give --cores-per-node"),
    ],
)
def test_a_pbs_site_that_cannot_place_the_ranks_is_refused(job, text, message):
    Path("ours.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        job(site="ours.yaml")
