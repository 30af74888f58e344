"""The `verifier/backend` config group: the model that is asked."""

import io
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Annotated, Any, Literal, Protocol, runtime_checkable

import numpy as np
from PIL import Image
from pydantic import Field

from galahad.config.options import Positive, PositiveCount
from galahad.errors import InputError, describe, missing_extra
from galahad.policies.chat import (
    RATE_LIMIT_WAIT,
    ChatClient,
    ChatError,
    NoAnswer,
    Rejected,
    Reply,
    Wait,
    image_part,
    text_part,
)
from galahad.verifiers.prompts import Confidence

TOP_TOKENS = 20  # The most that OpenAI's API gives.
DEFAULT_MAX_TOKENS = 64
DEFAULT_TEMPERATURE = 0
"""Both as in conf/verifier/backend/endpoint.yaml."""


@runtime_checkable
class Backend(Protocol):
    """Building one must be cheap and send nothing, since `galahad verify --dry` does it."""

    confidence: Confidence

    def identity(self) -> dict[str, Any]:
        """JSON with `model` and all else that decides a reply, and no secret. It keys the cache."""

    def open(self) -> None:
        """Load or connect, once, before the first call. Raises InputError on bad settings."""

    def ask(self, prompt: str, png: bytes | None) -> Reply:
        """One call, with no memory of earlier ones. Give a `finish_reason` if it was cut off."""


@dataclass
class Endpoint:
    """Any OpenAI-compatible endpoint.

    The default `parameters` suit a model that answers at once, and stored caches are keyed on
    them. So they stay, and change only where a reasoning model shows that they must.
    """

    base_url: str | None
    model: str | None
    api_key_env: str | None = None
    confidence: Confidence = "stated"
    timeout: Positive = 60.0
    retries: Annotated[int, Field(ge=0, le=10, strict=True)] = 2
    parameters: dict[str, Any] = field(default_factory=dict)
    rate_limit_wait: Wait = RATE_LIMIT_WAIT
    reasoning_tokens: PositiveCount = 8192
    """The allowance that replaces the default one, for a model that needs more."""

    def identity(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "base_url": self.base_url,
            "confidence": self.confidence,
            "parameters": self.parameters,
        }

    def open(self) -> None:
        if not self.base_url or not self.model:
            raise InputError(
                "The verifier needs a model. Give verifier.backend.base_url=URL and "
                "verifier.backend.model=NAME for an OpenAI-compatible endpoint, or "
                "verifier/backend=local for a transformers model."
            )
        tokens = {"logprobs": True, "top_logprobs": TOP_TOKENS}
        parameters = (tokens if self.confidence == "tokens" else {}) | self.parameters
        self._client = ChatClient(
            self.base_url,
            self.model,
            self.api_key_env,
            self.timeout,
            self.retries,
            None,
            parameters,
            self.rate_limit_wait,
        )
        self._changes: dict[str, Any] = {}

    def ask(self, prompt: str, png: bytes | None) -> Reply:
        content = prompt if png is None else [image_part(png), text_part(prompt)]
        changes = self._changes
        while True:
            try:
                reply = self._client.complete([{"role": "user", "content": content}], **changes)
            except (NoAnswer, Rejected) as error:
                remedy = self._remedy(error, self.parameters | changes)
                if remedy.items() <= (self.parameters | changes).items():  # Nothing new to try.
                    raise
                changes = changes | remedy
            else:
                self._changes = changes  # Only once they have worked.
                sent = {k: v for k, v in (self.parameters | changes).items() if v is not None}
                return replace(reply, parameters=sent if changes else None)

    def _remedy(self, error: ChatError, sent: dict[str, Any]) -> dict[str, Any]:
        """Other values for the defaults that caused `error`. A user's own are never changed."""
        has_default_limit = sent.get("max_tokens") == DEFAULT_MAX_TOKENS
        if isinstance(error, NoAnswer) and error.reply.is_cut_off and has_default_limit:
            return {"max_tokens": self.reasoning_tokens}
        named = error.body if isinstance(error, Rejected) else ""
        if "max_tokens" in named and has_default_limit:
            limit = sent.get("max_completion_tokens") or self.reasoning_tokens
            return {"max_tokens": None, "max_completion_tokens": limit}
        if "temperature" in named and sent.get("temperature") == DEFAULT_TEMPERATURE:
            return {"temperature": None}
        return {}


@dataclass
class LocalModel:
    """A transformers image-text-to-text model in this process, decoded greedily."""

    model: str
    revision: str = "main"
    device: str = "cpu"
    dtype: Literal["bfloat16", "float16", "float32"] = "bfloat16"
    confidence: Confidence = "tokens"
    max_tokens: PositiveCount = 24
    processor: dict[str, Any] = field(default_factory=dict)

    def identity(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "revision": self.revision,
            "dtype": self.dtype,
            "confidence": self.confidence,
            "max_tokens": self.max_tokens,
            "processor": self.processor,
        }

    def open(self) -> None:
        if not all(map(find_spec, ("torch", "torchvision", "transformers"))):
            raise missing_extra("verifier/backend=local", "vlm")
        from transformers import AutoModelForImageTextToText, AutoProcessor

        try:
            self._processor = AutoProcessor.from_pretrained(
                self.model, revision=self.revision, **self.processor
            )
            model, loading = AutoModelForImageTextToText.from_pretrained(
                self.model, revision=self.revision, dtype=self.dtype, output_loading_info=True
            )
            self._model = model.to(self.device)
        except Exception as error:  # The hub, the files and the device each fail in their own way.
            raise InputError(f"{self.model} can't be loaded: {describe(error)}") from error
        if missing := sorted(loading["missing_keys"]):
            raise InputError(f"{self.model} lacks {len(missing)} tensors, such as {missing[0]}.")

    def ask(self, prompt: str, png: bytes | None) -> Reply:
        images = [] if png is None else [{"type": "image", "image": Image.open(io.BytesIO(png))}]
        inputs = self._processor.apply_chat_template(
            [{"role": "user", "content": [*images, text_part(prompt)]}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
        ).to(self._model.device, dtype=self._model.dtype)
        output = self._model.generate(
            **inputs,
            max_new_tokens=self.max_tokens,
            do_sample=False,
            output_logits=True,
            return_dict_in_generate=True,
        )
        prompt_tokens = inputs["input_ids"].shape[1]
        written = output.sequences[0, prompt_tokens:]
        logprobs, tokens = output.logits[0][0].float().log_softmax(-1).topk(TOP_TOKENS)
        words = self._processor.batch_decode(tokens[:, None])
        ended = np.isin(int(written[-1]), self._model.generation_config.eos_token_id)
        return Reply(
            self._processor.decode(written, skip_special_tokens=True),
            finish_reason="stop" if ended or len(written) < self.max_tokens else "length",
            prompt_tokens=prompt_tokens,
            completion_tokens=len(written),
            first_token_logprobs=summed_by_word(words, logprobs.tolist()),
        )


def summed_by_word(words: list[str], logprobs: list[float]) -> dict[str, float]:
    """Some tokenizers decode "Yes" and " Yes" alike, and the rarer must not replace the other."""
    summed: dict[str, float] = {}
    for word, logprob in zip(words, logprobs, strict=True):
        summed[word] = float(np.logaddexp(summed.get(word, -np.inf), logprob))
    return summed
