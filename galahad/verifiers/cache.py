"""A back end behind a cache on disk and a cap on calls."""

import hashlib
from pathlib import Path
from typing import Any

from galahad.policies.chat import CallsSpent, EndpointDown, Reply
from galahad.records.files import read_model, write_model
from galahad.records.hashing import hash_value
from galahad.records.schema import Record
from galahad.verifiers.backends import Backend

MAX_OUTAGES_IN_A_ROW = 3


class SavedReply(Record):
    model: dict[str, Any]
    prompt: str
    image_sha256: str | None
    text: str
    first_token_logprobs: dict[str, float] | None
    prompt_tokens: int | None
    completion_tokens: int | None


class CachedModel:
    """A reply is saved as soon as it comes. A call that fails is not, and so is made again."""

    def __init__(self, backend: Backend, max_calls: int) -> None:
        self.backend = backend
        self.calls = 0
        self.gave_up: str | None = None
        """Why no more calls are made."""
        self._max_calls = max_calls
        self._outages = 0

    def ask(self, folder: Path, prompt: str, png: bytes | None) -> Reply:
        request: dict[str, Any] = {
            "model": self.backend.identity(),
            "prompt": prompt,
            "image_sha256": png and hashlib.sha256(png).hexdigest(),
        }
        path = folder / f"{hash_value(request)[:32]}.json"
        kept = [name for name in SavedReply.model_fields if name not in request]
        if path.is_file():
            return Reply(**read_model(path, SavedReply).model_dump(include=set(kept)))
        reply = self._call(prompt, png)
        write_model(path, SavedReply(**request, **{name: getattr(reply, name) for name in kept}))
        return reply

    def _call(self, prompt: str, png: bytes | None) -> Reply:
        if self.gave_up is None and self.calls >= self._max_calls:
            self.gave_up = f"The cap of {self._max_calls} calls (--max-calls) was reached."
        if self.gave_up is not None:
            raise CallsSpent(self.gave_up)
        self.calls += 1
        try:
            reply = self.backend.ask(prompt, png)
        except EndpointDown as error:
            self._outages += 1
            if self._outages == MAX_OUTAGES_IN_A_ROW:
                self.gave_up = f"{self._outages} calls in a row failed: {error}"
            raise
        self._outages = 0
        return reply
