"""The errors whose message is meant for a user, and is shown without a traceback."""

import difflib
from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pydantic import ValidationError

MAX_CHOICES_LISTED = 12
INTERRUPTED = 130  # The exit code that shells give to Ctrl-C.


class GalahadError(Exception):
    """The root of galahad's errors. Raised in an episode, it makes that episode an `error` row."""

    exit_code = 1


class FatalError(GalahadError):
    """No later episode could do better, such as when a server is down, so the run stops."""


class Postponed(FatalError):
    """The episode is not at fault, so the run stops and it gets no row. A resume plays it."""


class InputError(FatalError):
    """A config, argument or file can't be used."""

    exit_code = 2


def unknown(kind: str, value: str, choices: Iterable[str]) -> InputError:
    """The error for a mistyped name, with the nearest valid ones."""
    valid = sorted(choices)
    message = f"Unknown {kind}: {value!r}."
    if nearest := difflib.get_close_matches(value, valid, n=3, cutoff=0.5):
        message += f" Did you mean {' or '.join(nearest)}?"
    if valid and (len(valid) <= MAX_CHOICES_LISTED or not nearest):
        more = ", ..." if len(valid) > MAX_CHOICES_LISTED else "."
        message += f" Valid: {', '.join(valid[:MAX_CHOICES_LISTED])}{more}"
    return InputError(message)


def missing_extra(feature: str, extra: str) -> InputError:
    """The error for a feature whose optional packages aren't installed, with the command."""
    return InputError(
        f"{feature} needs the '{extra}' extra. In a clone of galahad, run: "
        f'pip install ".[{extra}]"'
    )


def explain(error: "ValidationError", prefix: str = "") -> str:
    """What failed validation, as dotted keys below `prefix`, each with its value and the rule."""
    problems: dict[str, str] = {}
    for problem in error.errors():
        key = ".".join(str(part) for part in (prefix, *problem["loc"]) if part != "")
        rule = problem["msg"].removeprefix("Value error, ")
        if problem["type"].startswith("missing"):
            problems[key] = f"{key} is missing"
        elif problem["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
            problems[key] = f"{key} is not a known key"
        elif problem["loc"] and not isinstance(problem["input"], dict):
            problems[key] = f"{key}={problem['input']!r:.80}: {rule}"
        else:
            problems[key] = f"{key}: {rule}" if key else rule
    return "; ".join(problems.values())


def check_count(name: str, value: object, most: int | None = None) -> None:
    """Refuse the argument `name` unless it is a whole number from 1 to `most`."""
    if type(value) is not int or value < 1 or (most is not None and value > most):
        limit = "" if most is None else f" to {most}"
        raise InputError(f"{name}={value!r}: give a whole number from 1{limit}.")


def describe(error: BaseException) -> str:
    """One line for a record: our own message as it is, and any other with its type."""
    is_ours = isinstance(error, GalahadError)
    return printable(str(error) if is_ours else f"{type(error).__name__}: {error}")


def printable(text: str) -> str:
    """`text` with any lone surrogate escaped, so that it can be saved and printed."""
    return text.encode(errors="backslashreplace").decode()


def sweep_advice(suites: Iterable[str]) -> str:
    """The way out, for what can't take several suites in one run."""
    return (
        f"To give each suite a run of its own, sweep them: galahad -m task.suite={','.join(suites)}"
        " with your other overrides."
    )
