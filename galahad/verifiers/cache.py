"""A back end behind a cache on disk and a cap on calls."""

import hashlib
from pathlib import Path
from typing import Any

from galahad.policies.chat import CallsSpent, EndpointDown, RateLimited, Reply
from galahad.records.files import read_model, write_model
from galahad.records.hashing import hash_value
from galahad.records.schema import Record
from galahad.verifiers.backends import Backend

MAX_OUTAGES_IN_A_ROW = 3
TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


class SavedReply(Record):
    model: dict[str, Any]
    prompt: str
    image_sha256: str | None
    text: str
    first_token_logprobs: dict[str, float] | None
    prompt_tokens: int | None
    completion_tokens: int | None
    checked: bool = False
    """Whether it was known to be a whole answer. Older caches hold every reply that came."""
    parameters: dict[str, Any] | None = None
    """Those that were sent, if they aren't the ones in `model`."""

    def reply(self) -> Reply:
        """One that wasn't checked and has as many tokens as were allowed counts as cut off."""
        settings = self.model | (self.model.get("parameters") or {})
        limits = [settings.get(name) for name in TOKEN_LIMITS]
        at_limit = any(
            isinstance(limit, int) and 0 < limit <= (self.completion_tokens or 0)
            for limit in limits
        )
        return Reply(
            self.text,
            finish_reason="length" if at_limit and not self.checked else None,
            prompt_tokens=self.prompt_tokens,
            completion_tokens=self.completion_tokens,
            first_token_logprobs=self.first_token_logprobs,
            parameters=self.parameters,
        )


def saved_reply(
    folder: Path, model: dict[str, Any], prompt: str, png: bytes | None
) -> Reply | None:
    """What the cache in `folder` holds for a question, answer or not."""
    path = _path(folder, _request(model, prompt, png))
    return read_model(path, SavedReply).reply() if path.is_file() else None


def _request(model: dict[str, Any], prompt: str, png: bytes | None) -> dict[str, Any]:
    return {
        "model": model,
        "prompt": prompt,
        "image_sha256": png and hashlib.sha256(png).hexdigest(),
    }


def _path(folder: Path, request: dict[str, Any]) -> Path:
    return folder / f"{hash_value(request)[:32]}.json"


class CachedModel:
    """An answer is saved as soon as it comes. A call that gives none is made again."""

    def __init__(self, backend: Backend, max_calls: int) -> None:
        self.backend = backend
        self.calls = 0
        self.gave_up: str | None = None
        """Why no more calls are made."""
        self._max_calls = max_calls
        self._outages = 0

    def ask(self, folder: Path, prompt: str, png: bytes | None) -> Reply:
        model = self.backend.identity()
        saved = saved_reply(folder, model, prompt, png)
        if saved is not None and saved.fault is None:
            return saved
        request = _request(model, prompt, png)
        path = _path(folder, request)
        reply = self._call(prompt, png).checked()
        entry = SavedReply(
            **request,
            text=reply.text,
            first_token_logprobs=reply.first_token_logprobs,
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
            checked=True,
            parameters=reply.parameters,
        )
        write_model(path, entry)
        return reply

    def _call(self, prompt: str, png: bytes | None) -> Reply:
        if self.gave_up is None and self.calls >= self._max_calls:
            self.gave_up = f"The cap of {self._max_calls} calls (--max-calls) was reached."
        if self.gave_up is not None:
            raise CallsSpent(self.gave_up)
        self.calls += 1
        try:
            reply = self.backend.ask(prompt, png)
        except RateLimited as error:
            self.gave_up = str(error)
            raise
        except EndpointDown as error:
            self._outages += 1
            if self._outages == MAX_OUTAGES_IN_A_ROW:
                self.gave_up = f"{self._outages} calls in a row failed: {error}"
            raise
        self._outages = 0
        return reply
