"""All that needs a real card, in under eight minutes and without a network, as one report.

Each part has a process and a time limit of its own, so one that fails or hangs loses only itself.
"""

import argparse
import os
import platform
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from datetime import datetime
from importlib import metadata
from pathlib import Path
from time import monotonic
from typing import IO, NamedTuple

import psutil
from harness import positive, progress, table

from motes.backend.cuda_probe import cuda_obstacle

HERE = Path(__file__).resolve().parent
PASSED, FAILED, OUT_OF_TIME = "passed", "FAILED", "OUT OF TIME"
REHEARSAL = (
    "**This is a rehearsal on the emulated device, at tiny sizes. No card took part, and its figures mean "
    "nothing.**"
)

_PACKAGES = re.compile(r"motes|numpy|scipy|numba|llvmlite|mpi4py|mpich|cupy|cuda-|nvidia-")
_GRACE_SECONDS = 15  # for pytest to say what has failed so far
_LOG_LINES = 150


def _fenced(log: str) -> str:
    return "\n".join(["```text", *log.strip().splitlines()[-_LOG_LINES:], "```"])


def _as_printed(output: str, errors: str, outcome: str) -> str:
    return output if outcome == PASSED else f"{output}\n{_fenced(errors)}"


class Part(NamedTuple):
    title: str
    words: Sequence[str]
    section: Callable[[str, str, str], str] = _as_printed  # from its output, its errors and its outcome


class Result(NamedTuple):
    title: str
    outcome: str
    seconds: float
    section: str


def _stop(process: subprocess.Popen[bytes]) -> None:
    """With all that it started, which under mpirun may be in other process groups."""
    if process.poll() is not None:
        return
    family = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(signal.SIGINT)
    with suppress(subprocess.TimeoutExpired):
        process.wait(_GRACE_SECONDS)
    for member in (process, *family):
        with suppress(psutil.NoSuchProcess):
            member.kill()


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="replace")


def side_by_side(parts: Sequence[Part], seconds: float) -> Iterator[Result]:
    started, running = monotonic(), []
    with ExitStack() as held:
        for part in parts:
            progress(f"{part.title}: at most {seconds:.0f} s")
            output, errors = (held.enter_context(tempfile.TemporaryFile()) for _ in range(2))
            environment = {**os.environ, "PYTHONUNBUFFERED": "1", "OMP_NUM_THREADS": "1"}
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": errors}
            process = subprocess.Popen(part.words, cwd=HERE.parent, env=environment, **streams)
            held.callback(_stop, process)
            running.append((part, process, output, errors))
        for part, process, output, errors in running:
            try:
                outcome = FAILED if process.wait(max(0.0, started + seconds - monotonic())) else PASSED
            except subprocess.TimeoutExpired:
                _stop(process)
                outcome = OUT_OF_TIME
            section = part.section(_text(output), _text(errors), outcome)
            yield Result(part.title, outcome, monotonic() - started, section)


def tests_section(output: str, errors: str, outcome: str) -> str:
    """From the lines that pytest prints as it goes, since it may never reach its summary."""
    lines = list(re.finditer(r"^\[gw\d+\] \[ *\d+%\] ([A-Z]+) (.+?) *$", output, re.MULTILINE))
    counts = Counter(line[1].lower() for line in lines)
    if chosen := re.search(r"workers? \[(\d+) items?\]", output):
        counts["not reached"] = int(chosen[1]) - len({line[2] for line in lines})
    text = ", ".join(f"{count} {name}" for name, count in counts.items() if count > 0) or "None ran"
    failures = [f"- `{line[2]}`" for line in lines if line[1] in ("FAILED", "ERROR")]
    log = re.sub(r"^(\[gw\d+\] \[.*|tests/\S+::.*|)\n", "", output, flags=re.MULTILINE) + errors
    return "\n".join([f"{text}.", "", *failures, "", "" if outcome == PASSED else _fenced(log)])


def rounds(options: argparse.Namespace) -> list[tuple[list[Part], float]]:
    """The parts that run together, and their greatest share of the time. What is timed has the card alone."""
    device = "emulated" if options.rehearse else "cuda"

    def part(title: str, name: str, *more: str) -> Part:
        return Part(title, [sys.executable, str(HERE / "gpu_parts.py"), name, device, *more])

    def in_each_precision(title: str, name: str) -> list[Part]:
        return [part(f"{title}, {each} precision", name, "--precision", each) for each in options.precision]

    chosen = ["-m", "card and not validation"]
    if options.rehearse:
        chosen = ["-k", "emulated", "tests/backend/test_launching.py"]
    pytest = [sys.executable, "-m", "pytest", "-v", "--color=no", "--tb=short", "-p", "no:cacheprovider"]
    workers = ["-n", str(1 if options.rehearse else options.workers), "--dist", "worksteal"]
    return [
        ([part("The card and its copy bandwidth", "card")], 0.1),
        # These also fill the compiler cache for the timed runs.
        ([*in_each_precision("Against the CPU", "compare"), part("Electrostatics and walls", "walls")], 0.3),
        *(([each], 0.2) for each in in_each_precision("Speed of thermal_plasma.yaml", "speed")),
        ([part("Far forces of gravity", "gravity")], 0.2),
        ([part("Gyrokinetics: cyclone.yaml", "tokamak")], 0.2),
        ([Part("Tests", [*pytest, *workers, *chosen], tests_section)], 1),
    ]


def versions() -> list[list[str]]:
    found = {each.name: each.version for each in metadata.distributions()}
    rows = [[name, found[name]] for name in sorted(found, key=str.lower) if _PACKAGES.match(name.lower())]
    driver = Path("/proc/driver/nvidia/version")
    number = re.search(r"\d+\.\d+(\.\d+)?", driver.read_text()) if driver.exists() else None
    system = [["Python", platform.python_version()], ["NVIDIA driver", number[0] if number else "unknown"]]
    return [*system, *rows]


def report(results: Sequence[Result], rehearsal: bool) -> str:
    rows = [[each.title, each.outcome, f"{each.seconds:.0f}"] for each in results]
    blocks = [
        f"# GPU check, {datetime.now().astimezone().isoformat(' ', 'minutes')}",
        *[REHEARSAL] * rehearsal,
        "\n".join(table(["Part", "Outcome", "Seconds"], rows)),
        *(f"## {each.title}\n\n{each.section.strip()}" for each in results),
        "## Versions",
        "\n".join(table(["Name", "Version"], versions())),
    ]
    return "\n\n".join(blocks) + "\n"


def parse_options() -> argparse.Namespace:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    precisions = ["double", "single"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=Path("runs/gpu-check.md"), help="the report")
    parser.add_argument("--rehearse", action="store_true", help="on the emulated device, at tiny sizes")
    parser.add_argument("--precision", nargs="+", choices=precisions, default=precisions)
    parser.add_argument("--seconds", type=positive, default=450, help="for all parts together")
    # Some tests start ranks of their own, and every process takes turns on the card.
    parser.add_argument("--workers", type=positive, default=min(max(3 * cores // 4, 1), 12), help="of pytest")
    return parser.parse_args()


def main() -> None:
    options, started = parse_options(), monotonic()
    if not options.rehearse and (obstacle := cuda_obstacle()):
        sys.exit(f"The GPU check needs a card: {obstacle} --rehearse tries the check itself without one.")
    results: list[Result] = []
    options.output.parent.mkdir(parents=True, exist_ok=True)
    for parts, share in rounds(options):
        left = max(0.0, started + options.seconds - monotonic())
        for result in side_by_side(parts, min(left, share * options.seconds)):
            results.append(result)
            progress(f"{result.title}: {result.outcome}")
            options.output.write_text(report(results, options.rehearse))
    print(f"\n{options.output.read_text()}\nThis report is in {options.output}.")
    sys.exit(any(result.outcome != PASSED for result in results))


if __name__ == "__main__":
    main()
