"""How the command ends: on an error, on a signal, and when nobody reads its output any more."""

import errno
import io
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout
from typing import Any, TextIO

from galahad import terminal
from galahad.errors import INTERRUPTED, GalahadError


@contextmanager
def exiting_on_error() -> Iterator[None]:
    """Print the error's message, with no traceback, and exit with its code."""
    try:
        yield
    except GalahadError as error:
        terminal.print_error(error)
        sys.exit(error.exit_code)
    except OSError as error:  # A full disk, say, which is no fault in the code.
        terminal.print_error(error)
        sys.exit(GalahadError.exit_code)


@contextmanager
def exiting_on_signal() -> Iterator[None]:
    """SIGTERM, and the SIGHUP of a terminal that closes, stop the command as Ctrl-C does."""

    def hang_up(*_: object) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The shell and the kernel each send one.
        raise KeyboardInterrupt("SIGHUP")

    before = signal.getsignal(signal.SIGHUP)
    under_nohup = before == signal.SIG_IGN
    listening = threading.current_thread() is threading.main_thread() and not under_nohup
    try:
        if listening:
            signal.signal(signal.SIGHUP, hang_up)
        with terminal.sigterm_as_interrupt():
            yield
    except KeyboardInterrupt as stop:
        said = f"Interrupted by {stop.args[0]}." if stop.args else "Interrupted."
        terminal.stderr.print(said, style="yellow")
        sys.exit(INTERRUPTED)
    finally:
        if listening:
            signal.signal(signal.SIGHUP, before)


@contextmanager
def outliving_the_terminal() -> Iterator[None]:
    """Drop what is printed once its reader has gone, as after `| head`, and let the work go on."""
    with ExitStack() as stack:
        if sys.stdout is sys.__stdout__ and sys.stdout is not None:
            stack.enter_context(redirect_stdout(_forgiving(sys.stdout)))
        if sys.stderr is sys.__stderr__ and sys.stderr is not None:
            stack.enter_context(redirect_stderr(_forgiving(sys.stderr)))
        yield


def _forgiving(stream: TextIO) -> TextIO:
    stream.flush()
    outlet = _Outlet(stream.fileno(), "w", closefd=False)
    return io.TextIOWrapper(outlet, stream.encoding, "backslashreplace", write_through=True)


class _Outlet(io.FileIO):
    def write(self, data: Any, /) -> int:
        try:
            return super().write(data)
        except OSError as error:
            if error.errno not in (errno.EPIPE, errno.EIO):  # A closed pipe; a closed terminal.
                raise
            return len(data)
