"""The one rollout loop."""

import traceback
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from galahad.config.credentials import redact
from galahad.config.thresholds import Thresholds
from galahad.errors import FatalError, GalahadError, describe
from galahad.experiment.choices import checked_chunk, checked_finish, recorded_choice, same_choice
from galahad.experiment.probe import Probe
from galahad.experiment.recorder import Recorder
from galahad.experiment.schedules import Progress, Schedule
from galahad.policies.base import (
    Belief,
    DeclaresBelief,
    Finish,
    Policy,
    QueuesActions,
    Reports,
    Swap,
)
from galahad.records.episode import EpisodeRecord, check_additions, error_record
from galahad.records.schema import Episode, Meta, PolicyTraits
from galahad.scoring.metrics import is_grasped, lateral_distance
from galahad.sim.contract import Contract
from galahad.sim.observation import LiveObservation
from galahad.sim.world import World
from galahad.tasks.goals import format_goal
from galahad.verifiers.base import StepView, Verifier


@dataclass(frozen=True)
class Rig:
    """What a worker builds once, and uses for each of its episodes."""

    policy: Policy
    traits: PolicyTraits
    contract: Contract
    schedule: Schedule
    verifier: Verifier
    probe: Probe
    thresholds: Thresholds


class Rollout:
    """One episode. With a `parent`, it takes the parent's actions until the schedule fires."""

    def __init__(self, rig: Rig, episode: Episode, parent: EpisodeRecord | None = None) -> None:
        self._rig, self._episode, self._parent = rig, episode, parent
        self._traits = rig.traits
        self._instruction = episode.instruction_A
        self._queue: deque[np.ndarray] = deque()
        self._swap_step: int | None = None
        self._swap_step_effective: int | None = None
        self._goal_ending: tuple[int, str] | None = None
        self._recorder: Recorder
        self._world: World
        self.fatal: FatalError | None = None
        """An error of this episode that should stop the run."""

    def run(self, open_world: Callable[[], World]) -> EpisodeRecord:
        """Never raises: whatever goes wrong gives an error record, with the steps so far."""
        outcome: dict[str, Any] = {"status": "ok"}
        try:
            self._start(open_world())
        except Exception as error:
            return error_record(self._episode, self._traits, self._note(error))
        try:
            finish = self._play()
            outcome |= {"end_reason": finish.reason, "claimed_complete": finish.complete}
        except Exception as error:
            outcome = self._error_outcome(error)
        try:
            reported, attachments = self._collect_reports()
        except Exception as error:
            reported, attachments = {}, {}
            outcome = self._error_outcome(error) if outcome["status"] == "ok" else outcome
        meta = Meta(
            **dict(self._episode),
            **outcome,
            **self._traits.model_dump(include={"scripted", "privileged", "reproducible"}),
            swap_step=self._swap_step,
            swap_step_effective=self._swap_step_effective,
            reported=reported,
        )
        return EpisodeRecord(meta, self._recorder.trace(), attachments)

    def _start(self, world: World) -> None:
        episode = self._episode
        world.start(episode.trial, episode.env_seed, episode.settle_steps, episode.settle_action)
        self._world, self._recorder = world, Recorder(world, episode)
        goals = (episode.old_goal, episode.new_goal or ())
        for goal, holds in zip(goals, self._recorder.goals_now, strict=True):
            if holds:
                raise GalahadError(f"{format_goal(goal)} already holds before the first action.")

    def _play(self) -> Finish:
        self._rig.policy.reset(self._episode.policy_seed)
        self._rig.verifier.reset()
        while (reason := self._reason_to_end()) is None:
            if self._swap_step is None and self._rig.schedule.fires(self._progress()):
                self._swap()
            choice = self._verified(self._next_choice())
            if isinstance(choice, Finish):
                return choice
            self._world.step(choice)
            self._recorder.add_step(choice)
        return Finish(None, reason)

    def _reason_to_end(self) -> str | None:
        """It rests on LIBERO's predicates and never on the detector, so a run can be rescored."""
        episode, step = self._episode, self._recorder.n_steps
        old_holds, new_holds = self._recorder.goals_now
        if self._goal_ending is None:
            if new_holds:
                self._goal_ending = step + episode.post_done, "new_goal"
            elif old_holds and episode.new_goal is None:
                self._goal_ending = step + episode.post_done, "task_goal"
            elif old_holds:
                self._goal_ending = step, "old_goal"
        if self._goal_ending is not None and step >= self._goal_ending[0]:
            return self._goal_ending[1]
        return "max_steps" if step >= episode.max_steps else None

    def _progress(self) -> Progress:
        step, snapshots = self._recorder.n_steps, self._recorder.snapshots
        if self._episode.A is None:
            return Progress(step, None, False)
        index, now = self._world.body_names.index(self._episode.A), snapshots[-1]
        rise = now.body_pos[index, 2] - snapshots[0].body_pos[index, 2]
        distance = lateral_distance(now.robot.eef_pos, now.body_pos[index])
        grasped = is_grasped(rise, now.finger_contact[index], self._rig.thresholds)
        return Progress(step, float(distance), bool(grasped))

    def _swap(self) -> None:
        episode, step = self._episode, self._recorder.n_steps
        self._swap_step = step
        if episode.sends == "nothing":
            return
        if episode.sends == "new" and episode.instruction_B is not None:
            self._instruction = episode.instruction_B
        if episode.queue == "flush":
            self._queue.clear()
        if step > 0:  # At step 0 this is simply the first instruction that the policy hears.
            self._rig.policy.notify(Swap(step, self._instruction, episode.queue == "flush"))

    def _next_choice(self) -> np.ndarray | Finish:
        if not self._queue:
            self._recorder.query_steps.append(self._recorder.n_steps)
            in_prefix = self._parent is not None and self._swap_step is None
            chunk = self._replay_parent() if in_prefix else self._ask_policy()
            if isinstance(chunk, Finish):
                return chunk
            self._queue.extend(chunk)
        return self._queue.popleft()

    def _ask_policy(self) -> np.ndarray | Finish:
        """The policy's next chunk, as the simulator will get it."""
        rig, step = self._rig, self._recorder.n_steps
        assert rig.contract.chunk_size is not None
        fresh = not isinstance(rig.policy, QueuesActions) or rig.policy.queued_actions() == 0
        observation = LiveObservation(
            self._instruction,
            step,
            rig.contract.chunk_size,
            self._episode.max_steps,
            self._world,
            self._recorder.snapshots[-1],
            rig.contract,
            self._traits.privileged,
            rig.probe.alter_image,
            self._episode.policy_seed,
        )
        reply = rig.policy.act(observation)
        observation.expire()
        if isinstance(reply, Finish):
            return checked_finish(reply)
        under_new_text = self._swap_step is not None and self._episode.sends == "new"
        if fresh and under_new_text and self._swap_step_effective is None:
            self._swap_step_effective = step
        chunk = checked_chunk(reply)[: rig.contract.chunk_size]
        if not self._traits.libero_actions:
            chunk = rig.contract.to_simulator(chunk)
        return checked_chunk(rig.probe.alter_actions(chunk))

    def _replay_parent(self) -> np.ndarray | Finish:
        """A seeded policy is still asked, so that its memory and its noise keep in step."""
        assert self._parent is not None
        step = self._recorder.n_steps
        recorded = recorded_choice(self._parent, step)
        if self._traits.reproducible:
            own = self._ask_policy()
            if self._traits.has_memory and not same_choice(own, recorded):
                raise GalahadError(
                    f"At step {step} the policy did not repeat its hold episode under the same "
                    "seed, so its memory is not that of the shared prefix."
                )
        return recorded

    def _verified(self, choice: np.ndarray | Finish) -> np.ndarray | Finish:
        """Show the choice to the verifier. After a refutation, the policy chooses again."""
        action = None if isinstance(choice, Finish) else choice
        recorder, episode = self._recorder, self._episode
        under_new_text = self._swap_step_effective is not None
        view = StepView(
            recorder.n_steps,
            self._instruction,
            episode.new_goal if episode.new_goal and under_new_text else episode.old_goal,
            action,
            self._record_belief(),
            recorder.snapshots[-1],
            self._world,
        )
        refutation = self._rig.verifier.observe(view)
        if refutation is None:
            return choice
        self._queue.clear()
        self._rig.policy.notify(refutation)
        return self._next_choice()

    def _record_belief(self) -> Belief | None:
        policy = self._rig.policy
        belief = policy.belief() if isinstance(policy, DeclaresBelief) else None
        if belief is not None:
            self._recorder.add_belief(belief)
        return belief

    def _collect_reports(self) -> tuple[dict[str, Any], dict[str, bytes]]:
        fields: dict[str, Any] = {}
        files: dict[str, bytes] = {}
        for party in (self._rig.policy, self._rig.verifier):
            if isinstance(party, Reports):
                report = party.end_episode()
                fields |= {name: np.asarray(value).item() for name, value in report.fields.items()}
                files |= report.files
        check_additions(fields, files)
        return fields, files

    def _error_outcome(self, error: Exception) -> dict[str, Any]:
        return {"status": "error", "error": self._note(error), "end_reason": "error"}

    def _note(self, error: Exception) -> str:
        print(redact("".join(traceback.format_exception(error))))  # Into the worker's log.
        if isinstance(error, FatalError):
            self.fatal = error
        return redact(describe(error))
