"""The language table: each policy or method under each condition, with each cell's differences."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from galahad.analysis.by_task import SEEDS_NOTE, over_seeds
from galahad.analysis.comparisons import Condition, GroupComparison
from galahad.analysis.groups import EpisodeGroup, flagged, flags_of
from galahad.analysis.methods import MethodComparison, method_rows
from galahad.analysis.phrasing import and_joined, whole_percent
from galahad.analysis.remarks import stop_remarks
from galahad.analysis.table import Cell, Plain, Remarked, Table, Worded
from galahad.records.words import DEEDS

REWORDINGS = ("paraphrase", "pro_lan", "wordings")
"""The probes that only put the instruction in other words."""
CONTRASTS = (
    "Under a rate is its lead in points, on matched episodes, over each row above it that it was "
    "compared with, and over the same policy's control or usual wording."
)
CLAIMS = (
    '"Established" supports a claim about these tasks, and "established by task" one about other '
    "tasks like them."
)
OF_SEEDS = (
    "Between methods, the test is over training seeds. Against a control or the usual wording, "
    "a lead is established only if it is so for every seed."
)


@dataclass(frozen=True)
class Contrast:
    """A cell's rate less that of something else, from -1 to 1."""

    against: str
    value: float
    is_established: bool
    is_established_by_task: bool = False

    @classmethod
    def of(cls, against: str, seeds: Sequence[GroupComparison], sign: int = 1) -> "Contrast":
        """From a comparison for each training seed. `sign` is -1 if the cell is their second."""
        values = [sign * each.difference.value for each in seeds if each.difference]
        agree = len({value > 0 for value in values}) == 1
        by_scene = agree and all(each.is_established for each in seeds)
        by_task = agree and all(each.is_established_by_task for each in seeds)
        return cls(against, fmean(values), by_scene, by_task)

    @property
    def lead(self) -> str:
        """Such as "+20 vs control"."""
        sign = "+" if self.value > 0 else "-" if self.value else ""
        return f"{sign}{whole_percent(abs(self.value))} vs {self.against}"

    @property
    def finding(self) -> str:
        if self.is_established_by_task:
            return "established by task"
        return "established" if self.is_established else "not established"


@dataclass(frozen=True)
class LanguageCell:
    groups: Sequence[EpisodeGroup]
    """One for each training seed."""
    contrasts: Sequence[Contrast]
    remarks: Sequence[str]
    """That a rate of stopping lacks its control."""

    @property
    def figure(self) -> Remarked:
        """The rate, without its contrasts."""
        return over_seeds([group.success_rate for group in self.groups])

    def for_table(self) -> Remarked:
        figure = self.figure
        parts: dict[str, Plain] = dict(figure.parts)
        for each in self.contrasts:
            parts[f" vs {each.against}"] = each.value
            parts[f" vs {each.against} established"] = each.is_established
            parts[f" vs {each.against} established by task"] = each.is_established_by_task
        lines = (f"{each.lead}: {each.finding}" for each in self.contrasts)
        return Remarked(figure.figure, [*figure.lines, *lines], parts)


@dataclass(frozen=True, eq=False)
class LanguageTable:
    groups: Sequence[EpisodeGroup]
    """In the order of the rows."""
    conditions: Sequence[Condition]
    """The columns, with the controls last."""
    against_controls: Sequence[GroupComparison]
    against_usual: Sequence[GroupComparison]
    of_methods: Sequence[MethodComparison]

    @cached_property
    def _seeds(self) -> dict[str, dict[Condition, list[EpisodeGroup]]]:
        found: dict[str, dict[Condition, list[EpisodeGroup]]] = defaultdict(dict)
        for condition in self.conditions:
            for row in method_rows(condition.groups):
                name, step = row.name, row.train_step
                if name == row.method and step is not None and row.groups[0].declared_method:
                    name += f" (train step {step})"  # Another column may have another step's.
                found[name][condition] = row.groups

        def place(name: str) -> int:
            return min(self.groups.index(own[0]) for own in found[name].values())

        return {name: found[name] for name in sorted(found, key=place)}

    @cached_property
    def rows(self) -> dict[str, dict[Condition, LanguageCell]]:
        """By policy or method, a cell for each condition that it was run under."""
        return {
            name: {
                condition: LanguageCell(
                    own,
                    [*self._against_rows(name, condition), *self._against_itself(own)],
                    [*dict.fromkeys(e for group in own for e in stop_remarks(group, self.groups))],
                )
                for condition, own in cells.items()
            }
            for name, cells in self._seeds.items()
        }

    def _against_rows(self, name: str, condition: Condition) -> Iterator[Contrast]:
        own = self._seeds[name][condition]
        if own[0].is_control:
            return
        suite = own[0].plan.suite
        for other, cells in self._seeds.items():
            if other == name:
                return
            theirs = cells.get(condition, [])
            for each in condition.comparisons:
                if {each.first, each.second} == {*own, *theirs} and theirs and each.difference:
                    yield Contrast.of(other, [each], 1 if each.first in own else -1)
            for test in self.of_methods:
                first, second = ({*row.seeds.get(suite, ())} for row in (test.first, test.second))
                is_theirs = theirs and first | second == {*own, *theirs}
                if is_theirs and list(test.suites) == [suite] and test.test:
                    sign = 1 if own[0] in first else -1
                    yield Contrast(other, sign * test.test.value, test.is_established)
                    break

    def _against_itself(self, seeds: Sequence[EpisodeGroup]) -> Iterator[Contrast]:
        """With its controls and its usual wording, where every seed has the comparison."""
        found: dict[str, list[GroupComparison]] = defaultdict(list)
        for each in (*self.against_controls, *self.against_usual, *self._against_plain):
            if each.first in seeds and each.difference:
                found[each.second.condition_name].append(each)
        for name, same in found.items():
            if len(same) == len({each.first for each in same}) == len(seeds):
                short = "control" if same[0].second.is_control else "usual"
                is_plain = same[0].second.is_control or same[0].first.plan.probe in REWORDINGS
                yield Contrast.of(short if len(found) == 1 and is_plain else name, same)

    @cached_property
    def _against_plain(self) -> list[GroupComparison]:
        """Each task under a probe, such as a paraphrase, less the same policy's with none."""
        tasks = [each for each in self.groups if each.kind == "task" and not each.has_wordings]
        found = (
            GroupComparison(probed, plain)
            for plain in tasks
            if plain.plan.probe in ("none", "reach")
            for probed in tasks
            if probed.plan.probe not in ("none", "reach", "usual")
            if probed.policy_name == plain.policy_name
        )
        return [each for each in found if each.factors.keys() == {"probe"}]

    @cached_property
    def _cells(self) -> list[LanguageCell]:
        return [cell for cells in self.rows.values() for cell in cells.values()]

    @property
    def has_seeds(self) -> bool:
        return any(cell.groups[1:] for cell in self._cells)

    @cached_property
    def unmatched(self) -> list[Condition]:
        """Those under which the rows were not all given the same episodes."""

        def is_matched(condition: Condition) -> bool:
            if not any(row[condition].groups[1:] for row in self.rows.values() if condition in row):
                return condition.is_matched
            # Training seeds are not paired with each other, and may have other values of `seed`.
            plans = ((entry.plan for entry in group.entries) for group in condition.groups)
            return len({frozenset((e.scene, e.new_goal) for e in own) for own in plans}) == 1

        return [each for each in self.conditions if not is_matched(each)]

    @property
    def has_contrasts(self) -> bool:
        return any(cell.contrasts for cell in self._cells)

    @property
    def is_shown(self) -> bool:
        """Whether it has more to set side by side than the suites of one condition."""
        return len({(g.kind, g.plan.probe, g.plan.schedule, g.step) for g in self.groups}) > 1

    def tables(self) -> list[Table]:
        if not self.is_shown:
            return []
        firsts = [condition.groups[0] for condition in self.conditions]
        columns = ["method"]
        deeds = defaultdict(list)
        for condition, group in zip(self.conditions, firsts, strict=True):
            mark = " (control)" * group.is_control
            columns.append(Worded(condition.name + mark, condition.heading + mark))
            deeds[DEEDS[group.kind].words].append(condition.name)
        rows: list[list[Cell]] = [
            [
                flagged(name, flags_of(g for cell in cells.values() for g in cell.groups)),
                *(cells[each].for_table() if each in cells else None for each in self.conditions),
            ]
            for name, cells in self.rows.items()
        ]
        counted = and_joined(f"{deed} ({'; '.join(names)})" for deed, names in deeds.items())
        notes = [
            f"How often the policy {counted}. In brackets: the 95% interval, clustered by scene.",
            *[f"{CONTRASTS} {CLAIMS}"] * self.has_contrasts,
            *[f"{SEEDS_NOTE} {OF_SEEDS}"] * self.has_seeds,
            *(
                f"{condition.heading}: the policies were not all given the same episodes."
                for condition in self.unmatched
            ),
            *(
                f"{name}, {condition.name}: {remark}."
                for name, cells in self.rows.items()
                for condition, cell in cells.items()
                for remark in cell.remarks
            ),
        ]
        return [Table("language", "The conditions side by side", columns, rows, notes, detail=True)]
