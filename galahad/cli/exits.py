"""How the command ends on one of galahad's errors."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from galahad import terminal
from galahad.errors import GalahadError


@contextmanager
def exiting_on_error() -> Iterator[None]:
    """Print the error's message, with no traceback, and exit with its code."""
    try:
        yield
    except GalahadError as error:
        terminal.print_error(error)
        sys.exit(error.exit_code)
