"""LIBERO-Plus's table: a row for each method, a column for each kind, and both totals."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from statistics import fmean, stdev

from galahad.analysis import sequential, stats
from galahad.analysis.comparisons import GroupComparison
from galahad.analysis.episodes import Entry, completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.methods import MethodComparison, MethodRow
from galahad.analysis.phrasing import and_joined, count_of
from galahad.analysis.results import GroupedResults
from galahad.analysis.standard import MethodTable, ShownRow, told_apart
from galahad.analysis.stats import Rate, SeedMean, in_words
from galahad.analysis.table import Cell, Table, percent
from galahad.tasks.libero_plus import KIND, PLUS_SUITES

NAME = "libero_plus"
COLUMNS = {
    **{kind: kind.title() for kind in ("camera", "robot", "language", "light", "background")},
    "noise": "Noise",
    "added": "Layout",
    "moved": "Layout",
}
"""Each kind's heading."""
HEADINGS = list(dict.fromkeys(COLUMNS.values()))
TOTAL = "Total"
MEAN = "Mean of kinds"


@dataclass(frozen=True, eq=False)
class _Checkpoint:
    """One training seed, with its group on each suite that was run."""

    groups: Sequence[EpisodeGroup]

    @cached_property
    def rates(self) -> dict[str, Rate]:
        """Of what was planned, whole or not, by heading. `TOTAL` is of all of it."""
        parts: dict[str, list[Entry]] = defaultdict(list)
        for entry in (entry for group in self.groups for entry in group.entries):
            parts[COLUMNS[entry.plan.tags[KIND]]].append(entry)
            parts[TOTAL].append(entry)
        judge = max(self.groups, key=lambda each: each.is_sequential)
        return {heading: judge.rate_among(own, completed) for heading, own in parts.items()}

    @cached_property
    def gaps(self) -> dict[str, str]:
        """By heading, why its rate is not that of the whole column."""
        lacking = {COLUMNS.get(name) for group in self.groups for name in group.skipped}
        gaps = {heading: "assets are missing" for heading in HEADINGS if heading in lacking}
        for heading in HEADINGS:
            if not (heading in self.rates and self.rates[heading].n):
                gaps.setdefault(heading, "no episode scored")
        if gaps:
            gaps[TOTAL] = gaps[MEAN] = "not every kind is whole"
        runs = {run for group in self.groups for run in group.runs}
        is_sampled = any(group.sample or group.is_sequential for group in self.groups)
        partial = {
            "only some tasks": any(run.manifest.config["task"]["names"] for run in runs)
            or any(group.unfit for group in self.groups),
            "not finished": any(group.counts.missing for group in self.groups),
            # Their samples need not be in proportion to the suites' sizes.
            "its suites were sampled apart": is_sampled
            and len({frozenset(group.runs) for group in self.groups}) > 1,
        }
        for reason in (reason for reason, holds in partial.items() if holds):
            gaps |= dict.fromkeys((*self.rates, MEAN), reason)
        return gaps

    def value(self, heading: str) -> float:
        if heading == MEAN:
            return fmean(map(self.value, HEADINGS))
        return self.rates[heading].k / self.rates[heading].n

    def interval(self, heading: str) -> stats.Interval:
        if heading != MEAN:
            return self.rates[heading].low, self.rates[heading].high
        rows = (row for group in self.groups for row in group.rows)
        outcomes = [((COLUMNS[row.tags[KIND]], row.scene), completed(row)) for row in rows]
        if self.rates[TOTAL].is_sequential:
            return sequential.anytime_interval(outcomes, by_suite=True)
        sizes = [stats.effective_size(s for s, _ in outcomes if s[0] == h) for h in HEADINGS]
        size = len(sizes) ** 2 / sum(1 / each for each in sizes)
        return stats.wilson(self.value(MEAN) * size, size)


@dataclass(frozen=True, eq=False)
class PlusTable(MethodTable):
    """Its rows have the same prompts and the same suites."""

    @property
    def is_answer(self) -> bool:
        return True

    @property
    def prompts(self) -> str:
        return self.groups[0].settings["task.prompts"]

    @cached_property
    def _run_suites(self) -> list[str]:
        return [each for each in PLUS_SUITES if each in self.rows[0].seeds]

    @property
    def title(self) -> str:
        part = and_joined(each.removesuffix("_plus") for each in self._run_suites)
        only = f", {part} only" if len(self._run_suites) < len(PLUS_SUITES) else ""
        return f"LIBERO-Plus{only}, {self.prompts} prompts: success rate (%)"

    @cached_property
    def _checkpoints(self) -> dict[MethodRow, list[_Checkpoint]]:
        """The n-th of each suite go together. A row has none if its suites differ in number."""
        return {
            row: [_Checkpoint(each) for each in zip(*row.seeds.values(), strict=True)]
            if len(set(map(len, row.seeds.values()))) == 1
            else []
            for row in self.rows
        }

    def _measured(self, row: MethodRow) -> ShownRow:
        seeds = self._checkpoints[row]
        cells: dict[str, SeedMean | None] = dict.fromkeys((*HEADINGS, TOTAL, MEAN))
        remarks = {}
        for heading in cells:
            gaps = [each.gaps[heading] for each in seeds if heading in each.gaps]
            if gaps or not seeds:
                remarks[heading] = gaps[0] if gaps else "its suites have unequal numbers of seeds"
                continue
            values = [each.value(heading) for each in seeds]
            cells[heading] = SeedMean(
                fmean(values), stdev(values) if values[1:] else None, len(seeds)
            )
            said = []
            if heading in (TOTAL, MEAN) and len(seeds) == 1:
                said.append("95% interval " + " to ".join(map(percent, seeds[0].interval(heading))))
            rates = [each.rates[heading] for each in seeds if heading != MEAN]
            if left := [why for rate in rates for why, n in rate.left_out for _ in range(n)]:
                worst = percent(fmean(rate.if_all_failed or 0 for rate in rates))
                said.append(f"left out: {in_words(stats.count_reasons(left))}; {worst}% of all")
            if said:
                remarks[heading] = "; ".join(said)
        return ShownRow(row.name, cells, remarks, row.groups, row.flags)

    @property
    def headings(self) -> list[str]:
        return [*HEADINGS, TOTAL, MEAN]

    @cached_property
    def notes(self) -> list[str]:
        return [
            *(
                f"{row.name} succeeded in {seed.rates[TOTAL].k} of the {seed.rates[TOTAL].n} "
                "episodes that were scored, which make up no whole column."
                for row, seeds in self._checkpoints.items()
                for seed in seeds
                if seed.gaps.keys() >= set(HEADINGS)
            ),
            "The Total weighs every task the same, as LIBERO-Plus does, and the mean of kinds "
            "weighs each of the seven kinds the same.",
            *["Each entry is the mean ± the standard deviation over training seeds."]
            * self.has_seeds,
        ]

    @property
    def advice(self) -> list[str]:
        return []

    @cached_property
    def comparisons(self) -> list[MethodComparison]:
        return []

    @cached_property
    def differences(self) -> list[str]:
        """Between lone checkpoints, over all the tasks that both played."""
        return list(self._paired())

    def _paired(self) -> Iterator[str]:
        tested = {}
        for rows in combinations((e for e in self.rows if len(self._checkpoints[e]) == 1), 2):
            ours, theirs = (row.lone_groups(self._run_suites) for row in rows)
            suites = [GroupComparison(*pair) for pair in zip(ours, theirs, strict=True)]
            pairs = [pair for each in suites for pair in each.completions]
            if any(each.confounded for each in suites):
                continue
            if any(each.is_sequential for each in suites):
                p = sequential.worst_p([pair for each in suites for pair in each.with_unknowns])
                gap = sequential.anytime_difference(pairs)
            else:
                p, gap = stats.cluster_sign_test(pairs), stats.clustered_difference(pairs)
            if gap:
                tested[rows] = p, gap, len({pair[0] for pair in pairs})
        corrected = stats.holm([p for p, _, _ in tested.values()])
        for ((first, second), (_, gap, count)), p in zip(tested.items(), corrected, strict=True):
            finding = "an established difference" if p < stats.LEVEL else "not established"
            yield (
                f"{first.name} less {second.name} is {percent(gap.value)} points "
                f"({percent(gap.low)} to {percent(gap.high)}, p = {p:.2g}) on "
                f"{count_of(count, 'shared task')} of LIBERO-Plus: {finding}."
            )

    @cached_property
    def details(self) -> list[Table]:
        rows: list[list[Cell]] = [
            [
                seed.groups[0].policy_name,
                "All that were planned" if heading == TOTAL else heading,
                seed.rates[heading],
                f"not of the whole: {seed.gaps[heading]}" if heading in seed.gaps else None,
            ]
            for seeds in self._checkpoints.values()
            for seed in seeds
            for heading in (*HEADINGS, TOTAL)
            if heading in seed.rates
        ]
        title, columns = (
            f"{self.title}: counts and intervals",
            ["policy", "kind", "rate", "remarks"],
        )
        return [Table(f"{self.name}_kinds", title, columns, rows, keys=2)]

    @property
    def metrics(self) -> dict[str, float | None]:
        """Of its first row. None for a column that isn't whole."""
        return {
            f"{NAME}/{heading.lower().replace(' ', '_')}": cell.value if cell else None
            for heading, cell in self.shown[0].cells.items()
        }


def plus_tables(results: GroupedResults) -> list[MethodTable]:
    """One for each choice of prompts and of suites, since their figures don't compare."""
    by_prompts, alike = defaultdict(list), defaultdict(list)
    for group in sorted(results.overview, key=lambda each: results.place_of(each.method)):
        if group.plan.is_plus and group.kind == "task" and group.plan.probe == "none":
            by_prompts[group.settings["task.prompts"]].append(group)
    for prompts, groups in by_prompts.items():
        for row in told_apart(groups):
            alike[prompts, frozenset(row.seeds)].append(row)
    tables = enumerate(alike.values(), start=1)
    return [PlusTable(NAME if n == 1 else f"{NAME}_{n}", rows) for n, rows in tables]
