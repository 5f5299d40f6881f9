"""What the property tests share: their settings, the promise of every reader, and ways to damage a file."""

import os
import signal
import warnings

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st

from motes.deck.errors import InputError, Problem

# MOTES_TEST_SEARCH=20 tries twenty times as many inputs, and new ones each time, without shrinking them.
_SEARCH = int(os.environ.get("MOTES_TEST_SEARCH", "0"))
_CPU_SECONDS = 20

_ORDINARY = "0 -0 1 -1 2 3 7 0.5 -0.5 0.999 1e-3 1e3 1e9 2147483648 1e18 1e30 -1e30 1e-30"
_EXTREME = "1e99 1e-99 1e160 1e-160 1e308 -1e308 5e-324 1e999 nan inf -inf"
NUMBERS = _ORDINARY.split() + _EXTREME.split()
_SCRAPS = [
    *" \t\n\r\f\0\x1a\x85\u2028\ufeff\xa0,;|:#%!&*?\"'`\\/()[]{}<>=+-._^~@°²٣µ−eEdD09",
    *(
        "\n  ",
        "- ",
        ": ",
        "<<: ",
        "&a ",
        "*a",
        "---\n",
        "!!str ",
        "%YAML ",
        '"\\ud800"',
        "9" * 5000,
        "(" * 500,
    ),
    *NUMBERS,
]


def seeded(examples):
    return settings(
        max_examples=examples * (_SEARCH or 1),
        derandomize=not _SEARCH,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.explicit, Phase.generate, *[Phase.shrink] * (not _SEARCH)],
    )


def _hung(*_):
    pytest.fail(f"no answer after {_CPU_SECONDS} s of CPU time")


def answer(read):
    """What `read` returns, or None if it refuses in one line. Another error, a warning or a hang fails."""
    before = signal.signal(signal.SIGVTALRM, _hung)
    signal.setitimer(signal.ITIMER_VIRTUAL, _CPU_SECONDS)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("error", RuntimeWarning)
            return read()
    except (InputError, Problem) as refusal:
        assert 10 < len(str(refusal)) < 1000 and "\n" not in str(refusal), str(refusal)[:2000]
        return None
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)


def _place(draw, length):
    # By a hash, since integers crowd at the ends of their range.
    return draw(st.integers(0, 2**32)) * 2654435761 % (length + 1)


@st.composite
def damaged(draw, text):
    """After up to three slips of the keyboard, or lines lost, doubled or moved."""
    for _ in range(draw(st.integers(1, 3))):
        slip = draw(st.sampled_from(["type", "type", "type", "lose", "double", "move", "cut"]))
        at, lines = _place(draw, len(text)), text.splitlines(keepends=True) or [""]
        line = _place(draw, len(lines) - 1)
        if slip == "type":
            scrap = draw(st.sampled_from(_SCRAPS) | st.text(max_size=3))
            text = text[:at] + scrap + text[at + draw(st.integers(0, 6)) :]
        elif slip == "cut":
            text = text[:at]
        else:
            taken = lines[line] if slip == "double" else lines.pop(line)
            lines.insert(_place(draw, len(lines)), "" if slip == "lose" else taken)
            text = "".join(lines)
    return text


@st.composite
def damaged_bytes(draw, data):
    for _ in range(draw(st.integers(1, 3))):
        at, scrap = _place(draw, len(data)), draw(st.binary(max_size=4))
        data = data[:at] + scrap + data[at + draw(st.sampled_from([len(scrap), len(scrap), 0, len(data)])) :]
    return data
