"""Whether an episode's queries, rests and heard turns are those that its latency calls for.

A record has the actions that ran and not the replies, so no check can say which of a reply's
actions an action was. Each check yields what it finds wrong.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from galahad.records.episode import Trace
from galahad.records.latency import Latency
from galahad.records.schema import ENDED_BY_THE_LOOP, Meta


def check_delays(meta: Meta, trace: Trace, chunk_size: int, has_verifier: bool) -> Iterator[str]:
    """`trace` is the recorded one, and its other arrays have passed."""
    latency, delays, queries = meta.latency, trace.query_delays, trace.query_steps
    found = None if delays is None else (delays.dtype.name, delays.shape)
    if found != (("int64", queries.shape) if latency else None):
        yield f"query_delays is {found}, where the plan has {latency.words if latency else 'none'}"
    elif latency and delays is not None:
        steps = queries.tolist()
        if steps[:1] != [0] or steps != sorted(steps) or steps[-1] > trace.n_steps:
            yield "query_steps doesn't rise from 0 within the episode"
            return
        timeline = _Timeline(meta, trace, latency, delays.tolist())
        yield from timeline.delays()
        yield from timeline.waits(chunk_size, has_verifier)
        yield from timeline.heard()


class _Timeline:
    def __init__(self, meta: Meta, trace: Trace, latency: Latency, delays: list[int]) -> None:
        self._meta, self._trace, self._latency = meta, trace, latency
        self._steps: list[int] = trace.query_steps.tolist()
        end = trace.n_steps + (meta.end_reason not in ENDED_BY_THE_LOOP)
        spans = zip(pairwise([*self._steps, end]), delays, strict=True)
        self._queries = [(asked, asked + delay, until) for (asked, until), delay in spans]
        """Each query's step, its reply's, and the next query's or the first that never came."""
        self._end = end

    def delays(self) -> Iterator[str]:
        """Only a policy's own queue answers at once, and such a policy runs only in `hold`."""
        steps, mode = self._latency.steps, self._latency.mode
        for asked, comes, _ in self._queries:
            allowed = {0} if asked == 0 else {0, steps} if mode == "hold" else {steps}
            if comes - asked not in allowed:
                yield f"the reply to step {asked} is {comes - asked} steps late, and not {steps}"

    def waits(self, chunk_size: int, has_verifier: bool) -> Iterator[str]:
        meta, latency = self._meta, self._latency
        turns = [time.step for time in meta.turn_times if meta.sends != "nothing"]
        later = [*(min(each[1:]) for each in self._queries[1:]), self._end]
        for (asked, comes, until), next_comes in zip(self._queries, later, strict=True):
            if until < comes and until not in (*turns, self._end) and not has_verifier:
                yield f"the policy was asked at step {until}, before its reply of step {comes}"
            if latency.mode == "hold" and not self._rests(asked, min(comes, until)):
                yield f"the hand didn't rest while it waited for the reply to step {asked}"
            due = comes + max(0, chunk_size - (latency.skipped if asked else 0))
            has_finished = self._rests(comes, until)
            if min(until, self._trace.n_steps) > due and not has_finished:
                yield f"the policy wasn't asked at step {due}, when its chunk had run"
            # Only a reply that has run out brings a query forward, and it leaves nothing to run on.
            is_early = comes <= until < due and until not in turns and not has_verifier
            if is_early and not self._rests(until, next_comes):
                yield f"the policy was asked at step {until}, before its chunk had run"

    def heard(self) -> Iterator[str]:
        """A turn is heard at the first step, while it is in force, at which a reply to it ran."""
        times = self._meta.turn_times
        ends = [self._end if time.step is None else time.step for time in times[1:]]
        for number, (time, end) in enumerate(zip(times, [*ends, self._end], strict=False), 1):
            possible: list[int | None] = []
            for asked, comes, until in self._queries:
                is_told = self._meta.sends == "new" and time.step is not None and time.step <= asked
                is_fresh = comes > asked or asked == 0
                if is_told and is_fresh and comes <= until and comes < end:
                    possible.append(comes)
                    # It may have been refuted, or have had no action beyond those skipped.
                    if comes < until or not self._rests(comes, comes + 1):
                        break
            else:
                possible.append(None)
            if time.heard not in possible:
                yield (
                    f"switch {number} was heard at step {time.heard} by meta.json, but the first "
                    f"reply to it ran at {possible[-1]}"
                )

    def _rests(self, start: int, stop: int) -> bool:
        """Whether these steps ask for no motion, and repeat the last command to the gripper."""
        actions, hands = self._trace.actions, self._trace.eef
        for step in range(max(start, 0), min(stop, len(actions))):
            if self._meta.control == "absolute":
                is_still = (hands[: step + 1] == actions[step, :3]).all(axis=1).any()
            else:
                is_still = not np.any(actions[step, :6])
            before = actions[step - 1] if step else self._meta.settle_action
            if not is_still or actions[step, 6] != before[6]:
                return False
        return True
