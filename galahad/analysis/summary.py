"""The summary: every rate, comparison, remark, table and caveat of some results.

Each is worked out here, once, at its first use. The screen, the tally, a notebook, Markdown, the
page, the paper and W&B only show them.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from galahad.analysis import (
    battery,
    by_task,
    counterfactual,
    failures,
    flat,
    latency,
    outcomes,
    provenance,
    published,
    replays,
    reported,
    robustness,
    sentences,
    stages,
    steerability,
    training,
    wordings,
)
from galahad.analysis.caveats import (
    Caveat,
    Gravity,
    caveats_of,
    comparison_caveats,
    pairing_caveats,
)
from galahad.analysis.cited import AVERAGE
from galahad.analysis.comparisons import Condition, GroupComparison, Pairing, against_controls
from galahad.analysis.drops import Drop, DropSeries
from galahad.analysis.groups import Curve, EpisodeGroup
from galahad.analysis.language import LanguageTable
from galahad.analysis.latency import DelaySeries
from galahad.analysis.libero_plus import PlusTable, plus_tables
from galahad.analysis.names import circumstances
from galahad.analysis.remarks import remarks_on
from galahad.analysis.results import GroupedResults
from galahad.analysis.robustness import Robustness
from galahad.analysis.standard import STANDARD, MethodTable, method_tables
from galahad.analysis.steerability import Matrix, matrices_of
from galahad.analysis.table import Table
from galahad.analysis.wordings import RewordedGroup, rewordings_of
from galahad.errors import describe
from galahad.records.query_time import QueryTime
from galahad.records.schema import Episode

TableMaker = Callable[[GroupedResults], list[Table]]


@dataclass(frozen=True, eq=False)
class Summary:
    results: GroupedResults
    cell: str | None = None
    """Parts of a task's name and of a new goal, as "TASK,GOAL", for the table of one cell."""
    extra_tables: Mapping[str, TableMaker] = field(default_factory=dict)
    """From packages that analysis may not import, each under a name for its errors."""
    extra_warnings: Sequence[Callable[[GroupedResults], list[str]]] = ()

    # Who was tested, and how.

    @property
    def groups(self) -> list[EpisodeGroup]:
        """Every planned episode is in exactly one. Many switch steps are one `Curve`."""
        return self.results.overview

    @cached_property
    def robustness(self) -> list[Robustness]:
        """Each rate that was also measured under perturbations, with its drops."""
        return [
            e for e in self._drop_series if isinstance(e, Robustness) and not e.baseline.is_control
        ]

    @cached_property
    def delays(self) -> list[DelaySeries]:
        """Each rate that was also measured with late replies, with its drops."""
        return [
            e for e in self._drop_series if isinstance(e, DelaySeries) and not e.baseline.is_control
        ]

    @property
    def series_by_factor(self) -> list[Sequence[DropSeries]]:
        """Those of `robustness` and of `delays`, where there are any."""
        return [each for each in (self.robustness, self.delays) if each]

    @cached_property
    def _drop_series(self) -> list[DropSeries]:
        found = [*Robustness.among(self.groups), *DelaySeries.among(self.groups)]
        return sorted(found, key=lambda each: self.policies.index(each.baseline.policy_name))

    @cached_property
    def query_times(self) -> dict[str, QueryTime]:
        """By policy. These alone differ between two runs of one config."""
        return latency.query_times(self.by_policy)

    @property
    def drops(self) -> list[Drop]:
        """Under perturbations."""
        return [drop for each in self.robustness for drop in each.drops]

    @property
    def delay_drops(self) -> list[Drop]:
        return [drop for each in self.delays for drop in each.drops]

    @cached_property
    def shown_as_drops(self) -> set[EpisodeGroup]:
        """The perturbed or delayed groups, with their controls. Their rates are in the tables."""
        return {drop.second for each in self._drop_series for drop in each.drops}

    @cached_property
    def _shown(self) -> list[EpisodeGroup]:
        return [group for group in self.groups if group not in self.shown_as_drops]

    @cached_property
    def by_policy(self) -> dict[str, list[EpisodeGroup]]:
        """The policies that the user labelled come first, in the user's order."""
        found = defaultdict(list)
        for group in sorted(self.groups, key=lambda e: self.results.place_of(e.policy_name)):
            found[group.policy_name].append(group)
        return dict(found)

    @property
    def policies(self) -> list[str]:
        return list(self.by_policy)

    @cached_property
    def conditions(self) -> list[Condition]:
        """Without the controls, and what is shown as a drop."""
        return self._conditions([group for group in self._shown if not group.is_control])

    @cached_property
    def controls(self) -> list[Condition]:
        """Their rates are not of following, so show them apart."""
        return self._conditions([group for group in self._shown if group.is_control])

    @cached_property
    def method_tables(self) -> list[MethodTable]:
        return [*method_tables(self.results), *plus_tables(self.results)]

    @cached_property
    def answer_tables(self) -> list[MethodTable]:
        """Those that are shown in place of their groups' own rates."""
        tables = (e for e in self.method_tables if not self.shown_as_drops.issuperset(e.groups))
        return [each for each in tables if each.is_answer]

    @cached_property
    def tabled(self) -> set[EpisodeGroup]:
        return {group for table in self.answer_tables for group in table.groups}

    @cached_property
    def other_conditions(self) -> list[Condition]:
        """Those that no answer table holds."""
        return [each for each in self.conditions if not self.tabled.issuperset(each.groups)]

    @cached_property
    def _seeds(self) -> set[EpisodeGroup]:
        rows = (row for table in self.method_tables for row in table.rows if row.has_seeds)
        groups = [group for row in rows for group in row.groups]
        return {*groups, *(step for g in groups if isinstance(g, Curve) for step in g.groups)}

    @cached_property
    def matrices(self) -> list[Matrix]:
        return matrices_of(self.results)

    @cached_property
    def rewordings(self) -> list[RewordedGroup]:
        return rewordings_of(self.results)

    @cached_property
    def training_curves(self) -> list[training.TrainingCurve]:
        return training.training_curves(self.results)

    def _conditions(self, groups: Sequence[EpisodeGroup]) -> list[Condition]:
        """In the user's order, and then with those that differ in their step alone together."""
        found: dict[tuple[str, str], list[EpisodeGroup]] = defaultdict(list)
        for group in sorted(groups, key=lambda each: self.policies.index(each.policy_name)):
            found[group.condition_name, group.kind].append(group)
        series = list(dict.fromkeys(map(_series, groups)))

        def place(same: list[EpisodeGroup]) -> tuple[int, int, int]:
            own = self.results.place_of(same[0].condition_name)
            return own, series.index(_series(same[0])), same[0].step or 0

        return [
            Condition(
                same[0].condition_name,
                same,
                [each for each in self.comparisons if each.first in same and each.second in same],
            )
            for same in sorted(found.values(), key=place)
        ]

    # Comparisons.

    @cached_property
    def comparisons(self) -> list[GroupComparison]:
        """Among `groups`, by the rule of `Pairing`. Wordings are in `against_usual`."""
        return [e for each in self._pairings for e in each.comparisons if not e.is_of_wordings]

    @cached_property
    def step_comparisons(self) -> list[GroupComparison]:
        """Those in which a side is one step of a curve."""
        found = Pairing(self.results.groups, self._seeds).comparisons if self.results.folded else []
        whole = set(self.groups)
        return [e for e in found if not ({e.first, e.second} <= whole or e.is_of_wordings)]

    @cached_property
    def against_controls(self) -> list[GroupComparison]:
        return against_controls(self._shown)

    @cached_property
    def against_usual(self) -> list[GroupComparison]:
        """The user's wordings less the usual one."""
        found = filter(None, (each.comparison for each in self.rewordings))
        return [each for each in found if {each.first, each.second} <= set(self._shown)]

    @cached_property
    def language(self) -> LanguageTable:
        """The plain task comes first, unless the user has ordered the conditions."""

        def place(each: Condition) -> tuple[int, bool]:
            plan = each.groups[0].plan
            return self.results.place_of(each.name), bool(plan.new_goal or plan.probe != "none")

        return LanguageTable(
            [group for groups in self.by_policy.values() for group in groups],
            [*sorted(self.conditions, key=place), *self.controls],
            self.against_controls,
            self.against_usual,
            [each for table in self.method_tables for each in table.comparisons],
        )

    @cached_property
    def _pairings(self) -> list[Pairing]:
        """A curve is compared only with curves. One of step 0 alone is the others' ceiling.

        What is shown as a drop is compared here only under its own perturbation and delay.
        """
        alike = defaultdict(list)
        for group in self.groups:
            is_curve = isinstance(group, Curve)
            hindrance = group.hindrance if group in self.shown_as_drops else ""
            alike[is_curve, is_curve and group.steps == [0], hindrance].append(group)
        return [Pairing(groups, self._seeds) for groups in alike.values()]

    # The answer in words.

    @cached_property
    def headline(self) -> str:
        """One paragraph. It gives controls only where there is nothing else."""
        drops = (each.sentence for found in self.series_by_factor for each in found[:2])
        return " ".join([self._rates_in_words, *drops])

    @property
    def _rates_in_words(self) -> str:
        counts = self.results.counts
        if not (self.answer_tables and counts.n):
            return sentences.headline(self.conditions or self.controls, counts)
        first = self.answer_tables[0]
        rest = [sentences.headline(self.other_conditions, counts)] if self.other_conditions else []
        return " ".join([first.summary, *first.differences[:1], *rest])

    @cached_property
    def told(self) -> list[tuple[str, str]]:
        """(when, sentence) for each instruction of the commonest switch, or else task."""
        if not self._instructions:
            return []
        first, *later = self._instructions[0]
        return [("First told" if later else "Told", first), *(("Then told", e) for e in later)]

    @cached_property
    def told_among(self) -> str:
        """Such as "one of 9 pairs of instructions", where `told` is only an example."""
        if (count := sum(len(each) == len(self.told) for each in self._instructions)) < 2:
            return ""
        nouns = {1: "instructions", 2: "pairs of instructions"}
        noun = nouns.get(len(self.told), "series of instructions")
        return f"one of {count} {noun}"

    @cached_property
    def _instructions(self) -> list[tuple[str, ...]]:
        """The sentences of each kind of episode: switches, and then the commonest, come first.

        Imports don't have theirs.
        """
        told = [group for group in self.groups if not group.is_control] or self.groups
        plans = (entry.plan for group in told if not group.is_imported for entry in group.entries)
        kinds = (each for each, _ in Counter(map(_sentences_of, plans)).most_common())
        return sorted(kinds, key=lambda each: len(each) < 2)

    @cached_property
    def remarks(self) -> dict[EpisodeGroup, list[str]]:
        """What belongs under each group's rate, besides what that leaves out."""
        matrix: dict[EpisodeGroup, Matrix] = {each.curve: each for each in self.matrices}
        return {each: list(remarks_on(each, self.groups, matrix.get(each))) for each in self.groups}

    @cached_property
    def differences(self) -> list[str]:
        """Between methods, between policies, then from the usual wording and from controls."""
        conditions = self.conditions
        of_policies = [each for condition in conditions for each in condition.scored_comparisons]
        return [
            *(sentence for table in self.answer_tables for sentence in table.differences),
            *sentences.difference_sentences(of_policies, name_condition=len(conditions) > 1),
            *sentences.difference_sentences(self.against_usual, name_condition=len(conditions) > 2),
            *sentences.effect_sentences(self.against_controls),
        ]

    @cached_property
    def untold_controls(self) -> dict[str, str]:
        """By policy, one sentence on its controls that were never told the new instruction."""
        return {
            policy: sentences.controls_sentence(controls)
            for policy, groups in self.by_policy.items()
            if (controls := [g for g in groups if g.kind == "control" and g in self._shown])
        }

    @cached_property
    def causes(self) -> list[str]:
        """Why episodes failed. The tables have that of the groups that are shown as drops."""
        by_method = defaultdict(list)
        for policy, groups in self.by_policy.items():
            for group in (each for each in groups if each not in self.shown_as_drops):
                who = group.method if group in self._seeds else policy
                under = circumstances(group.plan) or ", ".join(
                    ["unperturbed"] * bool(self.robustness) + ["no delay"] * bool(self.delays)
                )
                by_method[f"{who}, {under}" if under else who].append(group)
        worst = sentences.worst_wordings(self.rewordings)
        return [*sentences.cause_sentences(by_method), *worst]

    @cached_property
    def stalls(self) -> list[str]:
        return stages.stall_sentences(self.results)

    # Caveats.

    @property
    def caveats(self) -> list[str]:
        """All of them, the gravest first."""
        return [each.text for each in self._caveats]

    @property
    def warnings(self) -> list[str]:
        """The caveats that may make the answer wrong."""
        return self._caveats_of(Gravity.GRAVE, Gravity.WARNING)

    @property
    def notes(self) -> list[str]:
        """The caveats that say how to read the answer."""
        return self._caveats_of(Gravity.NOTE)

    def _caveats_of(self, *kinds: Gravity) -> list[str]:
        return [e.text.removeprefix("Warning: ") for e in self._caveats if e.gravity in kinds]

    @cached_property
    def _caveats(self) -> list[Caveat]:
        found = list(caveats_of(self.results))
        for find in self.extra_warnings:
            found += [Caveat(text, Gravity.WARNING) for text in find(self.results)]
        for table in self.answer_tables:
            found += [Caveat(text, Gravity.WARNING) for text in table.warnings]
            found += [Caveat(text, Gravity.NOTE) for text in table.advice]
        compared = self.shown_as_drops | {each.baseline for each in self._drop_series}
        for pairing in self._pairings:
            found += pairing_caveats(pairing, compared)
        for drop in (*self.drops, *self.delay_drops):
            found += comparison_caveats(drop)
        for each in self.step_comparisons:  # A curve has its own, and a ceiling needs none.
            if any(side in self.groups and side.step != 0 for side in (each.first, each.second)):
                found += comparison_caveats(each)
        return sorted(dict.fromkeys(found), key=lambda each: each.gravity)

    # Tables. Those with no rows are left out.

    @cached_property
    def findings(self) -> list[Table]:
        """The tables that this kind of experiment adds to the general ones."""
        makers: dict[str, TableMaker] = {
            "training": lambda _: training.tables(self.training_curves),
            "methods": lambda _: [t for e in self.answer_tables for t in (e.table, *e.details)],
            "robustness": lambda _: robustness.tables(self.robustness),
            "latency": lambda _: latency.tables(self.delays),
            "battery": battery.tables,
            "counterfactual": counterfactual.tables,
            "former_rules": provenance.former_rules,
            "published": published.tables,
            "replays": replays.tables,
            "stages": stages.tables,
            "steerability": lambda results: steerability.tables(results, self.matrices),
            "failures": failures.tables,
            "wordings": lambda _: wordings.tables(self.rewordings),
            "language": lambda _: self.language.tables(),
            "reported": lambda _: reported.tables(self.groups),
            "query_time": lambda _: [latency.query_table(self.query_times)],
            **self.extra_tables,
        }
        tables = []
        for name, make in makers.items():
            try:
                tables += make(self.results)
            except Exception as error:  # After hours of episodes, the other tables must survive.
                title = f"The {name} tables could not be computed"
                tables.append(Table(name, title, ["cause"], [[describe(error)]], keys=0))
        return [table for table in tables if table.rows]

    @cached_property
    def tables(self) -> list[Table]:
        """The general tables, with `findings` among them."""
        results = self.results
        rates = outcomes.rate_tables(results)
        # The general tables would bury a battery's scorecard, or a curve.
        are_probes = all(each.plan.probe != "none" for each in self.groups)
        findings_first = results.folded or are_probes or self.answer_tables or self._drop_series
        compared = [e for e in (*self.comparisons, *self.step_comparisons) if e.shares_cells]
        curves = [e for e in compared if isinstance(e.first, Curve) and e.first.steps != [0]]
        pairs = [each for each in compared if not isinstance(each.first, Curve)]
        only_curves = all(isinstance(each, Curve) or each.step == 0 for each in self.groups)
        over_steps = "Matched pairs over all switch steps: reaching the goal"
        is_detail = bool(results.folded) and only_curves
        tables = [
            *(self.findings + rates if findings_first else rates + self.findings),
            *(each.table for each in self.method_tables if each not in self.answer_tables),
            self.by_task,
            outcomes.pairs_table("pairs_over_steps", over_steps, curves),
            outcomes.pairs_table("pairs", "Matched pairs: reaching the goal", pairs, is_detail),
            outcomes.rerouted_pairs(pairs),
            outcomes.unpaired(pairs),
            outcomes.by_separation(results),
            outcomes.one_cell(results, self.cell),
            outcomes.spread(results),
            outcomes.resolution(results),
        ]
        return [table for table in tables if table.rows]

    @cached_property
    def by_task(self) -> Table:
        return by_task.table([group for groups in self.by_policy.values() for group in groups])

    @cached_property
    def provenance(self) -> list[Table]:
        return [table for table in provenance.provenance_tables(self.results) if table.rows]

    # For programs.

    @cached_property
    def all_metrics(self) -> dict[str, float | None]:
        """Counts and rates under flat names, with None for a rate of no episodes."""
        metrics = flat.metrics_of(self.results, self.matrices)
        metrics |= flat.drop_metrics(self.results, self.drops, "drop")
        metrics |= flat.drop_metrics(self.results, self.delay_drops, "delay_drop")
        tables = self.method_tables if len(self.results.distinct_runs) == 1 else []
        rows = [row for e in tables if e.name == STANDARD for row in e.shown if not row.cited]
        if len(rows) == 1 and (average := rows[0].cells[AVERAGE]):
            metrics[AVERAGE] = average.value
            if rows[0].interval:
                metrics[f"{AVERAGE}_low"], metrics[f"{AVERAGE}_high"] = rows[0].interval
        plus = [each for each in tables if isinstance(each, PlusTable)]
        return metrics | (plus[0].metrics if plus else {})

    @property
    def metrics(self) -> dict[str, float]:
        """Finite numbers only: a rate of no episodes is absent, and its `_n` is 0."""
        return {name: float(value) for name, value in self.all_metrics.items() if value is not None}

    def as_json(self) -> dict[str, Any]:
        """What summary.json holds."""
        content = flat.summary_json(self.results, self.matrices, self.rewordings)
        times = [
            {"policy": policy, **asdict(each), "steps": each.steps}
            for policy, each in self.query_times.items()
        ]
        return content | {"query_time": times, "caveats": self.caveats}


def _series(group: EpisodeGroup) -> Hashable:
    """Equal for conditions that differ in their step alone."""
    plan = group.plan
    return group.kind, plan.sends, group.settings["swap"], plan.probe, group.naming.particulars


def _sentences_of(plan: Episode) -> tuple[str, ...]:
    first = () if plan.schedule == "from_start" else (plan.instruction_A,)
    return *first, *(turn.instruction for turn in plan.planned_turns if plan.sends == "new")
