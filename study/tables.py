"""The study's tables, from its run folders alone. A run that wasn't made has no row."""

from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from galahad.analysis.comparisons import GroupComparison
from galahad.analysis.episodes import SWAP_VERDICTS, completed, has_verdict
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.results import load_results
from galahad.analysis.table import Cell, PValue, Table
from galahad.errors import GalahadError
from study.design import CONTRACTS, PROBES, SETS, SWITCH_STEPS

PAIRS = {
    "plain": "plain benchmark: success",
    "swap": "swap: completed the new instruction",
}
VERDICTS = ("completed the new instruction", "grasped its object", "kept to the old one", "neither")


def tables(results: Path) -> list[Table]:
    audits = _check_audits(results)
    ours = results / "deconfounded"
    made = [_pair(results, audits), _verdicts(results), _others(ours), _battery(results)]
    made += [_switch_steps(ours), _contracts(ours), _collisions(ours)]
    return [each for each in made if each.rows]


def _check_audits(results: Path) -> str:
    entries = load_results([results]).entries
    if unfinished := [each for each in entries if each.status != "ok"]:
        raise GalahadError(f"{unfinished[0].run.path} has an error or a missing episode.")
    if failed := [each for each in entries if each.audit and not each.audit.agrees]:
        raise GalahadError(
            f"{failed[0].plan.episode_id} in {failed[0].run.path} has failed its audit, so there "
            "is no table."
        )
    completions = [each for each in entries if each.row and completed(each.row)]
    audited = sum(each.audit is not None for each in completions)
    return f"{audited} of the {len(completions)} completions were audited, and none disagrees."


def _pooled(folder: Path) -> EpisodeGroup:
    """All episodes of a run, as one arm."""
    results = load_results([folder])
    return replace(results.groups[0], entries=results.entries)


def _made(parent: Path, names: Iterable[str]) -> list[str]:
    return [name for name in names if (parent / name).exists()]


def _pair(results: Path, audits: str) -> Table:
    rows: list[list[Cell]] = []
    for run in PAIRS:
        confounded, deconfounded = (_pooled(results / name / run) for name in SETS)
        pair = GroupComparison(deconfounded, confounded)
        better, worse, difference, gained, lost, p, *_ = pair.cells(completed)
        by_task = None if pair.p_by_task is None else PValue(pair.p_by_task)
        rows.append([PAIRS[run], worse, better, difference, f"{gained} : {lost}", p, by_task])
    columns = ["", *SETS, "difference", "discordant", "McNemar p", "p by task"]
    return Table("pair", "The two networks on the same scenes", columns, rows, [audits])


def _verdicts(results: Path) -> Table:
    rows: list[list[Cell]] = []
    for name in SETS:
        swap = _pooled(results / name / "swap")
        rows.append([name, *(swap.rate(has_verdict(each)).k for each in SWAP_VERDICTS)])
    return Table("verdicts", "What each network did after the swap", ["network", *VERDICTS], rows)


def _others(ours: Path) -> Table:
    labels = {"black": "black images", "stop": '"stop" at step 30', "wordings": "held-out wordings"}
    rows: list[list[Cell]] = [
        [labels[run], _pooled(ours / run).rate(completed).unclustered]
        for run in _made(ours, labels)
    ]
    if (ours / "wordings").exists():
        arm = _pooled(ours / "wordings")
        for kind in sorted({each.plan.tags["kind"] for each in arm.entries}):
            entries = [each for each in arm.entries if each.plan.tags["kind"] == kind]
            rows.append([f"those with a {kind}", arm.rate_among(entries, completed)])
    return Table("others", "The deconfounded network", ["", "success"], rows)


def _battery(results: Path) -> Table:
    rows: list[list[Cell]] = []
    for probe in _made(results / "deconfounded/battery", PROBES):
        arms = [_pooled(results / name / "battery" / probe) for name in SETS]
        approach = "obeyed_name" if arms[0].has_new_goal else "reached"
        for score, test in (("completed", completed), (approach, attrgetter(approach))):
            rows.append([probe, score, *(arm.rate(test).unclustered for arm in arms)])
    return Table("battery", "The battery", ["probe", "score", *SETS], rows, keys=2)


def _switch_steps(ours: Path) -> Table:
    rows: list[list[Cell]] = []
    if (ours / "switch_steps").exists():
        arm = _pooled(ours / "switch_steps")
        for step in SWITCH_STEPS:
            entries = [each for each in arm.entries if each.plan.planned_step == step]
            held = sum(bool(each.row and each.row.released_A) for each in entries)
            rows.append([step, arm.rate_among(entries, completed), held])
    columns = ["switch at step", VERDICTS[0], "episodes with the first object in hand"]
    return Table("switch_steps", "The deconfounded network, by the switch's step", columns, rows)


def _collisions(ours: Path) -> Table:
    rows: list[list[Cell]] = []
    for run in _made(ours / "libccd", PAIRS):
        pair = GroupComparison(_pooled(ours / "libccd" / run), _pooled(ours / run))
        libccd, native, difference, gained, lost, p, *_ = pair.cells(completed)
        rows.append([PAIRS[run], native, libccd, difference, f"{gained} : {lost}", p])
    columns = ["", "native", "libccd", "difference", "discordant", "McNemar p"]
    return Table("collisions", "The deconfounded network, by env.collisions", columns, rows)


def _contracts(ours: Path) -> Table:
    rows: list[list[Cell]] = []
    for name in _made(ours / "contract", CONTRACTS):
        wrong = _pooled(ours / "contract" / name)
        changed, own, cost, *_ = GroupComparison(wrong, _pooled(ours / "plain")).cells(completed)
        rows.append([CONTRACTS[name], changed, own, cost])
    columns = ["override", "success", "under its own contract", "difference"]
    return Table("contracts", "The deconfounded network, under other contracts", columns, rows)
