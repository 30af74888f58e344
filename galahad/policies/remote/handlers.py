"""How `galahad serve` puts requests of openpi's protocol to a policy, alone or in batches."""

import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import asdict, dataclass, replace
from typing import Any, NoReturn

import numpy as np

from galahad.errors import FatalError, GalahadError, Postponed, describe
from galahad.policies.adapting import as_choice
from galahad.policies.base import (
    Event,
    Finish,
    Policy,
    QueuesActions,
    Refutation,
    Reports,
    Swap,
    traits_of,
)
from galahad.policies.process_state import save_generators, seed_generators
from galahad.policies.remote.openpi import CAMERA_KEYS, EXTENSION, PROMPT_KEY, STATE_KEY
from galahad.policies.slots import BatchQueue, act_together
from galahad.records.series import checked_series

BATCH_KEY = "--batch"
EVENTS = {event.__name__: event for event in (Swap, Refutation)}


class NotInRequest(GalahadError, AttributeError):
    """The policy reads a part of an observation that the protocol doesn't carry."""


@dataclass(frozen=True)
class RequestObservation:
    """What a request tells of an `Observation`. The client has applied the env contract."""

    request: dict[str, Any]
    step: int
    chunk_size: int
    max_steps: int | None = None
    """None when the client isn't ours."""
    seed: int = 0
    slot: int = 0
    delay: int = 0
    actions_left: None = None

    @property
    def instruction(self) -> str:
        if not isinstance(prompt := self._get(PROMPT_KEY), str):
            raise GalahadError(f"{PROMPT_KEY} must be text, not {type(prompt).__name__}.")
        return prompt

    @property
    def state(self) -> np.ndarray:
        return np.array(self._get(STATE_KEY), np.float64)  # A new array each time, as in process.

    def image(self, camera: str) -> np.ndarray:
        image = np.asarray(self._get(CAMERA_KEYS[camera]))
        if image.dtype != np.uint8 or image.shape[2:] != (3,):
            raise GalahadError(
                f"{CAMERA_KEYS[camera]} must be uint8 of shape (height, width, 3), "
                f"not {image.dtype} of shape {image.shape}."
            )
        return image

    @property
    def form(self) -> tuple[Any, ...]:
        """Equal for requests whose arrays can be stacked, and which lack the same keys."""
        values = map(self.request.get, (*CAMERA_KEYS.values(), STATE_KEY, PROMPT_KEY))
        return tuple(
            (each.shape, each.dtype) if isinstance(each, np.ndarray) else type(each)
            for each in values
        )

    def __getattr__(self, name: str) -> NoReturn:
        raise NotInRequest(
            f"The policy reads observation.{name}, "
            "but openpi's protocol carries only the images, the state and the prompt."
        )

    def _get(self, key: str) -> Any:
        if key not in self.request:
            raise GalahadError(f"The request has no {key!r}, only {list(self.request)}.")
        return self.request[key]


class EpisodeHandler:
    """Answers one episode's requests. galahad's client gives commands, such as to reset.

    Any other client only sends observations, and its connection is one episode from `seed`. The
    policy is told `slot` if that is given, and otherwise whichever the client names. `act`, if it
    is given, is asked in place of the policy's own.
    """

    def __init__(
        self,
        policy: Policy,
        seed: int,
        chunk_size: int,
        slot: int | None = None,
        act: Callable[[Any], Any] | None = None,
    ) -> None:
        self.policy, self._slot, self._ask = policy, slot, act or policy.act
        self._seed = seed
        self._chunk_size = chunk_size
        self._in_episode = False
        self._step = 0
        self._instruction: str | None = None
        self._restore_generators = save_generators()

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        """The episode draws from the global generators as if no other were played in between."""
        self._restore_generators()
        reply = self._answer(request)
        self._restore_generators = save_generators()
        return reply

    def _answer(self, request: dict[str, Any]) -> dict[str, Any]:
        if EXTENSION not in request:
            return self._infer(request)
        reply: dict[str, Any] = {}
        extras: dict[str, Any] = {}
        match request[EXTENSION]:
            case {"command": "reset", "seed": int(seed)}:
                self._reset(seed)
            case {"command": "act", "counts": counts, "slot": slot} if self._in_episode:
                seen = RequestObservation(request, **counts, seed=self._seed, slot=slot)
                result = self._act(seen)
                if isinstance(result, Finish):
                    extras["finish"] = asdict(result)
                else:
                    reply["actions"] = result
            case {"command": "notify", "kind": kind, "event": event} if kind in EVENTS:
                self._notify(EVENTS[kind](**event))
            case {"command": "end"}:
                extras |= self.end_episode()
            case other:
                raise GalahadError(f"Unknown command, or one out of order: {other!r:.200}")
        queued = self.policy.queued_actions() if isinstance(self.policy, QueuesActions) else 0
        return reply | {EXTENSION: extras | {"queued": queued}}

    def end_episode(self) -> dict[str, Any]:
        """The policy's `fields`, and its `series` as pairs, since a map's keys must be text."""
        was_in_episode, self._in_episode = self._in_episode, False
        if was_in_episode and isinstance(self.policy, Reports):
            report = self.policy.end_episode()
            series = {name: [*each.items()] for name, each in checked_series(report.series).items()}
            return {"fields": dict(report.fields), "series": series}
        return {"fields": {}}

    def _infer(self, request: dict[str, Any]) -> dict[str, Any]:
        """Such a client tells of no swap, so a new prompt is one: no stale action answers it."""
        if not self._in_episode:
            self._reset(self._seed)
        observation = RequestObservation(request, self._step, self._chunk_size, seed=self._seed)
        if self._instruction not in (None, observation.instruction):
            self._notify(Swap(self._step, observation.instruction, flush=True))
        self._instruction = observation.instruction
        actions = self._act(observation)
        if isinstance(actions, Finish):
            raise GalahadError(f"The policy has finished ({actions.reason}), and has no action.")
        self._step += min(len(actions), self._chunk_size)
        return {"actions": actions}

    def _act(self, observation: Any) -> np.ndarray | Finish:
        if self._slot is not None:
            observation = replace(observation, slot=self._slot)
        return as_choice(self._ask(observation))

    def _notify(self, event: Event) -> None:
        self.policy.notify(event if self._slot is None else replace(event, slot=self._slot))

    def _reset(self, seed: int) -> None:
        self.end_episode()
        self._in_episode, self._seed = True, seed
        seed_generators(seed)
        self.policy.reset(seed)


type _Waiting = tuple[RequestObservation, Future[np.ndarray | Finish]]


class RequestBatcher:
    """Answers many connections' queries in one call of the policy's `act_batch`.

    Its callers hold `lock`, which a query gives up while it waits for the others. `in_flight` are
    the slots that have an episode; whoever removes one must notify `lock`.
    """

    def __init__(
        self, policy: Policy, size: int, lock: threading.Condition, in_flight: set[int]
    ) -> None:
        self._policy, self._lock, self._in_flight = policy, lock, in_flight
        self._queue: BatchQueue[_Waiting] = BatchQueue(size)

    def act(self, observation: RequestObservation) -> np.ndarray | Finish:
        """Wait for a batch. The thread that finds it due asks the policy for all of it."""
        answer: Future[np.ndarray | Finish] = Future()
        self._queue.put(observation.slot, (observation, answer))
        while not answer.done():
            if (seconds := self._queue.seconds_to_wait(self._in_flight)) != 0:
                self._lock.wait(seconds)
                continue
            with self._queue.take(self._in_flight) as queries:
                # By form, so that a request that is malformed, or of another size, goes by itself.
                batches: dict[Hashable, list[_Waiting]] = {}
                for query in queries:
                    batches.setdefault(query[0].form, []).append(query)
                for batch in batches.values():
                    self._answer(batch)
            self._lock.notify_all()
        return answer.result()

    def _answer(self, batch: list[_Waiting]) -> None:
        observations: list[Any] = [observation for observation, _ in batch]
        try:
            replies = act_together(self._policy, observations, BATCH_KEY)
        except Exception as error:
            self._recover(batch, error)
            return
        for (_, answer), reply in zip(batch, replies, strict=True):
            try:
                answer.set_result(as_choice(reply))
            except Exception as error:
                answer.set_exception(error)

    def _recover(self, batch: list[_Waiting], error: Exception) -> None:
        """No episode gets an error for another's fault, nor plays on from a spoilt state."""
        if len(batch) > 1 and not isinstance(error, FatalError):
            if traits_of(self._policy).stateless:
                for query in batch:
                    self._answer([query])
                return
            error = Postponed(
                f"A batch of {len(batch)} raised an error, which may have spoilt the state of all "
                "its episodes. Resume with executor.batch=1 executor.workers=1, so that each is "
                f"asked alone. ({describe(error):.200})"
            )
        for _, answer in batch:
            answer.set_exception(error)
