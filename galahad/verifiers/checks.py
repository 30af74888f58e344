"""What a verifier saves of one episode, live or offline, and where."""

from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import Field

from galahad.config.options import Positive, PositiveCount
from galahad.records.files import read_model
from galahad.records.hashing import hash_value
from galahad.records.run import Run
from galahad.records.schema import Record, Row

FOLDER = "verifier"
"""In an episode's folder for a live verifier, and in the run's folder for `galahad verify`."""
LIVE_CHECKS = f"{FOLDER}/checks.json"

Gate = Literal["carried", "rejected", "arriving"]
Style = Literal["anchored", "blind"]
Truth = Literal["right", "wrong", "ungraded"]
Answer = Literal["holds", "refuted", "abstain"]
STYLES: tuple[Style, ...] = get_args(Style)
ANSWERS: tuple[Answer, ...] = get_args(Answer)
Threshold = Annotated[float, Field(ge=0, le=1, strict=True)]


class Gates(Record):
    """When a binding is checked. Metres; conf/verifier/blind.yaml explains each key."""

    use: list[Gate]
    carried_steps: PositiveCount
    same_place: Positive
    approach_steps: PositiveCount
    approach_gain: Positive


class Crop(Record):
    """What the model is shown."""

    camera: Literal["agentview", "wrist"]
    render_size: Annotated[int, Field(ge=64, le=2048)]
    width: Positive
    """Metres, at the binding's distance from the camera."""


class VerifierSettings(Record):
    """All that decides a check, apart from the style. Only equal settings share a table."""

    threshold: Threshold
    gates: Gates
    crop: Crop
    model: dict[str, Any]
    prompts: str
    """A hash of their wording."""

    @property
    def key(self) -> str:
        """A value at its default is left out, so that a later field changes no stored key."""
        return hash_value(self.model_dump(exclude_defaults=True))[:12]


class Exchange(Record):
    """One call to the model."""

    prompt: str
    with_crop: bool
    reply: str | None
    """None if the call failed."""
    parameters: dict[str, Any] | None = None
    """Those that were sent, if the back end had to change its defaults for the model."""


class Judgment(Record):
    """One style's answer, or the error that stands in its place."""

    answer: Answer | None = None
    confidence: float | None = None
    error: str | None = None
    exchanges: list[Exchange]

    def refutes(self, threshold: float) -> bool:
        return self.answer == "refuted" and (self.confidence or 0.0) >= threshold


class Check(Record):
    """A step at which a gate fired. Nothing from `truth` to `pixels` is shown to the model."""

    step: int
    gates: list[Gate]
    phrase: str
    position: list[float]
    declared: bool
    """By the policy; otherwise it was inferred from the hand."""
    truth: Truth
    body: str | None
    """The object or fixture that really is at the position."""
    camera_distance: float
    hand_distance: float
    pixels: int
    """Of `body`, in the crop."""
    crop: Annotated[str, Field(pattern=r"^[0-9a-f]+\.png$")] | None
    """The PNG's name in `crops/`. None for a position out of view, about which nothing is asked."""
    judgments: dict[Style, Judgment] = Field(default_factory=dict)


class EpisodeChecks(Record):
    settings: VerifierSettings
    steps: int
    """How many the gates watched."""
    checks: list[Check]
    checksum: str | None = None
    """Offline, that of the episode which was replayed."""


def offline_path(run: Run, settings_key: str, row: Row) -> Path:
    return run.path / FOLDER / settings_key / f"{run.episode_dir(row.episode_id).name}.json"


def read_offline(run: Run, settings_key: str, row: Row) -> EpisodeChecks | None:
    """The checks of this very episode; None if there are none, or it has been run again since."""
    path = offline_path(run, settings_key, row)
    found = read_model(path, EpisodeChecks) if path.is_file() else None
    return found if found is not None and found.checksum == row.checksum else None


def all_offline(run: Run, row: Row) -> Iterator[EpisodeChecks]:
    """An episode's checks under each of the settings that `galahad verify` was run with."""
    for path in sorted((run.path / FOLDER).glob(f"*/{run.episode_dir(row.episode_id).name}.json")):
        if found := read_offline(run, path.parent.name, row):
            yield found


def read_live(run: Run, row: Row) -> EpisodeChecks | None:
    path = run.episode_dir(row.episode_id) / LIVE_CHECKS
    return read_model(path, EpisodeChecks) if path.is_file() else None
