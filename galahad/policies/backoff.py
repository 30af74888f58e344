"""When a failed call to a hosted model is tried again, and a clock that leaves the wait out."""

import contextlib
import random
import time
from collections.abc import Mapping
from dataclasses import dataclass
from email.utils import parsedate_to_datetime

FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60.0
SHORTEST_PAUSE = 0.001


class WorkingClock:
    """Seconds, less those that this process lost to calls that it had to make again.

    An agent's budget runs on it, so that a provider's rate limit is never the agent's failure,
    whether it held up the agent's own model or its verifier's.
    """

    def __init__(self) -> None:
        self.lost = 0.0

    def now(self) -> float:
        return time.monotonic() - self.lost


CLOCK = WorkingClock()


@dataclass
class Backoff:
    """What one call has left: `retries` for faults, and `patience`, in seconds, for rate limits."""

    retries: int
    patience: float
    _doublings: int = 0

    def after_fault(self, headers: Mapping[str, str]) -> float | None:
        """The seconds to pause for, or None to give up."""
        self.retries -= 1
        pause = self._pause(asked_wait(headers))
        return min(pause, LONGEST_PAUSE) if self.retries >= 0 else None

    def after_rate_limit(self, headers: Mapping[str, str], took: float) -> float | None:
        """As `after_fault`. The refused attempt `took` that many seconds."""
        self.patience -= took
        asked = asked_wait(headers)
        if (asked or 0) >= self.patience:
            return None
        pause = min(self._pause(asked), self.patience)
        self.patience -= pause
        return pause

    def _pause(self, asked: float | None) -> float:
        """It doubles with each attempt, so that a hint that is too short isn't followed for ever.

        The jitter keeps workers that were refused together from coming back together.
        """
        own = max(min(asked or FIRST_PAUSE, FIRST_PAUSE), SHORTEST_PAUSE) * 2**self._doublings
        self._doublings += own < LONGEST_PAUSE
        jitter = random.SystemRandom().uniform(1, 1.25)  # Not the generator that a policy seeds.
        return max(asked or 0, min(own, LONGEST_PAUSE)) * jitter


def asked_wait(headers: Mapping[str, str]) -> float | None:
    """Seconds, from OpenAI's Retry-After-Ms, or from Retry-After as a number or a date."""
    readings = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readings:
        with contextlib.suppress(KeyError, OverflowError, ValueError):
            if (seconds := read()) > 0:
                return seconds
    return None
