"""The audit's table never says that a control was told the new instruction."""

import pytest

from galahad.audit.episode import AuditCase
from galahad.audit.table import audit_table
from galahad.records.schema import REWORDED, TurnScore
from galahad.tasks.goals import STOP
from tests.reporting.folders import episodes, make_run

DONE = "COMPLETED_B"
SWITCH = (("in", "butter_1", "basket_1_contain_region"),)


@pytest.mark.parametrize(
    ("arm", "goals", "unasked"),
    [
        ({}, [SWITCH, STOP], [False, False]),
        ({"schedule": "placebo", "sends": "same"}, [SWITCH, STOP], [True, True]),
        ({"probe": REWORDED}, [STOP], [True]),
        ({"probe": REWORDED}, [SWITCH, STOP], [False, True]),
        ({"probe": REWORDED}, [SWITCH, SWITCH], [False, True]),
        ({"probe": REWORDED}, [STOP, SWITCH, STOP], [True, False, True]),
    ],
)
def test_only_the_turns_that_were_not_told_are_called_unasked(tmp_path, arm, goals, unasked):
    run = make_run(tmp_path / "run", episodes(DONE, 1, new_goal=goals[-1], **arm))
    turns = tuple(
        TurnScore(step=step, heard=step, instruction="", goal=goal, success=True, verdict=DONE)
        for step, goal in enumerate(goals)
    )
    case = AuditCase(run, run.rows()[0].model_copy(update={"turns": turns}), None, ())
    names, values = (each.cells for each in audit_table([(case, case.unreplayed())]).columns)
    shown = dict(zip(map(str, names), map(str, values), strict=True))
    assert ["unasked" in line for line in shown["switches in the row"].splitlines()] == unasked
    assert ("unasked" in shown["recorded outcome"]) == unasked[-1]
