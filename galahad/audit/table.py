"""The audit's table: a column for each of a few episodes, or a line for each of many."""

from collections.abc import Callable

from rich.table import Table

from galahad import terminal
from galahad.audit.episode import AuditCase
from galahad.records.audit import Audit, GoalAudit, ObjectAudit
from galahad.records.schema import REWORDED, Row
from galahad.records.words import outcome_words
from galahad.tasks.goals import Goal, command_of, goal_words

MOST_COLUMNS = 3
ABSENT = "-"


def audit_table(audits: list[tuple[AuditCase, Audit]]) -> Table:
    return _in_full(audits) if len(audits) <= MOST_COLUMNS else _in_brief(audits)


def _in_full(audits: list[tuple[AuditCase, Audit]]) -> Table:
    table = terminal.table("replayed in unmodified LIBERO", *_conditions(audits))
    table.columns[0].no_wrap = True
    columns = [_quantities(case, audit) for case, audit in audits]
    for name in max(columns, key=len):
        table.add_row(name, *(column.get(name, ABSENT) for column in columns))
    return table


def _in_brief(audits: list[tuple[AuditCase, Audit]]) -> Table:
    names = ("episode", "recorded outcome", "drift", "audit")
    table = terminal.table("condition", *names)
    table.caption = "Every quantity is in verify/<episode>.json."
    for (case, audit), condition in zip(audits, _conditions(audits), strict=True):
        quantities = _quantities(case, audit)
        table.add_row(condition, *(quantities[name] for name in names))
    return table


def _conditions(audits: list[tuple[AuditCase, Audit]]) -> list[str]:
    plans = (each for run in {case.run for case, _ in audits} for each in run.manifest.plan)
    under = {e.episode_id: f", {e.perturbation.words}" for e in plans if e.perturbation}
    return [_arm(case) + under.get(case.row.episode_id, "") for case, _ in audits]


def _arm(case: AuditCase) -> str:
    if case.row.reported_success is not None:
        return f"{case.row.arm} (imported)"
    return case.row.arm + (" (scripted)" if case.row.scripted else "")


def _quantities(case: AuditCase, audit: Audit) -> dict[str, str]:
    row = case.row
    flag = ", by the geometric detector" if row.detector == "geometric" else ""
    return {
        "episode": audit.episode_id,
        "recorded outcome": _outcome(row.verdict, row.new_goal, not row.is_control) + flag,
        **_turns(row),
        # LIBERO has no predicate for a command, which is judged from the replayed motion.
        **_goal("new goal", None if command_of(row.new_goal) else audit.new_goal),
        **_goal("old goal", audit.old_goal),
        **_object("new object", audit.B),
        **_object("first object", audit.A),
        "new object to its container": _shown(audit.B_to_container, _metres),
        "hand to new object at the end": _shown(audit.hand_to_B, _metres),
        "drift": _shown(audit.drift, lambda drift: f"{drift * 1000:.3g} mm"),
        "audit": {True: "agrees", False: "DISAGREES", None: "undecided"}[audit.agrees],
    }


def _outcome(verdict: str | None, goal: Goal | None, told: bool) -> str:
    return outcome_words(verdict, goal, told=told) if verdict else "ended in an error"


def _turns(row: Row) -> dict[str, str]:
    """Nothing for a lone swap, which the other lines describe."""
    turns = row.turns or ()
    if len(turns) < 2 and not command_of(row.new_goal):
        return {}
    untold = list(turns) if row.is_control else []
    if row.probe == REWORDED:  # It rewords each command, or else the last turn.
        untold = [each for each in turns if command_of(each.goal)] or untold[-1:]
    lines = (
        f"{'never' if each.step is None else f'step {each.step}'}, {goal_words(each.goal)}: "
        + _outcome(each.verdict, each.goal, each not in untold)
        for each in turns
    )
    return {"switches in the row": "\n".join(lines)}


def _goal(name: str, goal: GoalAudit | None) -> dict[str, str]:
    return {
        f"{name} at the start": _shown(goal, lambda each: str(each.at_start)),
        f"{name} at the end": _shown(goal, lambda each: str(each.at_end)),
        f"{name} first held at step": _shown(
            goal, lambda each: "never" if each.first_step is None else str(each.first_step)
        ),
        f"{name} over the last 20 steps": _shown(goal, lambda each: f"{each.share_of_last_20:.0%}"),
    }


def _object(name: str, body: ObjectAudit | None) -> dict[str, str]:
    return {
        name: _shown(body, lambda each: each.name),
        f"{name} moved, lateral": _shown(body, lambda each: _metres(each.displacement)),
        f"{name} lifted": _shown(body, lambda each: _metres(each.lift)),
    }


def _metres(length: float) -> str:
    return f"{length:.3f} m"


def _shown[Value](value: Value | None, show: Callable[[Value], str]) -> str:
    return ABSENT if value is None else show(value)
