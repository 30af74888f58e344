"""Two ways in which tokens fail: a sentence that is cut, and an answer that holds no action."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from transformers import PreTrainedTokenizerBase

from galahad.errors import GalahadError

NO_ACTION = ("Token sequence does not start with", "Model generated no decodable")
"""How the errors of π0-FAST and of MolmoAct2 begin. lerobot has no type for them."""


def is_undecodable(error: Exception) -> bool:
    return str(error).startswith(NO_ACTION)


def check_length(sentence: str, tokens: int, limit: int) -> None:
    if tokens > limit:
        raise GalahadError(
            f"The policy can't hear {sentence!r} whole: its prompt has {tokens} tokens, and its "
            f"tokenizer stops at {limit}. Shorten the sentence."
        )


@contextmanager
def uncut(sentence: str) -> Iterator[None]:
    """Meanwhile, a tokenizer that would cut its text raises instead.

    The class is patched, since many policies tokenize deep in their model, each with its own limit.
    """
    original: Any = PreTrainedTokenizerBase.__call__

    def checked(tokenizer: Any, text: Any = None, *more: Any, **options: Any) -> Any:
        if text and options.get("truncation") not in (None, False, "do_not_truncate"):
            limit = options.get("max_length") or tokenizer.model_max_length
            special = options.get("add_special_tokens", True)
            for each in [text] if isinstance(text, str) else text:
                whole = original(tokenizer, each, add_special_tokens=special, verbose=False)
                check_length(sentence, len(whole["input_ids"]), limit)
        return original(tokenizer, text, *more, **options)

    PreTrainedTokenizerBase.__call__ = checked
    try:
        yield
    finally:
        PreTrainedTokenizerBase.__call__ = original


@contextmanager
def any_answer(config: Any) -> Iterator[None]:
    """For the trials before a run, on whose made-up images π0-FAST may well give no action."""
    strict = getattr(config, "validate_action_token_prefix", False)
    if strict:
        config.validate_action_token_prefix = False
    try:
        yield
    finally:
        if strict:
            config.validate_action_token_prefix = True
