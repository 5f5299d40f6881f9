"""The times of one launch, gathered from all ranks, for summary.json and the closing table."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from time import perf_counter
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from motes.comm.communicator import Communicator
from motes.comm.distinct import distinct
from motes.solver.wording import duration_text

if TYPE_CHECKING:
    from motes.solver.assembly import Assembly


class Spread(NamedTuple):
    """The seconds of one stage, over the ranks."""

    mean: float
    least: float
    most: float


@dataclass(frozen=True)
class Timing:
    """Set-up, compiling and the loop do not overlap. The stages lie within the loop."""

    setup: float
    compile: float
    loop: float
    stages: Mapping[str, Spread]
    ranks: int  # whose times these are

    def seconds(self) -> dict[str, float]:
        return {"setup": self.setup, "compile": self.compile, "loop": self.loop}

    def mean_stages(self) -> dict[str, float]:
        return {name: spread.mean for name, spread in self.stages.items()}

    def stage_ranges(self) -> dict[str, list[float]]:
        """Empty for one rank."""
        return {name: [each.least, each.most] for name, each in self.stages.items() if self.ranks > 1}

    def table(self, particle_steps: int) -> str:
        means = self.mean_stages()
        rows = dict(sorted(means.items(), key=lambda item: -item[1]))
        rows |= {"other": max(self.loop - sum(means.values()), 0.0), "whole loop": self.loop}
        width = max(len(name) for name in rows)
        ranges = self.stage_ranges()
        heading = f"  {'Stage':<{width}}  {'seconds':>10}  {'share':>6}"
        heading += "  ns/particle/step" if particle_steps else ""
        lines = [heading + ("  fastest rank  slowest rank" if ranges else "")]
        for name, seconds in rows.items():
            line = f"  {name:<{width}}  {seconds:10.3f}  {seconds / self.loop if self.loop else 0:6.1%}"
            if particle_steps:
                line += f"  {1e9 * seconds / particle_steps:16.2f}"
            if name in ranges:
                line += "".join(f"  {end:12.3f}" for end in ranges[name])
            lines.append(line)
        lines.append(
            f"  Set-up took {duration_text(self.setup)} and compiling {duration_text(self.compile)}."
        )
        return "\n".join(lines)


class Stopwatch:
    """Made, on all ranks together, as the loop begins."""

    def __init__(self, assembly: Assembly, started: float) -> None:
        self._assembly = assembly
        self._compiled = assembly.device.compile_seconds
        # The ranks wait for whichever compiles longest.
        self._compile = float(assembly.ranks.max(self._compiled))
        self._loop_started = perf_counter()
        self._setup = max(self._loop_started - started - self._compile, 0.0)
        assembly.stages.seconds.clear()

    def read_alone(self) -> Timing:
        """From this rank's times only, for when the others cannot be asked."""
        return self._over(Communicator())

    def read(self) -> Timing:
        return self._over(self._assembly.ranks)

    def _over(self, ranks: Communicator) -> Timing:
        seconds = self._assembly.stages.seconds
        names = distinct(ranks, seconds)
        own = np.array([seconds.get(name, 0.0) for name in names], np.float64)
        most, negated = ranks.max([own, -own])
        spreads = np.column_stack([ranks.sum(own) / ranks.size, -negated, most]).tolist()
        compiling = float(ranks.max(float(self._assembly.device.compile_seconds - self._compiled)))
        return Timing(
            self._setup,
            self._compile + compiling,
            max(perf_counter() - self._loop_started - compiling, 0.0),
            {name: Spread(*spread) for name, spread in zip(names, spreads, strict=True)},
            ranks.size,
        )
