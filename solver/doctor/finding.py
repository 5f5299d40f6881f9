"""One line of the doctor's report."""

from __future__ import annotations

import textwrap
from dataclasses import dataclass
from enum import StrEnum

_WIDTH, _INDENT = 110, 18


class Verdict(StrEnum):
    OK = "ok"
    WARNING = "warning"  # runs are right, but slower or less safe than they could be
    FAULT = "FAULT"


@dataclass(frozen=True)
class Finding:
    topic: str
    text: str
    verdict: Verdict = Verdict.OK
    remedy: str = ""

    def __str__(self) -> str:
        lines = [f"{self.verdict:<9}{self.topic:<9}{self.text}"]
        if self.remedy:
            lines.append(f"{'':<{_INDENT}}Remedy: {self.remedy}")
        wrapper = textwrap.TextWrapper(
            _WIDTH, subsequent_indent=" " * _INDENT, break_long_words=False, break_on_hyphens=False
        )
        return "\n".join(map(wrapper.fill, lines))


def warning(topic: str, text: str, remedy: str) -> Finding:
    return Finding(topic, text, Verdict.WARNING, remedy)


def fault(topic: str, text: str, remedy: str) -> Finding:
    return Finding(topic, text, Verdict.FAULT, remedy)
