"""A scripted policy with a wrong binding, which only a verifier can talk it out of."""

from galahad.config.options import Count
from galahad.policies.base import Belief, Event, Refutation
from galahad.policies.scripted.pickers import Obedient
from galahad.records.hashing import derive_seed
from galahad.sim.observation import Observation
from galahad.tasks.phrases import phrase_of


class Misled(Obedient):
    """Takes `mistakes` other objects, drawn by its seed, for the named one before that one itself.

    A refutation drops its binding for the next in line, whether or not the binding was wrong.
    With `glance_step`, its first query from that step on takes one true reading, which either
    confirms the binding or is overruled.
    """

    def __init__(
        self,
        mistakes: Count = 1,
        glance_step: Count | None = None,
        claim_after: Count | None = None,
    ) -> None:
        super().__init__(claim_after)
        self._mistakes, self._glance_step = mistakes, glance_step

    def reset(self, seed: int) -> None:
        super().reset(seed)
        self._seed = seed
        self._refuted: set[tuple[str, str | None]] = set()
        self._belief: Belief | None = None
        self._bound: str | None = None
        self._glanced = False

    def belief(self) -> Belief | None:
        return self._belief

    def notify(self, event: Event) -> None:
        if isinstance(event, Refutation):
            self._refuted.add((event.phrase, self._bound))

    def choose_target(self, observation: Observation) -> str | None:
        self._belief = self._bound = None
        named, things = super().choose_target(observation), observation.things
        if named is None:
            return None
        phrase, place = phrase_of(things[named].category), self.choose_place(observation, named)
        others = [
            name
            for name, thing in things.items()
            if thing.movable and name != named and not (place or "").startswith(name)
        ]
        others.sort(key=lambda name: derive_seed(self._seed, named, name))
        line = [*others[: self._mistakes], named, *others[self._mistakes :]]
        self._bound = next((name for name in line if (phrase, name) not in self._refuted), None)
        if self._bound is not None:
            glances = self._glances(observation.step)
            right = self._bound == named
            position = things[self._bound].position
            self._belief = Belief(phrase, position, glances and right, glances and not right)
        return self._bound

    def _glances(self, step: int) -> bool:
        due = self._glance_step is not None and step >= self._glance_step and not self._glanced
        self._glanced |= due
        return due
