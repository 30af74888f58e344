"""The worker's side of a call, whatever carries it."""

import threading
import traceback
from collections.abc import Callable
from typing import Any

from galahad.config.credentials import redact
from galahad.config.options import Closes
from galahad.errors import FatalError, GalahadError, InputError, describe, printable


class Host:
    """Builds its object at the first call, so that a failure to build it is that call's error."""

    def __init__(self, make: Callable[[], Any]) -> None:
        self._make = make
        self._hosted: Any = None
        self._building = threading.Lock()

    def call(self, method: str, arguments: tuple[Any, ...]) -> tuple[Any, GalahadError | None]:
        """The result and None, or None and an error of a type that the caller can unpickle."""
        try:
            with self._building:
                if self._hosted is None:
                    self._hosted = self._make()
            return getattr(self._hosted, method)(*arguments), None
        except Exception as error:
            print(printable(redact(traceback.format_exc())))
            kind = next((k for k in (InputError, FatalError) if isinstance(error, k)), GalahadError)
            return None, kind(redact(describe(error)))

    def close(self) -> None:
        if isinstance(self._hosted, Closes):
            self._hosted.close()
