"""A client for any OpenAI-compatible chat endpoint, for verifiers and agents alike."""

import base64
import contextlib
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, Field, ValidationError

from galahad.config.options import Count, Positive
from galahad.errors import GalahadError, InputError, explain

Message = dict[str, Any]
"""One message in the format of the chat completions API."""

MAX_ERROR_LENGTH = 300
BROKEN_OFF = ("error", "abort", "network_error", "insufficient_system_resource")
"""The `finish_reason`s with which servers and gateways report their own fault under HTTP 200."""
FILTERED = ("content_filter", "refusal", "safety", "recitation", "prohibited_content", "sensitive")
CUT_OFF = ("length", "max_tokens", "model_length")
"""In both, the first is OpenAI's word, and the rest are those of compatible servers."""


class ChatError(GalahadError):
    """A call gave no usable reply."""


class EndpointDown(ChatError):
    """The endpoint can't be reached, doesn't answer in time, or refuses the key or the model."""


class CallsSpent(ChatError):
    """The cap on calls was reached, so nothing was sent."""


class NoAnswer(ChatError):
    """A reply came, but says nothing of what the model can do, so it must never be scored."""

    def __init__(self, message: str, reply: "Reply") -> None:
        super().__init__(message)
        self.reply = reply


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them: meant to be JSON, and not checked."""

    def resent_arguments(self) -> str:
        """vLLM refuses a conversation with broken arguments in it, which would turn a model's
        mistake into a service error, and so keep the episode out of the rates."""
        with contextlib.suppress(ValueError, RecursionError):
            if isinstance(json.loads(self.arguments), dict):
                return self.arguments
        return json.dumps({"malformed": self.arguments} if self.arguments.strip() else {})


@dataclass(frozen=True)
class Reply:
    text: str
    tool_calls: tuple[ToolCall, ...] = ()
    finish_reason: str | None = None
    prompt_tokens: int | None = None
    """None, like `completion_tokens`, where the server doesn't count."""
    completion_tokens: int | None = None
    first_token_logprobs: dict[str, float] | None = None
    """The likeliest first tokens, if the call asked for `logprobs` and the server gives them."""
    refusal: str | None = None

    @property
    def fault(self) -> str | None:
        """Why this is no answer; None if it is one, however poor."""
        reason = (self.finish_reason or "").lower()
        if self.refusal:
            return f"The model refused: {self.refusal}"
        if reason in FILTERED:
            return f"The provider's content filter stopped the reply: finish_reason={reason}."
        if reason in CUT_OFF:
            return "The token limit cut the reply off. Raise max_tokens, which reasoning uses too."
        if not self.tool_calls and not _after_reasoning(self.text).strip():
            return "The reply is empty, apart from any reasoning."
        return None

    def checked(self) -> "Reply":
        """Itself. Raises NoAnswer if it has a fault."""
        if fault := self.fault:
            raise NoAnswer(fault, self)
        return self

    def message(self) -> Message:
        """This reply as the next message of the conversation."""
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {"name": call.name, "arguments": call.resent_arguments()},
            }
            for call in self.tool_calls
        ]
        return {"role": "assistant", "content": self.text} | (
            {"tool_calls": calls} if calls else {}
        )


def _after_reasoning(text: str) -> str:
    """Some servers leave reasoning in the text, and some templates open its tag in the prompt."""
    rest = text.rpartition("</think>")[2]
    return "" if rest.lstrip().startswith("<think>") else rest


def text_part(text: str) -> dict[str, Any]:
    return {"type": "text", "text": text}


def image_part(png: bytes) -> dict[str, Any]:
    url = f"data:image/png;base64,{base64.b64encode(png).decode()}"
    return {"type": "image_url", "image_url": {"url": url}}


class ChatClient:
    """Building one sends nothing. `timeout` is in seconds, for each of 1 + `retries` attempts.

    `api_key_env` names the environment variable that holds the key; with None, no key is sent.
    `max_calls` caps `calls`, which counts a call once, whatever its retries and its end.
    `parameters` go into every request, such as `{"temperature": 0, "max_tokens": 64}`.
    """

    def __init__(
        self,
        base_url: str | None,
        model: str | None,
        api_key_env: str | None = None,
        timeout: Positive = 120.0,
        retries: Annotated[int, Field(ge=0, le=10, strict=True)] = 2,
        max_calls: Count | None = None,
        parameters: dict[str, Any] | None = None,
    ) -> None:
        import openai

        if not base_url or not model:
            raise InputError(
                "A chat model needs a base_url, such as http://127.0.0.1:8080/v1, and the name of "
                "a model that is served there. Neither has a default."
            )
        self.base_url, self.model, self.max_calls = _checked_url(base_url), model, max_calls
        self.parameters = {k: v for k, v in (parameters or {}).items() if v is not None}
        self.calls = 0
        self._key = _key_from(api_key_env)
        # Left to itself, the library would send OpenAI's credentials to whatever the endpoint is.
        unsent = ["OpenAI-Organization", "OpenAI-Project"] + (
            [] if self._key else ["Authorization"]
        )
        self._unsent_headers = dict.fromkeys(unsent, openai.omit)
        self._client = openai.OpenAI(
            base_url=self.base_url, api_key=self._key or "-", timeout=timeout, max_retries=retries
        )

    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, Any]] = (),
        timeout: float | None = None,
        **parameters: Any,
    ) -> Reply:
        """One call. Raises ChatError. `timeout` and `parameters` replace the client's own."""
        import openai

        if self.max_calls is not None and self.calls >= self.max_calls:
            raise CallsSpent(f"The cap of {self.max_calls} calls (max_calls) was reached.")
        self.calls += 1
        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self.model,
                messages=messages,  # type: ignore[arg-type]
                extra_body=self.parameters | parameters | ({"tools": tools} if tools else {}),
                extra_headers=self._unsent_headers,
                timeout=self._client.timeout if timeout is None else timeout,
            )
            reply = _Completion.model_validate_json(response.content).reply()
        except openai.APITimeoutError:
            raise EndpointDown(f"{self.base_url} did not answer in time.") from None
        except openai.APIConnectionError as error:
            cause = self._safe(error.__cause__ or error)
            raise EndpointDown(f"{self.base_url} can't be reached: {cause}") from None
        except openai.APIStatusError as error:
            kind = EndpointDown if error.status_code in (401, 403, 404) else ChatError
            body = self._safe(error.response.text)
            raise kind(f"{self.base_url} answered HTTP {error.status_code}: {body}") from None
        except ValidationError as error:
            cause = self._safe(explain(error))
            raise ChatError(f"{self.base_url} sent a malformed reply: {cause}") from None
        if reply.finish_reason in BROKEN_OFF:
            raise ChatError(f"{self.base_url} broke off its reply: {reply.finish_reason}.")
        if fault := reply.fault:
            raise NoAnswer(self._safe(fault), reply)
        return reply

    def close(self) -> None:
        self._client.close()

    def _safe(self, cause: object) -> str:
        """A server may quote the key, and an error ends up in a record."""
        text = str(cause).replace(self._key, "[key]") if self._key else str(cause)
        return " ".join(text.split())[:MAX_ERROR_LENGTH]


def _checked_url(base_url: str) -> str:
    try:
        parts = urlsplit(base_url.strip())
        usable = parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        usable = False
    if not usable or "@" in parts.netloc or parts.query:
        raise InputError(
            "base_url must look like http://127.0.0.1:8080/v1, with no password or query in it. "
            "A key goes into the environment variable that api_key_env names."
        )
    return parts.geturl().rstrip("/").removesuffix("/chat/completions")


def _key_from(variable: str | None) -> str:
    if variable is None:
        return ""
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):  # The HTTP library's error would quote it.
        raise InputError(f"The key in ${variable} has characters that a header can't carry.")
    if key:
        return key
    # What was given may be the key itself, so only what looks like a variable's name is repeated.
    named = f" ({variable})" if variable.isidentifier() and variable.isupper() else ""
    raise InputError(f"The environment variable that api_key_env names{named} is not set.")


class _Function(BaseModel):
    name: str
    arguments: str


class _ToolCall(BaseModel):
    id: str
    function: _Function


class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None
    tool_calls: list[_ToolCall] | None = None


class _Token(BaseModel):
    token: str
    logprob: float | None
    top_logprobs: list["_Token"] | None = None


class _Logprobs(BaseModel):
    content: list[_Token] | None = None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None
    logprobs: _Logprobs | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    """What we read of a reply. The library's own models let any shape through."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    def reply(self) -> Reply:
        choice, usage = self.choices[0], self.usage or _Usage()
        calls = choice.message.tool_calls or []
        tokens = choice.logprobs.content if choice.logprobs else None
        likeliest = (tokens[0].top_logprobs or []) if tokens else []
        return Reply(
            choice.message.content or "",
            tuple(ToolCall(each.id, each.function.name, each.function.arguments) for each in calls),
            choice.finish_reason,
            usage.prompt_tokens,
            usage.completion_tokens,
            {each.token: each.logprob for each in likeliest if each.logprob is not None} or None,
            choice.message.refusal,
        )
