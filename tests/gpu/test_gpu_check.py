"""`make gpu-check`, as far as it goes without a card."""

import sys

import gpu_check
from gpu_check import FAILED, OUT_OF_TIME, PASSED, Part, side_by_side

from support import launch


def check(report, *arguments, **options):
    return launch(sys.executable, gpu_check.__file__, "-o", report, *arguments, **options)


def test_without_a_card_it_stops_with_the_reason(tmp_path):
    done = check(tmp_path / "report.md", env={"CUDA_VISIBLE_DEVICES": ""})
    assert done.returncode == 1
    assert "needs a card" in done.stderr
    assert "NVIDIA driver" in done.stderr
    assert not (tmp_path / "report.md").exists()


def test_a_rehearsal_goes_through_every_part_and_says_that_it_is_one(tmp_path):
    done = check(tmp_path / "report.md", "--rehearse", "--precision", "double", "--seconds", 10_000)
    assert done.returncode == 0, done.stdout + done.stderr
    report = (tmp_path / "report.md").read_text()
    assert report.count(f"| {PASSED} ") == 7
    for words in ("figures mean nothing", "pinned", "Momenta", "8³ cells", "whole loop", "4 passed", "numba"):
        assert words in report
    assert "| tree " in report
    assert "| `electrode_work` " in report
    assert report.count("threads per block") == 6
    assert "target" not in report


def python(code):
    return Part(code, [sys.executable, "-c", code])


def test_a_part_that_fails_keeps_what_it_printed_and_spares_the_others():
    broken, sound = side_by_side([python("print('so far'); 1 / 0"), python("print('all')")], 600)
    assert (broken.outcome, sound.outcome, sound.section) == (FAILED, PASSED, "all\n")
    assert "so far" in broken.section
    assert "ZeroDivisionError" in broken.section


def test_a_part_that_hangs_is_stopped(monkeypatch):
    monkeypatch.setattr(gpu_check, "_GRACE_SECONDS", 0)
    (result,) = side_by_side([python("import signal; signal.pause()")], 0)
    assert result.outcome == OUT_OF_TIME


def test_tests_that_were_cut_short_are_counted():
    output = (
        "2 workers [5 items]\n[gw0] [ 20%] PASSED tests/a.py::a \n[gw1] [ 40%] FAILED tests/a.py::b[c d] \n"
    )
    section = gpu_check.tests_section(output, "", OUT_OF_TIME)
    assert section.startswith("1 passed, 1 failed, 3 not reached.\n\n- `tests/a.py::b[c d]`")
