"""A diagnosis from end to end: check the run as given, search, and confirm on other scenes."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice

from galahad.diagnosis.lab import AS_GIVEN, BudgetSpent, Lab, Mend, key_of
from galahad.diagnosis.progress import LONG
from galahad.diagnosis.search import SEARCH_SCENES, Search
from galahad.diagnosis.trial import Trial

CLEARLY_SOUND, CLEARLY_NOT = 7, 2
"""The successes and the failures of the run as given, whichever come first."""
MOST_SEARCH_SCENES, MOST_CONFIRMING_SCENES = 10, 16
LEAST_CONFIRMING_SCENES = 6
LEAST_SCENES = SEARCH_SCENES + LEAST_CONFIRMING_SCENES
MOST_SCENES = MOST_SEARCH_SCENES + MOST_CONFIRMING_SCENES
MOST_CONFIRMATIONS = 3

# A sequential sign test. If a mend makes no difference, a scene on which only one side succeeds is
# a fair coin, so the product of these factors ever reaches k with a chance of at most 1 / k
# (Ville's inequality). The bars are 40, 80 and 160, which makes under 5 % for a whole diagnosis.
WIN, LOSS, FIRST_BAR, HOPELESS = 1.9, 0.1, 40.0, 0.05
USELESS_AFTER = 6
"""Scenes without a win."""
USUAL_STEPS = 200
MOST_RESERVED = 0.6


@dataclass
class Confirmation:
    mend: Mend
    before: list[Trial] = field(default_factory=list)
    after: list[Trial] = field(default_factory=list)
    """Both are on the same scenes."""
    holds: bool | None = None
    """None if the budget ran out first."""
    refusal: str | None = None


@dataclass
class Findings:
    first_look: dict[int, Trial] = field(default_factory=dict)
    """The run as given, by scene."""
    confirmations: list[Confirmation] = field(default_factory=list)
    searched: bool = False
    out_of_budget: bool = False

    @property
    def confirmed(self) -> Confirmation | None:
        return next((each for each in self.confirmations if each.holds), None)


def investigate(lab: Lab) -> Findings:
    findings, count = Findings(), lab.subject.scenes
    split = max(SEARCH_SCENES, count * MOST_SEARCH_SCENES // MOST_SCENES)
    try:
        if not _is_clearly_sound(lab, range(split), findings.first_look):
            findings.searched = True
            _search_and_confirm(lab, findings, range(split), range(split, count))
    except BudgetSpent:
        findings.out_of_budget = True
    return findings


def _is_clearly_sound(lab: Lab, scenes: range, played: dict[int, Trial]) -> bool:
    for scene in scenes:
        played[scene] = lab.play(AS_GIVEN, scene, LONG)
        successes = sum(trial.succeeded for trial in played.values())
        if len(played) - successes == CLEARLY_NOT:
            return False
        if successes == CLEARLY_SOUND:
            break
    return True


def _search_and_confirm(lab: Lab, findings: Findings, scenes: range, unseen: range) -> None:
    lab.reserve = reserve = _cost_of_confirming(list(findings.first_look.values()), lab.budget)
    search = Search(lab, findings.first_look, scenes)
    for mend in islice(_distinct(search), MOST_CONFIRMATIONS):
        lab.reserve, bar = 0, FIRST_BAR * 2 ** len(findings.confirmations)
        findings.confirmations.append(confirmation := Confirmation(mend))
        _confirm(lab, confirmation, unseen, bar)
        if confirmation.holds:
            return
        lab.reserve = reserve
    lab.reserve = 0
    findings.out_of_budget = not search.is_complete and (
        len(findings.confirmations) < MOST_CONFIRMATIONS
    )
    # Two failures began the search, but they may be the only two tasks that the policy fails.
    for scene in scenes:
        lab.play(AS_GIVEN, scene, LONG)


def _distinct(search: Search) -> Iterator[Mend]:
    seen = set()
    for mend in search.finds():
        if key_of(mend) not in seen:
            seen.add(key_of(mend))
            yield mend


def _cost_of_confirming(played: Sequence[Trial], budget: int) -> int:
    queries, steps = sum(each.queries for each in played), sum(len(each.actions) for each in played)
    one_scene = queries / len(played) + USUAL_STEPS * queries / max(steps, queries, 1)
    return round(min((LEAST_CONFIRMING_SCENES + 3) * one_scene, MOST_RESERVED * budget))


def _confirm(lab: Lab, confirmation: Confirmation, scenes: range, bar: float) -> None:
    """Each side is played by a policy that was set up for it, as in a run."""
    evidence, played = 1.0, 0
    while evidence < bar:
        needed = _wins_needed(evidence, bar)
        is_idle = played >= USELESS_AFTER and evidence <= 1
        if needed > len(scenes) - played or evidence < HOPELESS or is_idle:
            confirmation.holds = False
            return
        batch = scenes[played : played + needed]
        before = [lab.play(AS_GIVEN, scene, LONG) for scene in batch]
        confirmation.refusal = lab.subject.reload(confirmation.mend)
        if confirmation.refusal is None:
            for scene, trial in zip(batch, before, strict=True):
                confirmation.after.append(after := lab.play(confirmation.mend, scene, LONG))
                confirmation.before.append(trial)
                if after.succeeded != trial.succeeded:
                    evidence *= WIN if after.succeeded else LOSS
        played = len(scenes) if confirmation.refusal else played + needed
        if evidence < bar:
            lab.subject.reload(AS_GIVEN)
    confirmation.holds = True


def _wins_needed(evidence: float, bar: float) -> int:
    return math.ceil(math.log(bar / evidence, WIN))
