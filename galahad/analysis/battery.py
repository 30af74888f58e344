"""The grounding battery's scorecard: one line for each probe."""

from galahad.analysis.episodes import Test, completed, reached_old_goal
from galahad.analysis.groups import EpisodeGroup, flagged, shared_flags
from galahad.analysis.results import GroupedResults
from galahad.analysis.table import Cell, Table, Worded
from galahad.records.schema import REWORDED

SCORES: dict[str, Test] = {
    "reach": lambda row: row.reached,
    "OBEYED_NAME": lambda row: row.obeyed_name,
    "grasped named": lambda row: row.grasped_named,
}
RULES = (
    "Intervals are 95 %, clustered by scene. The hand went to the target if it came nearer to it "
    "than to any other object. It went to the named object if it came near that, and nearer than "
    "to the task's own, whose goal should then stay false.",
    "A hand that only flies over an object goes to it, and a still hand may be nearest to the "
    "target: read both beside the share that picked up the named object.",
)


def tables(results: GroupedResults) -> list[Table]:
    groups = [group for group in results.groups if _is_probe(group)]
    if not groups:
        return []
    shared = shared_flags(groups)
    columns = ["policy", "probe", "task's goal", *SCORES, "scenes"]
    rows = sorted((_row(group, shared) for group in groups), key=lambda row: str(row[0]))
    suites = f"Suites: {', '.join(sorted({group.plan.suite for group in groups}))}."
    notes = [*RULES, suites, *(note for group in groups for note in _warnings(group))]
    runs = results.distinct_runs
    one_job = len(runs) == 1 and runs[0].manifest.launch.sweep_id is not None
    title = flagged("Grounding battery", shared)
    return [Table("battery", title, columns, rows, notes, keys=2, detail=one_job)]


def _is_probe(group: EpisodeGroup) -> bool:
    """A probe on top of a swap in mid-episode belongs to the swap's tables."""
    is_of_battery = group.plan.probe not in ("none", "wordings", "usual", REWORDED)
    return is_of_battery and group.plan.schedule in ("none", "from_start")


def _row(group: EpisodeGroup, shared: list[str]) -> list[Cell]:
    goal = reached_old_goal if group.has_new_goal else completed
    rates = [group.rate(test) for test in (goal, *SCORES.values())]
    probe = group.plan.probe
    star = "*" if _warnings(group) else ""
    own_flags = [flag for flag in group.flags if flag not in (*shared, "caveat")]
    return [
        flagged(Worded(group.label.replace(f"/{probe}", "", 1), group.policy_name), own_flags),
        Worded(probe + star, f"{group.condition_name}{star}"),
        *(rate if rate.n or not group.rows else None for rate in rates),
        group.counts.scenes,
    ]


def _warnings(group: EpisodeGroup) -> list[str]:
    warnings = list(dict.fromkeys(text for run in group.runs for text in run.manifest.caveats))
    if group.plan.probe == "do_nothing" and any(map(completed, group.rows)):
        warnings.append("A goal came true with no action, so success there shows nothing.")
    if group.counts.error or group.counts.missing:
        warnings.append(f"Incomplete, and {group.counts.left_out()}.")
    return [f"* {group.plain_label}: {warning}" for warning in warnings]
