"""Swaps and refutations on their way to an agent, and the steps at which they got there."""

from galahad.agents.failures import Failure
from galahad.policies.base import Event, Swap


def describe_event(event: Event) -> str:
    """A placebo is worded as a swap is, so that the two differ in the instruction alone."""
    if isinstance(event, Swap):
        return f"Your instruction is now: {event.instruction}"
    place = [round(float(part), 3) for part in event.position]
    return f"A verifier holds that {event.phrase!r} is not at {place}."


class Inbox:
    """An event is first the result of a primitive, and then part of the model's next prompt.

    The two steps differ when a program catches the interruption and moves on.
    """

    def __init__(self) -> None:
        self._undelivered: list[Event] = []
        self._unprompted: list[Event] = []
        self.steps: dict[str, int | None] = {
            f"{event}_{stage}_step": None
            for event in ("swap", "refutation")
            for stage in ("known", "prompted")
        }

    def put(self, event: Event) -> None:
        self._undelivered.append(event)
        self._unprompted.append(event)

    def interrupt(self, step: int) -> None:
        """Raise whatever has arrived, as the result of the running primitive."""
        events, self._undelivered = self._undelivered, []
        self._record(events, "known", step)
        if events:
            raise Failure(
                "interrupted",
                f"Interrupted at step {step}. {' '.join(map(describe_event, events))}",
                step=step,
                causes=[_name(event) for event in events],
            )

    def news(self, step: int) -> list[str]:
        """What the model has yet to be told, for a prompt that is about to be sent."""
        events, self._unprompted = self._unprompted, []
        self._record(events, "prompted", step)
        return [describe_event(event) for event in events]

    def _record(self, events: list[Event], stage: str, step: int) -> None:
        for key in (f"{_name(event)}_{stage}_step" for event in events):
            if self.steps[key] is None:
                self.steps[key] = step


def _name(event: Event) -> str:
    return "swap" if isinstance(event, Swap) else "refutation"
