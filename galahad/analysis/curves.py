"""A curve: the arms that differ in their swap step alone, taken together."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property

from galahad.analysis.arms import Arm, flagged
from galahad.analysis.settings import Settings, first_step, labels_for
from galahad.analysis.table import Worded
from galahad.records.schema import Episode

MAX_STEPS_APART = 3
"""A run with more swap steps than this is shown as one curve."""


@dataclass(frozen=True, eq=False)
class Curve(Arm):
    """Its `settings` lack `swap.step`, and its episodes are paired step by step."""

    arms: Sequence[Arm]
    """In the order of their steps."""
    policy_label: str
    """The label without the steps."""

    @cached_property
    def is_folded(self) -> bool:
        steps_by_run = Counter(run for arm in self.arms for run in arm.runs)
        return self.is_matrix or max(steps_by_run.values()) > MAX_STEPS_APART

    @property
    def policy_title(self) -> Worded:
        """For a table that gives the steps by other means."""
        return flagged(Worded(self.policy_label, self.plain_label), self.flags)

    def _place(self, plan: Episode) -> Hashable:
        return plan.cell, plan.repeat, first_step(plan)


def curves_of(arms: Sequence[Arm]) -> list[Curve]:
    grouped: dict[Hashable, list[Arm]] = defaultdict(list)
    for arm in arms:
        grouped[arm.name, arm.step is None, frozenset(_stepless(arm).items())].append(arm)
    groups = [sorted(same, key=lambda arm: arm.step or 0) for same in grouped.values()]
    names = {same[0].name for same in groups}
    labels = labels_for([(_plain(same[0].name, names), _stepless(same[0])) for same in groups])
    return [
        Curve(
            same[0].name,
            same[0].label if len(same) == 1 else f"{label} at {len(same)} swap steps",
            _stepless(same[0]),
            [entry for arm in same for entry in arm.entries],
            same,
            label,
            naming=same[0].naming,
        )
        for same, label in zip(groups, labels, strict=True)
    ]


def _stepless(arm: Arm) -> Settings:
    return {key: value for key, value in arm.settings.items() if key != "swap.step"}


def _plain(name: str, names: set[str]) -> str:
    """Without the schedule, unless that tells it from another arm."""
    plain = name.removesuffix("/at_steps")
    return name if {plain, f"{plain}/hold"} & names else plain
