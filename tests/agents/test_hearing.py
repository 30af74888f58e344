"""An agent is scored only on answers that its model gave, to sentences that it was given."""

import time
from types import SimpleNamespace

import pytest

from galahad.agents.base import Agent
from tests.agents.episodes import block, endpoint, lines_of, play
from tests.chat_server import NO_ANSWERS, ChatServer, completion

pytestmark = pytest.mark.slow

SWAP = ("swap.to=orange_juice_1", "swap.step=3")
WAIT = ("wait", {"steps": 9})
GIVE_UP = completion(calls=[("finish", {"complete": False})])


def play_back(agent, replies, *overrides):
    with ChatServer(replies) as server:
        record = play(f"policy={agent}", *endpoint(server), *overrides)
    return record, server.requests


@pytest.fixture
def queued(monkeypatch):
    """What the agent told the rollout before each query."""
    answers, ask = [], Agent.queued_actions
    monkeypatch.setattr(
        Agent, "queued_actions", lambda self: answers.append(ask(self)) or ask(self)
    )
    return answers


@pytest.mark.parametrize("agent", ["tool_agent", "coding_agent"])
@pytest.mark.parametrize("cause", NO_ANSWERS)
def test_a_reply_that_is_no_answer_is_an_error_and_stays_in_the_transcript(agent, cause):
    record, _ = play_back(agent, [NO_ANSWERS[cause]])
    assert record.meta.status == "error" and cause in record.meta.error
    assert record.meta.reported["model_turns"] == 1
    assert "finish_reason" in lines_of(record.attachments["agent/transcript.jsonl"])[-1]


@pytest.mark.parametrize(("calls", "budget"), [(1, 1), (1, 2), (3, 2), (3, 3), (3, 4)])
def test_a_swap_is_heard_only_if_a_tool_call_is_left(queued, calls, budget):
    replies = [completion(calls=[WAIT] * calls), GIVE_UP]
    record, requests = play_back("tool_agent", replies, *SWAP, f"policy.max_tool_calls={budget}")
    heard = budget > calls
    assert ("orange juice" in str(requests)) == heard
    assert queued == [0, 0, 0, int(not heard)]
    assert heard or record.meta.swap_step_effective is None


@pytest.mark.parametrize("time_ends", ["before", "after"])
@pytest.mark.parametrize(
    ("agent", "reply"),
    [("tool_agent", completion(calls=[WAIT])), ("coding_agent", block("robot.wait(9)"))],
)
def test_the_clock_never_takes_back_a_swap_that_counts_as_heard(
    queued, monkeypatch, agent, reply, time_ends
):
    notify, later = Agent.notify, SimpleNamespace(monotonic=lambda: time.monotonic() + 3600)

    def notify_as_time_ends(self, event):
        if time_ends == "before":
            monkeypatch.setattr("galahad.policies.backoff.time", later)
        notify(self, event)
        monkeypatch.setattr("galahad.policies.backoff.time", later)

    monkeypatch.setattr(Agent, "notify", notify_as_time_ends)
    record, requests = play_back(agent, [reply], *SWAP)
    heard, reported = time_ends == "after", record.meta.reported
    assert record.meta.end_reason == "time_budget"
    assert queued == [0, 0, 0, int(not heard)]
    assert reported["swap_known_step"] == (3 if heard else None)
    assert (reported["swap_prompted_step"] == 3) == ("orange juice" in str(requests))
    assert ("orange juice" in str(requests)) == (heard and agent == "tool_agent")
