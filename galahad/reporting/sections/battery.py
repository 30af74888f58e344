"""The grounding battery's scorecard: one line for each probe."""

from galahad.analysis.arms import Arm, Test, completed, flagged, reached_old_goal
from galahad.analysis.results import Results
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
    "target: read both beside the share that grasped the named object.",
)


def tables(results: Results) -> list[Table]:
    arms = [arm for arm in results.arms if _is_probe(arm)]
    if not arms:
        return []
    shared = [flag for flag in arms[0].flags if all(flag in arm.flags for arm in arms)]
    columns = ["policy", "probe", "task's goal", *SCORES, "scenes"]
    rows = sorted((_row(arm, shared) for arm in arms), key=lambda row: str(row[0]))
    suites = f"Suites: {', '.join(sorted({arm.plan.suite for arm in arms}))}."
    notes = [*RULES, suites, *(note for arm in arms for note in _warnings(arm))]
    runs = results.distinct_runs
    one_job = len(runs) == 1 and runs[0].manifest.launch.sweep_id is not None
    title = flagged("Grounding battery", shared)
    return [Table("battery", title, columns, rows, notes, keys=2, detail=one_job)]


def _is_probe(arm: Arm) -> bool:
    """A probe on top of a swap in mid-episode belongs to the swap's tables."""
    is_of_battery = arm.plan.probe not in ("none", "wordings", "usual", REWORDED)
    return is_of_battery and arm.plan.schedule in ("none", "from_start")


def _row(arm: Arm, shared_flags: list[str]) -> list[Cell]:
    goal = reached_old_goal if arm.has_new_goal else completed
    rates = [arm.rate(test, clustered=True) for test in (goal, *SCORES.values())]
    probe = arm.plan.probe
    star = "*" if _warnings(arm) else ""
    own_flags = [flag for flag in arm.flags if flag not in (*shared_flags, "caveat")]
    return [
        flagged(Worded(arm.label.replace(f"/{probe}", "", 1), arm.policy_name), own_flags),
        Worded(probe + star, f"{arm.condition_name}{star}"),
        *(rate if rate.n or not arm.rows else None for rate in rates),
        arm.counts.scenes,
    ]


def _warnings(arm: Arm) -> list[str]:
    warnings = list(dict.fromkeys(text for run in arm.runs for text in run.manifest.caveats))
    if arm.plan.probe == "do_nothing" and any(map(completed, arm.rows)):
        warnings.append("A goal came true with no action, so success there shows nothing.")
    if arm.counts.error or arm.counts.missing:
        warnings.append(f"Incomplete, and {arm.counts.left_out()}.")
    return [f"* {arm.plain_label}: {warning}" for warning in warnings]
