"""Signals that ask a run to stop. This is imported before anything heavy, and must stay light."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from time import monotonic, sleep

# Not SIGHUP: UCX, which many MPI libraries use, takes it for debugging.
STOP_SIGNALS = (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT)

# A wrapper that forwards signals delivers one Ctrl-C twice within this many seconds.
_ECHO = 0.25
# For the main thread to act on a second Ctrl-C by itself, and record the failure.
_PATIENCE = 2.0


class StopSignals:
    """Remembers a signal until the loop reaches the end of a step."""

    def __init__(self) -> None:
        self.received = 0
        self._first_interrupt: float | None = None

    def install(self) -> None:
        for number in STOP_SIGNALS:
            signal.signal(number, self._handle)

    @contextmanager
    def installed(self) -> Iterator[None]:
        """Catch the signals for a while. Python lets only the main thread do so."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = {number: signal.getsignal(number) for number in STOP_SIGNALS}
        self.install()
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def _handle(self, number: int, _frame: object) -> None:
        self.received = number
        if number != signal.SIGINT:
            return
        if self._first_interrupt is None:
            self._first_interrupt = monotonic()
        elif monotonic() - self._first_interrupt > _ECHO:
            raise KeyboardInterrupt


def watch_interrupts(speaks: bool) -> None:
    """Answer Ctrl-C even inside a long kernel or a wait for other ranks, where Python runs no handler.

    Only for a process that is all ours: this takes the one wake-up descriptor, and may end the process.
    """
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)

    def next_interrupt() -> float:
        while os.read(reader, 1)[0] != signal.SIGINT:
            pass
        return monotonic()

    def say(text: str) -> None:
        # Not through sys.stderr, whose lock a daemon thread must not hold as Python exits.
        with suppress(OSError):
            if speaks:
                os.write(2, f"\n{text}\n".encode())

    def watch() -> None:
        first = next_interrupt()
        say("Stopping at the end of this step, with a checkpoint. A second Ctrl-C aborts without one.")
        while next_interrupt() - first <= _ECHO:
            pass
        sleep(_PATIENCE)
        if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:  # or the outcome is settled
            say("Error: interrupted within a step. The earlier checkpoints are as they were.")
            os._exit(1)

    threading.Thread(target=watch, name="motes-interrupts", daemon=True).start()
