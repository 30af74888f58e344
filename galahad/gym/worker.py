"""Play one episode at a time, a reply at a time. All that goes in and out is plain data."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import InputError, describe
from galahad.gym.recording import RunRecording
from galahad.gym.rollout import PausedRollout, goal_changes
from galahad.policies.base import Event, Finish, Serving
from galahad.policies.loaded import EnvQuery
from galahad.policies.process_state import save_generators
from galahad.policies.scripted.expert import Expert
from galahad.records.episode import EpisodeRecord
from galahad.records.schema import Episode, PolicyTraits, Scores
from galahad.run.calls import Choice
from galahad.run.loading import PolicyFacts
from galahad.run.worker import RolloutWorker
from galahad.scoring.score import score
from galahad.tasks.goals import command_of

ABANDONED = "abandoned"
"""The `end_reason` of an episode that `reset` cut short."""


@dataclass(frozen=True)
class Transition:
    observation: dict[str, Any]
    query: EnvQuery
    events: Sequence[Event]
    """These two are for a loaded policy that drives the env."""
    info: dict[str, Any] = field(default_factory=dict)
    reward: float = 0.0
    terminated: bool = False
    truncated: bool = False


class EnvWorker(RolloutWorker):
    """A run's worker, whose policy is the caller. An episode's error is recorded, then raised."""

    def __init__(
        self,
        config: RunConfig,
        cameras: Sequence[str],
        expert: bool,
        recording: RunRecording | None,
        scripted: bool,
    ) -> None:
        self._generators: Callable[[], None] = lambda: None
        # A caller that is shown the expert's actions knows more than a robot would.
        traits = PolicyTraits(reproducible=False, privileged=expert, scripted=scripted)
        with self._own_generators():
            super().__init__(config, PolicyFacts(traits, Serving(), None, False))
            self._detector = build(config.detector, "detector")
        self._cameras, self._recording = cameras, recording
        self._expert = Expert(self._parts.contract) if expert else None
        self._rollout: PausedRollout | None = None
        self._loan = ExitStack()

    def reset(self, episode: Episode) -> Transition:
        """An episode that is under way ends first, as if its policy had given up."""
        with self._own_generators():
            self._abandon()
            self._loan.close()
            task = self._suites[episode.suite].load(episode.task)
            self._open_world = self._loan.enter_context(self._worlds.lend(task))
            self._episode, self._earned = episode, 0
            self._rollout = PausedRollout(self._new_parts(episode), episode)
            self._rollout.begin(self._open_world)
            if self._expert:
                self._expert.reset()
            return self._transition(self._rollout, 0)

    def step(self, choice: Choice) -> Transition:
        assert self._rollout is not None
        with self._own_generators():
            before = self._rollout.n_steps
            try:
                self._rollout.answer(choice)
                return self._transition(self._rollout, before)
            except BaseException as error:  # Such as Ctrl-C, or a camera that can't be drawn.
                self._leave_out(describe(error))
                raise

    def frame(self) -> np.ndarray:
        """The agentview camera, upright."""
        assert self._rollout is not None
        with self._own_generators():
            return self._rollout.observation.rgb("agentview", self._parts.contract.render_size)

    def close(self) -> None:
        """An episode that is under way says nothing of its policy, so it is left out, and shown."""
        with self._own_generators():
            if rollout := self._under_way():
                step = rollout.n_steps
                self._leave_out(f"The env was closed at step {step}, before the episode's end.")
            if self._recording:
                self._recording.close()
            self._loan.close()
            self._worlds.close()
            super().close()

    def _under_way(self) -> PausedRollout | None:
        rollout = self._rollout
        return rollout if rollout and rollout.record is None and rollout.was_answered else None

    def _leave_out(self, cause: str) -> None:
        if rollout := self._under_way():
            rollout.fail(cause)
            self._score_and_save(rollout.record)

    def _abandon(self) -> None:
        if self._recording and (rollout := self._under_way()):
            while rollout.record is None:  # A switch that is awaited still comes.
                rollout.answer(Finish(None, ABANDONED))
            record = rollout.record
            if self._succeeds(record) and not self._succeeds(_as_timed_out(record)):
                # A finish obeys "stop", but this one is not the policy's.
                record = record.as_error("The env was reset too soon after a switch to judge it.")
            self._score_and_save(record)
            if rollout.error:
                raise rollout.error

    def _succeeds(self, record: EpisodeRecord) -> bool:
        return record.meta.status == "ok" and _is_success(self._episode, self._score(record))

    def _score(self, record: EpisodeRecord) -> Scores:
        return score(record.meta, record.trace, self._detector, self._config.thresholds)

    def _transition(self, rollout: PausedRollout, before: int) -> Transition:
        episode, record = self._episode, rollout.record
        scores = self._score_and_save(record)
        if rollout.error:
            raise rollout.error
        seen = rollout.observation
        query = EnvQuery(
            seen.step, seen.chunk_size, seen.max_steps, seen.seed, seen.delay, seen.actions_left
        )
        observation = {"state": seen.state, "instruction": seen.instruction}
        observation |= {camera: seen.image(camera) for camera in self._cameras}
        info: dict[str, Any] = {"suite": episode.suite, "task": episode.task}
        info |= {"trial": episode.trial, "step": seen.step, "steps_run": seen.step - before}
        if episode.latency and episode.latency.mode == "rtc":
            # A list, since a vector env would stack arrays, and these differ in length.
            left = [] if seen.actions_left is None else seen.actions_left.tolist()
            info |= {"delay": seen.delay, "actions_left": left}
        if self._expert:
            ran, holds = rollout.actions_since(before), self._open_world().holds
            info["expert_action"] = self._expert.advise(seen, ran, rollout.goal, holds)
        earned = rollout.goals_reached() + (_commands_obeyed(episode, scores) if scores else 0)
        reward, self._earned = float(earned - self._earned), earned
        if record is None or scores is None:
            return Transition(observation, query, rollout.events, info, reward)
        reason = record.meta.end_reason
        info |= {"verdict": scores.verdict, "stages": scores.stages_seen, "end_reason": reason}
        info["is_success"] = _is_success(episode, scores)
        ending = reason != "max_steps", reason == "max_steps"
        return Transition(observation, query, rollout.events, info, reward, *ending)

    def _score_and_save(self, record: EpisodeRecord | None) -> Scores | None:
        if record is None:
            return None
        try:
            scores = self._score(record)
        except InputError as error:  # The detector can't judge this scene. Keep what was played.
            self._score_and_save(record.as_error(str(error)))
            raise
        if self._recording:
            self._recording.save(record, scores, self.readiness())
        return scores

    @contextmanager
    def _own_generators(self) -> Iterator[None]:
        """LIBERO, a probe and a schedule use the global generators, and so does the caller."""
        restore_callers = save_generators()
        self._generators()
        try:
            yield
        finally:
            self._generators = save_generators()
            restore_callers()


def _as_timed_out(record: EpisodeRecord) -> EpisodeRecord:
    return replace(record, meta=record.meta.model_copy(update={"end_reason": "max_steps"}))


def _commands_obeyed(episode: Episode, scores: Scores) -> int:
    """A command, such as "stop", has no goal that could hold. It is judged at the end."""
    turns = [(scores.turns or ())[index] for index in goal_changes(episode)]
    return sum(turn.success for turn in turns if command_of(turn.goal))


def _is_success(episode: Episode, scores: Scores) -> bool:
    """Whether it did what it was last asked for. A control's verdict is on what it wasn't told."""
    changes = goal_changes(episode)
    if not changes:
        return bool(scores.success_old_goal)
    return (scores.turns or ())[changes[-1]].success
