"""The keys of `lerobot-eval` get a pointer to ours."""

import re

import pytest

from galahad.config.compose import compose, compose_values, dotted_keys
from galahad.config.options import LEROBOT_KEYS, refuse_lerobots_flags
from galahad.errors import InputError

LEROBOT = ["policy=lerobot", "policy.path=somewhere"]


@pytest.mark.parametrize(
    ("typed", "ours"),
    [
        ("policy.n_action_steps=10", "env.chunk_size"),
        ("+policy.pretrained_path=a/b", "policy.path"),
        ("env.task=libero_goal", "task.suite"),
        ("eval.n_episodes=10", "task.trials"),
        ("+eval.batch_size=4", "executor.batch"),
    ],
)
def test_a_habitual_key_is_refused_with_ours(typed, ours):
    with pytest.raises(InputError, match=f"lerobot's; galahad has .*{ours}"):
        compose([*LEROBOT, typed])


def test_so_is_a_habitual_flag():
    refuse_lerobots_flags(["--multirun", "--cfg=job", "policy.path=a"])
    with pytest.raises(InputError, match=r"galahad has task\.suite"):
        refuse_lerobots_flags(["--env.task=libero_goal"])
    with pytest.raises(InputError, match=r"without dashes: policy\.path="):
        refuse_lerobots_flags(["--policy.path=a"])


def test_every_key_that_is_pointed_to_exists():
    keys = {*dotted_keys(compose_values(LEROBOT)[0]), "hydra.run.dir"}
    named = re.findall(r"(?<![+\w.])(?:[a-z]+\.)+[a-z_]+", " ".join(LEROBOT_KEYS.values()))
    assert (
        len(named) > 10
        and set(named) - LEROBOT_KEYS.keys() <= keys
        and not LEROBOT_KEYS.keys() & keys
    )


@pytest.mark.parametrize(
    ("overrides", "advice"),
    [
        (["swap.steps=[0,5]"], "Add swap=at_steps."),
        (["swap.delay=3"], "Add swap=after_goal."),
        (["swap=on_grasp", "swap.step=3"], "Add swap=at_step or swap=hold or swap=placebo."),
    ],
)
def test_a_key_of_another_swap_names_that_swap(overrides, advice):
    with pytest.raises(InputError, match=advice):
        compose(overrides)
