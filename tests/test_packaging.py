"""motes as it is installed, away from the checkout. All but the first test are `make test-packaging`."""

import itertools
import json
import os
import shutil
import subprocess
import sys
import tomllib
from ctypes.util import find_library
from pathlib import Path

import numpy as np
import pytest

from motes.jobscripts.site import shipped_sites

from support import ROOT, motes_command

SETUPTOOLS = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
DEBIAN_MPIRUN = Path("/usr/bin/mpirun.openmpi")
YIELDING = {"MPIR_CVAR_ENABLE_HEAVY_YIELD": "1"}
# As root, and with more ranks than free cores.
OPEN_MPI = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_pml": "ob1",
}
# An example of each model, shortened, with a column of its history.
EXAMPLES = {
    "weibel": ("kinetic_energy", ["grid.cells=[32, 32]"]),
    "landau": ("electric_energy", ["species.electrons.per_cell=64"]),
    "cyclone": (
        "field_energy",
        ["markers.count=2048", "equilibrium.rho_star=1/60", "fields.toroidal_modes=[6]"],
    ),
    "plummer": ("total_energy", ["bodies.stars.count=256"]),
}


def package_files():
    """By their installed paths."""
    return {
        Path(*package.split("."), path.relative_to(ROOT / folder))
        for package, folder in SETUPTOOLS["package-dir"].items()
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts and not path.name.startswith(".")
    }


def test_pyproject_names_every_package_and_its_data():
    files = package_files()
    assert {".".join(file.parent.parts) for file in files if file.suffix == ".py"} == set(
        SETUPTOOLS["packages"]
    )
    patterns = [
        f"{package.replace('.', '/')}/{each}"
        for package, some in SETUPTOOLS["package-data"].items()
        for each in some
    ]
    assert not [file for file in files if file.suffix != ".py" and not any(map(file.match, patterns))]


def call(*command, cwd, env=None):
    kept = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "MPI4PY"))}
    done = subprocess.run(
        list(map(str, command)), cwd=cwd, env=kept | (env or {}), capture_output=True, text=True, timeout=1800
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def shortened(name):
    return [f"--set={each}" for each in (*EXAMPLES[name][1], "time.steps=3")]


def history(directory, name):
    return np.genfromtxt(directory / "history.csv", delimiter=",", names=True)[EXAMPLES[name][0]]


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    """What the checkout computes on one rank and on two, which differ in the rounding of gravity's forces."""
    found = {}
    for name, ranks in itertools.product(EXAMPLES, (1, 2)):
        folder, deck = tmp_path_factory.mktemp("expected"), ROOT / "inputs" / f"{name}.yaml"
        motes_command("run", deck, *shortened(name), ranks=ranks, cwd=folder, env=YIELDING)
        found[name, ranks] = history(folder / name, name)
    return found


@pytest.fixture(scope="module")
def sources(tmp_path_factory):
    """From a repository with the checkout's files as they stand. The wheel is built from the sdist."""
    clone, built = tmp_path_factory.mktemp("clone"), tmp_path_factory.mktemp("dist")
    for name in call("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (clone / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, clone / name)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.invalid")
    for words in (["init"], ["add", "."], [*author, "commit", "-m", "Test"]):
        call("git", *words, cwd=clone)
    call(sys.executable, "-m", "build", "--outdir", built, clone, cwd=built)
    (wheel,), (sdist,) = built.glob("*.whl"), built.glob("*.tar.gz")
    # Older pips refuse a git URL that has no host.
    return {"wheel": wheel.as_uri(), "sdist": sdist.as_uri(), "git": f"git+file://localhost{clone}"}


class Installation:
    def __init__(self, prefix, url):
        self.prefix, self.url, self.motes = prefix, url, prefix / "bin" / "motes"
        call(sys.executable, "-m", "venv", "--without-pip", prefix, cwd=prefix)
        self.pip("install", "--no-compile", f"motes @ {url}")

    def pip(self, *words):
        call(sys.executable, "-m", "pip", "--python", self.prefix / "bin" / "python", *words, cwd=self.prefix)

    def check(self, folder, expected, library, launcher=(), env=None):
        env = {"PATH": f"{self.prefix / 'bin'}:/usr/bin:/bin", **(env or {})}
        assert library in " ".join(call(*launcher, self.motes, "doctor", cwd=folder, env=env).split())
        for name in EXAMPLES:
            (folder / f"{name}.yaml").write_text(call(self.motes, "example", name, cwd=folder, env=env))
            call(*launcher, self.motes, "run", f"{name}.yaml", *shortened(name), cwd=folder, env=env)
            summary = json.loads((folder / name / "summary.json").read_text())
            assert (summary["status"], summary["ranks"]) == ("finished", 2 if launcher else 1)
            found = history(folder / name, name)
            np.testing.assert_allclose(found, expected[name, summary["ranks"]], rtol=1e-9, err_msg=name)


@pytest.fixture(scope="module", params=["wheel", "sdist", "git"])
def installed(request, sources, tmp_path_factory):
    prefix = tmp_path_factory.mktemp(request.param)
    yield Installation(prefix, sources[request.param])
    shutil.rmtree(prefix)


@pytest.mark.packaging
def test_it_holds_the_package_and_nothing_else(installed):
    (packages,) = installed.prefix.glob("lib/python*/site-packages")
    (record,) = packages.glob("motes-*.dist-info/RECORD")
    listed = {Path(line.partition(",")[0]) for line in record.read_text().splitlines()}
    assert {file for file in listed if file.parts[0] not in ("..", record.parent.name)} == package_files()


@pytest.mark.packaging
def test_without_mpi(installed, expected, tmp_path):
    """Where the system has a library, mpi4py is kept from it."""
    hidden = {"MPI4PY_LIBMPI": str(tmp_path / "libmpi.so")} if find_library("mpi") else {}
    installed.check(tmp_path, expected, "No library could be loaded", env=hidden)
    call(installed.motes, "plot", "landau", cwd=tmp_path)
    assert "<img" in (tmp_path / "landau" / "report.html").read_text()
    assert "properties" in call(installed.motes, "schema", cwd=tmp_path)
    asked = ("--site", shipped_sites()[0], "--nodes", 1, "--account", "a", "--walltime", "1 h")
    assert f"python={installed.prefix}" in call(installed.motes, "job", "weibel.yaml", *asked, cwd=tmp_path)


@pytest.mark.packaging
def test_with_debians_open_mpi(installed, expected, tmp_path):
    assert DEBIAN_MPIRUN.exists(), "As root: apt-get install openmpi-bin"
    installed.check(tmp_path, expected, "Open MPI", (DEBIAN_MPIRUN, "-n", 2), OPEN_MPI)


@pytest.mark.packaging
def test_with_the_mpich_extra(installed, expected, tmp_path):
    installed.pip("install", "--no-compile", f"motes[mpich] @ {installed.url}")
    try:
        launcher = (installed.prefix / "bin" / "mpirun", "-n", 2)
        library = f"from {installed.prefix}/lib/libmpi"
        installed.check(tmp_path, expected, library, launcher, YIELDING)
    finally:
        installed.pip("uninstall", "--yes", "mpich")
