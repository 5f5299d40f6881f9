"""From a site and a run to the text of a batch script."""

from __future__ import annotations

import math
import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, StrictUndefined

from motes.deck.errors import InputError, Problem
from motes.jobscripts.site import PLACEHOLDER, Site, plain_word

_MINUTE, _YEAR = 60, 365 * 86400
# The most that is kept back from a job's limit. A short job keeps back less.
_SIGNAL_LEAD, _EXIT_SECONDS = 300, 60


@dataclass(frozen=True)
class JobRequest:
    deck: Path
    directory: Path
    nodes: int
    seconds: float
    account: str | None = None
    partition: str | None = None
    overrides: Sequence[str] = ()
    python: Path | None = None  # None: that of the environment which the site's `install` makes


def batch_script(site: Site, job: JobRequest) -> str:
    _require_sound(site, job)
    minutes = math.ceil(job.seconds / _MINUTE)
    limit = minutes * _MINUTE
    threads = site.cores_per_node and site.cores_per_node // site.ranks_per_node
    cpus = threads and threads * site.cpus_per_core
    counts = {
        "nodes": job.nodes,
        "ranks_per_node": site.ranks_per_node,
        "cpus_per_node": site.ranks_per_node * (cpus or 1),
    }
    environment = Environment(
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        comment_start_string="{##",
    )
    environment.filters |= {"quoted": _quoted, "comment": _comment}
    template = environment.from_string(Path(__file__).with_name("job.sh.jinja").read_text(encoding="utf-8"))
    return template.render(
        site=site,
        job=job,
        # A login shell has `module`, but may reset the PATH that Slurm passes on.
        login_shell=site.scheduler == "pbs" or re.search(r"^\s*(module|ml) ", site.setup, re.MULTILINE),
        name=_job_name(job.directory),
        account=_directive_word("--account", job.account),
        partition=_directive_word("--partition", site.partition if job.partition is None else job.partition),
        directives=[PLACEHOLDER.sub(lambda found: str(counts[found[1]]), line) for line in site.directives],
        threads=threads,
        cpus=cpus,
        clock=f"{minutes // 60:02}:{minutes % 60:02}:00",
        limit=limit,
        signal_lead=min(_SIGNAL_LEAD, limit // 10),
        exit_seconds=min(_EXIT_SECONDS, limit // 20),
    )


def _require_sound(site: Site, job: JobRequest) -> None:
    if job.seconds < _MINUTE:
        raise InputError(
            "--walltime: a job needs at least a minute. A bare number is seconds and 12:00 is twelve "
            "minutes; write hours as '12 h' or 12:00:00."
        )
    if job.seconds > _YEAR:
        raise InputError("--walltime: this is the limit of one job, and must be at most a year.")
    if site.needs_account and job.account is None:
        raise InputError(f"{site.title} needs the project to charge. Give --account.")
    if site.cores_per_node and site.ranks_per_node > site.cores_per_node:
        raise InputError(
            f"{site.ranks_per_node} ranks on a node are more than its {site.cores_per_node} cores."
        )
    if site.scheduler == "pbs":
        if job.nodes > 1 and not any("{nodes}" in line for line in site.directives):
            raise InputError(
                f"the site's directives do not ask PBS for the {job.nodes} nodes. "
                "Add one with {nodes}, such as -l select={nodes}:ncpus={cpus_per_node}."
            )
        if "cpus_per_rank" in site.launch and not site.cores_per_node:
            raise InputError("the site's launch uses $cpus_per_rank. Give --cores-per-node.")


def _job_name(directory: Path) -> str:
    """Within PBS's rules, which are the stricter."""
    return f"motes-{re.sub(r'[^A-Za-z0-9_]+', '-', directory.name)}"[:40].rstrip("-")


def _directive_word(option: str, text: str | None) -> str | None:
    try:
        return None if text is None else plain_word(text)
    except Problem as problem:
        raise InputError(f"{option}: {problem}") from None


def _quoted(value: object) -> str:
    if not (text := str(value)).isprintable():
        raise InputError(f"{text[:200]!r} holds a line break or a control character, which a script cannot.")
    return shlex.quote(text)


def _comment(text: str, indent: str = "") -> str:
    return "\n".join(f"# {indent}{line}".rstrip() for line in text.splitlines())
