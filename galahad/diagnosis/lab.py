"""Plays each trial at most once, and keeps count of the queries."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from galahad.diagnosis.progress import Patience
from galahad.diagnosis.suspects import Suspect
from galahad.diagnosis.trial import OUT_OF_QUERIES, Trial
from galahad.errors import FatalError

type Mend = tuple[Suspect, ...]
"""Changes that are made together. The empty one is the run as given."""
AS_GIVEN: Mend = ()


def values_of(mend: Mend) -> dict[str, Any]:
    return {key: value for suspect in mend for key, value in suspect.values.items()}


def key_of(mend: Mend) -> frozenset[tuple[str, Any]]:
    return frozenset(values_of(mend).items())


class Subject(Protocol):
    """A policy and its scenes, which are numbered from 0."""

    scenes: int

    def play(self, mend: Mend, scene: int, patience: Patience, most_queries: int) -> Trial: ...

    def suspects(self, mend: Mend, trial: Trial) -> Sequence[Suspect]:
        """What else could be changed, given a trial of `mend`."""

    def allows(self, mend: Mend) -> bool:
        """Whether the changes make a contract together."""

    def reload(self, mend: Mend) -> str | None:
        """Set the policy up as a run with `mend` would. Gives the cause if that run is refused."""


class BudgetSpent(Exception):
    pass


@dataclass(frozen=True)
class Entry:
    mend: Mend
    scene: int
    trial: Trial


@dataclass
class Lab:
    subject: Subject
    budget: int
    on_trial: Callable[["Lab", Entry], None] = lambda lab, entry: None
    queries: int = 0
    reserve: int = 0
    """Queries that are kept back for later."""
    log: dict[object, Entry] = field(default_factory=dict)

    def play(self, mend: Mend, scene: int, patience: Patience) -> Trial:
        """A trial that the budget cuts short says nothing, so it raises BudgetSpent."""
        key = key_of(mend), scene
        if key not in self.log:
            trial = self._play(mend, scene, patience, self.budget - self.reserve - self.queries)
            if trial.is_fatal:
                self._check_policy(mend, trial)
            if trial.ending == OUT_OF_QUERIES:
                raise BudgetSpent
            self.log[key] = Entry(mend, scene, trial)
            self.on_trial(self, self.log[key])
        return self.log[key].trial

    def _play(self, mend: Mend, scene: int, patience: Patience, most_queries: int) -> Trial:
        if most_queries <= 0:
            raise BudgetSpent
        trial = self.subject.play(mend, scene, patience, most_queries)
        self.queries += trial.queries
        return trial

    def _check_policy(self, mend: Mend, fatal: Trial) -> None:
        """A server may hang up on a change. One that has gone must not pass for a vain search."""
        if mend:
            once = min(1, self.budget - self.queries)
            fatal = self._play(AS_GIVEN, 0, Patience(1, 1, 0.0), once)
        if fatal.is_fatal:
            raise FatalError(fatal.error)
