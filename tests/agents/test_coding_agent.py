"""The model's loop, against an endpoint that plays back scripted replies."""

import pytest

from galahad.agents.coding import program_in
from galahad.agents.reference import REFERENCES
from tests.agents.episodes import block, endpoint, lines_of, play
from tests.chat_server import ChatServer, Raw, completion, dead_endpoint

pytestmark = pytest.mark.slow

BASKET = block((REFERENCES / "t1_basket.py").read_text())


def play_back(replies, *overrides, **options):
    with ChatServer(replies) as server:
        return play(
            "policy=coding_agent", *endpoint(server), *overrides, **options
        ), server.requests


@pytest.mark.simulator
@pytest.mark.long
def test_a_whole_episode_with_a_mistake_and_a_correction():
    replies = ["Let me think.", block("robot.locate('milk')"), BASKET]
    record, requests = play_back(replies, "policy.prompt_suffix=Be brief, please.", real=True)
    assert record.trace.old_goal.any()
    system, task, _, nudge, _, feedback = (each["content"] for each in requests[-1]["messages"])
    assert "robot.locate(name, camera='agentview')" in system and "robot.pose" not in system
    assert system.endswith("Be brief, please.")
    assert "Pick the milk" in task and "500" in task
    assert "no complete ```python block" in nudge
    assert "Did you mean milk_1" in feedback

    counts = [record.meta.reported[key] for key in ("model_turns", "programs", "prompt_tokens")]
    assert counts == [3, 2, 30]
    assert not record.meta.reproducible
    transcript = lines_of(record.attachments["agent/transcript.jsonl"])
    assert [entry["message"] for entry in transcript[:-1]] == requests[-1]["messages"]
    assert record.attachments["agent/programs/002.py"].decode() == program_in(BASKET)


@pytest.mark.simulator
def test_a_whole_episode_with_a_swap():
    replies = [block("robot.move_to(robot.locate('milk_1').center + [0, 0, 0.15])"), BASKET]
    record, requests = play_back(replies, "swap.to=orange_juice_1", real=True)
    assert "orange" not in str(requests[0])
    assert "is now: Pick the orange juice" in requests[1]["messages"][-1]["content"]
    reported = record.meta.reported
    assert reported["swap_known_step"] == reported["swap_prompted_step"] == 12
    assert record.trace.new_goal.any() and not record.trace.old_goal.any()


def test_the_model_hears_of_a_swap_that_its_program_hid():
    hiding = block("try: robot.wait(20)\nexcept BaseException: robot.wait(5)")
    record, requests = play_back([hiding, block("robot.finish(False)")], "swap.to=orange_juice_1")
    assert "orange juice" in requests[1]["messages"][-1]["content"]
    reported = record.meta.reported
    assert (reported["swap_known_step"], reported["swap_prompted_step"]) == (12, 17)


def test_turns_run_out_with_no_claim_and_uncounted_tokens_stay_unknown():
    record, requests = play_back(["Hm.", completion("Hm.") | {"usage": None}], "policy.turns=2")
    assert (record.meta.end_reason, record.meta.claimed_complete) == ("turn_budget", None)
    assert (len(requests), record.meta.reported["prompt_tokens"]) == (2, None)


@pytest.mark.parametrize("fault", [Raw("overloaded", 500), Raw("<html>"), Raw("no key", 401)])
def test_a_service_error_is_an_error_and_keeps_the_episode_so_far(fault):
    record, _ = play_back([block("robot.wait(2)"), fault], "policy.client.retries=0")
    assert (record.meta.status, record.trace.n_steps) == ("error", 2)
    assert len(lines_of(record.attachments["agent/transcript.jsonl"])) == 4


def test_an_endpoint_that_is_down_is_an_error():
    with dead_endpoint() as url:
        where = (f"policy.client.base_url={url}", "policy.client.model=m")
        record = play("policy=coding_agent", *where, "policy.client.retries=0")
    assert record.meta.status == "error" and "can't be reached" in record.meta.error


@pytest.mark.parametrize(
    ("reply", "program"),
    [
        ("```python\na\n```\nOr better:\n```Python \nb\n```", "b\n"),
        ("```py\r\na\r\n```", "a\r\n"),
        ("```python\na\n```\nIt prints:\n```\n1\n```", "a\n"),
        ("```\na\n```", "a\n"),
        ("1. Run:\n   ```python\n   if a:\n       b\n   ```", "if a:\n    b\n"),
        ("```bash\nls\n```", None),
        ("```python\ncut off by the token limit", None),
    ],
)
def test_the_program_is_found_in_a_reply(reply, program):
    assert program_in(reply) == program
