"""What live verifiers did, and what `galahad verify` found."""

from collections import defaultdict

from galahad.analysis.arms import Arm, completed
from galahad.analysis.outcomes import CLUSTERED_NOTE
from galahad.analysis.results import Results
from galahad.analysis.table import Cell, Table
from galahad.verifiers.checks import FOLDER, all_offline, read_live
from galahad.verifiers.tables import Watched, tables_of


def tables(results: Results) -> list[Table]:
    verified = {run for run in results.runs if (run.path / FOLDER).is_dir()}
    groups: dict[str, dict[str, list[Watched]]] = defaultdict(lambda: defaultdict(list))
    live: dict[Arm, list[Watched]] = defaultdict(list)
    for arm in results.arms:
        for run, row in ((entry.run, entry.row) for entry in arm.entries):
            if row is None or row.status != "ok":
                continue
            if record := read_live(run, row):
                live[arm].append(Watched(row, record))
                groups["live"][record.settings.key].append(Watched(row, record))
            for record in all_offline(run, row) if run in verified else ():
                groups["offline"][record.settings.key].append(Watched(row, record))

    found = [_arms_table(results, live)] if live else []
    for mode, by_settings in groups.items():
        for key, episodes in by_settings.items():
            found += tables_of(episodes, mode, f"_{key}" if len(by_settings) > 1 else "")
    return found


def _arms_table(results: Results, live: dict[Arm, list[Watched]]) -> Table:
    """Arms without a verifier are listed too, as the ones to compare with."""
    rows: list[list[Cell]] = []
    for arm in results.arms:
        judged = [
            (check.truth, judgment.refutes(each.record.settings.threshold), judgment.error)
            for each in live.get(arm, ())
            for check in each.record.checks
            for judgment in check.judgments.values()
        ]
        refuted: list[str] = [truth for truth, refutes, _ in judged if refutes]
        failed = sum(error is not None for *_, error in judged)
        counts = [len(judged), failed, *map(refuted.count, ("wrong", "right", "ungraded"))]
        rate = arm.rate(completed, clustered=True)
        rows.append([arm.title, rate, *(counts if arm in live else [None] * 5)])
    columns = ["arm", "completed", "checks", "failed"]
    columns += ["refuted wrong", "refuted right", "refuted ungraded"]
    note = "A refutation counts here if it reached the policy. A failed check changed nothing."
    notes = [CLUSTERED_NOTE, note]
    return Table("verifier_arms", "What the live verifier did", columns, rows, notes)
