"""What live verifiers did, and what `galahad verify` found."""

from collections import defaultdict

from galahad.analysis.episodes import completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.outcomes import CLUSTERED_NOTE
from galahad.analysis.phrasing import count_of
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Cell, Table
from galahad.verifiers.checks import FOLDER, all_offline, read_live
from galahad.verifiers.tables import Watched, tables_of


def verifier_tables(results: GroupedResults) -> list[Table]:
    verified = {run for run in results.runs if (run.path / FOLDER).is_dir()}
    parts: dict[str, dict[str, list[Watched]]] = defaultdict(lambda: defaultdict(list))
    live: dict[EpisodeGroup, list[Watched]] = defaultdict(list)
    for group in results.groups:
        for run, row in ((entry.run, entry.row) for entry in group.entries):
            if row is None or row.status != "ok":
                continue
            if record := read_live(run, row):
                live[group].append(Watched(row, record))
                parts["live"][record.settings.key].append(Watched(row, record))
            for record in all_offline(run, row) if run in verified else ():
                parts["offline"][record.settings.key].append(Watched(row, record))

    found = [_groups_table(results, live)] if live else []
    for mode, by_settings in parts.items():
        for key, episodes in by_settings.items():
            found += tables_of(episodes, mode, f"_{key}" if len(by_settings) > 1 else "")
    return found


def _groups_table(results: GroupedResults, live: dict[EpisodeGroup, list[Watched]]) -> Table:
    """Arms without a verifier are listed too, as the ones to compare with."""
    rows: list[list[Cell]] = []
    for group in results.groups:
        judged = [
            (check.truth, judgment.refutes(each.record.settings.threshold), judgment.error)
            for each in live.get(group, ())
            for check in each.record.checks
            for judgment in check.judgments.values()
        ]
        refuted: list[str] = [truth for truth, refutes, _ in judged if refutes]
        failed = sum(error is not None for *_, error in judged)
        counts = [len(judged), failed, *map(refuted.count, ("wrong", "right", "ungraded"))]
        rate = group.rate(completed)
        rows.append([group.title, rate, *(counts if group in live else [None] * 5)])
    columns = ["arm", "completed", "checks", "failed"]
    columns += ["refuted wrong", "refuted right", "refuted ungraded"]
    note = "A refutation counts here if it reached the policy. A failed check changed nothing."
    notes = [CLUSTERED_NOTE, note]
    return Table("verifier_arms", "What the live verifier did", columns, rows, notes)


def verifier_warnings(results: GroupedResults) -> list[str]:
    """A live verifier that fails changes nothing, so the rate is partly that of no verifier."""
    failed = results.with_failed_verifier
    if not (failed and (row := failed[0].row)):
        return []
    record = read_live(failed[0].run, row)
    judgments = (j for check in (record.checks if record else ()) for j in check.judgments.values())
    cause = next((f" {each.error}" for each in judgments if each.error), "")
    return [f"The verifier failed in {count_of(len(failed), 'episode')}.{cause}"]
