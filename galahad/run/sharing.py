"""The caller's side of shared prefixes: which episodes begin alike, their order, and the store.

A prefix travels with each job, so it is computed once whichever workers its episodes go to.
"""

import itertools
import math
import threading
from collections import Counter
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field, replace

from galahad.config.settings import RunConfig
from galahad.records.hashing import LABELS
from galahad.records.schema import Episode, PolicyTraits
from galahad.run.prefix import Prefix, Savings, SharedGroup
from galahad.run.recorder import goals_read
from galahad.run.runner import GroupResult

type Group = list[Episode]

UNSEEN_BEFORE_A_SWITCH = frozenset(
    {"episode_id", "arm", "parent_id", "tags", "usual_instruction", "owners", *LABELS}
    | {"schedule", "sends", "planned_step", "earlier_turns", "on_old_goal", "on_new_goal"}
    | {"B", "new_goal", "instruction_B"}
)
"""Episodes share a prefix if all their other fields are equal, and so also any future one."""


@dataclass(frozen=True)
class Doubt:
    note: str
    bears_on_results: bool


@dataclass
class _Family:
    """Groups that begin alike. The first has the longest prefix."""

    groups: list[Group]
    unfinished: int
    prefix: Prefix | None = None
    """From when the first is taken up until the last has ended."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class Sharing:
    def __init__(
        self, groups: list[Group], config: RunConfig, traits: PolicyTraits, resumed: bool = False
    ) -> None:
        # A live verifier may change a policy's course, and reads the world in ways of its own.
        is_on = config.share_prefixes and config.choices["verifier"] == "none"
        self._alike = _alike(groups) if is_on else [[group] for group in groups]
        self._family_of: dict[str, _Family] = {}
        for members in self._alike:
            if is_on and sum(map(len, members)) > 1 and _prefix_length(members[0]):
                family = _Family(members, len(members))
                self._family_of.update((group[0].episode_id, family) for group in members)
        self._skips_queries = traits.stateless and traits.reproducible
        self._has_skipped = resumed  # The rows that were kept may have.
        self._has_told = False
        self._doubt: str | None = None
        self.savings, self.needed = Savings(), Savings()
        """What sharing has saved, and what the ended episodes would have taken without it."""

    def take_doubt(self) -> Doubt | None:
        """Given once, when a policy is seen not to be as stateless as it says."""
        if self._doubt is None or self._has_told:
            return None
        self._has_told = True
        outcome = (
            "Episodes that had skipped queries by then may differ from those of "
            "share_prefixes=false. Remove the declaration, and start a new run."
            if self._has_skipped
            else "So it is asked every query."
        )
        note = f"The policy declares stateless=True, but it {self._doubt}. {outcome}"
        return Doubt(note, self._has_skipped)

    def in_order(self, lanes: int) -> list[Group]:
        """Each lane begins a prefix of its own, so that few wait for one and few are kept."""
        by_task: dict[str, list[list[Group]]] = {}
        for members in self._alike:
            by_task.setdefault(members[0][0].task, []).append(members)
        return [group for each in by_task.values() for group in _staggered(each, lanes)]

    def play(self, group: Group, run: Callable[[Group], GroupResult]) -> GroupResult:
        """On a lane's thread. `run` hands a group to the lane's worker."""
        if (family := self._family_of.get(group[0].episode_id)) is None:
            return run(group)
        with family.lock:  # The family's other lanes wait here for the answers.
            opening = GroupResult([]) if family.prefix else self._open(family, run)
            prefix = family.prefix
        assert prefix is not None
        if self._doubt:
            prefix = replace(prefix, answers={})
        self._has_skipped = self._has_skipped or bool(prefix.answers)
        result = run(SharedGroup(group, prefix))
        with family.lock:
            assert family.prefix is not None
            if result.prefix and len(result.prefix.actions) > len(family.prefix.actions):
                family.prefix = result.prefix
        seconds = Counter(result.seconds)
        seconds.update(opening.seconds)
        return replace(
            result,
            fatal=result.fatal or opening.fatal,
            seconds=dict(seconds),
            savings=result.savings + opening.savings,
            prefix=None,
        )

    def note_end(self, group: Group, result: GroupResult) -> None:
        """After a group's last attempt."""
        self.savings += result.savings
        for trace in filter(None, (record.trace for record in result.records)):
            self.needed += Savings(len(trace.query_steps), len(trace.actions))
        if family := self._family_of.get(group[0].episode_id):
            family.unfinished -= 1
            if not family.unfinished:
                family.prefix = None

    def summary(self) -> str | None:
        saved, needed = self.savings, self.needed
        if saved.queries <= 0 and saved.steps <= 0:
            return None
        return (
            f"Shared prefixes saved {max(saved.queries, 0):,} of {needed.queries:,} queries, and "
            f"{max(saved.steps, 0):,} of {needed.steps:,} steps of physics."
        )

    def _open(self, family: _Family, run: Callable[[Group], GroupResult]) -> GroupResult:
        """Without answers to share, a prefix starts empty, and its episodes add their steps."""
        episodes = itertools.chain.from_iterable(family.groups)
        prefix = Prefix(frozenset(goal for each in episodes for goal in goals_read(each)))
        opening = GroupResult([])
        if self._skips_queries and self._doubt is None:
            # Of a counterfactual's episodes, the last is the one that changes the sentence.
            opening = run(SharedGroup(family.groups[0][-1:], prefix, scouts=True))
        self._doubt = self._doubt or opening.doubt
        family.prefix = opening.prefix or prefix
        return opening


def _prefix_length(group: Group) -> float:
    """In steps; infinite where no plan can tell."""
    first = group[0]
    step = first.earlier_turns[0].planned_step if first.earlier_turns else first.planned_step
    return math.inf if step is None else step


def _alike(groups: list[Group]) -> list[list[Group]]:
    found: dict[Hashable, list[Group]] = {}
    for group in groups:
        fields = (value for name, value in group[0] if name not in UNSEEN_BEFORE_A_SWITCH)
        key = tuple(fields) if _prefix_length(group) else group[0].episode_id
        found.setdefault(key, []).append(group)
    return [sorted(members, key=_prefix_length, reverse=True) for members in found.values()]


def _staggered(families: list[list[Group]], lanes: int) -> Iterator[Group]:
    """A family's first group goes `lanes` families ahead of its others."""
    begun: list[list[Group]] = []
    for first, *others in families:
        yield first
        begun += [others] if others else []
        if len(begun) == lanes:
            yield from begun.pop(0)
    yield from itertools.chain.from_iterable(begun)
