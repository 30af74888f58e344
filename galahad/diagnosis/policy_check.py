"""`galahad doctor`'s checks of a policy: what it gets in the first episode, and what it answers."""

import functools
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from galahad.config.options import Closes, build
from galahad.config.settings import RunConfig
from galahad.diagnosis.machine_check import Finding
from galahad.errors import GalahadError, InputError
from galahad.experiment.plan import plan_of
from galahad.experiment.schedules import Progress
from galahad.experiment.suites import suite_of
from galahad.policies.base import Finish, Reports, traits_of
from galahad.policies.process_state import eval_mode, seed_generators
from galahad.policies.serving import state_as_sent
from galahad.records.schema import Episode
from galahad.run.calls import checked_chunk, is_unusable
from galahad.run.loading import prepare_policy
from galahad.sim.observation import LiveObservation
from galahad.sim.world import CAMERAS, start_episode
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool

AXES = ("x", "y", "z", "rx", "ry", "rz", "gripper")
OTHER_SENTENCE = "move away from everything"
NOISY_SAMPLES = 4
LONGER_LOOK = 30  # Steps.
NOISE_MARGIN = 1.5
"""A change counts if it moves the actions this many times as far as asking again does."""
USUAL_LIMIT = 1.5
"""LIBERO clips at 1, which trained policies pass by a little."""


def check_policy(config: RunConfig, folder: Path, query: bool) -> Iterator[Finding]:
    plan = plan_of(config)
    make_check = functools.partial(PolicyCheck, plan.config, plan.episodes[0])
    with Pool(LocalExecutor(), make_check, folder / "logs") as pool:
        try:
            yield from pool.call("inputs", folder)
            yield from pool.call("answers") if query else ()
        except InputError:
            raise
        except GalahadError as error:
            yield Finding("FAILED", "policy", f"{error} The log is in {folder / 'logs'}.")


class OneCameraBlack(LiveObservation):
    black: str | None = None
    cameras_read: frozenset[str] = frozenset()

    def image(self, camera: str) -> np.ndarray:
        self.cameras_read |= {camera}
        return super().image(camera) * (camera != self.black)

    def rgb(self, camera: str, size: int) -> np.ndarray:
        self.cameras_read |= {camera}
        return super().rgb(camera, size) * (camera != self.black)


class PolicyCheck:
    """Hosted by a worker, as in a run."""

    def __init__(self, config: RunConfig, episode: Episode) -> None:
        contract = build(config.env, "env")
        self._policy, self._serving = prepare_policy(config, contract)
        self._contract = contract.for_policy(self._serving.chunk_size)
        self._entry = contract.record(
            episode.suite,
            self._serving.chunk_size,
            set(config.env_overridden),
            bool(config.task.folder),
        )
        self._episode, self._probe = episode, build(config.probe, "probe")
        self._traits = traits_of(self._policy)
        self._first, self._second = _sentences(config, episode)
        self._world = build(config.sim, "sim").open(suite_of(config).load(episode.task))
        self._cameras_read: set[str] = set()
        start_episode(self._world, episode)

    def inputs(self, folder: Path) -> list[Finding]:
        """Save the images in `folder`, and describe all else that the policy gets."""
        episode, entry = self._episode, self._entry
        values = ", ".join(
            f"{key}={entry['values'][key]} (from the {entry['sources'][key]})"
            for key in ("chunk_size", "max_steps", "language")
        )
        observation = self._observe(self._first)
        findings = [
            Finding("", "contract", f"{entry['name']} {entry['hash']:.12}: {values}"),
            *(Finding("", "serving", line) for line in self._serving.log),
            *(Finding("warning", "serving", line) for line in self._serving.caveats),
            Finding("", "scene", f"{episode.suite}/{episode.task}, trial {episode.trial}"),
            Finding("", "prompt", repr(self._first)),
            Finding("", "state", self._describe_state(observation)),
        ]
        cameras = self._serving.record.get("cameras")
        for camera in CAMERAS:
            if isinstance(cameras, dict) and not cameras.get(camera):
                findings.append(Finding("", camera, "not sent"))
                continue
            image, path = observation.image(camera), folder / f"{camera}.png"
            Image.fromarray(image).save(path)
            text = f"{path}: {len(image)} x {len(image)}, values {image.min()} to {image.max()}"
            findings.append(Finding("" if np.ptp(image) else "warning", camera, text))
        return findings

    def answers(self) -> list[Finding]:
        """Begin the same episode again and again, with one input changed at a time."""
        with eval_mode(self._policy):
            return self._answers()

    def _answers(self) -> list[Finding]:
        first, second = self._first, self._second
        usual = [self._chunk(first), self._chunk(first)]
        if not len(usual[0]):
            return [Finding("warning", "actions", "The policy finished without one action.")]
        findings = list(self._judge(usual[0]))
        samples = 1 if np.array_equal(usual[0], usual[1]) else NOISY_SAMPLES
        if samples > 1 and self._traits.reproducible:
            text = "Two queries with one seed gave different actions. Is all randomness seeded?"
            findings.append(Finding("warning", "seed", text))
        changes = {
            "instruction": (f"the instruction ({second!r})", second, None),
            **{each: (f"the {each} image (made black)", first, each) for each in CAMERAS},
        }
        effects: dict[str, str] = {}
        # Many policies begin every task alike, so the first chunk can only show that one matters.
        for steps in (self._contract.chunk_size, LONGER_LOOK):
            usual += [self._chunk(first, steps=steps) for _ in range(samples - len(usual))]
            noise = np.mean([_distance(*pair) for pair in itertools.combinations(usual, 2)] or [0])
            for topic, (change, sentence, black) in changes.items():
                if topic in effects or (black and black not in self._cameras_read):
                    continue
                changed = [self._chunk(sentence, black, steps) for _ in range(samples)]
                shift = np.mean([_distance(*pair) for pair in itertools.product(usual, changed)])
                if shift > NOISE_MARGIN * noise:
                    effects[topic] = (
                        f"Actions change with {change}, by {shift:.3g} on average; asking again "
                        f"moves them by {noise:.3g}."
                    )
            unread = CAMERAS.keys() - self._cameras_read if effects.keys() & CAMERAS else set()
            if changes.keys() <= effects.keys() | unread or steps >= LONGER_LOOK:
                break
            usual = []
        return findings + [
            Finding("ok", topic, effects[topic])
            if topic in effects
            else self._no_effect(topic, change, sees=bool(effects.keys() & CAMERAS), steps=steps)
            for topic, (change, *_) in changes.items()
        ]

    def _no_effect(self, topic: str, change: str, sees: bool, steps: int) -> Finding:
        """One camera is enough, and a policy that is given true poses needs none."""
        text = f"Actions don't change with {change} in the first {steps} steps."
        if topic == "instruction":
            return Finding("warning", topic, text)
        if topic not in self._cameras_read:
            text = f"The policy didn't read the {topic} image in the first {steps} steps."
        return Finding("" if sees or self._traits.privileged else "warning", topic, text)

    def close(self) -> None:
        if isinstance(self._policy, Closes):
            self._policy.close()

    def _describe_state(self, observation: LiveObservation) -> str:
        state = state_as_sent(self._policy, self._serving.record, observation)
        return "not sent" if state is None else " ".join(f"{value:.4f}" for value in state)

    def _observe(self, instruction: str) -> OneCameraBlack:
        return OneCameraBlack(
            instruction,
            0,
            self._contract.chunk_size,
            self._episode.max_steps,
            self._world,
            self._world.snapshot(),
            self._contract,
            self._traits.privileged,
            self._probe.alter_image,
        )

    def _chunk(self, instruction: str, black: str | None = None, steps: int = 0) -> np.ndarray:
        """The policy's own first actions in a new episode: one chunk, or at least `steps`."""
        size = self._contract.chunk_size
        actions = np.empty((0, self._contract.action_size))
        wanted, taken = max(steps, size), 0
        seed_generators(self._episode.policy_seed)
        self._policy.reset(self._episode.policy_seed)
        while len(actions) < wanted:
            if len(actions) - taken >= size:  # A policy with a queue hands a chunk over in pieces.
                for action in self._as_sent(actions[taken:]):
                    self._world.step(action)
                taken = len(actions)
            observation = self._observe(instruction)
            observation.black, observation.step = black, len(actions)
            reply = self._policy.act(observation)
            self._cameras_read |= observation.cameras_read
            if isinstance(reply, Finish):
                break
            actions = np.concatenate([actions, checked_chunk(reply, actions.shape[1])[:size]])
            if is_unusable(actions):
                raise GalahadError("The policy returned an action with NaN or infinity in it.")
        if isinstance(self._policy, Reports):
            self._policy.end_episode()
        if taken:
            start_episode(self._world, self._episode)
        return actions[:wanted]

    def _as_sent(self, actions: np.ndarray) -> np.ndarray:
        return actions if self._traits.libero_actions else self._contract.to_simulator(actions)

    def _judge(self, actions: np.ndarray) -> Iterator[Finding]:
        """`actions` are the policy's own, before the contract converts them."""
        sent = self._as_sent(actions)
        shown = np.column_stack([sent[:, :-1], actions[:, -1]])
        ranges = zip(AXES, shown.min(0), shown.max(0), strict=True)
        text = ", ".join(f"{axis} {low:.3f} to {high:.3f}" for axis, low, high in ranges)
        yield Finding("", "actions", f"The first {len(actions)}: {text}")
        if self._contract.control == "delta" and np.abs(shown).max() > USUAL_LIMIT:
            text = "LIBERO clips actions to between -1 and 1. Check the normalizer."
            yield Finding("warning", "actions", text)
        if (sent[:, -1] > 0).all():
            text = "It closes from the first step. Check env.gripper: in LIBERO, -1 opens."
            yield Finding("warning", "gripper", text)


def _sentences(config: RunConfig, episode: Episode) -> tuple[str, str]:
    """What the episode's first query carries, and another sentence to try in its place."""
    old, new = episode.instruction_A, episode.instruction_B
    if not new or new == old:
        return old, OTHER_SENTENCE
    at_once = build(config.swap.schedule, "swap").fires(Progress(0, None, False))
    return (new, old) if at_once and episode.sends == "new" else (old, new)


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """The mean absolute difference. Where one chunk has ended, it counts as standing still."""
    pairs = itertools.zip_longest(first.flat, second.flat, fillvalue=0.0)
    return float(np.mean([abs(one - other) for one, other in pairs] or [0.0]))
