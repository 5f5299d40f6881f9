"""What the benchmarks share. It imports little, since a child's peak memory starts from its parent's."""

import csv
import json
import math
import os
import platform
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

INPUTS = Path(__file__).resolve().parent.parent / "inputs"
THERMAL_PLASMA, PLUMMER = INPUTS / "thermal_plasma.yaml", INPUTS / "plummer.yaml"

_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


@dataclass(frozen=True)
class Finished:
    output: str
    peak_bytes: int


class PlasmaOutcome(NamedTuple):
    """The last three are of the final step, and show whether two codes computed the same."""

    seconds: float
    particles: float
    field_energy: float
    kinetic_energy: float


@contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="motes-bench-") as folder:
        yield Path(folder)


def motes(*arguments: object, overrides: Iterable[str] = (), ranks: int = 1) -> list[str]:
    """The words of a motes command."""
    launcher = [_mpirun(), "-n", ranks] if ranks > 1 else []
    settings = [word for override in overrides for word in ("--set", override)]
    return [str(word) for word in (*launcher, sys.executable, "-P", "-m", "motes", *arguments, *settings)]


def _mpirun() -> str:
    found = shutil.which("mpirun", path=Path(sys.executable).parent) or shutil.which("mpirun")
    if found is None:
        sys.exit("Several ranks need mpirun, and there is none beside Python or on the PATH.")
    return found


def start(
    words: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None
) -> subprocess.Popen[str]:
    return subprocess.Popen(
        words,
        cwd=folder,
        env={**os.environ, **(environment or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def finish(process: subprocess.Popen[str]) -> Finished:
    """Wait for the process. If it fails, so does the benchmark."""
    assert process.stdout is not None
    with process.stdout:
        output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{output}\nThis ended with status {process.returncode}: {process.args!r}")
    return Finished(output, usage.ru_maxrss * _MAXRSS_UNIT)


def execute(words: Sequence[str], folder: Path, environment: Mapping[str, str] | None = None) -> Finished:
    return finish(start(words, folder, environment))


def summary(run: Path) -> dict[str, Any]:
    found: dict[str, Any] = json.loads((run / "summary.json").read_text())
    return found


def run_deck(
    deck: Path,
    folder: Path,
    overrides: Iterable[str],
    threads: int = 1,
    ranks: int = 1,
    environment: Mapping[str, str] | None = None,
) -> Finished:
    """On the CPU, into `folder / "run"`."""
    words = ("run", deck, "-o", "run", "--overwrite", "--device", "cpu", "--threads", threads)
    return execute(motes(*words, overrides=overrides, ranks=ranks), folder, environment)


def loop_seconds(run: Path) -> float:
    return float(summary(run)["seconds"]["loop"])


def plasma_outcome(run: Path) -> PlasmaOutcome:
    with (run / "history.csv").open() as file:
        last = {name: float(text) for name, text in list(csv.DictReader(file))[-1].items()}
    fields = last["electric_energy"] + last["magnetic_energy"]
    return PlasmaOutcome(loop_seconds(run), summary(run)["particles"], fields, last["kinetic_energy"])


def best_seconds(work: Callable[[], object], budget: float = 0.5) -> float:
    """After a call that compiles."""
    work()
    times: list[float] = []
    while len(times) < 2 or sum(times) < budget:
        start = perf_counter()
        work()
        times.append(perf_counter() - start)
    return min(times)


def peer_path(variable: str) -> Path | None:
    """Where the environment says that a peer is. Its absence is told, and a wrong path is an error."""
    if not (given := os.environ.get(variable)):
        print(f"{variable} is not set, so that peer is left out.")
        return None
    if not Path(given).exists():
        sys.exit(f"{variable} names {given}, which does not exist.")
    return Path(given).resolve()


def require_agreement(what: str, difference: float, limit: float) -> None:
    """A ratio of times means nothing if the answers differ."""
    if not abs(difference) <= limit:
        sys.exit(f"The answers disagree: {what} differs by {difference:.2g}, and the limit is {limit:g}.")


def largest_difference(ours: PlasmaOutcome, theirs: PlasmaOutcome) -> float:
    """Relative, in the particles or either energy. What is not a number counts as the largest."""
    differences = [abs(their / our - 1) for our, their in zip(ours[1:], theirs[1:], strict=True)]
    return max(differences, key=lambda difference: (math.isnan(difference), difference))


def positive(text: str) -> int:
    """A count, for argparse."""
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def verdict(target: str, met: bool) -> str:
    return f"{target}: {'met' if met else 'MISSED'}"


def ratio_verdict(ratio: float, least: float) -> str:
    return verdict(f"{least:g} times", ratio >= least)


def rise_cells(small: float, large: float, limit: float) -> list[str]:
    rise = large / small - 1
    return [f"{small:.1f} to {large:.1f}, {rise:+.0%}", verdict(f"{limit:.0%}", rise <= limit)]


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> Iterator[str]:
    """In Markdown, as the manual has it."""
    widths = [max(map(len, column)) for column in zip(headings, *rows, strict=True)]
    for row in (headings, ["-" * width for width in widths], *rows):
        yield f"| {' | '.join(cell.ljust(width) for cell, width in zip(row, widths, strict=True))} |"


def print_table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    print(f"\n{title}\nCPU: {_cpu_name()}\n", *table(headings, rows), "", sep="\n", flush=True)


def _cpu_name() -> str:
    # Virtual machines often give only the brand; LLVM knows the generation.
    from llvmlite.binding import get_host_cpu_name

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    brands = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(brands, platform.machine())} ({get_host_cpu_name()})"
