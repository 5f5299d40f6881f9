"""Each page's commands run in order, in a checkout whose examples are shortened."""

import json
import os
import re
import runpy
import shlex
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pytest
import yaml

from manual_pages import PAGES
from short_examples import EXAMPLES, cut_short, shortened
from support import BIN, ROOT, launch

pytestmark = pytest.mark.validation

TINY = """\
model: electromagnetic
grid: {cells: [32], size: [32 um]}
time: {steps: 4}
species:
  electrons: {particle: electron, density: 1e23, temperature: 2 keV, per_cell: 8}
background: matching
"""

# With stand_ins.sh, this is all that differs from what a user types.
REWRITES = {
    r"motes example ([\w$]+)": r"cat inputs/\1.yaml",
    r"time\.end=\d+ / wp": "time.end=5 / wp",
    r"time\.end=16": "time.end=0.2",
    r"(?<=motes run deck\.yaml )--device cuda": "--overwrite --device emulated",  # A page gives several ways.
    r"--device cuda": "--device emulated",
    r"mpirun -n \d+": "mpirun -n 2",
    r"(\S*mpirun -n 2 )?\S*python (?=benchmarks/)": "benchmark ",
    r"\.venv/bin/(?=pytest|pip)": "",
    r"python3? -m venv \S+|(source|\.) \S+/activate": "true",
    r"(?m)^(?=.*motes calibrate)": "MOTES_CACHE_DIR=cache ",  # Its table would change later runs.
    r"time\.steps=\d{3,}": "time.steps=8",
}

# What a page takes for granted.
COMMANDS_BEFORE = {
    "docs/files.md": "motes run inputs/weibel.yaml -o runs/weibel",
    "docs/gpu.md": "cp deck.yaml tiny.yaml",
}
PYTHON_BEFORE = {
    "docs/architecture.md": """
import motes
domain = motes.Simulation("deck.yaml", device="cpu")._model.plasma.domain
array = domain.device.zeros(1000, float)
""",
}


@pytest.fixture(scope="module")
def examples():
    return {name: shortened(name) for name in EXAMPLES}


@pytest.fixture
def checkout(tmp_path, monkeypatch, examples):
    (tmp_path / "inputs").mkdir()
    for name, text in examples.items():
        (tmp_path / f"inputs/{name}.yaml").write_text(text)
    for name in ("Makefile", "pyproject.toml", "benchmarks", "jobscripts", "tests"):
        (tmp_path / name).symlink_to(ROOT / name)
    (tmp_path / ".venv").symlink_to(BIN.parent)
    (tmp_path / "deck.yaml").write_text(TINY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{BIN}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CHECKOUT", str(ROOT))
    plt.switch_backend("agg")
    yield tmp_path
    plt.close("all")


def rewritten(text):
    for pattern, replacement in REWRITES.items():
        text = re.sub(pattern, replacement, text)
    return text


def run_shell(text, place):
    stand_ins = shlex.quote(str(Path(__file__).with_name("stand_ins.sh")))
    done = launch("bash", "-eo", "pipefail", "-c", f"source {stand_ins}\nset -x\n{rewritten(text)}")
    assert done.returncode == 0, f"{place}\n{done.stdout[-2000:]}{done.stderr[-2000:]}"


def run_python(text, name, names):
    Path(name).write_text(rewritten(text))
    return runpy.run_path(name, names, "__main__")


@pytest.mark.filterwarnings("ignore::UserWarning")  # A shortened deck is coarse.
@pytest.mark.parametrize("page", [page for page in PAGES.values() if page.blocks("sh", "python")], ids=str)
def test_the_commands_of_a_page_run(page, checkout):
    run_shell(COMMANDS_BEFORE.get(str(page), ""), "the set-up")
    names = run_python(PYTHON_BEFORE.get(str(page), ""), "before.py", {})
    for block in page.blocks():
        if block.language == "sh":
            run_shell(block.text, f"{page}, line {block.line}")
        elif block.language == "python":
            names = run_python(block.text, f"line_{block.line}.py", names)
        elif block.file_name:
            tree = yaml.safe_load(block.text)
            Path(block.file_name).write_text(cut_short(tree) if "model" in tree else block.text)


_COLLECT = """
import json, sys, pytest
empty = [words for words in json.loads(sys.argv[1]) if pytest.main([*words, "--collect-only", "-qq"])]
sys.exit(f"No test is chosen by {empty}" if empty else 0)
"""


def test_each_pytest_command_in_a_sentence_or_table_chooses_tests():
    spans = {span for page in PAGES.values() for span in page.spans if re.match(r"pytest .*tests/", span)}
    assert len(spans) > 20
    commands = json.dumps([shlex.split(span)[1:] for span in sorted(spans)])
    done = launch(sys.executable, "-P", "-c", _COLLECT, commands, cwd=ROOT)
    assert done.returncode == 0, done.stderr
