"""A diagnosis from end to end: check the run as given, search, and confirm on other scenes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from galahad.diagnosis.search import (
    AS_GIVEN,
    SEARCH_SCENES,
    Fix,
    FixSearch,
    OutOfQueries,
    TrialCache,
    key_of,
)
from galahad.diagnosis.trial import LONG, TrialResult

CLEARLY_SOUND, CLEARLY_NOT = 7, 2
"""The successes and the failures of the run as given, whichever come first."""
MOST_SEARCH_SCENES, MOST_CONFIRMING_SCENES = 10, 16
LEAST_CONFIRMING_SCENES = 6
LEAST_SCENES = SEARCH_SCENES + LEAST_CONFIRMING_SCENES
MOST_SCENES = MOST_SEARCH_SCENES + MOST_CONFIRMING_SCENES
MOST_CONFIRMATIONS = 3

# A sequential sign test. If a fix makes no difference, a scene on which only one side succeeds is
# a fair coin, so the product of these factors ever reaches k with a chance of at most 1 / k
# (Ville's inequality). The bars are 40, 80 and 160, which makes under 5 % for a whole diagnosis.
WIN, LOSS, FIRST_BAR, HOPELESS = 1.9, 0.1, 40.0, 0.05
USELESS_AFTER = 6
"""Scenes without a win."""
USUAL_STEPS = 200
MOST_RESERVED = 0.6


@dataclass
class Confirmation:
    """The test of one fix against the run as given, on scenes that the search didn't use."""

    fix: Fix
    before: list[TrialResult] = field(default_factory=list)
    after: list[TrialResult] = field(default_factory=list)
    """Both are on the same scenes."""
    holds: bool | None = None
    """None if the budget ran out first."""
    refusal: str | None = None


@dataclass
class Investigation:
    """What was played and concluded, before it is put in words."""

    as_given: dict[int, TrialResult] = field(default_factory=dict)
    """The run as given, by scene."""
    confirmations: list[Confirmation] = field(default_factory=list)
    searched: bool = False
    out_of_budget: bool = False

    @property
    def confirmed(self) -> Confirmation | None:
        return next((each for each in self.confirmations if each.holds), None)


def investigate(cache: TrialCache) -> Investigation:
    """Judge the run as given. If it often fails, search for a fix and confirm it."""
    findings, count = Investigation(), cache.runner.scenes
    split = max(SEARCH_SCENES, count * MOST_SEARCH_SCENES // MOST_SCENES)
    try:
        if not _is_clearly_sound(cache, range(split), findings.as_given):
            findings.searched = True
            _search_and_confirm(cache, findings, range(split), range(split, count))
    except OutOfQueries:
        findings.out_of_budget = True
    return findings


def _is_clearly_sound(cache: TrialCache, scenes: range, played: dict[int, TrialResult]) -> bool:
    for scene in scenes:
        played[scene] = cache.play(AS_GIVEN, scene, LONG)
        successes = sum(trial.succeeded for trial in played.values())
        if len(played) - successes == CLEARLY_NOT:
            return False
        if successes == CLEARLY_SOUND:
            break
    return True


def _search_and_confirm(
    cache: TrialCache, findings: Investigation, scenes: range, unseen: range
) -> None:
    cache.reserve = reserve = _cost_of_confirming(list(findings.as_given.values()), cache.budget)
    search = FixSearch(cache, findings.as_given, scenes)
    for fix in islice(_distinct(search), MOST_CONFIRMATIONS):
        cache.reserve, bar = 0, FIRST_BAR * 2 ** len(findings.confirmations)
        findings.confirmations.append(confirmation := Confirmation(fix))
        _confirm(cache, confirmation, unseen, bar)
        if confirmation.holds:
            return
        cache.reserve = reserve
    cache.reserve = 0
    findings.out_of_budget = not search.is_complete and (
        len(findings.confirmations) < MOST_CONFIRMATIONS
    )
    # Two failures began the search, but they may be the only two tasks that the policy fails.
    for scene in scenes:
        cache.play(AS_GIVEN, scene, LONG)


def _distinct(search: FixSearch) -> Iterator[Fix]:
    seen = set()
    for fix in search.finds():
        if key_of(fix) not in seen:
            seen.add(key_of(fix))
            yield fix


def _cost_of_confirming(played: Sequence[TrialResult], budget: int) -> int:
    queries, steps = sum(each.queries for each in played), sum(len(each.actions) for each in played)
    one_scene = queries / len(played) + USUAL_STEPS * queries / max(steps, queries, 1)
    return round(min((LEAST_CONFIRMING_SCENES + 3) * one_scene, MOST_RESERVED * budget))


def _confirm(cache: TrialCache, confirmation: Confirmation, scenes: range, bar: float) -> None:
    """Play both sides until the sign test reaches `bar` or can't. Fills in `confirmation`.

    Each side is played by a policy that was set up for it, as in a run.
    """
    evidence, played = 1.0, 0
    while evidence < bar:
        needed = _wins_needed(evidence, bar)
        is_idle = played >= USELESS_AFTER and evidence <= 1
        if needed > len(scenes) - played or evidence < HOPELESS or is_idle:
            confirmation.holds = False
            return
        batch = scenes[played : played + needed]
        before = [cache.play(AS_GIVEN, scene, LONG) for scene in batch]
        confirmation.refusal = cache.runner.reload(confirmation.fix)
        if confirmation.refusal is None:
            for scene, trial in zip(batch, before, strict=True):
                confirmation.after.append(after := cache.play(confirmation.fix, scene, LONG))
                confirmation.before.append(trial)
                if after.succeeded != trial.succeeded:
                    evidence *= WIN if after.succeeded else LOSS
        played = len(scenes) if confirmation.refusal else played + needed
        if evidence < bar:
            cache.runner.reload(AS_GIVEN)
    confirmation.holds = True


def _wins_needed(evidence: float, bar: float) -> int:
    return math.ceil(math.log(bar / evidence, WIN))
