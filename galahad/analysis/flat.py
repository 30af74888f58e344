"""Results for programs: a row for each episode, flat metrics, and the content of summary.json."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from galahad.analysis import reported
from galahad.analysis.drops import Drop
from galahad.analysis.episodes import audit_word
from galahad.analysis.groups import Curve, EpisodeGroup
from galahad.analysis.reactions import MEASURES, reaction_of
from galahad.analysis.remarks import rates_apart
from galahad.analysis.replays import ReplayCounts
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Rate
from galahad.analysis.steerability import Matrix
from galahad.analysis.table import Table
from galahad.analysis.wordings import MAX_WORST, RewordedGroup, WordingPairs
from galahad.records.schema import FORMAT_VERSION, REWORDED, Identity, Row
from galahad.tasks.goals import format_goal

if TYPE_CHECKING:
    import pandas

_ADDED = (
    "label",
    "flags",
    "run_id",
    "rated",
    "left_out",
    "audit",
    "drift",
    "perturb",
    "perturb_level",
    "latency_steps",
    "latency_mode",
)
_PLANNED = frozenset(Identity.model_fields)


def episode_records(results: GroupedResults) -> Iterator[dict[str, Any]]:
    """A row's own fields with `_ADDED`. A missing episode has its identity and that status."""
    for group in results.groups:
        flags = ", ".join(group.flags)
        for entry in group.entries:
            plan = entry.plan
            known = entry.row or {name: value for name, value in plan if name in _PLANNED}
            turns = entry.row.turns if entry.row else None
            yield dict(known) | {
                "turns": None if turns is None else [t.model_dump(mode="json") for t in turns],
                "old_goal": format_goal(plan.old_goal),
                "new_goal": format_goal(plan.new_goal) if plan.new_goal else None,
                "status": entry.status,
                "label": group.label,
                "flags": flags,
                "perturb": group.settings.get("perturb"),
                "perturb_level": plan.perturbation and plan.perturbation.level,
                "latency_steps": plan.latency.steps if plan.latency else 0,
                "latency_mode": plan.latency and plan.latency.mode,
                "run_id": entry.run.manifest.run_id,
                "rated": entry.rated is not None,
                "left_out": entry.left_out,
                "audit": audit_word(entry),
                "drift": entry.audit.drift if entry.audit else None,
            }


def _grid(results: GroupedResults) -> tuple[list[str], list[list[Any]]]:
    records = list(episode_records(results))
    names = (name for record in records for name in record)
    columns = list(dict.fromkeys(["episode_id", *_ADDED, *Row.model_fields, *names]))
    return columns, [[record.get(name) for name in columns] for record in records]


def episodes_table(results: GroupedResults) -> Table:
    """With `turns` and `tags` as JSON, since a cell holds one plain value."""

    def plain(value: Any) -> Any:
        return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value

    columns, rows = _grid(results)
    return Table("episodes", "Episodes", columns, [[*map(plain, row)] for row in rows], detail=True)


def episodes_frame(results: GroupedResults) -> "pandas.DataFrame":
    """One row for each planned episode. `turns` holds lists and `tags` dicts."""
    import pandas

    columns, rows = _grid(results)
    frame = pandas.DataFrame(rows, columns=columns)
    # Nullable booleans, so that a mean leaves out a null `rerouted`.
    is_boolean = frame.apply(pandas.api.types.infer_dtype) == "boolean"
    return frame.astype(dict.fromkeys(frame.columns[is_boolean], "boolean"))


def metrics_of(results: GroupedResults, matrices: Sequence[Matrix]) -> dict[str, float | None]:
    """Counts and rates under flat names, with None for a rate of no episodes."""
    metrics: dict[str, float | None] = dict(results.counts.by_name())
    for group, prefix in metric_prefixes(results.overview).items():
        metrics |= {prefix + name: value for name, value in _group_metrics(group).items()}
    for matrix in matrices:
        prefix = "" if len(matrices) == 1 else f"{matrix.curve.policy_label}/"
        for name, rate in matrix.rates.items():
            suffix = "" if name == "score" else f"_{name}"
            metrics |= _rate_metrics(f"{prefix}steerability{suffix}", rate)
    return metrics


def drop_metrics(
    results: GroupedResults, drops: Sequence[Drop], suffix: str
) -> dict[str, float | None]:
    """Each perturbed or delayed group's drop, from -1 to 1, under the prefix of its rates."""
    prefixes = metric_prefixes(results.overview)
    metrics: dict[str, float | None] = {}
    for each in drops:
        gap, name = each.difference, f"{prefixes[each.second]}{suffix}"
        metrics |= {
            name: gap.value if gap else None,
            f"{name}_low": gap.low if gap else None,
            f"{name}_high": gap.high if gap else None,
            f"{name}_n": len(each.completions),
            f"{name}_corrected_p": each.corrected_p,
            f"{name}_established": int(each.is_established),
        }
    return metrics


def metric_prefixes[Group: EpisodeGroup](groups: Sequence[Group]) -> dict[Group, str]:
    """They leave out the policy where they can, so that jobs and checkpoints share their names."""
    if len(names := dict.fromkeys(group.hindrance for group in groups)) > 1:
        alike = (metric_prefixes([g for g in groups if g.hindrance == each]) for each in names)
        return {
            g: f"{g.hindrance}/{prefix}" if g.hindrance else prefix
            for part in alike
            for g, prefix in part.items()
        }
    is_one_run = len({run for group in groups for run in group.runs}) == 1
    suites = dict.fromkeys(group.plan.suite for group in groups)
    if is_one_run and len(suites) > 1:
        parts = (metric_prefixes([g for g in groups if g.plan.suite == each]) for each in suites)
        return {g: f"{g.plan.suite}/{prefix}" for part in parts for g, prefix in part.items()}
    controls = [group for group in groups if group.plan.probe == REWORDED]
    others = [group for group in groups if group not in controls]
    by_schedule = len({group.plan.schedule for group in others}) == len(others)
    prefixes = {}
    for group in groups:
        if group in controls:
            prefixes[group] = f"{REWORDED if len(controls) == 1 else group.label}/"
        else:
            name = group.plan.schedule if by_schedule else group.label
            prefixes[group] = "" if len(others) == 1 else f"{name}/"
    return prefixes


def _group_metrics(group: EpisodeGroup) -> dict[str, float | None]:
    metrics: dict[str, float | None] = dict(group.counts.by_name())
    for name, test in group.outcomes().items():
        metrics |= _rate_metrics(name, group.rate(test))
    for trained, rate in rates_apart(group).items():
        metrics |= _rate_metrics(f"COMPLETED_B_{'trained' if trained else 'untrained'}", rate)
    if reaction := reaction_of(group):
        field = MEASURES[group.kind]
        metrics |= {f"{field}_{k}": getattr(reaction, k) for k in ("median", "n", "left_out")}
    metrics.update(reported.metrics(group))
    if group.untrained:
        metrics["untrained"] = group.untrained
    if group.is_imported:
        replays = ReplayCounts.of(group.entries)
        metrics |= {"imported": replays.imported, "replayed": replays.replayed}
        metrics["replays_agree"] = replays.agree
    for each in group.groups if isinstance(group, Curve) else ():
        name = f"step_{each.step}/COMPLETED_B"
        metrics |= _rate_metrics(name, each.success_rate)
    return metrics


def _rate_metrics(name: str, rate: Rate) -> dict[str, float | None]:
    return {
        name: rate.value,
        f"{name}_low": rate.low if rate.n else None,
        f"{name}_high": rate.high if rate.n else None,
        f"{name}_n": rate.n,
        f"{name}_if_all_failed": rate.if_all_failed,
    }


def summary_json(
    results: GroupedResults, matrices: Sequence[Matrix], rewordings: Sequence[RewordedGroup]
) -> dict[str, Any]:
    """What summary.json holds, but for the caveats."""
    return {
        "format_version": FORMAT_VERSION,
        **results.counts.by_name(),
        "duplicates": results.duplicates,
        "jobs_without_run": [
            {"job": job.name, **job.status.model_dump()} for job in results.jobs_without_run
        ],
        "until": _until_json(results),
        "arms": [_group_json(group) for group in results.groups],
        "steerability": [_matrix_json(matrix) for matrix in matrices],
        "wordings": _wordings_json(rewordings),
    }


def _until_json(results: GroupedResults) -> dict[str, Any] | None:
    """Why and where the runs ended, if all that were free to stop early agree on it."""
    ends = (run.manifest.until for run in results.distinct_runs)
    found = {(each.reason, each.scenes) for each in ends if each}
    return dict(zip(("reason", "scenes"), found.pop(), strict=True)) if len(found) == 1 else None


def _group_json(group: EpisodeGroup) -> dict[str, Any]:
    audits = [entry.audit for entry in group.entries if entry.audit and audit_word(entry)]
    rows = [entry.row for entry in group.entries if entry.row and not entry.is_late]
    verdicts = Counter(row.verdict for row in rows if row.verdict)
    return {
        "arm": group.name,
        "label": group.label,
        "flags": group.flags,
        **group.counts.by_name(),
        "sample": group.sample,
        "skipped": group.skipped,
        "verdicts": dict(sorted(verdicts.items())),
        "rates": {name: _rate_json(group.rate(test)) for name, test in group.outcomes().items()},
        **({MEASURES[group.kind]: asdict(reaction)} if (reaction := reaction_of(group)) else {}),
        "reported": {name: asdict(mean) for name, mean in reported.field_means(group).items()},
        "untrained": group.untrained,
        "replays": asdict(ReplayCounts.of(group.entries)) if group.is_imported else None,
        "audited": len(audits),
        "audit_disagrees": sum(not audit.agrees for audit in audits),
        "settings": group.settings,
    }


def _matrix_json(matrix: Matrix) -> dict[str, Any]:
    curve = matrix.curve
    rates = {name: _score_json(rate) for name, rate in matrix.rates.items()}
    return {
        "label": curve.policy_label,
        **rates.pop("score"),
        "detector": curve.settings["detector"],
        "flags": curve.flags,
        "planned": curve.counts.planned,
        "scenes": curve.counts.scenes,
        "sample": curve.sample,
        "skipped": curve.skipped,
        **{name: rates.get(name) for name in ("any_order", "wide_on", "after_start", "from_start")},
        "by_step": [
            {"step": group.step, **_score_json(group.success_rate)} for group in curve.groups
        ],
        "by_pair": [
            {"source": pair.source, "target": pair.target, **_score_json(pair.rate)}
            | {"remarks": pair.remarks}
            for pair in matrix.pairs
        ],
    }


def _score_json(rate: Rate) -> dict[str, Any]:
    low, high = (rate.low, rate.high) if rate.n else (None, None)
    return {"score": rate.value, "low": low, "high": high, **_counts_json(rate)}


def _wordings_json(rewordings: Sequence[RewordedGroup]) -> list[dict[str, Any]]:
    return [
        {
            "label": each.group.label,
            "flags": each.group.flags,
            "applies_to": each.applies_to,
            "usual_label": each.usual_group.label if each.usual_group else None,
            "sentences": len(each.sentences),
            "sentences_that_failed": len(each.failing),
            **_pairs_json(each.whole),
            "groups": {
                column: {value: _pairs_json(part) for value, part in parts.items()}
                for column, parts in each.parts.items()
            },
            "worst": [
                {"sentence": wording, "usual_instruction": usual, **_pairs_json(part)}
                for (wording, usual), part in each.failing[:MAX_WORST]
            ],
        }
        for each in rewordings
    ]


def _pairs_json(part: WordingPairs) -> dict[str, Any]:
    drop = part.drop
    paired = {"pairs": part.usual.n, "scenes": part.paired_scenes}
    return {
        "scenes": part.counts.scenes,
        "reworded": _rate_json(part.rate),
        "usual": _rate_json(part.usual),
        "drop": drop and {"value": drop.value, "low": drop.low, "high": drop.high, **paired},
    }


def _rate_json(rate: Rate) -> dict[str, Any]:
    intervals = {"wilson": rate.unclustered, "clustered": rate}
    bounds = {name: [e.low, e.high] if e and e.n else None for name, e in intervals.items()}
    return {"rate": rate.value, **bounds, **_counts_json(rate)}


def _counts_json(rate: Rate) -> dict[str, Any]:
    left_out = {"left_out": dict(rate.left_out), "if_all_failed": rate.if_all_failed}
    return {"k": rate.k, "n": rate.n, **left_out}
