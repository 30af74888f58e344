"""Real runs under every schedule and detector, each of which its audit must agree with."""

import json

import pytest

from tests.command import DEMO_CELL, rows_of, run_into

pytestmark = pytest.mark.long

RUNS = {
    "drained counterfactual": (*DEMO_CELL, "counterfactual=true", "swap.queue=drain"),
    "on_distance, settled": (*DEMO_CELL, "swap=on_distance", "detector=settled"),
    "on_grasp": (*DEMO_CELL, "swap=on_grasp", "policy=stubborn", "detector=settled"),
    "from_start, geometric": (
        *DEMO_CELL,
        *("swap=from_start", "policy=clutch", "detector=geometric", "env.max_steps=130"),
    ),
    "plain benchmark": ("task.names=[milk]", "swap=none"),
    "never swaps": (*DEMO_CELL, "policy=idle", "swap=on_grasp", "env.max_steps=12"),
    "fixtures": (
        *("task.suite=libero_goal", "task.names=[turn_on]", "task.trials=2", "swap.n_tasks=2"),
        *("policy=random", "env.max_steps=40"),
    ),
}


@pytest.mark.parametrize("name", RUNS)
def test_the_audit_agrees_with_no_drift(name, tmp_path):
    run_into(tmp_path, *RUNS[name], "audit=all")
    audits = [json.loads(path.read_text()) for path in tmp_path.glob("verify/*.json")]
    assert len(audits) == len(rows_of(tmp_path)) > 0
    assert {(audit["agrees"], audit["drift"]) for audit in audits} == {(True, 0)}
