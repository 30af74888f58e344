"""A worker's end of an episode whose policy is in the caller's process, at the `Desk`."""

import traceback
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from galahad.errors import FatalError, GalahadError, Postponed, describe
from galahad.run.calls import Asking, Call, Query
from galahad.sim.observation import Observation
from galahad.sim.relayed import RelayedObservation


@dataclass(frozen=True)
class Raised:
    """What the policy raised, as text: its own exception may not survive being sent."""

    message: str
    traceback: str
    kind: type[GalahadError]
    """One of our own, which says whether the run stops and whether the episode gets a row."""


def raised(error: Exception) -> Raised:
    lines = "".join(traceback.format_exception(error))
    kind = next((each for each in (Postponed, FatalError) if isinstance(error, each)), GalahadError)
    return Raised(describe(error), lines, kind)


@dataclass(frozen=True)
class Ended:
    result: Any


class Relay:
    """Holds a paused rollout, and the observation that the policy may still read from."""

    def __init__(self, asking: Asking[Any]) -> None:
        self._asking = asking
        self._observation: Observation
        self._cameras: Collection[str] = ()

    def answer(self, answer: Any, cameras: Collection[str] | None = None) -> Call | Ended:
        """Run on to the next call. The first answer is None.

        From now on, the images of `cameras` are sent with each query.
        """
        self._cameras = self._cameras if cameras is None else cameras
        try:
            if isinstance(answer, Raised):
                error = answer.kind(answer.message)
                error.add_note(answer.traceback)
                call = self._asking.throw(error)
            else:
                call = self._asking.send(answer)
        except StopIteration as end:
            return Ended(end.value)
        if not isinstance(call, Query):
            return call
        self._observation = call.observation
        try:
            return Query(RelayedObservation(call.observation, self._cameras))
        except Exception as error:  # A frame that is drawn ahead is still this episode's own.
            return self.answer(raised(error))

    def read(self, reading: Callable[[Observation], Any]) -> Any:
        return reading(self._observation)

    def close(self) -> None:
        self._asking.close()
