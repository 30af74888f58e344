"""Keep credentials out of records: a config holds only the name of an environment variable."""

import os
import re
from collections.abc import Mapping
from typing import Any

from galahad.errors import InputError

SECRET_KEY = re.compile(
    r"(^|[._-])((api|access|secret|private)[_-]?key|secret|password|authorization)$"
    # Not every key that ends so: a tokenizer's eos_token is no secret.
    r"|(^|\.|(access|api|auth|bearer|hf|hub|session)[_-])token$|(?-i:_TOKEN)$",
    re.I,
)
URL_WITH_PASSWORD = re.compile(r"://[^/\s]*:[^/\s]*@")
REFERENCE = re.compile(r"\$\{oc\.env:(\w+)\}")


_revealed: set[str] = set()


def is_secret(key: str, value: Any) -> bool:
    return isinstance(value, str) and bool(
        (value and SECRET_KEY.search(key)) or URL_WITH_PASSWORD.search(value)
    )


def conceal(values: dict[Any, Any], written: Any, prefix: str = "") -> dict[str, Any]:
    """Resolved `values`, with each secret replaced by a reference that `reveal` resolves.

    `written` is the same config before interpolation. A secret that didn't come from the
    environment is put there, for this process and its workers.
    """
    concealed = dict(values)
    for name, value in values.items():
        key = f"{prefix}{name}"
        source = written.get(name) if isinstance(written, dict) else None
        if isinstance(value, dict):
            concealed[name] = conceal(value, source, f"{key}.")
        elif isinstance(value, list):
            sources = dict(enumerate(source)) if isinstance(source, list) else None
            items = conceal(dict(enumerate(value)), sources, f"{key}.")
            concealed[name] = list(items.values())
        elif is_secret(key, value):
            concealed[name] = source if REFERENCE.fullmatch(str(source)) else _export(key, value)
    return concealed


def reveal(values: Mapping[Any, Any], prefix: str) -> dict[str, Any]:
    """`values` with each reference that `conceal` made replaced by its secret.

    `prefix` is their place in the config, for the message if a variable is not set.
    """
    revealed = dict(values)
    for name, value in values.items():
        if isinstance(value, dict):
            revealed[name] = reveal(value, f"{prefix}.{name}")
        elif isinstance(value, list):
            revealed[name] = list(reveal(dict(enumerate(value)), f"{prefix}.{name}").values())
        elif isinstance(value, str) and (reference := REFERENCE.fullmatch(value)):
            if reference[1] not in os.environ:
                raise InputError(
                    f"{prefix}.{name} is a secret, which no record holds. "
                    f"Set it in the environment variable {reference[1]}."
                )
            revealed[name] = os.environ[reference[1]]
            _revealed.add(revealed[name])
    return revealed


def redact(message: str) -> str:
    """An error's message, less any secret that this process has handed to an option."""
    for secret in filter(None, _revealed):
        message = message.replace(secret, "...")
    return message


def _export(key: str, secret: str) -> str:
    variable = "GALAHAD_" + re.sub(r"\W", "_", key).upper()
    while os.environ.setdefault(variable, secret) != secret:  # Jobs of a sweep may differ in it.
        variable += "_"
    return f"${{oc.env:{variable}}}"
