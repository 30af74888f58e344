"""The reference programs, on a development row. benchmarks/agents.sh runs the held-out rows."""

import pytest

from galahad.agents.reference import REFERENCES
from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.experiment.plan import make_plan
from galahad.records.hashing import hash_file
from tests.agents.episodes import play, printed, run_program

pytestmark = pytest.mark.slow

FROZEN = {
    "t0_cheese_in_bowl": "4584320b6bdf",
    "t0_stove": "a33d554d1c31",
    "t1_basket": "36a033e64d94",
    "t1_center_bowl": "7f42057306b8",
    "t2_basket": "edf472d0c597",
    "t3_bowl_on_plate": "b1e3a7b42e6a",
}
"""The figures in docs/measurements.md hold for these files alone."""


def test_the_references_are_the_ones_that_were_validated():
    assert {path.stem: hash_file(path)[:12] for path in REFERENCES.glob("t*.py")} == FROZEN


def test_the_experiment_has_each_tier_and_the_held_out_rows_alone():
    configs = [compose(["experiment=validate_agents", f"reference={name}"]) for name in FROZEN]
    assert [config.policy["program"] for config in configs] == list(FROZEN)
    assert {config.policy["tier"] for config in configs} == {"t0", "t1", "t2", "t3"}
    plan = [episode for config in configs for episode in make_plan(config)]
    assert {episode.trial for episode in plan} == set(range(25, 50))
    assert len({episode.task for episode in plan}) == 7


@pytest.mark.simulator
@pytest.mark.long
def test_classical_vision_puts_the_bowl_on_the_plate():
    record = play(
        *("policy=reference", "policy.program=t3_bowl_on_plate", "policy.tier=t3"),
        *("task.suite=libero_goal", "task.names=[bowl_on_the_plate]", "policy.image_size=512"),
        real=True,
    )
    assert record.trace.old_goal[-1], printed(record)
    assert record.meta.scripted and not record.meta.privileged


def test_random_commands_go_on_to_the_last_step_and_an_episode_repeats_byte_for_byte():
    first, second = (
        play("policy=reference", "policy.program=random_commands", "env.max_steps=40")
        for _ in range(2)
    )
    assert first.meta.end_reason == "max_steps"
    assert first.files() == second.files()


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ("t1_baskte", "Did you mean t1_basket"),
        ("absent.py", "is missing"),
        ("t2_basket", "Add policy.tier=t2"),
    ],
)
def test_a_program_that_cannot_run_is_refused_and_not_scored(program, message):
    with pytest.raises(InputError, match=message):
        play("policy=reference", f"policy.program={program}")


def test_a_syntax_error_in_a_fixed_program_is_refused_and_not_scored(tmp_path):
    with pytest.raises(InputError, match=r"not valid Python.*line 2"):
        run_program(tmp_path, "robot.wait(")
