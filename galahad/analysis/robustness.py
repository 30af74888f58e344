"""The drop from the unperturbed run on the same scenes, by the perturbation's kind and level."""

from collections.abc import Sequence
from dataclasses import dataclass

from galahad.analysis.comparisons import GroupComparison
from galahad.analysis.episodes import completed
from galahad.analysis.groups import Curve, EpisodeGroup, flagged, flags_of
from galahad.analysis.phrasing import count_of, whole_percent
from galahad.analysis.table import Cell, PValue, Table, Worded

NAME = "robustness"
TITLE = "Drop from the unperturbed run, on the same scenes"
TEST = (
    "A drop is established if its paired 95% interval excludes zero and its p by scene is under "
    "0.05, with Holm's correction among all perturbations of that unperturbed run. Both must still "
    "hold if every episode that is left out goes against it."
)
PAIRS = (
    "Both rates are of the matched pairs, and a pair is left out if either of its episodes is. "
    "Intervals are clustered by scene, and not corrected. A negative drop is a gain."
)
ESTABLISHED, INCOMPLETE = "*", "?"


@dataclass(frozen=True, eq=False)
class Drop(GroupComparison):
    """`first` is unperturbed and `second` perturbed, so `difference` is the drop."""

    @property
    def kind(self) -> str:
        return self.second.settings["perturb"]

    @property
    def level(self) -> int:
        return int(self.second.settings["perturb.level"])

    @property
    def left_out(self) -> int:
        """How many of the perturbed episodes are in no scored pair."""
        return len(self.second.entries) - len(self.completions)

    @property
    def brief(self) -> str:
        """In whole points, with its marks."""
        marks = ESTABLISHED * self.is_established + INCOMPLETE * bool(self.left_out)
        if self.difference is None:
            return marks
        return "-" * (self.difference.value < 0) + whole_percent(abs(self.difference.value)) + marks


@dataclass(frozen=True, eq=False)
class Robustness:
    """One policy under one condition, beside each of its perturbed runs."""

    unperturbed: EpisodeGroup
    drops: Sequence[Drop]
    """Kind by kind, with the levels rising."""

    @property
    def title(self) -> Worded:
        group = self.unperturbed
        flags = flags_of([group, *(each.second for each in self.drops)])
        return flagged(f"{group.policy_name}, {group.condition_name}", flags)

    @property
    def lines(self) -> dict[str, dict[int, Drop]]:
        """By kind and level. A kind with other settings at one level is a line of its own."""
        found: dict[str, dict[int, Drop]] = {}
        for each in self.drops:
            own = (p for p in each.second.naming.particulars if p not in self._particulars)
            found.setdefault(", ".join([each.kind, *own]), {})[each.level] = each
        return found

    @property
    def _particulars(self) -> tuple[str, ...]:
        return self.unperturbed.naming.particulars

    @property
    def grid(self) -> Table:
        """The drops alone, with a row for each kind and a column for each level."""
        levels = sorted({each.level for each in self.drops})
        rows: list[list[Cell]] = [
            [kind, *(own[level].brief if level in own else None for level in levels)]
            for kind, own in self.lines.items()
        ]
        group = self.unperturbed
        title = f"{group.policy_name}, {group.condition_name}"
        return Table(NAME, title, ["level", *map(str, levels)], rows)

    @property
    def sentence(self) -> str:
        scored = [(each.difference.value, each) for each in self.drops if each.difference]
        if not scored:
            return f"{self.title} has no scored pair under a perturbation."
        worst = max(scored, key=lambda each: each[0])[1]
        proven = sum(value > 0 and each.is_established for value, each in scored)
        said = f"{self.title}: a drop is established under {proven} of "
        said += f"{count_of(len(self.drops), 'perturbation')}."
        if worst.difference and worst.difference.value > 0:
            said += (
                f" The largest is {whole_percent(worst.difference.value)} points, for "
                f"{worst.kind} at level {worst.level}, on {count_of(worst.scenes, 'scene')}."
            )
        lost = sum(each.left_out for each in self.drops)
        return said + (f" In no scored pair: {count_of(lost, 'episode')}." if lost else "")


def robustness_of(groups: Sequence[EpisodeGroup]) -> list[Robustness]:
    """For each unperturbed group from which some others differ in their perturbation alone."""
    perturbed = [
        group for group in groups if group.perturbation and "perturb.level" in group.settings
    ]
    kinds = list(dict.fromkeys(group.settings["perturb"] for group in perturbed))
    found = []
    for plain in (group for group in groups if not group.perturbation):
        family: list[GroupComparison] = []
        tried = (Drop(plain, each, family=family) for each in perturbed if _is_like(plain, each))
        drops = [each for each in tried if each.factors.keys() == {"perturb"} and each.matched]
        family += drops
        if drops:
            drops.sort(key=lambda each: (kinds.index(each.kind), each.level))
            found.append(Robustness(plain, drops))
    return sorted(found, key=lambda each: each.unperturbed.has_new_goal)


def _is_like(first: EpisodeGroup, second: EpisodeGroup) -> bool:
    return len({(e.policy_name, e.kind, isinstance(e, Curve)) for e in (first, second)}) == 1


def legend(found: Sequence[Robustness]) -> str:
    """What the figures and marks of their grids mean."""
    is_incomplete = any(drop.left_out for each in found for drop in each.drops)
    marks = [f"{ESTABLISHED} established", *[f"{INCOMPLETE} some pairs left out"] * is_incomplete]
    return f"Drop in points from the unperturbed run ({'; '.join(marks)})"


def tables(found: Sequence[Robustness]) -> list[Table]:
    rows: list[list[Cell]] = [
        [
            flagged(each.unperturbed.policy_name, flags_of([drop.first, drop.second])),
            each.unperturbed.condition_name,
            kind,
            level,
            *drop.cells(completed)[:3],
            drop.scenes,
            *(None if p is None else PValue(p) for p in (drop.p, drop.corrected_p)),
            drop.is_established,
        ]
        for each in found
        for kind, own in each.lines.items()
        for level, drop in own.items()
    ]
    columns = ["policy", "condition", "perturbation", "level", "unperturbed", "perturbed", "drop"]
    columns += ["scenes", "p by scene", "corrected p", "established"]
    return [Table(NAME, TITLE, columns, rows, [PAIRS, TEST], keys=4)]
