"""A client for any OpenAI-compatible chat endpoint, for verifiers and agents alike."""

import base64
import contextlib
import json
import os
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from galahad.config.options import Count, Positive
from galahad.errors import GalahadError, InputError, explain
from galahad.policies.backoff import CLOCK, Backoff

Message = dict[str, Any]
"""One message in the format of the chat completions API."""

MAX_ERROR_LENGTH = 300
BROKEN_OFF = ("error", "abort", "network_error", "insufficient_system_resource")
"""The `finish_reason`s with which servers and gateways report their own fault under HTTP 200."""
FILTERED = ("content_filter", "refusal", "safety", "recitation", "prohibited_content", "sensitive")
CUT_OFF = ("length", "max_tokens", "model_length")
"""In both, the first is OpenAI's word, and the rest are those of compatible servers."""
SENT_BACK = ("extra_content", "reasoning_content", "reasoning_details", "thinking_blocks")
"""The fields of a reply, or of its tool calls, that a provider wants to see again: Gemini's thought
signatures, and the reasoning of DeepSeek, of OpenRouter, and of Claude through LiteLLM."""
NO_CREDIT = ("insufficient_quota", "credit balance is too low")
"""OpenAI's and Anthropic's words. "Quota" alone won't do: Gemini says it of a minute's limit."""
BAD_KEY = re.compile(r"API_KEY_INVALID|valid API key|API key expired", re.I)
"""Gemini's words, which come with HTTP 400."""
FULL_CONTEXT = re.compile(
    r"context_length_exceeded|maximum context length|exceeds the context window"
    r"|prompt is too long|input token count.*exceeds the maximum",
    re.I,
)
MALFORMED_CALL = "malformed_function_call"
"""In Gemini's `finish_reason`, where it withholds a tool call that the model got wrong."""
RATE_LIMIT_WAIT = 300.0

Wait = Annotated[float, Field(ge=0, le=86400, strict=True)]


class ChatError(GalahadError):
    """A call gave no usable reply."""


class EndpointDown(ChatError):
    """The endpoint can't be reached, doesn't answer in time, or won't serve this client."""


class Refused(EndpointDown):
    """The endpoint refuses the key or the model, as it will for every call."""


class RateLimited(EndpointDown):
    """A rate limit outlasted the wait for it, or the account's quota is spent."""


class Rejected(ChatError):
    """The endpoint finds fault with the request, such as with one of its parameters."""

    def __init__(self, message: str, body: str = "") -> None:
        super().__init__(message)
        self.body = body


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
    extras: dict[str, Any] = field(default_factory=dict, hash=False)
    """The provider's own fields that go back with it."""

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
    extras: dict[str, Any] = field(default_factory=dict, hash=False)
    """The provider's own fields that go back with it."""
    parameters: dict[str, Any] | None = field(default=None, hash=False)
    """Those of the call, if a verifier's back end had to change its defaults for the model."""

    @property
    def answer(self) -> str:
        """The text after any reasoning.

        Some servers leave reasoning in the text, and some templates open its tag in the prompt.
        """
        rest = self.text.rpartition("</think>")[2]
        return "" if rest.lstrip().startswith("<think>") else rest

    @property
    def is_cut_off(self) -> bool:
        return (self.finish_reason or "").lower() in CUT_OFF

    @property
    def is_malformed_call(self) -> bool:
        return MALFORMED_CALL in (self.finish_reason or "").lower()

    @property
    def fault(self) -> str | None:
        """Why this is no answer; None if it is one, however poor."""
        reason = (self.finish_reason or "").lower()
        if self.refusal:
            return f"The model refused: {self.refusal}"
        if reason in FILTERED:
            return f"The provider's content filter stopped the reply: finish_reason={reason}."
        if self.is_cut_off:
            return "The token limit cut the reply off. Raise max_tokens, which reasoning uses too."
        if not self.tool_calls and not self.answer.strip():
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
                **call.extras,
            }
            for call in self.tool_calls
        ]
        return {"role": "assistant", "content": self.text, **self.extras} | (
            {"tool_calls": calls} if calls else {}
        )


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
    A call that meets a rate limit waits up to `rate_limit_wait` seconds, and uses no retry.
    `send_back` names the provider's own fields that `Reply.message` keeps.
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
        rate_limit_wait: Wait = RATE_LIMIT_WAIT,
        send_back: tuple[str, ...] = SENT_BACK,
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
        self._retries, self._rate_limit_wait, self._send_back = retries, rate_limit_wait, send_back
        self._key = _key_from(api_key_env)
        # Left to itself, the library would send OpenAI's credentials to whatever the endpoint is.
        unsent = ["OpenAI-Organization", "OpenAI-Project"] + (
            [] if self._key else ["Authorization"]
        )
        self._unsent_headers = dict.fromkeys(unsent, openai.omit)
        self._client = openai.OpenAI(
            base_url=self.base_url, api_key=self._key or "-", timeout=timeout, max_retries=0
        )

    def complete(
        self,
        messages: Sequence[Message],
        tools: Sequence[Mapping[str, Any]] = (),
        timeout: float | None = None,
        **parameters: Any,
    ) -> Reply:
        """One call. Raises ChatError.

        `timeout` and `parameters` replace the client's own. A parameter of None isn't sent.
        """
        if self.max_calls is not None and self.calls >= self.max_calls:
            raise CallsSpent(f"The cap of {self.max_calls} calls (max_calls) was reached.")
        self.calls += 1
        sent = {k: v for k, v in (self.parameters | parameters).items() if v is not None}
        content = self._post(messages, sent | ({"tools": tools} if tools else {}), timeout)
        try:
            reply = _Completion.model_validate_json(content).reply(self._send_back)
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

    def _post(
        self, messages: Sequence[Message], body: dict[str, Any], timeout: float | None
    ) -> bytes:
        """The library could retry too, but would count a rate limit as one more fault."""
        import openai

        backoff = Backoff(self._retries, self._rate_limit_wait)
        while True:
            started = time.monotonic()
            try:
                return self._client.chat.completions.with_raw_response.create(
                    model=self.model,
                    messages=messages,  # type: ignore[arg-type]
                    extra_body=body,
                    extra_headers=self._unsent_headers,
                    timeout=self._client.timeout if timeout is None else timeout,
                ).content
            except openai.APITimeoutError:
                error: ChatError = EndpointDown(f"{self.base_url} did not answer in time.")
                pause = backoff.after_fault({})
            except openai.APIConnectionError as failure:
                cause = self._safe(failure.__cause__ or failure)
                error = EndpointDown(f"{self.base_url} can't be reached: {cause}")
                pause = backoff.after_fault({})
            except openai.APIStatusError as failure:
                error, pause = self._refusal(failure.response, backoff, time.monotonic() - started)
            if pause is None:
                raise error
            time.sleep(pause)
            CLOCK.lost += time.monotonic() - started

    def _refusal(
        self, response: Any, backoff: Backoff, took: float
    ) -> tuple[ChatError, float | None]:
        """The error of an HTTP response, and the seconds after which to try again, if at all."""
        status, body = response.status_code, self._safe(response.text)
        said = f"{self.base_url} answered HTTP {status}: {body}"
        if status == 402 or any(words in response.text for words in NO_CREDIT):
            return RateLimited(f"The account's quota is spent. {said}"), None
        if status == 429:
            wait = f"rate_limit_wait={self._rate_limit_wait:g} s"
            error = RateLimited(f"The rate limit lasts longer than {wait}. {said}")
            return error, backoff.after_rate_limit(response.headers, took)
        if status in (401, 403, 404) or (status == 400 and BAD_KEY.search(response.text)):
            return Refused(said), None
        if status in (408, 409) or status >= 500:
            return ChatError(said), backoff.after_fault(response.headers)
        return Rejected(said, body), None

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


class _WithExtras(BaseModel):
    model_config = ConfigDict(extra="allow")

    def extras(self, names: Sequence[str]) -> dict[str, Any]:
        given = self.model_extra or {}
        return {name: given[name] for name in names if given.get(name) is not None}


class _ToolCall(_WithExtras):
    id: str
    function: _Function

    def call(self, send_back: Sequence[str]) -> ToolCall:
        return ToolCall(
            self.id, self.function.name, self.function.arguments, self.extras(send_back)
        )


class _Message(_WithExtras):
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
    native_finish_reason: str | None = None
    """OpenRouter's, whose own word for a malformed call is "error"."""
    logprobs: _Logprobs | None = None

    def likeliest_first_tokens(self) -> list[_Token]:
        """None where the tokens begin with the reasoning, as vLLM's do, and not with the text."""
        tokens = self.logprobs.content if self.logprobs else None
        if not tokens:
            return []
        first, text = tokens[0].token.strip(), (self.message.content or "").lstrip()
        reasoned = any(self.message.extras(("reasoning", "reasoning_content")).values())
        if reasoned and not (first and text.startswith(first)):
            return []
        return tokens[0].top_logprobs or []


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Completion(BaseModel):
    """What we read of a reply. The library's own models let any shape through."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None

    def reply(self, send_back: Sequence[str]) -> Reply:
        choice, usage = self.choices[0], self.usage or _Usage()
        calls = choice.message.tool_calls or []
        likeliest = choice.likeliest_first_tokens()
        is_malformed = (choice.native_finish_reason or "").lower() == MALFORMED_CALL
        return Reply(
            choice.message.content or "",
            tuple(each.call(send_back) for each in calls),
            MALFORMED_CALL if is_malformed else choice.finish_reason,
            usage.prompt_tokens,
            usage.completion_tokens,
            {each.token: each.logprob for each in likeliest if each.logprob is not None} or None,
            choice.message.refusal,
            choice.message.extras(send_back),
        )
