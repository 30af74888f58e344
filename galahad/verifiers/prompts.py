"""The two ways to ask a model about a binding, and how its answer is read."""

import math
import re
from collections.abc import Callable
from typing import Literal

from galahad.errors import describe
from galahad.policies.chat import ChatError, Reply
from galahad.records.hashing import hash_value
from galahad.verifiers.checks import Answer, Exchange, Judgment, Style

Ask = Callable[[str, bytes | None], Reply]
"""Send a prompt, with a PNG or without."""
Confidence = Literal["stated", "tokens"]
"""The number that the model writes, or the probability that it gives to its answer's word."""

ANCHORED = (
    "A robot is reaching for the object in the centre of this image. It believes that this object "
    'is the "{phrase}". Is its belief right? {form}'
)
LOOK = "What is the object in the centre of this image? Answer in one short sentence."
MATCH = (
    'Someone looked at an object and said: "{description}"\n'
    "Question: Is the object {phrase}? {form}"
)
FORMS: dict[Confidence, str] = {
    "tokens": "Answer Yes, No or Unsure.",
    "stated": "Answer Yes, No or Unsure, then your confidence in that answer, from 0 to 1. "
    "Write only the word and the number.",
}
PROMPTS_HASH = hash_value([ANCHORED, LOOK, MATCH, FORMS])[:12]
CALLS: dict[Style, int] = {"anchored": 1, "blind": 2}

MEANINGS: dict[str, Answer] = {"yes": "holds", "no": "refuted", "unsure": "abstain"}
FIRST_WORD = re.compile(r"\W*(?:answer\W+)?(yes|no|unsure)\b(?! (?:idea|way|clue)\b)", re.I)
NUMBER = re.compile(r"\.?(?:[\s*(:=,;]|- |confidence)+(\d*[.,]?\d+) ?(%?)[^\w\n]*$", re.I | re.M)
"""It must end its line, so that the 1 of "No, 1 can is there" is no confidence."""


def judge(style: Style, ask: Ask, confidence: Confidence, png: bytes, phrase: str) -> Judgment:
    """Whatever goes wrong with a call becomes the judgment's `error`; nothing is raised."""
    exchanges: list[Exchange] = []

    def recorded(prompt: str, image: bytes | None) -> Reply:
        reply = None
        try:
            reply = ask(prompt, image)
            return reply.checked()
        finally:
            text, sent = (None, None) if reply is None else (reply.text, reply.parameters)
            exchanges.append(
                Exchange(prompt=prompt, with_crop=image is not None, reply=text, parameters=sent)
            )

    try:
        if style == "anchored":
            reply = recorded(ANCHORED.format(phrase=phrase, form=FORMS[confidence]), png)
        else:
            description = look(recorded, png)
            prompt = MATCH.format(description=description, phrase=phrase, form=FORMS[confidence])
            reply = recorded(prompt, None)
        answer, sureness = read_answer(reply, confidence)
    except Exception as error:  # A back end may fail in any way, and the episode must go on.
        return Judgment(error=describe(error), exchanges=exchanges)
    return Judgment(answer=answer, confidence=sureness, exchanges=exchanges)


def look(ask: Ask, png: bytes) -> str:
    """The blind style's first call. It is never given the phrase."""
    description = " ".join(ask(LOOK, png).answer.split())
    if not description:
        raise ChatError("The model's description is empty.")
    return description


def read_answer(reply: Reply, confidence: Confidence) -> tuple[Answer, float]:
    """Raises ChatError for a reply in another form, which is no abstention."""
    # Token probabilities are those of the text's first word, even if that opens the reasoning.
    text = reply.text if confidence == "tokens" else reply.answer
    found = FIRST_WORD.match(text)
    if found is None:
        raise ChatError(f"The reply doesn't begin with Yes, No or Unsure: {text!r:.80}")
    word = found[1].lower()
    if confidence == "tokens":
        return MEANINGS[word], _probability_of(word, reply)
    return MEANINGS[word], _stated(text, found.end())


def _stated(text: str, start: int) -> float:
    found = NUMBER.match(text, start)
    value = float(found[1].replace(",", ".")) / (100 if found[2] else 1) if found else math.inf
    if value > 1:
        raise ChatError(f"The reply has no confidence from 0 to 1 after its answer: {text!r:.80}")
    return value


def _probability_of(word: str, reply: Reply) -> float:
    """Summed over the first tokens that begin the word, such as "Un" and " unsure"."""
    if reply.first_token_logprobs is None:
        raise ChatError("The reply has no token probabilities: use confidence=stated.")
    probabilities = [
        math.exp(logprob)
        for token, logprob in reply.first_token_logprobs.items()
        if len(token.strip()) > 1 and word.startswith(token.strip().lower())
    ]
    if not probabilities:
        raise ChatError(f"The answer isn't the reply's first token: {reply.text!r:.80}")
    return min(1.0, sum(probabilities))
