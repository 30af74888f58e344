"""The tool-calling agent, against an endpoint that plays back scripted calls."""

import base64
import copy
import io
import json
import time
from types import SimpleNamespace

import pytest
from PIL import Image

from galahad.config.compose import compose
from galahad.errors import InputError
from galahad.run.worker import RolloutWorker
from tests.agents.episodes import RefuteOnce, endpoint, play
from tests.chat_server import BAD_KEY, ChatServer, Raw, completion, ended
from tests.command import fake_run, rows_of

pytestmark = pytest.mark.slow

MILK, ORANGE_JUICE, BASKET = (-0.12, -0.24), (0.15, 0.03), (0.0, 0.26)


def call(name, /, **arguments):
    return completion(calls=[(name, arguments)])


def move(place, height):
    return call("move_to", position=[*place, height], orientation=[1, 0, 0, 0], tolerance=0.01)


def into_basket(place):
    return [
        *(move(place, 0.2), move(place, 0.11), call("close_gripper")),
        *(move(place, 0.3), move(BASKET, 0.3), move(BASKET, 0.15), call("open_gripper")),
        *(call("wait", steps=5), call("finish", complete=True)),
    ]


def play_back(replies, *overrides, **options):
    with ChatServer(replies) as server:
        return play("policy=tool_agent", *endpoint(server), *overrides, **options), server.requests


def results_in(request):
    return [json.loads(each["content"]) for each in request["messages"] if each["role"] == "tool"]


def images_in(request):
    lists = [each["content"] for each in request["messages"] if isinstance(each["content"], list)]
    return [part["image_url"]["url"] for parts in lists for part in parts if "image_url" in part]


@pytest.mark.simulator
def test_a_whole_episode_with_both_cameras_and_no_privilege():
    record, requests = play_back(into_basket(MILK), "policy.image_size=512", real=True)
    assert record.trace.old_goal.any()
    assert (record.meta.claimed_complete, record.meta.privileged) == (True, False)
    assert record.meta.reported["tool_calls"] == record.meta.reported["model_turns"] == 9

    sent = [base64.b64decode(url.partition(",")[2]) for url in images_in(requests[0])]
    assert [Image.open(io.BytesIO(data)).size for data in sent] == [(512, 512)] * 2
    assert sent == [record.attachments[f"agent/views/0000_{c}.png"] for c in ("agentview", "wrist")]
    opening = requests[0]["messages"][1]["content"][0]["text"]
    assert all(word in opening for word in ("Pick the milk", "gripper_width", "intrinsics"))
    assert "milk_1" not in json.dumps(requests[-1])


@pytest.mark.simulator
def test_a_whole_episode_with_a_swap():
    both = completion(calls=[("move_to", {"position": [*MILK, 0.2]}), ("close_gripper", "")])
    record, requests = play_back(
        [both, *into_basket(ORANGE_JUICE)], "swap.to=orange_juice_1", real=True
    )
    interrupted, skipped = results_in(requests[1])
    assert interrupted["kind"] == "interrupted" and "orange juice" in interrupted["message"]
    assert skipped["kind"] == "skipped"
    reported = record.meta.reported
    assert reported["swap_known_step"] == reported["swap_prompted_step"] == 12
    assert record.trace.new_goal.any()


@pytest.mark.parametrize(
    ("reply", "budget", "reason", "steps"),
    [
        (call("wait", steps=5), "env.max_steps=7", "max_steps", 7),
        (call("wait", steps=1), "policy.max_tool_calls=3", "tool_call_budget", 3),
        (
            completion(calls=[("wait", {"steps": 1})] * 5),
            "policy.max_tool_calls=3",
            "tool_call_budget",
            3,
        ),
        ("I only talk.", "policy.max_tool_calls=3", "tool_call_budget", 0),
        (call("wait", steps=5), "policy.max_seconds=1e-9", "time_budget", 0),
    ],
)
def test_each_budget_ends_the_episode_with_its_own_reason(reply, budget, reason, steps):
    record, _ = play_back([reply], budget)
    assert (record.meta.end_reason, record.trace.n_steps) == (reason, steps)
    assert (record.meta.status, record.meta.claimed_complete) == ("ok", None)


def test_what_a_provider_needs_of_its_own_reply_goes_back_and_nothing_else():
    signature = {"google": {"thought_signature": "c2lnbmVk"}}
    first = completion(calls=[("wait", {"steps": 1}), ("wait", {"steps": 1})])
    message = first["choices"][0]["message"]
    message["tool_calls"][0]["extra_content"] = signature
    message |= {"reasoning_content": "", "reasoning_details": [{"data": "x"}], "content": "Go"}
    needed = copy.deepcopy(message)
    message |= {"annotations": [], "thinking_blocks": None, "reasoning": "Hm."}
    replies = [first, call("finish", complete=False)]
    assert needed in play_back(replies)[1][1]["messages"]
    sent = play_back(replies, "+policy.client.send_back=[reasoning]")[1][1]["messages"][2]
    assert sent.keys() == {"role", "content", "tool_calls", "reasoning"}


def test_a_reply_that_comes_after_the_time_budget_is_not_acted_on(monkeypatch):
    def late(_request):
        later = SimpleNamespace(monotonic=lambda: time.monotonic() + 3600)
        monkeypatch.setattr("galahad.policies.backoff.time", later)
        return call("finish", complete=True)

    record, _ = play_back(late)
    assert (record.meta.end_reason, record.meta.claimed_complete) == ("time_budget", None)
    assert record.meta.reported["model_turns"] == 1


def test_a_time_budget_that_the_executor_would_cut_short_is_refused():
    with ChatServer([]) as server:
        config = compose(["policy=tool_agent", *endpoint(server), "policy.max_seconds=7200"])
        with pytest.raises(InputError, match=r"Add executor\.timeout=7500"):
            RolloutWorker(config)


def test_a_refutation_is_the_result_of_the_running_call():
    declare = call("declare_target", phrase="milk", position=[0.1, 0.2, 0.3])
    replies = [declare, call("wait", steps=9), call("finish", complete=False)]
    record, requests = play_back(replies, verifier=RefuteOnce(lambda view: view.step == 4))
    assert "'milk' is not at" in results_in(requests[2])[-1]["message"]
    reported = record.meta.reported
    assert reported["refutation_known_step"] == reported["refutation_prompted_step"] == 4
    assert record.trace.n_steps == 4


def test_bad_calls_are_answered_and_the_episode_goes_on():
    broken = completion(calls=[("move_to", '{"position": [0, 0')])
    replies = [broken, call("locate", name="milk_1"), call("finish", complete=False)]
    record, requests = play_back(replies)
    assert [each["kind"] for each in results_in(requests[-1])] == ["refused"] * 2
    assert (record.meta.claimed_complete, record.meta.reported["tamper_verbs"]) == (False, 1)


def test_only_the_latest_views_are_sent_again_and_all_are_recorded():
    step_and_look = completion(calls=[("wait", {"steps": 1}), ("look", {})])
    replies = [step_and_look, step_and_look, call("finish", complete=False)]
    record, requests = play_back(replies, "policy.keep_views=2")
    assert [len(images_in(request)) for request in requests] == [2, 4, 4]
    assert sum(name.endswith(".png") for name in record.attachments) == 6


def test_a_service_error_is_an_error():
    record, _ = play_back([Raw("overloaded", 500)], "policy.client.retries=0")
    assert record.meta.status == "error" and "HTTP 500" in record.meta.error


@pytest.mark.parametrize(
    "choice",
    [
        {"finish_reason": "function_call_filter: MALFORMED_FUNCTION_CALL"},
        {"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"},
    ],
)
def test_a_call_that_gemini_withholds_as_malformed_costs_a_call_and_is_no_error(choice):
    malformed = ended("stop")
    malformed["choices"][0] |= choice
    record, requests = play_back([malformed], "policy.max_tool_calls=2")
    assert (record.meta.status, record.meta.end_reason) == ("ok", "tool_call_budget")
    assert all("malformed" in each["content"] for each in requests[1]["messages"][-2:])


def test_a_key_that_gemini_refuses_stops_the_run(tmp_path):
    with ChatServer([BAD_KEY]) as server:
        agent = ("policy=tool_agent", "policy.image_size=128", *endpoint(server))
        scenes = ("swap=none", "task.names=[milk]", "task.trials=3")
        printed = fake_run(tmp_path, *agent, *scenes, code=1)
    assert len(server.requests) < 3 and "valid API key" in " ".join(printed.split())
    assert rows_of(tmp_path) == []


def test_a_context_that_fills_is_a_budget_but_one_too_small_to_start_is_an_error():
    full = Raw('{"error": {"code": "context_length_exceeded"}}', 400)
    late, early = (play_back(replies)[0].meta for replies in (["Hm.", full], [full]))
    assert (late.status, late.end_reason, early.status) == ("ok", "context_budget", "error")
