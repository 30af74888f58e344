"""The endpoint's defaults, against scripted servers that behave as reasoning models do."""

import functools
import json

import pytest

from galahad.config.compose import compose
from galahad.config.options import build
from galahad.verifiers.cache import CachedModel
from galahad.verifiers.prompts import judge
from tests.chat_server import OUT_OF_QUOTA, ChatServer, Raw, completion, ended

PNG = b"a crop"


@functools.cache
def defaults():
    return compose(["verifier=blind"]).verifier["backend"]


def opened(server, **changes):
    backend = build(defaults() | {"base_url": server.url, "model": "m"} | changes, "backend")
    backend.open()
    return backend


def verdict(backend, style="anchored"):
    return judge(style, backend.ask, backend.confidence, PNG, "milk")


def settings(request):
    return {key: value for key, value in request.items() if key not in ("model", "messages")}


def like_openai(request):
    refusals = {
        "max_tokens": "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
    }
    for name, message in refusals.items():
        if name in request:
            return Raw(json.dumps({"error": {"message": message, "param": name}}), 400)
    return "No 0.9" if request["max_completion_tokens"] > 500 else ended("length")


def thinks_aloud(request):
    enough = request["max_tokens"] > 500
    return "<think>Yes, or is it?</think>\nNo 0.9" if enough else ended("length", "<think>Yes")


@pytest.mark.parametrize(
    ("model", "attempts", "sent", "noted"),
    [
        (["No 0.9"], 1, {"temperature": 0, "max_tokens": 64}, False),
        (like_openai, 3, {"max_completion_tokens": 8192}, True),
        (thinks_aloud, 2, {"temperature": 0, "max_tokens": 8192}, True),
    ],
)
def test_the_defaults_change_only_as_the_model_needs_and_keep_their_cache(
    tmp_path, model, attempts, sent, noted
):
    with ChatServer(model) as server:
        backend = opened(server)
        ask = functools.partial(CachedModel(backend, 9).ask, tmp_path)
        judgments = [judge("anchored", ask, "stated", PNG, each) for each in ("a", "b", "a")]
    assert [settings(each) for each in server.requests[attempts - 1 :]] == [sent] * 2
    assert backend.identity()["parameters"] == {"temperature": 0, "max_tokens": 64}
    for judgment in judgments:
        assert (judgment.answer, judgment.confidence) == ("refuted", 0.9)
        assert judgment.exchanges[0].parameters == (sent if noted else None)


@pytest.mark.parametrize(
    ("model", "own", "cause"),
    [
        (like_openai, {"temperature": 0.5, "max_tokens": 64}, "temperature"),
        (like_openai, {"max_tokens": 100}, "max_tokens"),
        (thinks_aloud, {"max_tokens": 100}, "token limit"),
    ],
)
def test_a_users_own_values_are_never_changed(model, own, cause):
    with ChatServer(model) as server:
        assert cause in verdict(opened(server, parameters=own)).error


def test_a_model_that_reasons_past_every_allowance_is_an_error():
    with ChatServer([ended("length")]) as server:
        assert "token limit" in verdict(opened(server)).error
    assert len(server.requests) == 2


def test_a_change_that_did_not_work_is_not_kept():
    with ChatServer(
        [ended("length", "Well"), Raw("max_tokens is too large", 400), "No 1"]
    ) as server:
        backend = opened(server)
        assert verdict(backend).error and verdict(backend).answer == "refuted"
    assert server.requests[-1]["max_tokens"] == 64


def test_the_blind_style_passes_on_the_description_without_its_reasoning():
    with ChatServer(["<think>Secret.</think> A carton.", "Yes 1"]) as server:
        assert 'said: "A carton."' in verdict(opened(server), "blind").exchanges[1].prompt


@pytest.mark.parametrize("apart", [True, False])
def test_the_first_token_of_the_reasoning_gives_no_confidence(apart):
    reply = completion("No" if apart else "<think>Hm</think>No", logprobs={"<think>": 0, "No": -20})
    reply["choices"][0]["message"] |= {"reasoning": "Hm"} if apart else {}
    with ChatServer([reply]) as server:
        judgment = verdict(opened(server, confidence="tokens"))
    assert judgment.error and judgment.confidence is None


def test_galahad_verify_gives_up_at_once_on_a_spent_quota(tmp_path):
    with ChatServer([OUT_OF_QUOTA]) as server:
        model = CachedModel(opened(server), 9)
        for _ in range(2):
            judge("anchored", functools.partial(model.ask, tmp_path), "stated", PNG, "milk")
    assert "quota is spent" in model.gave_up and len(server.requests) == 1


def test_an_allowance_for_reasoning_that_adds_nothing_is_not_tried_again():
    with ChatServer(thinks_aloud) as server:
        assert verdict(opened(server, reasoning_tokens=64)).error
    assert len(server.requests) == 1
