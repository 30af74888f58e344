"""The study's tables, from its run folders alone."""

from collections.abc import Iterator
from operator import attrgetter
from pathlib import Path

import numpy as np

from galahad.analysis import stats
from galahad.analysis.arms import SWAP_VERDICTS, Arm, completed, has_verdict
from galahad.analysis.pairing import Comparison
from galahad.analysis.results import load_results
from galahad.analysis.table import Cell, PValue, Table
from galahad.errors import GalahadError
from study.design import SETS

ARMS = {
    "plain benchmark: success": ("plain", "none"),
    "hold: B completed": ("swap", "hold"),
    "placebo: B completed": ("swap", "placebo"),
    "swap: B completed": ("swap", "at_step"),
}


def tables(results: Path) -> list[Table]:
    audited = _check_audits(results)
    made = [_pair(results, audited), _seeds(results)]
    if (results / "wrong_statistics").exists():
        made.append(_wrong_statistics(results))
    if (results / "battery").exists():
        made.append(_battery(results))
    return made


def _check_audits(results: Path) -> int:
    entries = load_results([results]).entries
    if unfinished := [each for each in entries if each.status != "ok"]:
        raise GalahadError(f"{unfinished[0].run.path} has an error or a missing episode.")
    completions = [each for each in entries if each.row and completed(each.row)]
    for each in completions:
        if each.audit is None or not each.audit.agrees:
            raise GalahadError(
                f"{each.plan.episode_id} in {each.run.path} is a completion that has not passed "
                "the audit, so there is no table."
            )
    return len(completions)


def _pooled(folder: Path, schedule: str | None = None) -> Arm:
    """The episodes of one schedule below `folder` as one arm, whichever network ran them."""
    results = load_results([folder])
    entries = [each for each in results.entries if schedule in (None, each.plan.schedule)]
    return Arm(folder.name, folder.name, results.arms[0].settings, entries)


def _pair(results: Path, audited: int) -> Table:
    rows: list[list[Cell]] = []
    for label, (kind, schedule) in ARMS.items():
        confounded, deconfounded = (_pooled(results / kind / name, schedule) for name in SETS)
        pair = Comparison(deconfounded, confounded)
        better, worse, difference, gained, lost, p, *_ = pair.cells(completed)
        by_task = stats.cluster_sign_test(
            (a.task, completed(a), completed(b)) for a, b in pair.pairs
        )
        rows.append([label, worse, better, difference, f"{gained} : {lost}", p, PValue(by_task)])
    columns = ["", *SETS, "difference", "discordant", "McNemar p", "p by task"]
    note = f"All {audited} completions in these tables passed the audit."
    return Table("pair", "The two networks on matched episodes", columns, rows, [note])


def _seeds(results: Path) -> Table:
    rows: list[list[Cell]] = []
    for name in SETS:
        for folder in sorted((results / "swap" / name).iterdir()):
            plain = _pooled(results / "plain" / name / folder.name)
            swap = _pooled(folder, "at_step")
            verdicts = [swap.rate(has_verdict(each)).k for each in SWAP_VERDICTS]
            rows.append([f"{name}, seed {folder.name}", plain.rate(completed), *verdicts])
    columns = ["network", "plain success", *SWAP_VERDICTS]
    return Table(
        "seeds",
        "Each network: the plain benchmark, and what it did after the switch",
        columns,
        rows,
    )


def _wrong_statistics(results: Path) -> Table:
    wrong = _pooled(results / "wrong_statistics")
    scenes = {entry.plan.scene for entry in wrong.entries}
    plain = _pooled(results / "plain/deconfounded/0")
    entries = [entry for entry in plain.entries if entry.plan.scene in scenes]
    own = Arm(plain.name, plain.label, plain.settings, entries, naming=plain.naming)
    rows: list[list[Cell]] = []
    for label, arm in {"its own": own, "another suite's": wrong}.items():
        lateral, height = np.median(list(_nearest_approaches(arm)), axis=0).tolist()
        closed = sum((row.grip_cmd_max or 0) > 0 for row in arm.rows)
        rows.append([label, arm.rate(completed), lateral, height, f"{closed}/{len(arm.rows)}"])
    columns = ["statistics", "success", "lateral miss", "height", "ever closed"]
    note = "Medians in metres: the hand's least lateral distance to A, and its height above A then."
    return Table("statistics", "The deconfounded network, by statistics", columns, rows, [note])


def _nearest_approaches(arm: Arm) -> Iterator[tuple[float, float]]:
    for entry in arm.entries:
        assert entry.plan.A is not None
        trace = entry.run.trace(entry.plan.episode_id)
        offsets = trace.eef - trace.path_of(entry.plan.A)
        lateral = np.linalg.norm(offsets[:, :2], axis=1)
        yield lateral.min(), offsets[lateral.argmin(), 2]


def _battery(results: Path) -> Table:
    rows: list[list[Cell]] = []
    for folder in sorted((results / "battery").iterdir()):
        arms = [_pooled(folder / name) for name in SETS]
        approach = "obeyed_name" if arms[0].has_new_goal else "reached"
        for score, test in (("completed", completed), (approach, attrgetter(approach))):
            rows.append([folder.name, score, *(arm.rate(test) for arm in arms)])
    return Table("battery", "The battery", ["probe", "score", *SETS], rows, keys=2)
