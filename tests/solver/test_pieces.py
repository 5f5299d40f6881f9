"""The loop's small parts, each alone."""

import math
from fractions import Fraction
from types import SimpleNamespace

import pytest

from motes.solver.clock import FixedClock
from motes.solver.end import LastStep, Moment
from motes.solver.log import Log
from motes.solver.memory import cgroup_limits
from motes.solver.progress import Progress
from motes.solver.stages import Stages
from motes.solver.timing import Spread, Timing
from motes.solver.wording import duration_text, size_text


@pytest.mark.parametrize("dt", [0.1, 1 / 3, 7.3e-17])
@pytest.mark.parametrize("ratio", ["1/7", "1", "11/10", "3", "10/3", "49", "1000"])
def test_intervals_agree_with_exact_arithmetic(dt, ratio):
    ratio, last = Fraction(ratio), 500
    expected = sorted({math.ceil(multiple * ratio) for multiple in range(math.floor(last / ratio) + 1)})
    clock, schedule = FixedClock(dt, LastStep(last)), SimpleNamespace(every=None, interval=float(ratio) * dt)
    assert [step for step in range(last + 1) if clock.includes(schedule, Moment(step, step * dt))] == expected
    assert clock.count(schedule) == pytest.approx(len({*expected, last}), abs=1)


def test_limits_come_from_every_level_of_both_kinds_of_control_group(tmp_path):
    files = {
        "cgroup": "4:memory:/slurm/job\n2:cpu:/other\n0::/job/step/task\n",
        "memory/slurm/memory.limit_in_bytes": "100\n",
        "job/memory.max": "200\n",
        "job/step/task/memory.max": "max\n",
        "memory.max": "300\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert list(cgroup_limits(tmp_path / "cgroup", tmp_path)) == [100, 200, 300]
    assert list(cgroup_limits(tmp_path / "absent", tmp_path)) == []


def test_a_batch_log_gets_plain_lines_ever_less_often(capsys):
    now = 0.0
    progress = Progress(Log(speaks=True), Moment(1000, 0.0), LastStep(2000), lambda: now)
    for step in range(1001, 1601):
        now += 0.5
        progress.update(Moment(step, 0.0))
    lines = capsys.readouterr().out.splitlines()
    assert lines[0] == "step 1,004 of 2,000 (50%), 0.5 s a step, 8 min 18 s left"
    assert len(lines) == 8


def test_stages_add_up_by_name():
    stages = Stages(iter([0, 1, 10, 12, 20, 24]).__next__)
    for name in "aba":
        with stages(name):
            pass
    assert stages.seconds == {"a": 5, "b": 2}


def test_the_table_gives_the_mean_the_cost_per_particle_and_the_spread():
    stages = {"field": Spread(1, 1, 1), "push": Spread(7, 6, 8)}
    lines = Timing(1, 2, 10, stages, ranks=2).table(particle_steps=10**9).splitlines()
    assert lines[1].split() == ["push", "7.000", "70.0%", "7.00", "6.000", "8.000"]
    assert lines[3].split() == ["other", "2.000", "20.0%", "2.00"]


def test_sizes_and_durations_read_well():
    assert [size_text(size) for size in (12, 999_700, 2.5e9)] == ["12 B", "1 MB", "2.5 GB"]
    durations = [duration_text(seconds) for seconds in (1.2e-4, 2.5, 59.99, 7260)]
    assert durations == ["0.12 ms", "2.5 s", "1 min 0 s", "2 h 1 min"]
