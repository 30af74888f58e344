"""Living in a submitit job, which a scheduler may stop at any moment and start again.

submitit ignores SIGTERM. Its handler of SIGUSR2 requeues the job, and raises in whatever code was
running: SystemExit, or an error if the job was not requeued. Both handlers are called as ever.
"""

import os
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

Handler = Callable[[int, FrameType | None], object]

_terminated = threading.Event()


class Preempted(KeyboardInterrupt):
    """The scheduler is ending the job. As an interrupt, it never passes for an episode's error."""

    def __init__(self) -> None:
        super().__init__("the scheduler")


@contextmanager
def preemptible(first: Callable[[], None] = lambda: None) -> Iterator[None]:
    """What submitit's handler raises goes through the block as `Preempted`, and is raised after it.

    `first` is called before that handler, since a job may be killed as soon as it is requeued.
    """
    if (warning := _warning_signal()) is None:
        yield
        return
    raised: list[BaseException] = []

    def on_warning(theirs: Handler, number: int, frame: FrameType | None) -> None:
        if raised:  # A second signal would cut the status short.
            return
        first()
        try:
            theirs(number, frame)
        except (Exception, SystemExit) as ending:
            raised.append(ending)
            raise Preempted from None

    def on_sigterm(theirs: Handler, number: int, frame: FrameType | None) -> None:
        _terminated.set()
        first()
        theirs(number, frame)

    try:
        with _relayed(warning, on_warning), _relayed(signal.SIGTERM, on_sigterm):
            yield
    finally:
        _terminated.clear()
        if raised:
            raise raised[0]


def stop_if_terminated() -> None:
    """Call it before an error is recorded. The job's SIGTERM may have ended the policy's server."""
    if _terminated.is_set():
        raise Preempted


def outlive_signals() -> None:
    """For a worker. Slurm signals every process of a job, and its death would cost an episode."""
    if (warning := _warning_signal()) is None:
        return
    for number in (signal.SIGTERM, warning):
        signal.signal(number, lambda *_: None)  # Programs that it starts would inherit SIG_IGN.
    os.register_at_fork(after_in_child=lambda: signal.signal(signal.SIGTERM, signal.SIG_DFL))


@contextmanager
def keeping_handler(number: signal.Signals) -> Iterator[None]:
    """Put the signal's handler back after the block."""
    before = signal.getsignal(number)
    try:
        yield
    finally:
        if before is not None and signal.getsignal(number) != before:
            signal.signal(number, before)


@contextmanager
def _relayed(
    number: signal.Signals, relay: Callable[[Handler, int, FrameType | None], None]
) -> Iterator[None]:
    """If the signal has a handler, `relay` is called in its place, and is given it."""
    theirs = signal.getsignal(number)
    if not callable(theirs) or threading.current_thread() is not threading.main_thread():
        yield
        return
    with keeping_handler(number):
        signal.signal(number, lambda *arguments: relay(theirs, *arguments))
        yield


def _warning_signal() -> signal.Signals | None:
    """The signal that comes before a time limit or a preemption. None outside a submitit job."""
    if "SUBMITIT_EXECUTOR" not in os.environ:
        return None
    return signal.Signals["SIG" + os.environ.get("SUBMITIT_PREEMPT_SIGNAL", "USR2")]
