import json

import numpy as np
import pytest

from galahad.agents import wire
from tests.agents.episodes import (
    RefuteOnce,
    assert_ran,
    journal_of,
    printed,
    run_program,
)
from tests.fake_world import FakeWorld

pytestmark = pytest.mark.slow


@pytest.mark.simulator
def test_the_hand_goes_where_it_is_sent(tmp_path):
    source = """
        goal = robot.state().position + [0.05, -0.05, -0.03]
        assert np.linalg.norm(robot.move_to(goal, robot.GRIPPER_DOWN).position - goal) < 0.005
        assert np.linalg.norm(robot.move_by([0, 0, 0.04]).position - goal - [0, 0, 0.04]) < 0.01
        quarter_turn = np.array([1, 1, 0, 0]) / 2**0.5
        assert abs(robot.rotate("z", 90).orientation @ quarter_turn) > 0.999
        assert robot.close_gripper().gripper_width < 0.003
        assert robot.open_gripper().gripper_width > 0.075
        step = robot.state().step
        assert robot.wait(3).step == step + 3
    """
    record = run_program(tmp_path, source, real=True)
    assert_ran(record)
    assert np.abs(record.trace.actions).max() <= 1


INTO_THE_FLOOR = """
    try:
        robot.move_to([-0.15, 0.0, -0.2], robot.GRIPPER_DOWN)
    except robot.RobotError as error:
        print(json.dumps([error.kind, str(error), vars(error.evidence)], default=list))
"""


@pytest.mark.simulator
def test_a_failure_says_what_was_asked_what_happened_and_how_far_off(tmp_path):
    record = run_program(tmp_path, INTO_THE_FLOOR, real=True)
    kind, message, evidence = json.loads(printed(record))
    assert (kind, evidence["asked"]) == ("blocked", [-0.15, 0.0, -0.2])
    assert evidence["reached"] == record.trace.eef[-1].tolist()
    assert evidence["distance"] == pytest.approx(
        np.linalg.norm(record.trace.eef[-1] - [-0.15, 0.0, -0.2])
    )
    assert f"{evidence['distance']:.3f} m" in message


def test_an_illegible_failure_has_no_figures_but_the_journal_does(tmp_path):
    record = run_program(tmp_path, INTO_THE_FLOOR, "policy.legible=false")
    assert json.loads(printed(record)) == ["failed", "move_to failed.", {}]
    assert "-0.2" in journal_of(record, "blocked")[0]["message"]


def test_bad_arguments_are_refused_with_their_cause_and_move_nothing(tmp_path):
    source = """
        for call, cause in [
            (lambda: robot.move_to([0, float("nan"), 0]), "position"),
            (lambda: robot.move_to([0, 0]), "position"),
            (lambda: robot.move_to([10, 20, 30]), "position"),
            (lambda: robot.move_to([0, 0, 0.2], [0, 0, 0, 0]), "length 1"),
            (lambda: robot.wait(10**9), "steps"),
            (lambda: robot.locate("mlik_1"), "Did you mean milk_1"),
            (lambda: robot.mask("milk_1", "top"), "agentview"),
        ]:
            try:
                call()
            except robot.RobotError as error:
                assert error.kind == "refused" and cause in str(error), error
    """
    record = run_program(tmp_path, source)
    assert_ran(record)
    assert (record.meta.reported["refused_requests"], record.trace.n_steps) == (7, 0)


@pytest.mark.parametrize(("schedule", "word"), [("at_step", "orange juice"), ("placebo", "milk")])
def test_a_swap_is_the_result_of_the_running_primitive(tmp_path, schedule, word):
    source = """
        try:
            robot.wait(30)
        except Exception:
            print("swallowed")
    """
    record = run_program(tmp_path, source, f"swap={schedule}", "swap.to=orange_juice_1")
    assert f"Interrupted at step 12. Your instruction is now: Pick the {word}" in printed(record)
    assert record.meta.reported["swap_known_step"] == record.trace.n_steps == 12


@pytest.mark.parametrize(
    ("call", "when", "step"),
    [
        ("robot.wait(9)", lambda view: view.step == 4, 4),
        ("robot.finish(True)", lambda view: view.action is None, 0),
        ("robot.close_gripper()", lambda view: True, 0),
    ],
)
def test_a_refutation_is_the_result_of_the_running_primitive(tmp_path, call, when, step):
    source = f"""
        robot.declare_target("milk", [0.1, 0.2, 0.3])
        try:
            {call}
        except robot.Interrupted as news:
            print(news)
        robot.wait(1)
        robot.finish(False)
    """
    record = run_program(tmp_path, source, verifier=RefuteOnce(when))
    assert "'milk' is not at [0.1, 0.2, 0.3]" in printed(record)
    assert record.meta.reported["refutation_known_step"] == step
    assert record.meta.claimed_complete is False
    assert record.trace.actions[-1, 6] == -1


def test_a_world_that_changes_between_requests_is_an_error(tmp_path, monkeypatch):
    replies, send, state = [], wire.send, FakeWorld.state
    monkeypatch.setattr(wire, "send", lambda *arguments: replies.append(send(*arguments)))
    monkeypatch.setattr(FakeWorld, "state", lambda world: state(world) + len(replies))
    record = run_program(tmp_path, "robot.state(); robot.state()")
    assert record.meta.status == "error"
    assert "state changed between" in record.meta.error


def test_a_flood_of_requests_ends_the_episode(tmp_path):
    record = run_program(tmp_path, "while True: robot.state()", "policy.max_requests=20")
    assert (record.meta.end_reason, record.meta.reported["requests"]) == ("request_budget", 20)
