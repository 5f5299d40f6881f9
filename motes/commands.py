"""The commands and their options. Each only says what to do: `motes.cli` decides which processes do it."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from motes import __version__, actions
from motes.solver.signals import StopSignals


@dataclass
class Request:
    signals: StopSignals
    action: Callable[[], int] | None = None  # gives the exit status
    on_all_ranks: bool = False


class ExportFormat(StrEnum):
    GADGET = "gadget"
    VTU = "vtu"


app = typer.Typer(add_completion=False, no_args_is_help=True, rich_markup_mode=None)

DeckPath = Annotated[Path, typer.Argument(metavar="DECK", help="The YAML file that describes the run.")]
RunPath = Annotated[Path, typer.Argument(metavar="DIR", help="The run's directory.")]
OutputPath = Annotated[
    Path | None,
    typer.Option("--output", "-o", metavar="DIR", help="The run's directory. Default: the deck's stem."),
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Change a key of the deck, as in time.steps=5. Repeatable."
    ),
]
DeviceName = Annotated[str, typer.Option("--device", metavar="D", help="auto, cpu, cuda or emulated.")]
Threads = Annotated[int | None, typer.Option("--threads", metavar="N", min=1, help="Threads per rank.")]
PerNode = Annotated[int | None, typer.Option(metavar="N", min=1, max=4096, help="Default: the site's.")]
Walltime = Annotated[
    str | None,
    typer.Option(
        "--walltime",
        metavar="T",
        help="Stop with a checkpoint, and status 75, within this time, as in '12 h'.",
    ),
]


def _print_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"motes {__version__}")
        raise typer.Exit


@app.callback()
def _motes(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Particle simulation over MPI.

    Exit status: 0 finished, 1 failed, 2 bad input, 75 stopped early with a checkpoint.
    """


def _request(context: typer.Context, action: Callable[[], int], *, on_all_ranks: bool = False) -> None:
    request: Request = context.obj
    request.action, request.on_all_ranks = action, on_all_ranks


@app.command()
def run(
    context: typer.Context,
    deck: DeckPath,
    output: OutputPath = None,
    overrides: Overrides = None,
    device: DeviceName = "auto",
    threads: Threads = None,
    walltime: Walltime = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the run that DIR holds.")] = False,
    go_on: Annotated[
        bool, typer.Option("--continue", help="Start the run, resume it, or do nothing if it has finished.")
    ] = False,
) -> None:
    """Run a deck, alone or under mpirun or srun."""
    if overwrite and go_on:
        context.fail("Give --overwrite or --continue, not both.")
    launch = actions.Launch(overrides or [], device, threads, walltime, context.obj.signals)
    _request(context, lambda: launch.run(deck, output, overwrite, go_on), on_all_ranks=True)


@app.command()
def resume(
    context: typer.Context,
    directory: RunPath,
    overrides: Overrides = None,
    device: DeviceName = "auto",
    threads: Threads = None,
    walltime: Walltime = None,
) -> None:
    """Go on from a run's newest sound checkpoint.

    The number of ranks, the end time and the output may change. The physics may not.
    """
    launch = actions.Launch(overrides or [], device, threads, walltime, context.obj.signals)
    _request(context, lambda: launch.resume(directory), on_all_ranks=True)


@app.command()
def check(
    context: typer.Context,
    deck: DeckPath,
    overrides: Overrides = None,
    ranks: Annotated[int, typer.Option("--ranks", metavar="N", min=1, help="Ranks to plan for.")] = 1,
) -> None:
    """Check a deck, and print its scales and needs."""
    _request(context, lambda: actions.check(deck, overrides or [], ranks))


@app.command()
def job(
    context: typer.Context,
    deck: DeckPath,
    site: Annotated[
        str,
        typer.Option(
            metavar="S",
            help="slurm, slurm-gpu, pbs, alps, juwels, leonardo, lumi, perlmutter, polaris, or a YAML file.",
        ),
    ],
    nodes: Annotated[int, typer.Option(metavar="N", min=1, max=100_000, help="Nodes to ask for.")],
    walltime: Annotated[str, typer.Option(metavar="T", help="The limit of each job, as in '12 h'.")],
    account: Annotated[str | None, typer.Option(metavar="A", help="The project to charge.")] = None,
    partition: Annotated[str | None, typer.Option(metavar="P", help="The partition, or PBS's queue.")] = None,
    ranks_per_node: PerNode = None,
    cores_per_node: PerNode = None,
    output: OutputPath = None,
    overrides: Overrides = None,
) -> None:
    """Print a batch script that queues job after job until the run has finished."""
    asked = actions.Allocation(site, nodes, walltime, account, partition, ranks_per_node, cores_per_node)
    _request(context, lambda: actions.job(deck, output, overrides or [], asked))


@app.command()
def warm(
    context: typer.Context, deck: DeckPath, overrides: Overrides = None, device: DeviceName = "auto"
) -> None:
    """Compile a deck's kernels into the cache, by running a miniature of it.

    Start it on a node like the run's, best on two ranks.
    """
    launch = actions.Launch(overrides or [], device, 1, None, context.obj.signals)
    _request(context, lambda: launch.warm(deck), on_all_ranks=True)


@app.command()
def doctor(context: typer.Context, device: DeviceName = "auto", threads: Threads = None) -> None:
    """Examine MPI, the GPU, the compiler cache and the binding, and test them.

    Start it as you start a run, and in the same directory.
    """
    _request(context, lambda: actions.doctor(device, threads), on_all_ranks=True)


@app.command()
def calibrate(context: typer.Context, device: DeviceName = "auto") -> None:
    """Measure the transports, and save the table that chooses among them.

    Start it as you start a run: best on two nodes, with at least two ranks on each.
    """
    _request(context, lambda: actions.calibrate(device), on_all_ranks=True)


@app.command()
def plot(context: typer.Context, directory: RunPath) -> None:
    """Write a run's plots and report, even while it runs."""
    _request(context, lambda: actions.plot(directory))


@app.command()
def export(
    context: typer.Context,
    directory: RunPath,
    to: Annotated[ExportFormat, typer.Option("--to", help="The format to write.")],
) -> None:
    """Copy snapshots to DIR/gadget (bodies, for pynbody) or DIR/vtu (tokamaks and bodies, for ParaView)."""
    _request(context, lambda: actions.export(directory, to.value))


@app.command()
def schema(context: typer.Context) -> None:
    """Print the JSON Schema of decks, with which an editor completes and checks their keys."""
    _request(context, actions.schema)


@app.command()
def example(
    context: typer.Context,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="The deck to print.")] = None,
) -> None:
    """List the example decks, or print one."""
    _request(context, lambda: actions.example(name))
