"""Results by task: a row for each policy or method under each condition, and a column a task."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from statistics import fmean, stdev

from galahad.analysis.groups import EpisodeGroup, flagged
from galahad.analysis.methods import method_rows
from galahad.analysis.phrasing import count_of
from galahad.analysis.stats import Rate, SeedMean, count_reasons, in_words
from galahad.analysis.table import Cell, Plain, Remarked, Table, Worded, percent

NOTE = "In brackets: the 95% interval, clustered by scene. A dash: the task was not run."
SEEDS_NOTE = "With ±: the mean and the standard deviation over training seeds, in percent."


def over_seeds(rates: Sequence[Rate]) -> Remarked:
    """One checkpoint's rate, or the mean of several with what they leave out."""
    if len(rates) == 1:
        return Remarked(rates[0])
    values = [rate.k / rate.n for rate in rates if rate.n]
    spread = stdev(values) if values[1:] else None
    mean = SeedMean(fmean(values), spread, len(values)) if values else None
    lines = [count_of(len(values), "seed")]
    reasons = count_reasons(r for rate in rates for r, n in rate.left_out for _ in range(n))
    worst = fmean(rate.if_all_failed or 0 for rate in rates)
    lost = sum(rate.n_left_out for rate in rates)
    if lost:
        lines.append(f"{lost} left out, {percent(worst)}% of all")
    parts: dict[str, Plain] = {" left out": lost, " why left out": in_words(reasons) or None}
    return Remarked(mean, lines, parts | {" if all failed": worst})


def table(groups: Sequence[EpisodeGroup]) -> Table:
    """People see it turned, since a task's name is long."""
    conditions: dict[str, list[EpisodeGroup]] = defaultdict(list)
    for group in sorted(groups, key=lambda each: each.is_control):
        conditions[_on_any_suite(group)].append(group)
    names = {e.plan.scene[:2]: e.plan.task for group in groups for e in group.entries}
    rows: list[list[Cell]] = []
    has_seeds = False
    for condition, same in conditions.items():
        for row in method_rows(same):
            has_seeds |= row.has_seeds
            rates = defaultdict(list)
            for group in row.groups:
                for task, rate in group.rates_by(lambda entry: entry.plan.scene[:2]).items():
                    rates[task].append(rate)
            cells = (over_seeds(rates[task]) if task in rates else None for task in sorted(names))
            rows.append([flagged(row.name, row.flags), condition, *cells])
    uses, has_suites = Counter(names.values()), len({suite for suite, _ in names}) > 1
    columns = ["method", "condition"]
    for (suite, version), name in sorted(names.items()):
        is_unique = uses[name] == 1 and name not in columns
        words = f"{suite}: " * has_suites + (name if is_unique else version).replace("_", " ")
        columns.append(Worded(name if is_unique else f"{suite}/{version}", words))
    notes = [NOTE, *[SEEDS_NOTE] * has_seeds]
    title = "Reaching the goal, by task"
    return Table("by_task", title, columns, rows, notes, keys=2, detail=True, turned="task")


def _on_any_suite(group: EpisodeGroup) -> str:
    name = group.condition_name.replace(f", on {group.plan.suite}", "")
    return name + " (control)" * group.is_control
