import json

import pytest
from openai.types.chat import ChatCompletion

from galahad.errors import InputError
from galahad.policies.chat import (
    CallsSpent,
    ChatClient,
    ChatError,
    EndpointDown,
    NoAnswer,
    Reply,
    ToolCall,
    image_part,
    text_part,
)
from tests.chat_server import HANG, NO_ANSWERS, ChatServer, Raw, completion, dead_endpoint, ended

pytestmark = pytest.mark.slow

HELLO = [{"role": "user", "content": "Hello"}]
ENVELOPE = {"id": "1", "object": "chat.completion", "created": 0, "model": "m", "usage": None}


def test_images_tools_and_parameters_arrive_and_the_reply_is_read():
    tools = [{"type": "function", "function": {"name": "move", "parameters": {"type": "object"}}}]
    messages = [{"role": "user", "content": [image_part(b"png"), text_part("Go")]}]
    sent = completion("On it", [("move", {"x": 1})], {"On": -0.5})
    with ChatServer([sent]) as server:
        client = ChatClient(server.url, "m", parameters={"temperature": 0, "seed": 1, "stop": None})
        reply = client.complete(messages, tools, seed=2)

    assert server.requests == [
        {"model": "m", "messages": messages, "tools": tools, "temperature": 0, "seed": 2}
    ]
    assert reply.tool_calls == (ToolCall("call_0", "move", '{"x": 1}'),)
    assert (reply.prompt_tokens, reply.completion_tokens) == (10, 3)
    assert reply.first_token_logprobs == {"On": -0.5}
    assert reply.message() == sent["choices"][0]["message"]


def test_only_the_named_key_is_sent_and_no_error_repeats_it(monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-ambient-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "made-up-organization")
    monkeypatch.setenv("MY_KEY", "made-up-key\n")
    with ChatServer(["Hi", Raw("made-up-key is wrong", 401)]) as server:
        ChatClient(server.url, "m").complete(HELLO)
        with pytest.raises(EndpointDown, match=r"HTTP 401: \[key\] is wrong"):
            ChatClient(server.url, "m", api_key_env="MY_KEY").complete(HELLO)

    assert "made-up" not in str(server.headers[0])
    assert "Authorization" not in server.headers[0]
    assert server.headers[1]["Authorization"] == "Bearer made-up-key"


def test_retries_are_bounded_and_calls_are_capped():
    with ChatServer([Raw("busy", 503)] * 4 + ["Hi"]) as server:
        client = ChatClient(server.url, "m", retries=2, max_calls=2)
        with pytest.raises(ChatError, match="HTTP 503"):
            client.complete(HELLO)
        assert len(server.requests) == 3
        assert client.complete(HELLO).text == "Hi"
        with pytest.raises(CallsSpent):
            client.complete(HELLO)
    assert len(server.requests) == 5


@pytest.mark.parametrize(
    "body", ["", "<html>", "[]", '{"choices": []}', '{"choices": [{"message": {"content": 3}}]}']
)
def test_a_malformed_reply_is_named(body):
    with ChatServer([Raw(body)]) as server, pytest.raises(ChatError, match="malformed reply"):
        ChatClient(server.url, "m").complete(HELLO)


@pytest.mark.parametrize("reason", ["error", "abort"])
def test_a_reply_that_the_service_broke_off_is_an_error(reason):
    with (
        ChatServer([ended(reason, "Half a")]) as server,
        pytest.raises(ChatError, match=f"broke off its reply: {reason}"),
    ):
        ChatClient(server.url, "m").complete(HELLO)


@pytest.mark.parametrize(
    ("cause", "reply"),
    [
        *NO_ANSWERS.items(),
        ("token limit", ended("length")),
        ("token limit", ended("length", calls=[("move", '{"x": [0')])),
        ("empty", ended("stop", "<think>Yes?</think>\n")),
        ("empty", ended("stop", "<think>Yes, or")),
    ],
)
def test_a_reply_that_is_no_answer_is_an_error_with_its_cause(cause, reply):
    ChatCompletion.model_validate(reply | ENVELOPE)  # It has the shape that OpenAI declares.
    with ChatServer([reply]) as server, pytest.raises(NoAnswer, match=cause):
        ChatClient(server.url, "m").complete(HELLO)


@pytest.mark.parametrize(
    "reply",
    [
        ended("stop", "<think>Hm.</think>Yes", refusal=None),
        ended("tool_calls", calls=[("move", {})], reasoning_content="Hm."),
        ended(None, "Yes", refusal=""),
    ],
)
def test_an_answer_may_follow_reasoning(reply):
    with ChatServer([reply]) as server:
        assert ChatClient(server.url, "m").complete(HELLO).fault is None


@pytest.mark.parametrize(
    ("written", "resent"),
    [('{"x": [0', {"malformed": '{"x": [0'}), ("[1]", {"malformed": "[1]"}), ("", {})],
)
def test_broken_arguments_go_back_to_the_server_as_an_object(written, resent):
    [call] = Reply("", (ToolCall("1", "move", written),)).message()["tool_calls"]
    assert json.loads(call["function"]["arguments"]) == resent


@pytest.mark.parametrize("key", ["secret\nsecond line", "secret\u2026"])
def test_a_key_that_no_header_can_carry_is_refused_unseen(key, monkeypatch):
    monkeypatch.setenv("MY_KEY", key)
    with pytest.raises(InputError, match="MY_KEY") as refusal:
        ChatClient("http://127.0.0.1/v1", "m", api_key_env="MY_KEY")
    assert "secret" not in str(refusal.value)


def test_a_dead_or_hung_endpoint_is_named():
    with dead_endpoint() as url, pytest.raises(EndpointDown, match="can't be reached"):
        ChatClient(url, "m", retries=0).complete(HELLO)
    with ChatServer([HANG]) as server, pytest.raises(EndpointDown, match="in time"):
        ChatClient(server.url, "m", retries=0).complete(HELLO, timeout=0.1)


@pytest.mark.parametrize(
    "settings",
    [
        {"base_url": None},
        {"model": None},
        {"base_url": "127.0.0.1:8080"},
        {"base_url": "http://127.0.0.1:port/v1"},
        {"base_url": "http://me:secret@127.0.0.1/v1"},
        {"base_url": "http://127.0.0.1/v1?key=secret"},
        {"api_key_env": "sk-secret"},
        {"api_key_env": "A_VARIABLE_THAT_IS_NOT_SET"},
    ],
)
def test_bad_settings_are_refused_without_showing_a_secret(settings):
    with pytest.raises(InputError) as refusal:
        ChatClient(**{"base_url": "http://127.0.0.1/v1", "model": "m"} | settings)
    assert "secret" not in str(refusal.value)
