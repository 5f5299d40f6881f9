"""The entry point of the `motes` command. Signals are caught first, so nothing heavy is imported up here."""

import io
import signal
import sys
from contextlib import ExitStack, redirect_stderr, redirect_stdout
from typing import NoReturn

from motes.solver.signals import STOP_SIGNALS, StopSignals, watch_interrupts

_RUNNING_COMMANDS = ("run", "resume", "warm")


def main() -> NoReturn:
    signals = StopSignals()
    if len(sys.argv) > 1 and sys.argv[1] in _RUNNING_COMMANDS:
        signals.install()
        watch_interrupts(speaks=_is_first())
    status = _execute(sys.argv[1:], signals)
    # The outcome is settled, and a late signal must not change the status that reports it.
    for number in STOP_SIGNALS:
        signal.signal(number, signal.SIG_IGN)
    sys.exit(status)


def _is_first() -> bool:
    from motes.comm.launcher import launcher_rank

    return launcher_rank() == 0


def _execute(arguments: list[str], signals: StopSignals) -> int:
    """Until MPI has started, only the launcher's first process speaks, and the others leave with status 0.

    A launcher passes on any process's failure, but may kill the rest before they have printed theirs.
    """
    from motes.comm.communicator import world
    from motes.commands import Request, app
    from motes.solver.failure import exit_status, explain
    from motes.solver.terminal import write

    speaks, waits_for_rank_0 = _is_first(), False
    request = Request(signals)
    try:
        with ExitStack() as silence:
            if not speaks:
                silence.enter_context(redirect_stdout(io.StringIO()))
                silence.enter_context(redirect_stderr(io.StringIO()))
            app(arguments, prog_name="motes", obj=request)
    except SystemExit as parsed:
        if request.action is None:
            return int(parsed.code or 0) if speaks else 0
    assert request.action is not None
    try:
        if request.on_all_ranks:
            speaks, waits_for_rank_0 = world().rank == 0, True
        elif not speaks:
            return 0
        return request.action()
    except (Exception, KeyboardInterrupt) as error:
        if speaks:
            write(sys.stderr, explain(error))
        return exit_status(error) if speaks or waits_for_rank_0 else 0
