"""The ordinary rollout, paused at each query until the caller has chosen its actions."""

import inspect
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from galahad.config.credentials import redact
from galahad.errors import GalahadError, describe
from galahad.policies.base import EpisodeReport, Event
from galahad.records.episode import EpisodeRecord, error_record
from galahad.records.schema import REWORDED, Episode
from galahad.run import calls
from galahad.run.rollout import Rollout, RolloutParts
from galahad.sim.observation import LiveObservation
from galahad.sim.world import World
from galahad.tasks.goals import Goal, command_of


def goal_changes(episode: Episode) -> list[int]:
    """The indexes of the turns that ask for something new. A control's turn doesn't."""
    turns = episode.planned_turns if episode.sends == "new" else ()
    reworded = []
    if episode.probe == REWORDED:
        commands = [index for index, turn in enumerate(turns) if command_of(turn.goal)]
        reworded = commands or [len(turns) - 1]
    return [index for index in range(len(turns)) if index not in reworded]


class PausedRollout(Rollout):
    """After `begin` and each `answer`, it waits at a query or has ended with a `record`."""

    def __init__(self, parts: RolloutParts, episode: Episode) -> None:
        super().__init__(parts, episode)
        self._changes = goal_changes(episode)
        self.observation: LiveObservation
        """That of the query. Once the episode has ended, that of its last state."""
        self.was_answered = False
        self.events: list[Event] = []
        """What a policy would have been told since the last answer."""
        self.record: EpisodeRecord | None = None
        self.error: Exception | None = None
        """What made `record` an error."""

    def begin(self, open_world: Callable[[], World]) -> None:
        self._calls = self.play(open_world)
        self._run_on(lambda: next(self._calls))

    def answer(self, choice: calls.Choice) -> None:
        self.was_answered, self.events = True, []
        self._run_on(lambda: self._calls.send(calls.Answer(choice)))

    def fail(self, cause: str) -> None:
        """End the episode as an error, with its steps so far unless it was stopped within one."""
        if inspect.getgeneratorstate(self._calls) == inspect.GEN_SUSPENDED:
            self._run_on(lambda: self._calls.throw(GalahadError(cause)))
        else:
            self.record = error_record(self._episode, self._parts.traits, cause)

    @property
    def n_steps(self) -> int:
        return self._recorder.n_steps

    @property
    def goal(self) -> Goal:
        """That of the instruction in force."""
        return self._requests()[-1][1]

    def goals_reached(self) -> int:
        """For how many instructions the goal has come to hold while that one was in force."""
        requests = self._requests()
        ends = [*(step for step, _ in requests[1:]), self.n_steps]
        rows = (self._recorder.first_row(goal, since=step) for step, goal in requests)
        spans = zip(requests, rows, ends, strict=True)
        return sum(row is not None and start < row <= end for (start, _), row, end in spans)

    def actions_since(self, step: int) -> np.ndarray:
        """(n, 7), as the simulator got them."""
        return self._recorder.actions_since(step)

    def _requests(self) -> list[tuple[int, Goal]]:
        """The step from which each goal so far was asked for."""
        times, turns = self._turns.times(), self._episode.planned_turns
        later = ((times[index].step, turns[index].goal) for index in self._changes)
        return [(0, self._episode.old_goal), *((k, goal) for k, goal in later if k is not None)]

    def _run_on(self, resume: Callable[[], calls.Call]) -> None:
        try:
            call = resume()
            while not isinstance(call, calls.Query):  # The caller hears of a switch by observing.
                self.events += [call.event] if isinstance(call, calls.Notify) else []
                call = self._calls.send(EpisodeReport() if isinstance(call, calls.End) else None)
        except StopIteration as end:
            self.record = end.value
            if self.error is None:
                self.observation = replace(
                    self.observation,
                    instruction=self._turns.instruction,
                    step=self.n_steps,
                    _snapshot=self._recorder.snapshots[-1],
                )
        else:
            assert isinstance(call.observation, LiveObservation)
            self.observation = call.observation

    def _note(self, error: Exception) -> str:
        self.error = self.error or error
        return redact(describe(error))
