"""The terminal. Markup is off, so that a user's text with brackets in it stays text."""

import logging
import shlex
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from typing import Any

import rich.console
from rich import box
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)
from rich.table import Column, Table

SECONDS_BETWEEN_LINES = 60


class _Console(rich.console.Console):
    def status(self, status: Any, **options: Any) -> Any:
        if not (self.is_jupyter or self.quiet):
            return super().status(status, **options)
        self.print(status, style="dim")
        return nullcontext()


class NotebookProgress(Progress):
    """A bar for Jupyter that needs no ipywidgets: one output, replaced as work goes on."""

    def start(self) -> None:
        from IPython.display import display

        self._output = display(self.make_tasks_table(self.tasks), display_id=True)

    def stop(self) -> None:
        self.refresh()

    def advance(self, *arguments: Any, **options: Any) -> None:
        super().advance(*arguments, **options)
        self.refresh()

    def refresh(self) -> None:
        self._output.update(self.make_tasks_table(self.tasks))


class LoggedProgress(Progress):
    """A bar that prints a line now and then in a log file, where rich would wait to the end."""

    _shown_at = 0.0

    def advance(self, task_id: TaskID, advance: float = 1) -> None:
        super().advance(task_id, advance)
        elapsed = self.tasks[0].elapsed or 0
        if not self.console.is_terminal and elapsed >= self._shown_at + SECONDS_BETWEEN_LINES:
            self._shown_at = elapsed
            self.console.print(self.make_tasks_table(self.tasks), soft_wrap=False)


stdout = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
stderr = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
_quiet_calls, _counting = 0, threading.Lock()


def progress_bar() -> Progress:
    kind = NotebookProgress if stderr.is_jupyter and not stderr.quiet else LoggedProgress
    return kind(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        disable=stderr.quiet,
        speed_estimate_period=3600,  # A batch's episodes end together, and minutes apart.
        # A policy's own prints, and a library's, stay on the caller's streams.
        redirect_stdout=False,
        redirect_stderr=False,
    )


def command(*words: object) -> str:
    """A galahad command that can be pasted into a shell."""
    return shlex.join(["galahad", *map(str, words)])


def text_width() -> int:
    """The columns to lay text out in. A table can't be folded into fewer than 60."""
    return max(stdout.width, 60)


def print_error(message: object) -> None:
    stderr.print(f"Error: {message}", style="red")


def silence_libraries() -> None:
    """Keep other packages' warnings and log lines off the terminal, unless -W asks for them."""
    if not sys.warnoptions:
        warnings.simplefilter("ignore")
        logging.lastResort = logging.NullHandler()


def table(*headers: str) -> Table:
    """A table whose cells fold rather than lose their ends. Print it with `soft_wrap=False`."""
    columns = (Column(header, overflow="fold") for header in headers)
    return Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)


@contextmanager
def sigterm_as_interrupt() -> Iterator[None]:
    """A scheduler's SIGTERM ends the run as Ctrl-C does, unless someone else handles it."""

    def interrupt(*_: object) -> None:
        raise KeyboardInterrupt("SIGTERM")

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGTERM) != signal.SIG_DFL:
        yield
        return
    previous = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


@contextmanager
def silenced(quiet: bool) -> Iterator[None]:
    """Print nothing inside, if `quiet`. Calls are counted, as threads may end in any order."""
    _count_quiet_calls(quiet)
    try:
        yield
    finally:
        _count_quiet_calls(-quiet)


def _count_quiet_calls(change: int) -> None:
    global _quiet_calls
    with _counting:
        _quiet_calls += change
        stdout.quiet = stderr.quiet = _quiet_calls > 0
