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
from galahad.records.schema import PolicyTraits
from galahad.run.groups import Group, GroupJob, GroupResult
from galahad.run.prefix import Prefix, Savings
from galahad.run.recorder import goals_read

UNSEEN_BEFORE_A_SWITCH = frozenset(
    {"episode_id", "arm", "parent_id", "tags", "usual_instruction", "owners", *LABELS}
    | {"schedule", "sends", "planned_step", "earlier_turns", "on_old_goal", "on_new_goal"}
    | {"B", "new_goal", "instruction_B"}
)
"""Episodes share a prefix if all their other fields are equal, and so also any future one."""


@dataclass(frozen=True)
class FalseTrait:
    """The finding that a policy is not as stateless as it declares."""

    note: str
    bears_on_results: bool
    """Whether episodes may have skipped queries before it was found."""


@dataclass
class _Entry:
    """Groups that begin alike. The first has the longest prefix."""

    groups: list[Group]
    unfinished: int
    prefix: Prefix | None = None
    """From when the first is taken up until the last has ended."""
    lock: threading.Lock = field(default_factory=threading.Lock)


class PrefixCache:
    """`add` the groups, `play` each on any thread, and `note_end` when it has its records."""

    def __init__(self, config: RunConfig, traits: PolicyTraits) -> None:
        # A live verifier may change a policy's course, and reads the world in ways of its own.
        self._is_on = config.share_prefixes and config.choices["verifier"] == "none"
        self._skips_queries = traits.stateless and traits.reproducible
        self._entries: dict[str, _Entry] = {}
        """By the id of a group's first episode."""
        self._has_skipped = self._has_told = False
        self._sign_of_state: str | None = None
        self.savings, self.needed = Savings(), Savings()
        """What sharing has saved, and what the ended episodes would have taken without it."""

    def add(self, groups: list[Group], concurrency: int, has_others: bool = False) -> list[Group]:
        """Returns `groups` in the order to play them, `concurrency` at a time.

        Each of those at a time begins a prefix of its own, so few wait for one and few are kept.
        `has_others` says that the run has further episodes, which may have skipped queries.
        """
        self._has_skipped = self._has_skipped or has_others
        alike = _alike(groups) if self._is_on else [[group] for group in groups]
        for members in alike:
            if self._is_on and sum(map(len, members)) > 1 and _prefix_length(members[0]):
                entry = _Entry(members, len(members))
                self._entries.update((group[0].episode_id, entry) for group in members)
        return list(_staggered(alike, concurrency))

    def take_false_trait(self) -> FalseTrait | None:
        """Returns it only once."""
        if self._sign_of_state is None or self._has_told:
            return None
        self._has_told = True
        outcome = (
            "Episodes that had skipped queries by then may differ from those of "
            "share_prefixes=false. Remove the declaration, and start a new run."
            if self._has_skipped
            else "So it is asked every query."
        )
        note = f"The policy declares stateless=True, but it {self._sign_of_state}. {outcome}"
        return FalseTrait(note, self._has_skipped)

    def play(self, job: GroupJob, run: Callable[[GroupJob], GroupResult]) -> GroupResult:
        """`run` the job with its prefix, if it shares one, and keep the steps that it adds."""
        if (entry := self._entries.get(job.episodes[0].episode_id)) is None:
            return run(job)
        with entry.lock:  # The entry's other groups wait here for the answers.
            opening = GroupResult([]) if entry.prefix else self._open(entry, job, run)
            prefix = entry.prefix
        assert prefix is not None
        if self._sign_of_state:
            prefix = replace(prefix, answers={})
        self._has_skipped = self._has_skipped or bool(prefix.answers)
        result = run(replace(job, prefix=prefix))
        with entry.lock:
            assert entry.prefix is not None
            if result.prefix and len(result.prefix.actions) > len(entry.prefix.actions):
                entry.prefix = result.prefix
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
        if entry := self._entries.get(group[0].episode_id):
            entry.unfinished -= 1
            if not entry.unfinished:
                entry.prefix = None

    def summary(self) -> str | None:
        saved, needed = self.savings, self.needed
        if saved.queries <= 0 and saved.steps <= 0:
            return None
        return (
            f"Shared prefixes saved {max(saved.queries, 0):,} of {needed.queries:,} queries, and "
            f"{max(saved.steps, 0):,} of {needed.steps:,} steps of physics."
        )

    def _open(
        self, entry: _Entry, job: GroupJob, run: Callable[[GroupJob], GroupResult]
    ) -> GroupResult:
        """Without answers to share, a prefix starts empty, and its episodes add their steps."""
        episodes = itertools.chain.from_iterable(entry.groups)
        prefix = Prefix(frozenset(goal for each in episodes for goal in goals_read(each)))
        opening = GroupResult([])
        if self._skips_queries and self._sign_of_state is None:
            # Of a counterfactual's episodes, the last is the one that changes the sentence.
            opening = run(GroupJob(entry.groups[0][-1:], job.setup, prefix, prefill=True))
        self._sign_of_state = self._sign_of_state or opening.sign_of_state
        entry.prefix = opening.prefix or prefix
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


def _staggered(alike: list[list[Group]], concurrency: int) -> Iterator[Group]:
    """The first group of each set goes `concurrency` sets ahead of its others."""
    begun: list[list[Group]] = []
    for first, *others in alike:
        yield first
        begun += [others] if others else []
        if len(begun) == concurrency:
            yield from begun.pop(0)
    yield from itertools.chain.from_iterable(begun)
