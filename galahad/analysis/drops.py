"""Groups beside their baseline, from which they differ in a perturbation alone, or a delay."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Self

from galahad.analysis.comparisons import GroupComparison
from galahad.analysis.groups import Curve, EpisodeGroup, flagged, flags_of
from galahad.analysis.table import Table, Worded

ESTABLISHED, INCOMPLETE = "*", "?"


@dataclass(frozen=True, eq=False)
class Drop(GroupComparison):
    """`first` is the baseline and `second` is hindered, so `difference` is the drop."""

    kind: str = field(kw_only=True)
    """Of the perturbation, or the mode of the delay."""
    level: int = field(kw_only=True)
    """Of the perturbation, or the steps of the delay."""

    @property
    def left_out(self) -> int:
        """How many of the hindered episodes are in no scored pair."""
        return len(self.second.entries) - len(self.completions)

    @property
    def marks(self) -> str:
        return ESTABLISHED * self.is_established + INCOMPLETE * bool(self.left_out)


@dataclass(frozen=True, eq=False)
class DropSeries:
    """One policy under one condition, beside each kind and level of one factor."""

    FACTOR: ClassVar[str]
    KIND_KEY: ClassVar[str]
    LEVEL_KEY: ClassVar[str]

    baseline: EpisodeGroup
    drops: Sequence[Drop]
    """Kind by kind, with the levels rising. They are one family for Holm's correction."""

    @classmethod
    def among(cls, groups: Sequence[EpisodeGroup]) -> list[Self]:
        """For each group without the factor from which some others differ in it alone."""
        places = {
            group: (group.settings[cls.KIND_KEY], int(group.settings[cls.LEVEL_KEY]))
            for group in groups
            if cls.KIND_KEY in group.settings and cls.LEVEL_KEY in group.settings
        }
        kinds = list(dict.fromkeys(kind for kind, _ in places.values()))
        found = []
        for plain in (group for group in groups if cls.KIND_KEY not in group.settings):
            family: list[GroupComparison] = []
            tried = (
                Drop(plain, each, family=family, kind=kind, level=level)
                for each, (kind, level) in places.items()
                if _is_like(plain, each)
            )
            drops = [each for each in tried if each.factors.keys() == {cls.FACTOR} and each.matched]
            family += drops
            if drops:
                drops.sort(key=lambda each: (kinds.index(each.kind), each.level))
                found.append(cls(plain, drops))
        return sorted(found, key=lambda each: each.baseline.has_new_goal)

    @property
    def name(self) -> str:
        return f"{self.baseline.policy_name}, {self.baseline.condition_name}"

    @property
    def title(self) -> Worded:
        return flagged(self.name, flags_of([self.baseline, *(each.second for each in self.drops)]))

    @property
    def levels(self) -> list[int]:
        return sorted({each.level for each in self.drops})

    @property
    def lines(self) -> dict[str, dict[int, Drop]]:
        """By kind and level. A kind with other settings at one level is a line of its own."""
        found: dict[str, dict[int, Drop]] = {}
        shared = self.baseline.naming.particulars
        for each in self.drops:
            own = (p for p in each.second.naming.particulars if p not in shared)
            found.setdefault(", ".join([each.kind, *own]), {})[each.level] = each
        return found

    @property
    def grids(self) -> list[Table]:
        """For the screen, with a row for each kind and a column for each level."""
        raise NotImplementedError

    @property
    def sentence(self) -> str:
        raise NotImplementedError

    @classmethod
    def heading(cls, marks: str) -> str:
        """What the figures of the grids are. `marks` explains those that follow a figure."""
        raise NotImplementedError


def _is_like(first: EpisodeGroup, second: EpisodeGroup) -> bool:
    return len({(e.policy_name, e.kind, isinstance(e, Curve)) for e in (first, second)}) == 1


def legend(found: Sequence[DropSeries]) -> str:
    """What the figures and marks of their grids mean. They are all of one factor."""
    is_incomplete = any(drop.left_out for each in found for drop in each.drops)
    marks = [f"{ESTABLISHED} established", *[f"{INCOMPLETE} some pairs left out"] * is_incomplete]
    return found[0].heading("; ".join(marks))
