"""A started or restored model, taken through the loop, with what is said before and after."""

from __future__ import annotations

import shlex
from datetime import datetime
from typing import TYPE_CHECKING

from motes import __version__
from motes.postprocess.growth import fit_text, summary_fit
from motes.solver.loop import Loop
from motes.solver.output import Output
from motes.solver.overview import overview
from motes.solver.timing import Stopwatch
from motes.solver.wording import count_text

if TYPE_CHECKING:
    from motes.deck.load import AnyDeck
    from motes.solver.assembly import Assembly
    from motes.solver.job import Job

# Settled at the start, and needed to plot a run in progress.
_EARLY_RESULTS = ("mass_bins",)


def run_to_the_end(job: Job, assembly: Assembly, earlier: AnyDeck | None) -> str | None:
    """Gives the reason for an early stop, if there is one. `earlier` is the deck inside the checkpoint."""
    device, first_step = assembly.device, job.now.step
    particles_at_first = assembly.model.particle_count()
    job.early_results = {
        key: value for key, value in assembly.model.results().items() if key in _EARLY_RESULTS
    }
    _introduce(job, assembly)
    stopwatch = Stopwatch(assembly, job.options.started)
    facts = {"device": device.name, "threads": device.threads, "particles": particles_at_first}
    job.begin(facts | {"first_step": first_step}, stopwatch)

    output = Output(job, assembly, earlier)
    stopped_by = Loop(job, assembly, output).run()
    output.flush()

    timing, particles = stopwatch.read(), assembly.model.particle_count()
    results = assembly.model.results()
    outcome = {"particles": particles, "results": results}
    with job.ranks.together():
        job.log.say(timing.table((particles_at_first + particles) * (job.now.step - first_step) // 2))
        if stopped_by is None:
            for mode in results.get("modes", ()):
                if mode["n"]:
                    job.log.say(f"Mode n = {mode['n']}: {fit_text(summary_fit(mode))}.")
            job.log.say(f"Finished at step {job.now.step}. The results are in {job.path}.")
            job.write_summary("finished", timing, **outcome)
        else:
            job.log.say(
                f"Stopped by {stopped_by} at {assembly.clock.end.progress(job.now)}, "
                f"with a checkpoint. Go on with: motes resume {shlex.quote(str(job.path))}"
            )
            job.write_summary("stopped", timing, **outcome, stopped_by=stopped_by)
    return stopped_by


def _introduce(job: Job, assembly: Assembly) -> None:
    warnings, facts = assembly.warnings(), assembly.model.facts()
    if not job.log.speaks:
        return
    now = datetime.now().astimezone().isoformat(" ", "seconds")
    job.log.say(
        f"motes {__version__}, {now}: {assembly.clock.end.span_from(job.now)} "
        f"on {count_text(job.ranks.size, 'rank')}, in {job.path}"
    )
    device = ("device", assembly.device.description)
    job.log.say(overview(assembly.deck, assembly.plan, job.ranks.size, [device, *facts]))
    for warning in warnings:
        job.log.warn(warning)
