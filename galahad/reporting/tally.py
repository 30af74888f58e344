"""The tally: every outcome of every group, as tally.txt and summary.json."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from galahad.analysis.caveats import caveats_of
from galahad.analysis.episodes import Test, audit_word, completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.phrasing import count_of
from galahad.analysis.replays import Replays
from galahad.analysis.results import GroupedResults, Rescored, results_of
from galahad.analysis.stats import Rate
from galahad.analysis.steerability import Matrix, matrices_of
from galahad.analysis.table import (
    OF_ALL_NOTE,
    Cell,
    Share,
    Table,
    Worded,
    interval_text,
    left_out_of_row,
)
from galahad.records.files import write_atomically
from galahad.records.run import Run
from galahad.records.schema import FORMAT_VERSION, Row
from galahad.reporting import text
from galahad.reporting.glossary import HEADINGS, VERDICTS, outcome_words
from galahad.reporting.headline import headline
from galahad.reporting.sections import section_tables, wordings

TALLY = "tally.txt"
SUMMARY = "summary.json"


def write_tally(run: Run, rows: Sequence[Row], out_dir: Path) -> str:
    """Write summary.json and tally.txt for a run's re-scored rows, and return the tally."""
    results = results_of([run], {run: Rescored(rows, out_dir)})
    return save_tally(results, section_tables(results), caveats_of(results), out_dir)


def save_tally(
    results: GroupedResults, tables: Sequence[Table], caveats: Sequence[str], out_dir: Path
) -> str:
    """Write the answer, each group's outcomes, the `tables` that aren't details, and caveats."""
    shown = [*map(outcome_table, results.overview), *(each for each in tables if not each.detail)]
    answer = text.paragraph(headline(results))
    tally = text.join([answer, *map(text.to_text, shown), text.bullets("Caveats", caveats)])
    summary = summary_of(results) | {"caveats": caveats}
    write_atomically(out_dir / SUMMARY, json.dumps(summary, indent=2, ensure_ascii=False) + "\n")
    write_atomically(out_dir / TALLY, tally)
    return tally


def outcome_table(group: EpisodeGroup) -> Table:
    rates = {name: group.rate(test) for name, test in group.outcomes().items()}
    columns = ["outcome", "count", "n", "rate", "by scene 95%"]
    rows: list[list[Cell]] = []
    for name, rate in rates.items():
        figures = rate.k, rate.n, _share(rate.value), interval_text(rate) if rate.n else None
        rows.append([Worded(name, _outcome(name, group)), *figures])
    counts = group.counts
    notes = [
        f"{counts.planned} planned = {counts.n} scored + {count_of(counts.error, 'error')} + "
        f"{counts.missing} not run + {counts.not_swapped} no test; "
        f"{count_of(counts.scenes, 'scene')}."
    ]
    if any(rate.left_out for rate in rates.values()):
        columns += ["left out", "of all"]
        for row, rate in zip(rows, rates.values(), strict=True):
            row += [rate.n_left_out, _share(rate.if_all_failed)]
        why = left_out_of_row((_outcome(name, group), rate) for name, rate in rates.items())
        notes += [f"Left out: {why}.", OF_ALL_NOTE]
    if audits := [each.audit for each in group.entries if each.audit and each.audit.replayed]:
        drift = max(audit.drift or 0 for audit in audits)
        agreeing = sum(audit.agrees is True for audit in audits)
        notes.append(f"Audit: {agreeing} of {len(audits)} agree; largest drift {drift:.3g} m.")
    return Table("tally", group.title.words, columns, rows, notes)


def _outcome(name: str, group: EpisodeGroup) -> str:
    if name not in VERDICTS:
        return HEADINGS[name]
    return outcome_words(name, group.plan.new_goal, told=not group.is_control)


def _share(value: float | None) -> Share | None:
    return None if value is None else Share(value)


def summary_of(results: GroupedResults) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        **results.counts.by_name(),
        "duplicates": results.duplicates,
        "jobs_without_run": [
            {"job": job.name, **job.status.model_dump()} for job in results.jobs_without_run
        ],
        "arms": [_group_summary(group) for group in results.groups],
        "steerability": [_matrix_summary(matrix) for matrix in matrices_of(results)],
        "wordings": wordings.summary(results),
    }


def _matrix_summary(matrix: Matrix) -> dict[str, Any]:
    curve = matrix.curve
    rates = {name: _score_summary(rate) for name, rate in matrix.rates.items()}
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
            {"step": group.step, **_score_summary(group.rate(completed))} for group in curve.groups
        ],
        "by_pair": [
            {"source": pair.source, "target": pair.target, **_score_summary(pair.rate)}
            | {"remarks": pair.remarks}
            for pair in matrix.pairs
        ],
    }


def _score_summary(rate: Rate) -> dict[str, Any]:
    return {
        "score": rate.value,
        "low": rate.low if rate.n else None,
        "high": rate.high if rate.n else None,
        "n": rate.n,
        "k": rate.k,
        "left_out": dict(rate.left_out),
        "if_all_failed": rate.if_all_failed,
    }


def _group_summary(group: EpisodeGroup) -> dict[str, Any]:
    audits = [entry.audit for entry in group.entries if entry.audit and audit_word(entry)]
    verdicts = Counter(each.row.verdict for each in group.entries if each.row and each.row.verdict)
    return {
        "arm": group.name,
        "label": group.label,
        "flags": group.flags,
        **group.counts.by_name(),
        "sample": group.sample,
        "skipped": group.skipped,
        "verdicts": dict(sorted(verdicts.items())),
        "rates": {name: _rate_summary(group, test) for name, test in group.outcomes().items()},
        "untrained": group.untrained,
        "replays": asdict(Replays.of(group.entries)) if group.is_imported else None,
        "audited": len(audits),
        "audit_disagrees": sum(not audit.agrees for audit in audits),
        "settings": group.settings,
    }


def _rate_summary(group: EpisodeGroup, test: Test) -> dict[str, Any]:
    by_scene = group.rate(test)
    rate = by_scene.unclustered
    return {
        "k": rate.k,
        "n": rate.n,
        "rate": rate.value,
        "wilson": [rate.low, rate.high] if rate.n else None,
        "clustered": [by_scene.low, by_scene.high] if rate.n else None,
        "left_out": dict(rate.left_out),
        "if_all_failed": rate.if_all_failed,
    }
