"""Take a machine's paths, host names and secrets out of records."""

import contextlib
import getpass
import json
import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from galahad.config.credentials import REFERENCE, SECRET_KEY, is_secret
from galahad.records.bundle import PLACEHOLDER, REMOVED

HOST_KEY = re.compile(r"(^|[._])(host|hostname|address|entity)$")
LOCAL = ("auto", "local", "localhost", "127.0.0.1")
"""Addresses that tell nothing of a machine."""
NO_WANDB_NAMES: dict[str, Any] = {
    "project": "galahad",
    "entity": None,
    "group": None,
    "name": None,
    "tags": [],
}
UNTOUCHED_KEYS = ("_target_", "versions")
"""A class's name or a version can look like a host's name or address, and never is one."""
SECRET_VARIABLE = re.compile(r"KEY|TOKEN|SECRET|PASSWORD|CREDENTIAL", re.I)
SHORTEST_SECRET = 8  # A shorter value of such a variable is a setting, such as "false".

_REST = r"""(?:[^\s'"`<>()\[\]{},;]*[^\s'"`<>()\[\]{},;.:])?"""
"""Up to the end of a path or URL, less the punctuation of the sentence around it."""
PATTERNS = (
    ("secret", r"\b(?:sk-|hf_|ghp_)[\w-]{16,}|(?<=Bearer )[\w.~+/=-]{8,}"),
    ("url", rf"\b[a-z][a-z0-9+]{{1,15}}://(?:\[[\da-f:]+\])?{_REST}"),
    ("path", rf"(?<![\w/.<)\]}}])(?:(?:~\w*|\.\.)/|/[\w.@+-]+/|[A-Z]:\\\w){_REST}"),
    ("host", r"(?<![\w./-])[\w.-]+@[a-zA-Z][\w-]*(?:\.[\w-]+)*"),
    ("host", r"(?<![\w.])(?!127\.0\.0\.1\b)(?:\d{1,3}\.){3}\d{1,3}(?!\.?\w)"),
    ("host", r"(?<![\w.-])(?:[\w-]+\.)+[a-z]{3,}(?=:\d{2,5}\b)"),
)


class Scrubber:
    """Each private thing gets a numbered name, so that two checkpoints stay two arms."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}
        self._rules: list[tuple[str, re.Pattern[str]]] = []
        self._names: dict[str, str] = {}
        self.new_hashes: dict[str, str] = {}
        """What the hash of each scrubbed record has become, for the records that refer to it."""
        self.unset_variables: set[str] = set()
        """Those that held a run's secrets. Without their values, those can't be searched for."""
        host = socket.gethostname()
        self._know("host", host, host.partition(".")[0])
        self._know("path", str(Path.home()), str(Path.cwd()))
        with contextlib.suppress(KeyError, OSError):  # A container's user may have no name.
            self._know("user", getpass.getuser())
        for name, value in os.environ.items():
            if SECRET_VARIABLE.search(name) and len(value) >= SHORTEST_SECRET:
                self._know("secret", value)

    @property
    def removed(self) -> int:
        return len(self._names)

    def learn(self, settings: Any) -> None:
        """Note what only its key shows to be private, so that it is found in messages too."""
        for key, value in _leaves(settings):
            if reference := REFERENCE.fullmatch(value):
                self._know("secret", os.environ.get(reference[1], ""))
                if reference[1] not in os.environ:
                    self.unset_variables.add(reference[1])
            elif is_secret(key, value):
                self._know("secret", value)
            elif HOST_KEY.search(key) and value not in LOCAL:
                self._know("host", value)
            elif value.startswith(("/", "~/")):
                self._know("path", value)  # It may have spaces, where a pattern would stop.

    def text(self, text: str) -> str:
        if text in self.new_hashes:
            return self.new_hashes[text]
        for kind, pattern in self._compiled():
            text = pattern.sub(lambda match: self._name(kind, match[0]), text)  # noqa: B023
        return text

    def value(self, value: Any, key: str = "") -> Any:
        """Scrub a JSON value."""
        if key in UNTOUCHED_KEYS:
            return value
        if key == "wandb" and isinstance(value, dict):
            return value | {name: NO_WANDB_NAMES[name] for name in value.keys() & NO_WANDB_NAMES}
        if key == "reviewer" and isinstance(value, str):
            return self._name("name", value)
        if isinstance(value, dict):
            return {self._key(name): self.value(each, name) for name, each in value.items()}
        if isinstance(value, list):
            return [self.value(each, key) for each in value]
        if not isinstance(value, str) or REFERENCE.fullmatch(value):
            return value
        return self._name("secret", value) if value and SECRET_KEY.search(key) else self.text(value)

    def whole(self, value: Any, key: str) -> Any:
        """A setting as it is or, if any part of it is private, one name for all of it."""
        clean = self.value(value, key)
        is_whole = clean == value or PLACEHOLDER.fullmatch(clean)
        return clean if is_whole else self._name("text", value)

    def file(self, name: str, content: bytes) -> bytes | None:
        """The same bytes if there is nothing to remove; None for a file that can't be searched."""
        if name.endswith((".npy", ".npz", ".png", ".jpg")):
            return content
        try:
            text = content.decode("utf-8-sig")
        except UnicodeDecodeError:
            return None
        if name.endswith(".jsonl"):
            clean = "\n".join(self._json(line, indent=None) for line in text.split("\n"))
        else:
            clean = self._json(text, indent=2) if name.endswith(".json") else self.text(text)
        return content if clean == text else clean.encode()

    def _json(self, text: str, indent: int | None) -> str:
        """Parsed first, since an escape would hide the start of a path from the patterns."""
        try:
            value = json.loads(text)
        except ValueError:
            return self.text(text)
        clean = self.value(value)
        return text if clean == value else json.dumps(clean, indent=indent)

    def _key(self, name: str) -> str:
        """A field's own name stays, even if this machine happens to share it."""
        return name if name.isidentifier() else self.text(name)

    def _name(self, kind: str, private: str) -> str:
        return self._names.setdefault(private, f"{REMOVED}_{kind}_{len(self._names) + 1}")

    def _know(self, kind: str, *values: str) -> None:
        self._known |= {value: kind for value in values if value.strip("/")}
        self._rules = []

    def _compiled(self) -> list[tuple[str, re.Pattern[str]]]:
        """Secrets first and hosts last, so that no rule cuts up what a later one would match."""
        if not self._rules:
            forms = {
                "secret": r"(?<![^\W_]){}(?![^\W_])",
                "path": r"(?<![\w/.-]){}(?![\w-])" + _REST,
                # Only in a relative path or a hub's name: alone, it may be any word.
                "user": r"(?<![\w/.-])(?=[\w.-]*/)(?:[\w.-]+/)*{}(?![\w-])" + _REST,
                "host": r"(?<![\w.-]){}(?:\.[\w-]+)*(?![\w-])",
            }
            longest_first = sorted(self._known.items(), key=lambda each: -len(each[0]))
            rules = [
                (kind, forms[kind].replace("{}", re.escape(v), 1)) for v, kind in longest_first
            ]
            order = ("secret", "url", "path", "user", "host")
            rules = sorted([*rules, *PATTERNS], key=lambda rule: order.index(rule[0]))
            self._rules = [(kind, re.compile(pattern)) for kind, pattern in rules]
        return self._rules


def _leaves(value: Any, key: str = "") -> Iterator[tuple[str, str]]:
    """Each text in a JSON value with its key. An override counts as a key and a value too."""
    if isinstance(value, dict):
        for name, each in value.items():
            yield from _leaves(each, name)
    elif isinstance(value, list):
        for each in value:
            yield from _leaves(each, key)
    elif isinstance(value, str):
        name, _, given = value.partition("=")
        yield (name, given.strip("'\"")) if key in ("overrides", "swept") else (key, value)
