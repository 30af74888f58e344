"""Rate limits and spent quotas. No test waits: the client's sleep moves a clock of their own."""

import time
from email.utils import formatdate
from types import SimpleNamespace

import pytest

from galahad.policies import backoff
from galahad.policies.chat import ChatClient, ChatError, RateLimited
from galahad.records.run import Run
from tests.agents.episodes import endpoint, play
from tests.chat_server import OUT_OF_QUOTA, SLOW_DOWN, ChatServer, Raw, completion
from tests.command import fake_run, galahad_here, rows_of

HELLO = [{"role": "user", "content": "Hello"}]
FINISH = completion(calls=[("finish", {"complete": False})])


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    slept = []
    clock = SimpleNamespace(sleep=slept.append, monotonic=lambda: sum(slept), time=time.time)
    monkeypatch.setattr("galahad.policies.chat.time", clock)
    monkeypatch.setattr(backoff, "time", clock)
    monkeypatch.setattr(backoff.CLOCK, "lost", 0.0)
    return slept


def limit(retry_after=None):
    return Raw(SLOW_DOWN.body, 429, (("Retry-After", retry_after),) if retry_after else ())


def test_a_rate_limit_is_waited_out_as_asked_and_uses_no_retry(pauses):
    with ChatServer([limit("70"), limit("20"), Raw("busy", 503), "Hi"]) as server:
        client = ChatClient(server.url, "m", retries=1)
        assert client.complete(HELLO).text == "Hi" and client.calls == 1
    assert 70 <= pauses[0] <= 88 and 20 <= pauses[1] <= 25


@pytest.mark.parametrize("hint", [None, "soon", "-3", "nan", "0", "0.000001"])
def test_with_no_usable_hint_the_pauses_grow_until_the_wait_is_spent(hint, pauses):
    with ChatServer([limit(hint)]) as server, pytest.raises(RateLimited, match="wait=300 s"):
        ChatClient(server.url, "m").complete(HELLO)
    assert sum(pauses) == pytest.approx(300) and len(pauses) < 30 and pauses[0] < 1


def test_retry_after_may_be_a_date():
    date = formatdate(time.time() + 7200, usegmt=True)
    assert 3600 < backoff.asked_wait({"retry-after": date}) <= 7200


@pytest.mark.parametrize(
    "reply",
    [
        OUT_OF_QUOTA,
        Raw("Insufficient Balance", 402),
        Raw("Your credit balance is too low to access the API.", 400),
        limit("3600"),
        limit("inf"),
    ],
)
def test_what_waiting_would_not_mend_is_not_waited_for(reply, pauses):
    with ChatServer([reply, "Hi"]) as server, pytest.raises(RateLimited):
        ChatClient(server.url, "m").complete(HELLO)
    assert not pauses


def test_a_bad_request_is_not_sent_again():
    with ChatServer([Raw("too long", 400), "Hi"]) as server, pytest.raises(ChatError, match="400"):
        ChatClient(server.url, "m").complete(HELLO)


def test_waiting_uses_none_of_an_agents_time_budget():
    with ChatServer([limit("100"), FINISH]) as server:
        meta = play("policy=tool_agent", *endpoint(server), "policy.max_seconds=50").meta
    assert (meta.end_reason, meta.claimed_complete) == ("policy_finished", False)
    assert 100 <= meta.reported["seconds_waited"] <= 125


def stopped_then_resumed(folder, server, answer, *overrides):
    """The second of two episodes meets the limit."""
    cells = ("task.names=[milk]", "task.trials=[0,1]", "swap=none", "env.settle_steps=0")
    printed = fake_run(folder, *cells, *overrides, code=1)
    assert "galahad resume" in printed
    assert [row["status"] for row in rows_of(folder)] == ["ok"]
    assert [each.result for each in Run(folder).attempts()] == ["ok", "error"]
    server.replies = [answer]
    galahad_here("resume", folder)
    assert [row["status"] for row in rows_of(folder)] == ["ok"] * 2
    return printed


@pytest.mark.slow
@pytest.mark.parametrize(
    ("refusal", "cause"), [(limit("200"), "rate limit lasts"), (OUT_OF_QUOTA, "quota is spent")]
)
def test_an_agents_run_stops_and_a_plain_resume_makes_it_whole(tmp_path, refusal, cause):
    with ChatServer([FINISH, refusal]) as server:
        agent = ("policy=tool_agent", "policy.image_size=64", *endpoint(server))
        assert cause in stopped_then_resumed(tmp_path, server, FINISH, *agent)


@pytest.mark.slow
def test_a_run_never_goes_on_without_its_rate_limited_verifier(tmp_path):
    with ChatServer(["Yes 0.9", OUT_OF_QUOTA]) as server:
        backend = (f"verifier.backend.base_url={server.url}", "verifier.backend.model=m")
        watched = (
            "policy=misled",
            "policy.glance_step=0",
            "verifier=anchored",
            "env.max_steps=2",
            *backend,
        )
        stopped_then_resumed(tmp_path, server, "Yes 0.9", *watched, "verifier.crop.render_size=64")
    assert {(row["verifier_calls"], row["verifier_errors"]) for row in rows_of(tmp_path)} == {
        (1, 0)
    }
