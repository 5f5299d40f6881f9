"""A gyrokinetic run as its pictures and its report see it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes
from numpy.typing import NDArray

from motes.postprocess.drawing import set_time_axis
from motes.postprocess.growth import ModeFit, fit_mode, fit_text, in_window, summary_fit

TIME_LABEL = "$t$ ($R_0/v_t$)"


@dataclass(frozen=True)
class TokamakRun:
    history: Mapping[str, NDArray[Any]]
    summary: Mapping[str, Any]
    modes: Sequence[int]
    linear: bool

    def energy(self, n: int) -> NDArray[Any]:
        return self.history[f"field_energy_n{n}"]

    @property
    def late(self) -> NDArray[Any]:
        """The rows of the history over which fits and means are taken."""
        return in_window(self.history["time"])

    def strongest_modes(self, count: int) -> list[int]:
        """Those above 0 with the most energy at the end, in the order of n."""
        modes = sorted(n for n in self.modes if n)
        if len(self.history.get("time", ())):
            modes.sort(key=lambda n: -self.energy(n)[-1])
        return sorted(modes[:count])

    def fit(self, n: int) -> ModeFit:
        """The run's own, which may rest on more steps than the history has, unless it is still going."""
        ended = self.summary.get("status") in ("finished", "stopped")
        if ended and self.summary.get("step") == self.history["step"][-1]:
            for mode in self.summary.get("results", {}).get("modes", ()):
                if mode["n"] == n:
                    return summary_fit(mode)
        return fit_mode(self.history["time"], self.energy(n), self.history[f"phase_n{n}"])

    def facts(self) -> dict[str, str]:
        if not self.linear or len(self.history.get("time", ())) < 2:
            return {}
        return {f"Mode n = {n}": fit_text(self.fit(n)) for n in sorted(self.modes) if n}

    def time_axis(self, *all_axes: Axes) -> NDArray[Any]:
        time = self.history["time"]
        set_time_axis(all_axes, time, TIME_LABEL)
        return time
