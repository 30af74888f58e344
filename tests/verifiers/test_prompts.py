import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from galahad.policies.chat import ChatError, Reply
from galahad.verifiers.backends import Endpoint, summed_by_word
from galahad.verifiers.prompts import judge, read_answer
from tests.chat_server import HANG, ChatServer, Raw, completion, dead_endpoint

pytestmark = pytest.mark.slow

PNG = b"a crop"


def judged(url, style, phrase="milk", **settings):
    backend = Endpoint(url, "scripted", retries=0, **settings)
    backend.open()
    return judge(style, backend.ask, backend.confidence, PNG, phrase)


@given(st.text(), st.text())
def test_the_blind_styles_first_call_does_not_depend_on_the_phrase(one, other):
    def first_call(phrase):
        calls = []
        judge("blind", lambda *call: calls.append(call) or Reply("No 1"), "stated", PNG, phrase)
        return calls[0]

    assert first_call(one) == first_call(other)


def test_what_each_style_sends():
    with ChatServer(
        ["A red\ncarton.", "Yes 0.9", "A red carton.", "No 0.8", "Unsure 0.5"]
    ) as server:
        judgments = [
            judged(server.url, "blind", "milk"),
            judged(server.url, "blind", "butter"),
            judged(server.url, "anchored", "butter"),
        ]
    look, match, other_look, _, anchored = server.requests

    assert look == other_look
    assert "image_url" in str(look) and "milk" not in str(look)
    assert "image_url" not in str(match) and "A red carton." in str(match) and "milk" in str(match)
    assert "image_url" in str(anchored) and "butter" in str(anchored)
    assert [(each.answer, each.confidence) for each in judgments] == [
        ("holds", 0.9),
        ("refuted", 0.8),
        ("abstain", 0.5),
    ]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Yes 0.9", ("holds", 0.9)),
        (" no. 0.75", ("refuted", 0.75)),
        ("No .8", ("refuted", 0.8)),
        ("No.8", None),
        ("No, 0,8", ("refuted", 0.8)),
        ("No - 1", ("refuted", 1.0)),
        ("**No** (85%)", ("refuted", 0.85)),
        ("Answer: Unsure\nConfidence: 0.4.", ("abstain", 0.4)),
        ("No", None),
        ("No 85", None),
        ("No -0.9", None),
        ("No 1/10", None),
        ("No 1e-3", None),
        ("No, I see 1 can", None),
        ("No, 1 can is there", None),
        ("No idea 0.9", None),
        ("Nothing 0.9", None),
        ("It is milk. Yes 0.9", None),
        ("", None),
    ],
)
def test_a_stated_answer_is_read_or_refused(text, expected):
    if expected is None:
        with pytest.raises(ChatError):
            read_answer(Reply(text), "stated")
    else:
        assert read_answer(Reply(text), "stated") == expected


def test_token_confidence_is_the_probability_of_the_answers_word():
    tokens = {" No": 0.6, "no": 0.15, " Not": 0.05, " N": 0.05, " Yes": 0.1}
    reply = completion("No.", logprobs={token: math.log(p) for token, p in tokens.items()})
    with ChatServer([reply, "No."]) as server:
        with_tokens = judged(server.url, "anchored", confidence="tokens")
        without = judged(server.url, "anchored", confidence="tokens")

    assert server.requests[0]["logprobs"] is True
    assert (with_tokens.answer, with_tokens.confidence) == ("refuted", pytest.approx(0.75))
    assert without.answer is None and "confidence=stated" in without.error


@pytest.mark.parametrize(
    ("text", "refutes"),
    [("No 0.7", True), ("No 0.69", False), ("Yes 1", False), ("Unsure 1", False), ("Hm", False)],
)
def test_only_a_refutation_at_the_threshold_counts(text, refutes):
    judgment = judge("anchored", lambda *_: Reply(text), "stated", PNG, "milk")
    assert judgment.refutes(0.7) is refutes


@pytest.mark.parametrize("style", ["anchored", "blind"])
@pytest.mark.parametrize("reply", [Raw("<html>"), Raw("oops", 500), HANG, "", "Perhaps."])
def test_a_failed_call_is_an_error_and_no_abstention(style, reply):
    with ChatServer([reply]) as server:
        judgment = judged(server.url, style, timeout=0.2 if reply is HANG else 60.0)
    assert judgment.error and judgment.answer is None and judgment.exchanges


def test_a_dead_endpoint_is_an_error_whose_prompt_is_kept():
    with dead_endpoint() as url:
        judgment = judged(url, "blind")
    assert "can't be reached" in judgment.error
    assert [each.reply for each in judgment.exchanges] == [None]


def test_tokens_that_decode_alike_add_up():
    logprobs = summed_by_word(["No", "Yes", "No"], [math.log(p) for p in (0.8, 0.1, 0.01)])
    reply = Reply("No", first_token_logprobs=logprobs)
    assert read_answer(reply, "tokens") == ("refuted", pytest.approx(0.81))
