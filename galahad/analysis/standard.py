"""The standard table: a row for each method, and a column for each suite and their average.

A condition other than the plain benchmark gets a table of the same shape if it has training seeds.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from statistics import fmean

from galahad.analysis import sequential, stats
from galahad.analysis.cited import AVERAGE, CitedRow
from galahad.analysis.comparisons import GroupComparison
from galahad.analysis.groups import EpisodeGroup, flagged
from galahad.analysis.methods import (
    TASKS,
    MethodComparison,
    MethodRow,
    condition_of,
    method_rows,
    protocol_of,
)
from galahad.analysis.names import protocol_name, setting_words, telling_phrases
from galahad.analysis.phrasing import and_joined, capitalised, count_of, listed
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import SeedMean, in_words
from galahad.analysis.table import Cell, PValue, Table, one_line, percent
from galahad.records.words import DEEDS

STANDARD = "standard"
USUAL_SUITES = {
    "libero_spatial": "Spatial",
    "libero_object": "Object",
    "libero_goal": "Goal",
    "libero_10": "Long",
}
TEST_NOTE = (
    "A t test on the scenes that every seed scored. Its variance is that between each method's "
    "training seeds plus that between scenes, and the smallest of those three counts, less one, "
    "gives its degrees of freedom. The corrected p is Holm's, among the pairs of one column. "
    "Cite the Average's, or correct for the number of suites."
)


@dataclass(frozen=True, eq=False)
class ShownRow:
    """A row as every view shows it, run or cited."""

    name: str
    cells: dict[str, SeedMean | None]
    """By the heading of each column."""
    remarks: dict[str, str]
    """By heading, what a cell leaves out, or why it is empty."""
    groups: Sequence[EpisodeGroup] = ()
    flags: Sequence[str] = ()
    cited: CitedRow | None = None
    interval: stats.Interval | None = None
    """Of the Average, if it was free to stop early."""

    @property
    def seeds(self) -> str | None:
        """Such as "3", or "3/3/2/3" where its suites have different numbers."""
        cells = (cell for name, cell in self.cells.items() if cell and name != AVERAGE)
        counts = [str(cell.seeds) for cell in cells if cell.seeds]
        return "/".join(counts if len(set(counts)) > 1 else counts[:1]) or None

    @property
    def remark(self) -> str:
        """Its remarks, with the columns that have the same one taken together."""
        columns = defaultdict(list)
        for heading, remark in self.remarks.items():
            columns[remark].append(heading)
        return " ".join(f"{and_joined(own)}: {remark}." for remark, own in columns.items())


@dataclass(frozen=True, eq=False)
class MethodTable:
    name: str
    rows: Sequence[MethodRow]
    cited: Sequence[CitedRow] = ()

    @cached_property
    def groups(self) -> list[EpisodeGroup]:
        return [group for row in self.rows for group in row.groups]

    @property
    def has_seeds(self) -> bool:
        return any(row.has_seeds for row in self.rows)

    @property
    def is_answer(self) -> bool:
        """Whether it says more than the rates of its groups, and so is shown in their place."""
        has_suites = any(len(row.seeds) > 1 for row in self.rows)
        has_methods = len(self.rows) > 1 and any(group.declared_method for group in self.groups)
        return self.has_seeds or has_suites or has_methods or bool(self.cited)

    @property
    def title(self) -> str:
        first = self.groups[0]
        if self.name == STANDARD:
            return "Success rate (%)"
        condition = capitalised(protocol_name(first.plan, first.steps))
        return f"{condition}: {DEEDS[first.kind].words} (%)"

    @cached_property
    def suites(self) -> dict[str, str]:
        """Each suite with the heading of its column."""
        found = {group.plan.suite for group in self.groups}
        found |= {suite for row in self.cited for suite in row.scores if suite != AVERAGE}
        usual = {suite: heading for suite, heading in USUAL_SUITES.items() if suite in found}
        return usual | {suite: suite for suite in sorted(found - usual.keys())}

    @property
    def headings(self) -> list[str]:
        return [*self.suites.values(), AVERAGE]

    @cached_property
    def averaged(self) -> list[str]:
        """The four usual suites if it has them, and else all of its suites."""
        return list(USUAL_SUITES if USUAL_SUITES.keys() <= self.suites.keys() else self.suites)

    def _gap(self, row: MethodRow, suite: str) -> str | None:
        if suite not in row.seeds:
            return "not run"
        return row.gap(suite, self._task_counts[suite])

    @cached_property
    def _task_counts(self) -> dict[str, int]:
        """Of a suite that isn't LIBERO's own, the records name only the tasks that were planned."""
        tasks: dict[str, set[str]] = defaultdict(set)
        for group in self.groups:
            tasks[group.plan.suite] |= {entry.plan.task for entry in group.entries}
        return {suite: TASKS.get(suite, len(own)) for suite, own in tasks.items()}

    @cached_property
    def _whole(self) -> list[MethodRow]:
        """The rows that have an Average."""
        rows = self.rows if self.averaged[1:] else ()
        return [row for row in rows if not any(self._gap(row, suite) for suite in self.averaged)]

    @cached_property
    def shown(self) -> list[ShownRow]:
        """Cited rows come first, as in papers."""
        return [*map(self._cited, self.cited), *map(self._measured, self.rows)]

    def _measured(self, row: MethodRow) -> ShownRow:
        cells = {heading: row.mean([suite]) for suite, heading in self.suites.items()}
        cells[AVERAGE] = row.mean(self.averaged) if row in self._whole else None
        remarks = {}
        for suite in (suite for suite in self.suites if suite in row.seeds):
            parts = [self._gap(row, suite)]
            if reasons := row.counts(suite).reasons:
                worst = f"{percent(row.if_all_failed(suite))}% if those all failed"
                parts.append(f"left out: {in_words(reasons)}; {worst}")
            if remark := "; ".join(filter(None, parts)):
                remarks[self.suites[suite]] = remark
        if cells[AVERAGE] and any(self.suites[suite] in remarks for suite in self.averaged):
            worst = percent(fmean(map(row.if_all_failed, self.averaged)))
            remarks[AVERAGE] = f"{worst}% if all that is left out had failed"
        interval = row.interval_at_stop(self.averaged) if cells[AVERAGE] else None
        if interval:
            said = f"sequential 95% interval {percent(interval[0])} to {percent(interval[1])}"
            remarks[AVERAGE] = "; ".join(filter(None, [said, remarks.get(AVERAGE)]))
        return ShownRow(row.name, cells, remarks, row.groups, row.flags, interval=interval)

    def _cited(self, row: CitedRow) -> ShownRow:
        """A paper's own average stands only where it is of the same suites as the others'."""
        cells = {heading: row.scores.get(suite) for suite, heading in self.suites.items()}
        own = row.scores.keys() - {AVERAGE} or USUAL_SUITES.keys()
        cells[AVERAGE] = None
        if AVERAGE in row.scores and own == set(self.averaged):
            cells[AVERAGE] = row.scores[AVERAGE]
        elif self.averaged[1:] and row.scores.keys() >= set(self.averaged):
            mean = fmean(row.scores[suite].value for suite in self.averaged)
            cells[AVERAGE] = SeedMean(mean, None, None)
        return ShownRow(row.name, cells, {}, cited=row)

    @cached_property
    def notes(self) -> list[str]:
        """How to read it."""
        headings = and_joined(self.suites[suite] for suite in self.averaged)
        several = self.averaged[1:]
        is_unlinked = any(
            r.has_seeds and not r.shares_checkpoints(self.averaged) for r in self._whole
        )
        is_uneven = any(len({len(r.scored(s)) for s in self.averaged}) > 1 for r in self._whole)
        scored = [group.success_rate.n for group in self.groups]
        fewest, most = min(scored), max(scored)
        size = count_of(most, "episode") if fewest == most else f"{fewest} to {most} episodes"
        applies = {
            f"Each checkpoint was scored on {size} a suite.": True,
            "Each entry is the mean ± the standard deviation over training seeds.": self.has_seeds,
            "A row with one training seed can't show how much another seed would differ.": not all(
                row.has_seeds for row in self.rows
            ),
            f"The Average is over {headings}.": several and self.averaged != list(USUAL_SUITES),
            "A row has an Average only if it covers each of those suites whole.": several
            and len(self._whole) < len(self.rows),
            "Where a row's suites have different numbers of seeds, its Average is the mean of "
            "their entries, and has no spread.": is_uneven,
            "Where each suite has its own checkpoints, the Average's spread takes them together "
            "in the order of their names.": is_unlinked,
            "Cited rows were not run here, may follow another protocol, and are in no "
            "test.": self.cited,
        }
        return [note for note, holds in applies.items() if holds]

    @cached_property
    def comparisons(self) -> list[MethodComparison]:
        """Of rows under one condition, at one training step or each at its method's last.

        Two lone checkpoints are compared by scene instead, in `comparisons.py`.
        """
        last = {row.method: row.train_step for row in self.rows}
        pairs = [
            (first, second)
            for first, second in combinations(self.rows, 2)
            if first.has_seeds or second.has_seeds
            if condition_of(first.groups[0]) == condition_of(second.groups[0])
            if first.train_step == second.train_step
            or all(row.train_step == last[row.method] for row in (first, second))
        ]
        found = []
        columns = {heading: [suite] for suite, heading in self.suites.items()}
        for column, suites in (columns | {AVERAGE: self.averaged}).items():
            able = self._whole if column == AVERAGE else [r for r in self.rows if r.mean(suites)]
            family: list[MethodComparison] = []
            family += [
                MethodComparison(*pair, column, suites, family)
                for pair in pairs
                if set(pair) <= set(able)
            ]
            found += family
        return found

    def _averages_at_stop(self) -> Iterator[str]:
        """The test by which `until` stops several suites, with Holm's correction among the rows."""
        tested = {}
        for rows in combinations(self._whole, 2):
            ours, theirs = (row.lone_groups(self.averaged) for row in rows)
            suites = [GroupComparison(*pair) for pair in zip(ours, theirs, strict=False)]
            is_paired = all(each.completions and not each.confounded for each in suites)
            if is_paired and any(each.is_sequential for each in suites):
                tested[rows] = suites
        gaps = ([p for each in suites for p in each.with_unknowns] for suites in tested.values())
        ps = stats.holm([sequential.worst_p(pairs, by_suite=True) for pairs in gaps])
        for ((first, second), suites), p in zip(tested.items(), ps, strict=True):
            pairs = [pair for each in suites for pair in each.completions]
            if gap := sequential.anytime_difference(pairs, by_suite=True):
                finding = "an established difference" if p < stats.LEVEL else "not established"
                yield (
                    f"{AVERAGE}: {first.name} less {second.name} is {percent(gap.value)} points "
                    f"({percent(gap.low)} to {percent(gap.high)}, sequential p = {p:.2g}) on "
                    f"{count_of(len({pair[0] for pair in pairs}), 'shared scene')}: {finding}."
                )

    @cached_property
    def differences(self) -> list[str]:
        """For each two rows, the test of their Average, or else those of their suites."""
        pairs = defaultdict(list)
        for each in self.comparisons:
            pairs[each.first, each.second].append(each)
        said = list(self._averages_at_stop())
        for same in pairs.values():
            chosen = [each for each in same if each.column == AVERAGE] or same
            if chosen[1:] and not any(each.is_established for each in chosen):
                findings = "; ".join(dict.fromkeys(each.finding for each in chosen))
                columns = and_joined(each.column for each in chosen)
                names = f"{chosen[0].first.name} against {chosen[0].second.name}"
                said.append(f"{columns}, {names}: {findings}.")
            else:
                said += [each.sentence for each in chosen]
        first = self.groups[0]
        lead = f"{capitalised(protocol_name(first.plan, first.steps))}. " * (self.name != STANDARD)
        return [lead + each for each in said]

    @property
    def summary(self) -> str:
        """Its first rows in a sentence."""
        parts = []
        for row in (row for row in self.shown if not row.cited):
            cells = {AVERAGE: row.cells[AVERAGE]} if row.cells.get(AVERAGE) else row.cells
            scores = ", ".join(f"{name} {one_line(cell)}" for name, cell in cells.items() if cell)
            more = ", ".join(filter(None, [f"training seeds: {row.seeds or 0}", row.remark[:-1]]))
            parts.append(f"{flagged(row.name, row.flags)}, {scores or 'no score'} ({more})")
        return f"{self.title}: {listed(parts)}."

    @cached_property
    def warnings(self) -> list[str]:
        """What makes the entries of one column unlike, besides their methods."""
        keys, uneven = set[str](), []
        for suite, heading in self.suites.items():
            groups = [group for row in self.rows for group in row.seeds.get(suite, ())]
            budgets = ({"env.max_steps": g.settings.get("env.max_steps", "")} for g in groups)
            protocols = [protocol_of(g) | b for g, b in zip(groups, budgets, strict=True)]
            for key in {key for each in protocols for key in each} - {"train_step"}:
                if len({each.get(key) for each in protocols}) > 1:
                    keys.add(key)
            if len({frozenset(entry.plan.scene for entry in g.entries) for g in groups}) > 1:
                uneven.append(heading)
        keys -= {key for key in keys for option in keys if key.startswith(f"{option}.")}
        words = listed(sorted(set(map(setting_words, keys))))
        said = [f"The rows were not all run alike. They differ in: {words}."] if keys else []
        if uneven:
            said.append(f"On {and_joined(uneven)}, the checkpoints were not given the same scenes.")
        return said

    @property
    def advice(self) -> list[str]:
        """For its user, and not for a paper's reader."""
        columns = listed(sorted({column for row in self.cited for column in row.unread}))
        said = [f"These columns of the cited rows are not shown: {columns}."] if columns else []
        unshown = (row for row in self.shown if row.cited and not row.cells[AVERAGE])
        if names := [row.name for row in unshown if row.cited and AVERAGE in row.cited.scores]:
            said.append(
                f"The cited Average of {listed(names)} is not shown, as its row has other suites "
                "than the table's Average."
            )
        if len(self.rows) > 2 and not any(group.declared_method for group in self.groups):
            said.append("If some rows are training seeds of one method, add --method NAME=PATTERN.")
        return said

    @cached_property
    def table(self) -> Table:
        return self.grid(self.shown)

    def grid(self, shown: Sequence[ShownRow], *, is_brief: bool = False) -> Table:
        """A brief one has no remarks and no notes, and says once the flags that all rows have."""
        own = [row.flags for row in shown if not row.cited]
        shared = [flag for flag in own[0] if is_brief and all(flag in each for each in own)]
        rows: list[list[Cell]] = [
            [
                f"{row.name} (cited)"
                if row.cited
                else flagged(row.name, [flag for flag in row.flags if flag not in shared]),
                *row.cells.values(),
                row.seeds,
                (row.cited.source if row.cited else row.remark) or None,
            ]
            for row in shown
        ]
        columns = ["method", *self.headings, "seeds", "remarks"]
        if is_brief or not any(row[-1] for row in rows):
            columns, rows = columns[:-1], [row[:-1] for row in rows]
        title, notes = str(flagged(self.title, shared)), () if is_brief else self.notes
        return Table(self.name, title, columns, rows, notes, detail=not self.is_answer)

    @cached_property
    def details(self) -> list[Table]:
        """The tests, and the checkpoints behind each row."""
        return [self._tests(), self._seeds()]

    def _tests(self) -> Table:
        rows: list[list[Cell]] = [
            [
                *(each.first.name, each.second.name, each.column),
                each.test.difference if each.test else None,
                *(None if p is None else PValue(p) for p in (each.p, each.corrected_p)),
                each.test.scenes if each.test else 0,
                each.finding,
            ]
            for each in self.comparisons
        ]
        columns = ["first", "second", "suite", "first - second", "p by seed", "corrected p"]
        title = f"{self.title}: differences between methods"
        columns += ["scenes", "finding"]
        return Table(f"{self.name}_tests", title, columns, rows, [TEST_NOTE], keys=3)

    def _seeds(self) -> Table:
        rows: list[list[Cell]] = [
            [row.name, heading, group.policy_name, group.success_rate]
            for row in self.rows
            if self.has_seeds
            for suite, heading in self.suites.items()
            for group in row.seeds.get(suite, ())
        ]
        columns = ["method", "suite", "checkpoint", "rate"]
        title = f"{self.title}: each training seed"
        return Table(f"{self.name}_seeds", title, columns, rows, keys=3, detail=True)


def method_tables(results: GroupedResults) -> list[MethodTable]:
    """The standard table, if there is a plain benchmark, and then those of other conditions."""
    alike = defaultdict(list)
    for group in sorted(results.overview, key=lambda each: results.place_of(each.method)):
        if not (group.is_control or group.plan.is_plus):
            condition = group.kind, protocol_name(group.plan, group.steps)
            alike[None if group.is_plain else condition].append(group)
    plain = alike.pop(None, [])
    tables = [MethodTable(STANDARD, list(told_apart(plain)), results.cited)] if plain else []
    others = (list(told_apart(groups)) for groups in alike.values())
    seeded = (rows for rows in others if any(row.has_seeds for row in rows))
    return tables + [MethodTable(f"methods_{n}", rows) for n, rows in enumerate(seeded, start=1)]


def told_apart(groups: Sequence[EpisodeGroup]) -> Iterator[MethodRow]:
    """A method's only row must also say how its condition differs from the other rows'."""
    rows = method_rows(groups)
    conditions = [condition_of(row.groups[0]) for row in rows]
    for row, phrases in zip(rows, telling_phrases(conditions), strict=True):
        is_said = row.name != row.method or not phrases
        yield row if is_said else replace(row, name=f"{row.name} ({', '.join(phrases)})")
