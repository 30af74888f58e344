"""The server's side of one connection: requests of openpi's protocol, put to a policy."""

from dataclasses import asdict, dataclass, replace
from typing import Any, NoReturn

import numpy as np

from galahad.errors import GalahadError
from galahad.policies.adapting import as_choice
from galahad.policies.base import Event, Finish, Policy, QueuesActions, Refutation, Reports, Swap
from galahad.policies.process_state import save_generators, seed_generators
from galahad.policies.remote.openpi import CAMERA_KEYS, EXTENSION, PROMPT_KEY, STATE_KEY

EVENTS = {event.__name__: event for event in (Swap, Refutation)}


class NotInRequest(GalahadError, AttributeError):
    pass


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

    @property
    def nbytes(self) -> int:
        """About what keeping it costs."""
        arrays = (each for each in self.request.values() if isinstance(each, np.ndarray))
        return 1024 + sum(each.nbytes for each in arrays)

    def __getattr__(self, name: str) -> NoReturn:
        raise NotInRequest(
            f"The policy reads observation.{name}, "
            "but openpi's protocol carries only the images, the state and the prompt."
        )

    def _get(self, key: str) -> Any:
        if key not in self.request:
            raise GalahadError(f"The request has no {key!r}, only {list(self.request)}.")
        return self.request[key]


class Session:
    """Our own client gives commands. For any other, a connection is one episode from `seed`.

    The policy is told `slot` if that is given, and otherwise whichever the client names.
    """

    def __init__(self, policy: Policy, seed: int, chunk_size: int, slot: int | None = None) -> None:
        self.policy, self._slot = policy, slot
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
            case {"command": "act", "counts": counts} if self._in_episode:
                slot = request[EXTENSION].get("slot", 0)
                seen = RequestObservation(request, **counts, seed=self._seed, slot=slot)
                result = self._act(seen)
                if isinstance(result, Finish):
                    extras["finish"] = asdict(result)
                else:
                    reply["actions"] = result
            case {"command": "notify", "kind": kind, "event": event} if kind in EVENTS:
                self._notify(EVENTS[kind](**event))
            case {"command": "end"}:
                extras["fields"] = self.end_episode()
            case other:
                raise GalahadError(f"Unknown command, or one out of order: {other!r:.200}")
        queued = self.policy.queued_actions() if isinstance(self.policy, QueuesActions) else 0
        return reply | {EXTENSION: extras | {"queued": queued}}

    def end_episode(self) -> dict[str, Any]:
        """The fields that the policy adds to a row."""
        was_in_episode, self._in_episode = self._in_episode, False
        if was_in_episode and isinstance(self.policy, Reports):
            return dict(self.policy.end_episode().fields)
        return {}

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
        return as_choice(self.policy.act(observation))

    def _notify(self, event: Event) -> None:
        self.policy.notify(event if self._slot is None else replace(event, slot=self._slot))

    def _reset(self, seed: int) -> None:
        self.end_episode()
        self._in_episode, self._seed = True, seed
        seed_generators(seed)
        self.policy.reset(seed)
