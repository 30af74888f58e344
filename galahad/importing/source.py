"""What a file of someone else's episodes says, whatever its format."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from galahad.errors import InputError

MAX_EPISODES = 100_000


@dataclass(frozen=True)
class Reported:
    """One episode, as its authors give it."""

    place: str
    """Where it is in the file, for messages."""
    suite: str
    task: str
    """The task's full name."""
    trial: int
    success: bool
    policy: str | None = None
    repeat: int = 0
    env_seed: int | None = None
    actions: Path | None = None
    tags: dict[str, str] = field(default_factory=dict)

    @property
    def scene(self) -> tuple[str, str, int]:
        return self.suite, self.task, self.trial


@dataclass(frozen=True)
class Source:
    format: str
    episodes: list[Reported]
    name: str
    """For the policy of episodes that name none."""
    conditions: tuple[str, ...] = ()
    """The tags whose values are conditions, and so are never pooled."""
    caveats: tuple[str, ...] = ()
    """What must be shown beside the results."""
    notes: tuple[str, ...] = ()
    """How the file was read, for the terminal and the run's log."""


@contextmanager
def at(place: str) -> Iterator[None]:
    """Begin a refusal with the place in the file that caused it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from error
