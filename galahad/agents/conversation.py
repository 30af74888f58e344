"""An episode's exchange with a model, and its record."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from galahad.agents.base import Fields
from galahad.agents.events import BudgetExhausted, to_jsonl
from galahad.agents.session import AgentSession
from galahad.errors import FatalError, Postponed
from galahad.policies.backoff import CLOCK
from galahad.policies.chat import (
    FULL_CONTEXT,
    ChatClient,
    EndpointDown,
    Message,
    NoAnswer,
    RateLimited,
    Refused,
    Rejected,
    Reply,
    image_part,
    text_part,
)

WITHHELD_CALL = "(A malformed tool call.)"
"""Stands for it in the conversation, since some servers refuse an empty message."""


class Conversation:
    """The messages to and from a model. Only the last `keep_views` with images keep them."""

    def __init__(
        self, client: ChatClient, session: AgentSession, system_prompt: str, keep_views: int = 1
    ) -> None:
        self._client, self._session, self._keep_views = client, session, keep_views
        self._entries: list[dict[str, Any]] = []
        self._images: dict[str, bytes] = {}
        self._replies: list[Reply] = []
        self._seconds_waited = 0.0
        self.add({"role": "system", "content": system_prompt})

    def add(self, message: Message, **notes: Any) -> None:
        self._entries.append({"step": self._session.observation.step, "message": message, **notes})

    def tell(self, text: str, images: Mapping[str, bytes] | None = None) -> None:
        """`images` are PNG files, by their path in the record."""
        self._images |= images or {}
        self.add({"role": "user", "content": text}, images=list(images or ()))

    def ask(self, tools: Sequence[Mapping[str, Any]] = ()) -> Reply:
        """Send the conversation to the model, and return its reply.

        It sends even past the deadline, so check the clock before taking events for the prompt,
        which records them as told.
        """
        lost = CLOCK.lost
        try:
            reply = self._client.complete(self._messages(), tools)
        except (RateLimited, Refused) as error:
            raise Postponed(str(error)) from error
        except EndpointDown as error:
            raise FatalError(str(error)) from error
        except Rejected as error:
            # It fills in the long episodes, mostly failures, so to leave them out would flatter.
            if self._replies and FULL_CONTEXT.search(error.body):
                raise BudgetExhausted("context_budget") from error
            raise
        except NoAnswer as error:
            if not error.reply.is_malformed_call:
                self._record(error.reply)
                raise
            reply = replace(error.reply, text=WITHHELD_CALL)
        finally:
            self._seconds_waited += CLOCK.lost - lost
        self._record(reply)
        self._session.swap_undelivered = False
        self._session.check_clock()  # A reply that comes too late is recorded, and not acted on.
        return reply

    def fields(self) -> Fields:
        return {
            "model_turns": len(self._replies),
            "prompt_tokens": _total([reply.prompt_tokens for reply in self._replies]),
            "completion_tokens": _total([reply.completion_tokens for reply in self._replies]),
            "seconds_waited": round(self._seconds_waited, 3),
        }

    def files(self) -> dict[str, bytes]:
        return self._images | {"transcript.jsonl": to_jsonl(self._entries)}

    def _record(self, reply: Reply) -> None:
        self._replies.append(reply)
        self.add(
            reply.message(),
            finish_reason=reply.finish_reason,
            prompt_tokens=reply.prompt_tokens,
            completion_tokens=reply.completion_tokens,
        )

    def _messages(self) -> list[Message]:
        messages = [entry["message"] for entry in self._entries]
        views = [index for index, entry in enumerate(self._entries) if entry.get("images")]
        for index in views[-self._keep_views :]:
            images = [image_part(self._images[name]) for name in self._entries[index]["images"]]
            content = [text_part(messages[index]["content"]), *images]
            messages[index] = messages[index] | {"content": content}
        return messages


def describe_model(client: ChatClient, system_prompt: str) -> dict[str, Any]:
    return {"model": client.model, "parameters": client.parameters, "system_prompt": system_prompt}


def _total(counts: list[int | None]) -> int | None:
    """None if the server left any call uncounted, since a part would pass for the whole."""
    return None if None in counts else sum(count or 0 for count in counts)
