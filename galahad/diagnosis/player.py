"""What a diagnosis's worker hosts. It plays each trial under its own contract, with one policy."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, cast

import numpy as np

from galahad.config.options import Closes, build
from galahad.config.settings import RunConfig
from galahad.diagnosis.progress import ProgressMeter
from galahad.diagnosis.trial import OUT_OF_QUERIES, STALLED, FirstSight, Order, Trial
from galahad.experiment.probe import Probe
from galahad.experiment.schedules import NoSwap
from galahad.experiment.suites import suite_of
from galahad.policies.base import ACTION_SIZE, Finish, Policy
from galahad.policies.process_state import eval_mode
from galahad.policies.serving import state_as_sent
from galahad.records.episode import EpisodeRecord
from galahad.records.schema import PolicyTraits
from galahad.run import calls
from galahad.run.calls import is_unusable
from galahad.run.loading import PolicyFacts, prepare_policy
from galahad.run.provenance import mujoco_caveats
from galahad.run.relay import Ended, Relay
from galahad.run.rollout import Rollout, RolloutParts
from galahad.run.world_cache import WARM_WORLDS, WorldCache
from galahad.scoring.metrics import stage_reached
from galahad.sim import transforms
from galahad.sim.contract import Contract
from galahad.sim.observation import LiveObservation, Observation
from galahad.sim.world import CAMERAS, RobotState, start_episode


class Player:
    def __init__(self, config: RunConfig) -> None:
        mujoco_caveats(config.allow_other_mujoco)
        self._thresholds, self._suite = config.thresholds, suite_of(config)
        worlds = 1 if config.choices["sim"] == "stock" else WARM_WORLDS
        self._worlds = WorldCache(build(config.sim, "sim"), worlds)
        self._policy: Policy | None = None
        self._held = ExitStack()

    def load(self, config: RunConfig) -> PolicyFacts:
        """Build the policy as a run of `config` would, in place of the last one."""
        self.close()
        self._policy, serving = prepare_policy(config, build(config.env, "env"))
        self._held.enter_context(eval_mode(self._policy))
        return PolicyFacts.of(self._policy, serving)

    def play(self, order: Order, traits: PolicyTraits) -> Trial:
        assert self._policy is not None
        return calls.answer_all(self._trial(order, traits), self._policy)

    def begin(self, order: Order, traits: PolicyTraits) -> calls.Call | Ended:
        """As `play`, for a policy in the caller's process, which goes on with `answer`."""
        self._relay = Relay(self._trial(order, traits))
        return self.answer(None)

    def answer(self, answer: Any) -> calls.Call | Ended:
        return self._relay.answer(answer)

    def read(self, slot: int, reading: Callable[[Observation], Any]) -> Any:
        return self._relay.read(reading)

    def look(self, order: Order, facts: PolicyFacts) -> FirstSight:
        contract = order.contract
        with self._worlds.lend(self._suite.load(order.episode.task)) as open_world:
            start_episode(world := open_world(), order.episode)
            frames = {camera: world.render(camera, contract.render_size) for camera in CAMERAS}
            seen = LiveObservation(
                "", 0, 1, 1, world, world.snapshot(), contract, False, Probe().alter_image
            )
            return FirstSight(
                {name: contract.view(name, lambda each, _: frames[each]) for name in CAMERAS},
                {name: transforms.flip(frames[name], "rotate_180") for name in CAMERAS},
                state_as_sent(self._policy, facts.serving.record, seen),
            )

    def close(self) -> None:
        self._held.close()
        policy, self._policy = self._policy, None
        if isinstance(policy, Closes):
            policy.close()

    def _trial(self, order: Order, traits: PolicyTraits) -> calls.Asking[Trial]:
        watch = _Watch(order)
        contract = cast(Contract, watch)
        rig = RolloutParts(traits, contract, self._thresholds, (NoSwap(),), verifier=watch.meter)
        rollout = Rollout(rig, order.episode)
        with self._worlds.lend(self._suite.load(order.episode.task)) as open_world:
            record = yield from watch.over(rollout.play(open_world))
        meta, trace = record.meta, record.trace
        is_whole = trace is not None and meta.status == "ok"
        chunks = [each[: order.contract.chunk_size] for each in watch.replies]
        return Trial(
            stage=stage_reached(meta, trace, self._thresholds) if trace and is_whole else None,
            error=meta.error,
            is_fatal=rollout.fatal is not None,
            ending=meta.end_reason,
            curve=watch.meter.curve or [0.0],
            queries=watch.queries,
            instruction=meta.instruction_A,
            inputs_read=frozenset(watch.inputs_read),
            actions=trace.actions if trace else np.empty((0, ACTION_SIZE)),
            own_actions=_stacked([each for each in chunks if not is_unusable(each)]),
            longest_reply=max(map(len, watch.replies), default=0),
        )


class _Watch:
    """Stands between a rollout and both its contract and its policy, and notes what passes."""

    def __init__(self, order: Order) -> None:
        self._order = order
        self.meter = ProgressMeter()
        self.inputs_read: set[str] = set()
        self.replies: list[np.ndarray] = []
        self.queries = 0

    def __getattr__(self, name: str) -> Any:
        return getattr(self._order.contract, name)

    def view(self, name: str, render: Callable[[str, int], np.ndarray]) -> np.ndarray:
        self.inputs_read.add(name)
        return self._order.contract.view(name, render)

    def state(self, robot: RobotState) -> np.ndarray:
        self.inputs_read.add("state")
        return self._order.contract.state(robot)

    def over(self, rollout: calls.Asking[EpisodeRecord]) -> calls.Asking[EpisodeRecord]:
        """Pass the rollout's calls on, but answer a query with a finish once it is time to stop."""
        try:
            call = next(rollout)
            while True:
                try:
                    answer = yield from self._answer(call)
                except Exception as error:
                    call = rollout.throw(error)
                else:
                    call = rollout.send(answer)
        except StopIteration as end:
            return cast(EpisodeRecord, end.value)

    def _answer(self, call: calls.Call) -> calls.Asking[Any]:
        if not isinstance(call, calls.Query):
            return (yield call)
        curve = self.meter.curve
        if curve and self._order.patience.has_run_out(curve, len(curve) - 1):
            return calls.Answer(Finish(None, STALLED), fresh=True)
        if self.queries >= self._order.most_queries:
            return calls.Answer(Finish(None, OUT_OF_QUERIES), fresh=True)
        self.queries += 1
        answer: calls.Answer = yield call
        if isinstance(answer.choice, np.ndarray):
            self.replies.append(answer.choice)
        return answer


def _stacked(chunks: list[np.ndarray]) -> np.ndarray:
    """A reply of another width than the first has ended the episode in an error."""
    alike = [each for each in chunks if each.shape[1] == chunks[0].shape[1]]
    return np.concatenate(alike) if alike else np.empty((0, ACTION_SIZE))
