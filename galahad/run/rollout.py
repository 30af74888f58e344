"""The one rollout loop.

It is a generator that yields its calls on the policy, so the same loop serves a policy in this
process (`Rollout.run`), one in another process (`remote.py`), and many episodes in one worker.
"""

import copy
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from galahad.config.credentials import redact
from galahad.config.options import build
from galahad.config.settings import RunConfig, Thresholds
from galahad.errors import FatalError, GalahadError, describe, printable
from galahad.experiment.probe import Probe, check_hooks
from galahad.experiment.schedules import Schedule, schedule_of
from galahad.policies.base import ACTION_SIZE, EpisodeReport, Finish, Policy, Swap
from galahad.policies.latency import own_queue_advice
from galahad.policies.process_state import seed_generators
from galahad.records.episode import EpisodeRecord, check_additions, error_record
from galahad.records.schema import UNUSABLE_OUTPUT, Episode, Meta, PolicyTraits
from galahad.records.series import with_series
from galahad.run import calls
from galahad.run.action_queue import ActionQueue, PolicyReply
from galahad.run.calls import Asking, Choice, checked_chunk, is_unusable, same_choice
from galahad.run.prefix import Prefix, PrefixWorld, Savings
from galahad.run.recorder import Recorder
from galahad.run.turns import Turns
from galahad.run.verifier import StepView, Verifier
from galahad.sim.contract import Contract
from galahad.sim.layouts import out_of_reach
from galahad.sim.observation import LiveObservation, altered
from galahad.sim.transforms import controller_pose
from galahad.sim.world import World, start_episode
from galahad.tasks.goals import format_goal


@dataclass(frozen=True)
class RolloutParts:
    """All that an episode is played with, but for the policy and the world.

    A user's schedule or probe may keep state, so each episode needs parts of its own.
    """

    traits: PolicyTraits
    contract: Contract
    """With its chunk size settled, by `Contract.for_policy`."""
    thresholds: Thresholds
    schedules: tuple[Schedule, ...] = ()
    """One for each planned turn."""
    probe: Probe = field(default_factory=Probe)
    verifier: Verifier | None = None

    @classmethod
    def of(
        cls,
        config: RunConfig,
        traits: PolicyTraits,
        chunk_size: int | None = None,
        verifier: Verifier | None = None,
    ) -> "RolloutParts":
        """Those that `config` names. `chunk_size` is the policy's own, from its `Serving`."""
        contract = build(config.env, "env").for_policy(chunk_size)
        parts = cls(traits, contract, config.thresholds, verifier=verifier).renewed(config)
        check_hooks(parts.probe)
        return parts

    def renewed(self, config: RunConfig) -> "RolloutParts":
        """A copy for another episode, with new schedules and a new probe."""
        schedules = (build(config.swap.schedule, "swap"), *map(schedule_of, config.swap.then))
        return replace(self, schedules=schedules, probe=build(config.probe, "probe"))


class Rollout:
    """One episode, from building its scene to its record.

    `parent` has the replies of a counterfactual's hold episode, which run until a turn fires.
    `prefix` changes nothing in the episode, and spares it the work that another has done.
    """

    def __init__(
        self,
        parts: RolloutParts,
        episode: Episode,
        parent: Mapping[int, PolicyReply] | None = None,
        prefix: Prefix | None = None,
    ) -> None:
        self._prefix = prefix
        self._prefix_world: PrefixWorld | None = None
        self._parts, self._episode, self._parent = parts, episode, parent
        assert parts.contract.chunk_size is not None
        self._queue = ActionQueue(parts.contract.chunk_size, episode.latency)
        self.replies_by_step: dict[int, PolicyReply] = {}
        """By the step of their query."""
        self._declares_beliefs = False
        self._queued = 0
        """The length of the policy's own queue at the last query."""
        self._rest_action: np.ndarray | None = None
        self._recorder: Recorder
        self._turns: Turns
        self._world: World
        self.fatal: FatalError | None = None
        """An error of this episode that should stop the run."""
        self.query_times: list[tuple[float, int]] = []
        """(seconds, queries at once) of each time that the policy was asked and chose anew."""

    @property
    def savings(self) -> Savings:
        return self._prefix_world.savings if self._prefix_world else Savings()

    def run(self, policy: Policy, open_world: Callable[[], World]) -> EpisodeRecord:
        """Play the episode with a prepared policy of this process."""
        return calls.answer_all(self.play(open_world), policy)

    def play(self, open_world: Callable[[], World]) -> Asking[EpisodeRecord]:
        """Yield each call on the policy, and return the record.

        It never raises: whatever goes wrong gives an error record, with the steps so far.
        """
        traits = self._parts.traits
        outcome: dict[str, Any] = {"status": "ok"}
        try:
            self._start(open_world())
        except Exception as error:
            return error_record(self._episode, traits, self._note(error))
        try:
            finish = yield from self._steps()
            outcome |= {"end_reason": finish.reason, "claimed_complete": finish.complete}
        except Exception as error:
            outcome = self._error_outcome(error)
        try:
            report: EpisodeReport = yield calls.End()
            checks = calls.report_of(self._parts.verifier)
            reported = {**report.fields, **checks.fields}
            series = {**report.series, **checks.series}
            attachments = with_series({**report.files, **checks.files}, series)
            check_additions(reported, attachments)
        except Exception as error:
            reported, attachments = {}, {}
            outcome = self._error_outcome(error) if outcome["status"] == "ok" else outcome
        times = self._turns.times()
        meta = Meta(
            **dict(self._episode),
            **outcome,
            scripted=traits.scripted,
            privileged=traits.privileged,
            reproducible=traits.reproducible,
            earlier_times=tuple(times[:-1]),
            swap_step=times[-1].step if times else None,
            swap_step_effective=times[-1].heard if times else None,
            reported=reported,
        )
        return EpisodeRecord(meta, self._recorder.trace(), attachments)

    def _start(self, world: World) -> None:
        episode, parts = self._episode, self._parts
        if self._prefix is not None:
            world = self._prefix_world = PrefixWorld(world, self._prefix)
        start_episode(world, episode)
        if world.task.files and world.holds(episode.old_goal):  # LIBERO's own never start so.
            raise GalahadError(
                f"{episode.task} is solved at the start, in its initial state {episode.trial}."
            )
        self._world, self._recorder = world, Recorder(world, episode)
        self._turns = Turns(episode, parts.schedules, self._recorder, parts.thresholds)
        for goal in (episode.old_goal, *(turn.goal for turn in episode.planned_turns)):
            if self._recorder.holds(goal):
                raise GalahadError(f"{format_goal(goal)} already holds before the first action.")
        for name in out_of_reach(world, episode.owners.values()):
            raise GalahadError(
                f"{name} is out of the arm's reach once the scene has settled, in row "
                f"{episode.trial} of the initial states of {episode.task}."
            )

    def _steps(self) -> Asking[Finish]:
        # A probe or a schedule may draw from the global generators, wherever the policy is.
        seed_generators(self._episode.policy_seed)
        self._declares_beliefs = yield calls.Reset(self._episode.policy_seed)
        if self._parts.verifier is not None:
            self._parts.verifier.reset()
        while (reason := self._turns.reason_to_end()) is None:
            if self._turns.fire_if_due():
                yield from self._announce_turn()
            choice = yield from self._next_choice()
            choice = yield from self._verified(choice)
            self._turns.note_heard(self._queue.turn_answered)
            if isinstance(choice, Finish):
                return choice
            self._world.step(choice)
            self._recorder.add_step(choice)
        return Finish(None, reason)

    def _announce_turn(self) -> Asking[None]:
        step, flush = self._recorder.n_steps, self._episode.queue == "flush"
        self._queue.wake()
        self._rest_action = None
        if self._prefix_world:
            self._prefix_world.switch()
        if self._episode.sends == "nothing":
            return
        self._queue.switch(flush)
        if step > 0:  # At step 0 this is simply the first instruction that the policy hears.
            yield calls.Notify(Swap(step, self._turns.instruction, flush))

    def _next_choice(self) -> Asking[Choice]:
        step, queue = self._recorder.n_steps, self._queue
        queue.receive(step)
        if queue.is_query_due:
            self._recorder.query_steps.append(step)
            in_prefix = self._parent is not None and not self._turns.fired
            reply = yield from (self._replay_parent() if in_prefix else self._ask_policy())
            self.replies_by_step[step] = reply
            self._recorder.query_delays.append(reply.delay)
            queue.expect(reply, step)
        choice = queue.pop()
        must_wait = isinstance(choice, Finish) and self._turns.are_awaited
        if choice is None or (must_wait and not is_unusable(choice)):
            return self._rest()
        self._rest_action = None
        return choice

    def _rest(self) -> np.ndarray:
        """No motion, and the last command to the gripper."""
        if self._rest_action is None:
            self._rest_action = np.zeros(ACTION_SIZE)
            if self._episode.control == "absolute":  # Where the hand was when the rest began.
                self._rest_action[:-1] = controller_pose(self._recorder.snapshots[-1].robot)
            self._rest_action[-1] = self._recorder.last_action[-1]
        return self._rest_action.copy()

    def _ask_policy(self) -> Asking[PolicyReply]:
        parts, latency, step = self._parts, self._episode.latency, self._recorder.n_steps
        assert parts.contract.chunk_size is not None
        delay = latency.steps if latency and step > 0 else 0
        observation = LiveObservation(
            self._turns.instruction,
            step,
            parts.contract.chunk_size,
            self._turns.step_limit,
            self._world,
            self._recorder.snapshots[-1],
            parts.contract,
            parts.traits.privileged,
            parts.probe.alter_image,
            self._episode.policy_seed,
        )
        if latency and latency.mode == "rtc":
            left = self._queue.actions_left
            observation.delay = delay
            observation.actions_left = left if left is not None and len(left) else None
        known = self._prefix_world.known_answer() if self._prefix_world else None
        try:
            answer = known or (yield from self.query(observation))
        finally:
            observation.expire()
        if not answer.fresh and latency and latency.mode != "hold":
            raise FatalError(own_queue_advice(latency))
        queued = answer.queued or 0
        if latency and 0 < self._queued <= queued and not isinstance(answer.choice, Finish):
            raise FatalError(
                "The policy chooses new actions before its queue is empty, so the latency would "
                "not delay them. Have it return its whole chunk, and use latency.mode=skip."
            )
        self._queued = queued
        delay *= answer.fresh  # An action from the policy's own queue takes no inference.
        turn = self._turns.note_fresh_answer() if answer.fresh else None
        if not delay:  # It is heard even if it turns out to be malformed.
            self._turns.note_heard(turn)
        if isinstance(answer.choice, Finish):
            return PolicyReply(answer.choice, delay, turn)
        given = checked_chunk(answer.choice, parts.contract.action_size)[: self._queue.most_actions]
        return PolicyReply(self._for_simulator(given.copy()), delay, turn, given)

    def _for_simulator(self, chunk: np.ndarray) -> Choice:
        parts = self._parts
        if not parts.traits.libero_actions and not is_unusable(chunk):
            chunk = parts.contract.to_simulator(chunk)
        if is_unusable(chunk):
            return Finish(None, UNUSABLE_OUTPUT)
        seed, step = self._episode.policy_seed, self._recorder.n_steps
        chunk = checked_chunk(altered(parts.probe.alter_actions, chunk, seed, step=step))
        if is_unusable(chunk):
            raise GalahadError("The probe returned an action with NaN or infinity in it.")
        return chunk

    def query(self, observation: LiveObservation) -> Asking[calls.Answer]:
        """Ask the policy once. A subclass may note the answer, or give a `Finish` in its place."""
        answer: calls.Answer = yield calls.Query(observation)
        if answer.fresh and not self._may_be_queued(answer):
            self.query_times.append((answer.seconds, answer.at_once))
        return answer

    def _may_be_queued(self, answer: calls.Answer) -> bool:
        """Whether it may be from a queue that the policy does not count, with no inference."""
        traits, asks_for_one = self._parts.traits, self._parts.contract.chunk_size == 1
        has_no_queue = traits.stateless or (asks_for_one and not traits.has_memory)
        if has_no_queue or answer.queued is not None:
            return False
        return isinstance(answer.choice, Finish) or len(answer.choice) == 1

    def _replay_parent(self) -> Asking[PolicyReply]:
        """A seeded policy is still asked, so that its memory and its noise keep in step."""
        assert self._parent is not None
        step, traits = self._recorder.n_steps, self._parts.traits
        recorded = self._parent[step]
        if not traits.reproducible:
            return recorded
        own = yield from self._ask_policy()
        if traits.has_memory and not same_choice(own.choice, recorded.choice):
            raise GalahadError(
                f"At step {step} the policy did not repeat its hold episode under the same "
                "seed, so its memory is not that of the shared prefix."
            )
        return recorded

    def _verified(self, choice: Choice) -> Asking[Choice]:
        """Show the choice to the verifier. After a refutation, the policy chooses again."""
        if isinstance(choice, Finish) and is_unusable(choice):
            return choice
        recorder = self._recorder
        belief = (yield calls.AskBelief()) if self._declares_beliefs else None
        if belief is not None:
            recorder.add_belief(belief)
        if self._parts.verifier is None:
            return choice
        action = None if isinstance(choice, Finish) else choice
        copies = copy.copy(action), copy.deepcopy(belief), recorder.snapshots[-1].copy()
        turns = self._turns
        view = StepView(recorder.n_steps, turns.instruction, turns.goal_heard, *copies, self._world)
        refutation = self._parts.verifier.observe(view)
        if refutation is None:
            return choice
        self._queue.clear()
        self._rest_action = None
        yield calls.Notify(copy.deepcopy(refutation))
        return (yield from self._next_choice())

    def _error_outcome(self, error: Exception) -> dict[str, Any]:
        return {"status": "error", "error": self._note(error), "end_reason": "error"}

    def _note(self, error: Exception) -> str:
        print(printable(redact("".join(traceback.format_exception(error)))))  # To the worker's log.
        if isinstance(error, FatalError):
            self.fatal = error
        return redact(describe(error))
