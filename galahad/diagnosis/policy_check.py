"""`galahad doctor`'s checks of a policy: what it gets in the first episode, and what it answers."""

import functools
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from galahad.config.options import Closes, build
from galahad.config.settings import RunConfig
from galahad.diagnosis.machine_check import CheckResult
from galahad.errors import GalahadError, InputError
from galahad.experiment.plan import plan_of
from galahad.experiment.probe import Probe
from galahad.experiment.suites import suites_of
from galahad.policies.base import Event, Finish, Policy
from galahad.policies.process_state import eval_mode
from galahad.policies.serving import state_as_sent
from galahad.records.schema import Episode
from galahad.run.calls import Answer, Asking, answer_all, checked_chunk, is_unusable
from galahad.run.loading import PolicyFacts, prepare_policy
from galahad.run.remote import RemoteRollout, RolloutServer
from galahad.run.rollout import Rollout, RolloutParts
from galahad.sim.observation import LiveObservation, Observation, altered
from galahad.sim.world import CAMERAS
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool

AXES = ("x", "y", "z", "rx", "ry", "rz", "gripper")
OTHER_SENTENCE = "move away from everything"
CHECKED = Finish(None, "checked")
NOISY_SAMPLES = 4
LONGER_LOOK = 30  # Steps.
NOISE_MARGIN = 1.5
"""A change counts if it moves the actions this many times as far as asking again does."""
USUAL_LIMIT = 1.5
"""LIBERO clips at 1, which trained policies pass by a little."""


def check_policy(
    config: RunConfig, folder: Path, query: bool, in_memory: object = None
) -> Iterator[CheckResult]:
    """The findings on the run's first episode. Without `query`, the policy is asked nothing.

    A policy that is `in_memory` stays in this process, and answers the worker's calls.
    """
    plan, policy, facts = plan_of(config), None, None
    if in_memory is not None:
        policy, serving = prepare_policy(plan.config, build(plan.config.env, "env"), in_memory)
        facts = PolicyFacts.of(policy, serving)
    make_check = functools.partial(PolicyCheck, plan.config, plan.episodes[0], facts)
    with Pool(LocalExecutor(), make_check, folder / "logs") as pool, eval_mode(policy):
        try:
            yield from pool.call("inputs", folder)
            if query and policy is not None:
                yield from RemoteRollout(pool.handle(0)).run(policy)
            elif query:
                yield from pool.call("answers")
        except InputError:
            raise
        except GalahadError as error:
            yield CheckResult("FAILED", "policy", f"{error} The log is in {folder / 'logs'}.")


class PolicyCheck(RolloutServer):
    """The checks of one policy on one episode. A worker hosts it, as in a run.

    It builds the policy, unless it gets the `facts` of one in the caller's process.
    """

    def __init__(
        self, config: RunConfig, episode: Episode, facts: PolicyFacts | None = None
    ) -> None:
        super().__init__()
        contract = build(config.env, "env")
        self._policy: Policy | None = None
        if facts is None:
            self._policy, serving = prepare_policy(config, contract)
            facts = PolicyFacts.of(self._policy, serving)
        self._config, self._episode, self._serving = config, episode, facts.serving
        self._parts = RolloutParts.of(config, facts.traits, self._serving.chunk_size)
        self._entry = contract.record(
            episode.suite,
            self._serving.chunk_size,
            set(config.env_overridden),
            config.task.is_own,
            config.task.as_base,
        )
        self._world = build(config.sim, "sim").open(
            suites_of(config)[episode.suite].load(episode.task)
        )
        self._cameras_read: set[str] = set()

    def inputs(self, folder: Path) -> list[CheckResult]:
        """Save the first query's images in `folder`, and describe all else that it carries."""
        episode, entry = self._episode, self._entry
        values = ", ".join(
            f"{key}={entry['values'][key]} (from the {entry['sources'][key]})"
            for key in ("chunk_size", "max_steps", "language")
        )
        scripted = ", which is scripted" * self._parts.traits.scripted
        return [
            CheckResult("", "policy", self._config.choices["policy"] + scripted),
            CheckResult("", "contract", f"{entry['name']} {entry['hash']:.12}: {values}"),
            *(CheckResult("", "serving", line) for line in self._serving.log),
            *(CheckResult("warning", "serving", line) for line in self._serving.caveats),
            CheckResult("", "scene", f"{episode.suite}/{episode.task}, trial {episode.trial}"),
            *self._read_first_query(lambda observation: list(self._describe(observation, folder))),
        ]

    def answers(self) -> list[CheckResult]:
        """The findings of `rollout`, with the policy that was built here."""
        assert self._policy is not None
        with eval_mode(self._policy):
            return answer_all(self.rollout(), self._policy)

    def rollout(self, *_job: Any, **_: Any) -> Asking[list[CheckResult]]:
        """Begin the same episode again and again, with one input changed at a time."""
        first = self._read_first_query(lambda observation: observation.instruction)
        sentences = (self._episode.instruction_A, self._episode.instruction_B, OTHER_SENTENCE)
        second = next(each for each in sentences if each and each != first)
        usual = yield from self._chunks(2, first)
        if not len(usual[0]):
            return [CheckResult("warning", "actions", "The policy finished without one action.")]
        findings = list(self._judge(usual[0]))
        samples = 1 if np.array_equal(usual[0], usual[1]) else NOISY_SAMPLES
        if samples > 1 and self._parts.traits.reproducible:
            text = "Two queries with one seed gave different actions. Is all randomness seeded?"
            findings.append(CheckResult("warning", "seed", text))
        changes = {
            "instruction": (f"the instruction ({second!r})", second, None),
            **{each: (f"the {each} image (made black)", first, each) for each in CAMERAS},
        }
        effects: dict[str, str] = {}
        # Many policies begin every task alike, so the first chunk can only show that one matters.
        chunk_size = self._parts.contract.chunk_size
        assert chunk_size is not None
        longer = min(LONGER_LOOK, self._episode.max_steps)
        for steps in (chunk_size, longer):
            usual += yield from self._chunks(samples - len(usual), first, steps=steps)
            noise = np.mean([_distance(*pair) for pair in itertools.combinations(usual, 2)] or [0])
            for topic, (change, sentence, black) in changes.items():
                if topic in effects or (black and black not in self._cameras_read):
                    continue
                changed = yield from self._chunks(samples, sentence, black, steps)
                shift = np.mean([_distance(*pair) for pair in itertools.product(usual, changed)])
                if shift > NOISE_MARGIN * noise:
                    effects[topic] = (
                        f"Actions change with {change}, by {shift:.3g} on average; asking again "
                        f"moves them by {noise:.3g}."
                    )
            unread = CAMERAS.keys() - self._cameras_read if effects.keys() & CAMERAS else set()
            if changes.keys() <= effects.keys() | unread or steps >= longer:
                break
            usual = []
        return findings + [
            CheckResult("ok", topic, effects[topic])
            if topic in effects
            else self._no_effect(topic, change, sees=bool(effects.keys() & CAMERAS), steps=steps)
            for topic, (change, *_) in changes.items()
        ]

    def _no_effect(self, topic: str, change: str, sees: bool, steps: int) -> CheckResult:
        """One camera is enough, and a policy that is given true poses needs none."""
        text = f"Actions don't change with {change} in the first {steps} steps."
        if topic == "instruction":
            return CheckResult("warning", topic, text)
        if topic not in self._cameras_read:
            text = f"The policy didn't read the {topic} image in the first {steps} steps."
        return CheckResult("" if sees or self._parts.traits.privileged else "warning", topic, text)

    def close(self) -> None:
        if isinstance(self._policy, Closes):
            self._policy.close()

    def _describe(self, observation: Observation, folder: Path) -> Iterator[CheckResult]:
        yield CheckResult("", "prompt", repr(observation.instruction))
        state = state_as_sent(self._policy, self._serving.record, observation)
        text = "not sent" if state is None else " ".join(f"{value:.4f}" for value in state)
        yield CheckResult("", "state", text)
        cameras = self._serving.record.get("cameras")
        for camera in CAMERAS:
            if isinstance(cameras, dict) and not cameras.get(camera):
                yield CheckResult("", camera, "not sent")
                continue
            image, path = observation.image(camera), folder / f"{camera}.png"
            Image.fromarray(image).save(path)
            text = f"{path}: {len(image)} x {len(image)}, values {image.min()} to {image.max()}"
            yield CheckResult("" if np.ptp(image) else "warning", camera, text)

    def _read_first_query[Value](self, read: Callable[[Observation], Value]) -> Value:
        """Apply `read` to the first observation of the run's own episode. No policy is asked."""
        reader = _Reader(read)
        one_step = self._episode.model_copy(update={"max_steps": 1})
        answer_all(self._play(Rollout(self._parts.renewed(self._config), one_step)), reader)
        return reader.value

    def _chunks(
        self, count: int, instruction: str, black: str | None = None, steps: int = 0
    ) -> Asking[list[np.ndarray]]:
        chunks = []
        for _ in range(count):
            chunks.append((yield from self._chunk(instruction, black, steps)))
        return chunks

    def _chunk(self, instruction: str, black: str | None, steps: int) -> Asking[np.ndarray]:
        """The policy's own first actions, in the episode with this one instruction and no turn.

        They are one chunk, or `steps` if that is more. The camera `black` shows nothing.
        """
        parts = self._parts.renewed(self._config)
        blackout = _Blackout(parts.probe, self._episode.policy_seed, black)
        plain = {"instruction_A": instruction, "new_goal": None, "earlier_turns": ()}
        rollout = _FirstActions(
            replace(parts, probe=blackout), self._episode.model_copy(update=plain), steps
        )
        yield from self._play(rollout)
        self._cameras_read |= blackout.cameras_read
        if is_unusable(rollout.actions):
            raise GalahadError("The policy returned an action with NaN or infinity in it.")
        return rollout.actions

    def _play(self, rollout: Rollout) -> Asking[None]:
        record = yield from rollout.play(lambda: self._world)
        if error := record.meta.error:
            raise GalahadError(error)

    def _judge(self, actions: np.ndarray) -> Iterator[CheckResult]:
        """Describe the policy's own actions, and warn of a wrong scale or gripper convention."""
        contract = self._parts.contract
        sent = actions if self._parts.traits.libero_actions else contract.to_simulator(actions)
        shown = np.column_stack([sent[:, :-1], actions[:, -1]])
        ranges = zip(AXES, shown.min(0), shown.max(0), strict=True)
        text = ", ".join(f"{axis} {low:.3f} to {high:.3f}" for axis, low, high in ranges)
        yield CheckResult("", "actions", f"The first {len(actions)}: {text}")
        if contract.control == "delta" and np.abs(shown).max() > USUAL_LIMIT:
            text = "LIBERO clips actions to between -1 and 1. Check the normalizer."
            yield CheckResult("warning", "actions", text)
        if (sent[:, -1] > 0).all():
            text = "It closes from the first step. Check env.gripper: in LIBERO, -1 opens."
            yield CheckResult("warning", "gripper", text)


class _Reader[Value]:
    """Stands in for the policy, and keeps what `read` makes of an observation."""

    def __init__(self, read: Callable[[Observation], Value]) -> None:
        self._read = read

    def reset(self, seed: int) -> None:
        pass

    def notify(self, event: Event) -> None:
        pass

    def act(self, observation: Observation) -> Finish:
        self.value = self._read(observation)
        return CHECKED


class _FirstActions(Rollout):
    """Ends as soon as the policy has given one chunk of actions, or `steps` if that is more."""

    def __init__(self, parts: RolloutParts, episode: Episode, steps: int) -> None:
        super().__init__(parts, episode)
        self._wanted = max(steps, parts.contract.chunk_size or 0)
        self.actions = np.empty((0, parts.contract.action_size))
        """As the policy gave them, before the contract converts them."""

    def query(self, observation: LiveObservation) -> Asking[Answer]:
        answer = yield from super().query(observation)
        if isinstance(answer.choice, Finish):
            return answer
        chunk = checked_chunk(answer.choice, self.actions.shape[1])[: observation.chunk_size]
        self.actions = np.concatenate([self.actions, chunk])[: self._wanted]
        return answer if len(self.actions) < self._wanted else Answer(CHECKED)


class _Blackout(Probe):
    """The run's own probe on the images, then one camera made black. It notes which are read."""

    def __init__(self, probe: Probe, policy_seed: int, black: str | None) -> None:
        self._probe, self._policy_seed, self._black = probe, policy_seed, black
        self.cameras_read: set[str] = set()

    def alter_image(self, image: np.ndarray, seed: int, step: int, camera: str) -> np.ndarray:
        self.cameras_read.add(camera)
        image = altered(self._probe.alter_image, image, self._policy_seed, step=step, camera=camera)
        return image * (camera != self._black)


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The mean absolute difference. Where one chunk has ended, it counts as standing still."""
    pairs = itertools.zip_longest(first.flat, second.flat, fillvalue=0.0)
    return float(np.mean([abs(one - other) for one, other in pairs] or [0.0]))
