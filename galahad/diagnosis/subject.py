"""The policy under diagnosis, with the worker that simulates its scenes."""

from typing import Any

from galahad.config.options import build
from galahad.diagnosis.lab import AS_GIVEN, Mend, values_of
from galahad.diagnosis.progress import LONG, Patience
from galahad.diagnosis.scenes import Scenes
from galahad.diagnosis.suspects import Suspect, suspects
from galahad.diagnosis.trial import FirstSight, Order, Trial
from galahad.errors import GalahadError, InputError
from galahad.policies.base import Policy
from galahad.run.desk import Question, readable
from galahad.run.loading import PolicyFacts, prepare_policy
from galahad.run.relay import Ended, raised
from galahad.sim.contract import Contract
from galahad.workers.base import WorkerLost
from galahad.workers.pool import Line


class LiveSubject:
    """`worker` hosts a `Player`. It also has the policy, unless that is `in_memory`.

    A search doesn't set the policy up anew for each change, since a large one takes minutes.
    """

    def __init__(self, scenes: Scenes, worker: Line, in_memory: object = None) -> None:
        self._scenes, self._worker, self._in_memory = scenes, worker, in_memory
        self._policy: Policy | None = None
        self.scenes = len(scenes)
        self.facts = self._load(AS_GIVEN)
        self.contract(AS_GIVEN)

    def contract(self, mend: Mend) -> Contract:
        contract: Contract = build(self._scenes.changed(values_of(mend)).env, "env")
        return contract.for_policy(self.facts.serving.chunk_size)

    def suspects(self, mend: Mend, trial: Trial) -> list[Suspect]:
        return list(suspects(self.contract(mend), self.facts.traits, trial))

    def allows(self, mend: Mend) -> bool:
        try:
            self.contract(mend)
        except InputError:
            return False
        return True

    def reload(self, mend: Mend) -> str | None:
        try:
            self._load(mend)
        except GalahadError as refusal:
            if not mend or isinstance(refusal, WorkerLost):
                raise
            return str(refusal)
        return None

    def play(self, mend: Mend, scene: int, patience: Patience, most_queries: int) -> Trial:
        order = self._order(mend, scene, patience, most_queries)
        trial: Trial
        if self._policy is None:
            trial = self._worker("play", order, self.facts.traits)
            return trial
        message = self._worker("begin", order, self.facts.traits)
        while not isinstance(message, Ended):
            message = self._worker("answer", self._answer(Question(message, self._worker)))
        trial = message.result
        return trial

    def look(self, mend: Mend, scene: int) -> FirstSight:
        sight: FirstSight = self._worker("look", self._order(mend, scene, LONG, 0), self.facts)
        return sight

    def _order(self, mend: Mend, scene: int, patience: Patience, most_queries: int) -> Order:
        episode = self._scenes.episode(values_of(mend), scene)
        return Order(self.contract(mend), episode, patience, most_queries)

    def _answer(self, question: Question) -> Any:
        assert self._policy is not None
        try:
            with readable([question]):
                return question.call.on(self._policy)
        except WorkerLost:
            raise
        except Exception as error:
            return raised(error)

    def _load(self, mend: Mend) -> PolicyFacts:
        config = self._scenes.changed(values_of(mend))
        if self._in_memory is None:
            facts: PolicyFacts = self._worker("load", config)
            return facts
        self._policy, serving = prepare_policy(config, build(config.env, "env"), self._in_memory)
        return PolicyFacts.of(self._policy, serving)
