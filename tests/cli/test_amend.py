import pytest

from galahad.config.compose import amend, compose_values
from galahad.config.credentials import is_secret
from galahad.config.overrides import without_secret

pytestmark = pytest.mark.slow


def test_another_option_keeps_the_settings_that_were_chosen():
    values, _ = compose_values(["swap.step=5", "swap.to=butter_1", "env.max_steps=77"])
    amended = amend(values, ["swap=placebo", "env=openpi"])
    assert (amended["swap"]["step"], amended["swap"]["to"]) == (5, "butter_1")
    assert (amended["env"]["max_steps"], amended["env"]["chunk_size"]) == (77, 5)
    assert amended["swap"]["_target_"].endswith("Placebo")
    assert "step" not in amend(values, ["swap=on_grasp"])["swap"]


@pytest.mark.parametrize(
    ("key", "secret"),
    [
        ("policy.api_key", True),
        ("policy.token", True),
        ("env_vars.AWS_SECRET_ACCESS_KEY", True),
        ("env_vars.GITHUB_TOKEN", True),
        ("policy.eos_token", False),
        ("policy.api_key_env", False),
    ],
)
def test_which_keys_are_secret(key, secret):
    assert is_secret(key, "x") is secret


def test_an_override_with_a_secret_inside_it_is_not_recorded():
    assert without_secret("+a.b={env_vars:{HF_TOKEN:x}}") == "+a.b=..."
    assert without_secret("policy.url=https://me:pw@host") == "policy.url=..."
