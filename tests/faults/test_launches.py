"""Real processes of every model: signalled, killed, or on a file system that fills up."""

import json
import random
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

from fault_runs import DECKS, assert_same, go_on, outcome, written
from support import BIN, MPIRUN, launch, motes_command

pytestmark = pytest.mark.validation

PATIENCE = 120  # seconds, beyond which a process counts as hung
ENDLESS = ("--set", "time.steps=100000")


def wait_for(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, f"waited in vain for {what}"
        time.sleep(0.005)


class Case:
    def __init__(self, name, count, folder):
        self.count, self.folder, self.path = count, folder, folder / "run"
        self.deck = written(DECKS[name], folder / "deck.yaml")

    def words(self, path, *more):
        return ["run", self.deck, "-o", path, "--continue", "--device", "cpu", "--threads", "1", *more]

    def processes(self):
        """All that name this case's directory, the launcher too, even if they have lost their parent."""
        found = psutil.process_iter(["cmdline"])
        return [each for each in found if str(self.path) in (each.info["cmdline"] or ())]

    @contextmanager
    def running(self, *more):
        launcher = [MPIRUN, "-n", self.count] if self.count > 1 else []
        words = map(str, [*launcher, BIN / "motes", *self.words(self.path, *ENDLESS, *more)])
        with (self.folder / "terminal.txt").open("a") as shown:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=shown, stderr=shown)
        try:
            yield process
        finally:
            for each in self.processes():
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            process.wait()

    def launches(self):
        log = self.path / "log.txt"
        return log.read_text().count(f", in {self.path}\n") if log.exists() else 0

    def newest_checkpoint(self):
        steps = (int(file.stem.removeprefix("step_")) for file in self.path.glob("checkpoints/*.h5"))
        return max(steps, default=-1)

    def wait_for_progress(self, process, steps):
        before, target = self.launches(), self.newest_checkpoint() + steps

        def has_progressed():
            assert process.poll() is None, (self.folder / "terminal.txt").read_text()
            return self.launches() > before and self.newest_checkpoint() >= target

        wait_for(has_progressed, f"step {target}")

    def assert_nothing_was_lost(self):
        end = f"time.steps={self.newest_checkpoint() + 5}"
        for path in (self.path, self.folder / "whole"):
            if self.count == 1:
                go_on(self.deck, path, end)
            else:
                motes_command(*self.words(path, "--set", end), ranks=self.count)
        assert_same(outcome(self.path), outcome(self.folder / "whole"))
        assert "damaged" not in (self.path / "log.txt").read_text()


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


RANK_COUNTS = {
    "electromagnetic": (1, 4),
    "electrostatic": (1, 2),
    "gyrokinetic": (1, 2),
    "cluster": (1, 3),
    "few_bodies": (1, 2),
}


@pytest.mark.parametrize(("name", "count"), [(name, n) for name in DECKS for n in RANK_COUNTS[name]])
def test_fifty_kills_at_random_moments(name, count, tmp_path):
    """Five for each case. One comes during start-up, and the others as the run steps and writes."""
    case, chance = Case(name, count, tmp_path), random.Random(f"{name} {count}")
    victims = ["all", "a rank", "the launcher", *chance.choices(["all", "a rank", "the launcher"], k=2)]
    early = chance.randrange(5)
    for number, victim in enumerate(chance.sample(victims, 5)):
        with case.running() as process:
            if number == early:
                time.sleep(chance.uniform(0.2, 1.5))
            else:
                case.wait_for_progress(process, chance.randrange(6))
                time.sleep(chance.uniform(0, 0.05))
            launcher = psutil.Process(process.pid)
            family = [launcher, *launcher.children(recursive=True)]
            tasks = [each for each in family if not each.children()]
            chosen = {"all": family, "a rank": [tasks[chance.randrange(12) % len(tasks)]]}
            for each in chosen.get(victim, [launcher]):
                with suppress(psutil.NoSuchProcess):
                    each.kill()
            assert process.wait(PATIENCE) not in (0, 2, 75)
            wait_for(lambda: all(map(has_ended, family + case.processes())), "all to end")  # noqa: B023
    case.assert_nothing_was_lost()


@pytest.mark.parametrize(("name", "count"), list(zip(DECKS, (1, 2, 1, 2, 1), strict=True)))
def test_each_way_to_stop_gives_a_checkpoint_and_status_75(name, count, tmp_path):
    """The signals go to one rank alone, since some launchers answer them by killing the job."""
    case = Case(name, count, tmp_path)
    ways = ["SIGUSR1", "STOP", "SIGTERM", "SIGINT", "walltime"]
    for way in ways:
        with case.running(*["--walltime", "1"] * (way == "walltime")) as process:
            if way != "walltime":
                case.wait_for_progress(process, 1)
            if way == "STOP":
                (case.path / "STOP").touch()
            elif way != "walltime":
                tasks = [each for each in case.processes() if not each.children()]
                tasks[-1].send_signal(signal.Signals[way])
            assert process.wait(PATIENCE) == 75
        summary = json.loads((case.path / "summary.json").read_text())
        assert (summary["stopped_by"], summary["step"]) == (way, case.newest_checkpoint())
    case.assert_nothing_was_lost()


def test_a_signal_before_the_heavy_imports_is_not_lost(tmp_path):
    case = Case("electromagnetic", 1, tmp_path)

    def catches_it():
        status = dict(
            line.split(":\t") for line in Path(f"/proc/{process.pid}/status").read_text().splitlines()
        )
        return int(status["SigCgt"], 16) >> (signal.SIGUSR1 - 1) & 1

    with case.running() as process:
        wait_for(catches_it, "the handler")
        process.send_signal(signal.SIGUSR1)
        assert process.wait(PATIENCE) == 75
    assert case.newest_checkpoint() == 0
    case.assert_nothing_was_lost()


def test_a_second_run_is_kept_out_and_does_no_harm(tmp_path):
    case = Case("cluster", 2, tmp_path)
    with case.running() as process:
        case.wait_for_progress(process, 1)
        for words in (("resume", case.path), ("run", case.deck, "-o", case.path, "--overwrite")):
            assert "another run is using" in motes_command(*words, status=2).stderr
        (case.path / "STOP").touch()
        assert process.wait(PATIENCE) == 75
    case.assert_nothing_was_lost()


# A small file system that only this command sees, and a copy of what the command leaves on it.
ON_SMALL_DISK = """disk=$1 size=$2; shift 2
mount -t tmpfs -o "size=$size" none "$disk" || exit
"$@"; status=$?
cp -a "$disk/." "$disk.kept" && exit $status"""


@pytest.mark.parametrize(("name", "count"), list(zip(DECKS, (2, 1, 2, 1, 2), strict=True)))
def test_a_real_disk_fills_up(name, count, tmp_path):
    case, disk = Case(name, count, tmp_path), tmp_path / "disk"
    size = {"electromagnetic": "1000k", "gyrokinetic": "3200k", "few_bodies": "200k"}.get(name, "400k")
    disk.mkdir()
    command = ("unshare", "--map-root-user", "--mount", "sh", "-c", ON_SMALL_DISK, "sh", disk, size)
    if not shutil.which("unshare") or launch(*command, "true").returncode:
        pytest.skip("needs a private mount namespace, for a small file system")
    launcher = [MPIRUN, "-n", count] if count > 1 else []
    done = launch(*command, *launcher, BIN / "motes", *case.words(disk / "run", *ENDLESS))
    assert done.returncode == 1, done.stdout + done.stderr
    # Open MPI does not pass on the cause.
    assert "No space left on device" in done.stderr or (MPIRUN.parent != BIN and "printed why" in done.stderr)
    assert "Traceback" not in done.stderr
    (tmp_path / "disk.kept/run").rename(case.path)
    assert case.newest_checkpoint() > 0
    case.assert_nothing_was_lost()
