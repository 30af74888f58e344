"""A pin: one YAML file from which a run or a sweep can be run again, and checked."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from galahad.errors import InputError, explain
from galahad.records.files import UniqueKeys, reading
from galahad.records.formats import check_version, upgrade_config
from galahad.records.kept_tasks import PinnedSuite, pinned_suites
from galahad.records.run import MANIFEST, Run, find_runs
from galahad.records.schema import FORMAT_VERSION, Episode, Manifest, Row, Setup
from galahad.records.sweep import read_sweep
from galahad.tasks.goals import format_goal

MAX_PIN_BYTES = 50 * 2**20
HEADER = "# A galahad pin. To run it again and compare: galahad reproduce THIS_FILE\n"


class Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Expected(Part):
    status: str
    verdict: str | None
    n_steps: int | None
    track: str | None
    """A hash of the actions, the hand's path and the final state."""


class PinnedTurn(Part):
    instruction: str
    goal: str
    step: int | None
    """As planned; None under a schedule that watches the episode."""


class PinnedEpisode(Part):
    episode_id: str
    task: str
    trial: int
    schedule: str
    repeat: int
    instruction_A: str
    instruction_B: str | None
    new_goal: str | None
    turns: tuple[PinnedTurn, ...] = ()
    tags: dict[str, str] = {}
    """A pin of format 1 has neither of these two."""
    env_seed: int
    policy_seed: int
    expected: Expected | None
    """None for an episode that never ended."""

    @property
    def slot(self) -> tuple[Any, ...]:
        """What its match shares with it when a setting is overridden. Several may have one."""
        return self.task, self.trial, self.new_goal, self.schedule, self.repeat


class PinnedJob(Part):
    folder: str = Field(pattern=r"^\w[\w.-]*$")
    swept: list[str]
    config: dict[str, Any]
    environment: dict[str, Any]
    """The manifest's versions and hashes. Empty for a job of a sweep that never started."""
    episodes: list[PinnedEpisode]


class Pin(Part):
    format_version: int
    sweep: bool
    jobs: list[PinnedJob] = Field(min_length=1)
    tasks: list[PinnedSuite] = []
    """The content of the tasks of `task.folder`."""
    n_episodes: int
    """Last in the file, so that one which was cut off between two lines is noticed."""


def pin_of(folder: Path) -> Pin:
    if (folder / MANIFEST).is_file():
        runs = {"run": Run(folder)}
        jobs = [pinned_job(runs["run"], "run")]
    elif sweep := read_sweep(folder):
        places = {str(number): folder / job.folder for number, job in enumerate(sweep.jobs)}
        runs = {name: Run(place) for name, place in places.items() if (place / MANIFEST).is_file()}
        jobs = [
            pinned_job(runs[str(number)], str(number))
            if str(number) in runs
            else PinnedJob(
                folder=str(number),
                swept=job.launch.swept,
                config=job.config,
                environment={},
                episodes=[],
            )
            for number, job in enumerate(sweep.jobs)
        ]
    else:
        runs = {str(number): run for number, run in enumerate(find_runs(folder))}
        jobs = [pinned_job(run, name) for name, run in runs.items()]
    return Pin(
        format_version=FORMAT_VERSION,
        sweep=not (folder / MANIFEST).is_file(),
        jobs=jobs,
        tasks=pinned_suites(runs),
        n_episodes=sum(len(job.episodes) for job in jobs),
    )


def pinned_job(run: Run, name: str) -> PinnedJob:
    manifest, rows = run.manifest, {row.episode_id: row for row in run.rows()}
    return PinnedJob(
        folder=name,
        swept=manifest.launch.swept,
        config=manifest.config,
        environment=stored_environment(manifest),
        episodes=[_pinned(run, each, rows.get(each.episode_id)) for each in manifest.plan],
    )


def stored_environment(manifest: Manifest) -> dict[str, Any]:
    """The environment of a manifest that was read, without the defaults of later fields."""
    return manifest.model_dump(mode="json", include=set(Setup.model_fields), exclude_unset=True)


def pin_text(folder: Path) -> str:
    values = pin_of(folder).model_dump(mode="json")
    return HEADER + yaml.dump(
        values, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=100
    )


def read_pin(path: Path) -> Pin:
    with reading(path):
        if path.stat().st_size > MAX_PIN_BYTES:
            raise InputError(
                f"{path} is larger than {MAX_PIN_BYTES >> 20} MiB, the limit for a pin."
            )
        text = path.read_bytes()
    try:
        values = yaml.load(text, _StrictLoader)
        if not isinstance(values, dict) or "format_version" not in values:
            raise InputError(f"{path} is not a pin: it has no format_version.")
        check_version(path, values["format_version"])
        if "n_episodes" not in values:
            raise InputError(f"{path} is cut off: its last line, n_episodes, is missing.")
        pin = Pin.model_validate(values)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {' '.join(str(error).split())}") from error
    except ValidationError as error:
        raise InputError(f"{path} is damaged: {explain(error)}") from error
    if fault := next(_contradictions(pin), None):
        raise InputError(f"{path} is damaged, or has been edited: {fault}.")
    jobs = [job.model_copy(update={"config": upgrade_config(job.config)}) for job in pin.jobs]
    return pin.model_copy(update={"jobs": jobs})


def _contradictions(pin: Pin) -> Iterator[str]:
    """What no run could have written. All else is checked by running it."""
    listed = sum(len(job.episodes) for job in pin.jobs)
    if listed != pin.n_episodes:
        yield f"n_episodes is {pin.n_episodes}, but it lists {listed}"
    if len(pin.jobs) > 1 and not pin.sweep:
        yield f"sweep is false, but it has {len(pin.jobs)} jobs"
    if len({job.folder for job in pin.jobs}) < len(pin.jobs):
        yield "two jobs have the same folder"
    for job in pin.jobs:
        if bool(job.environment) != bool(job.episodes):
            yield f"job {job.folder} has no {'episodes' if job.environment else 'environment'}"
        if len({each.episode_id for each in job.episodes}) < len(job.episodes):
            yield f"job {job.folder} lists an episode twice"


class _StrictLoader(UniqueKeys, yaml.CSafeLoader):
    pass


def _pinned(run: Run, episode: Episode, row: Row | None) -> PinnedEpisode:
    shared = {name: value for name, value in episode if name in PinnedEpisode.model_fields}
    goal = format_goal(episode.new_goal) if episode.new_goal else None
    turns = tuple(
        PinnedTurn(
            instruction=turn.instruction, goal=format_goal(turn.goal), step=turn.planned_step
        )
        for turn in episode.planned_turns
    )
    expected = row and _expected(run, row)
    return PinnedEpisode(**shared | {"new_goal": goal}, turns=turns, expected=expected)


def _expected(run: Run, row: Row) -> Expected:
    track = None
    if row.status == "ok":
        trace = run.trace(row.episode_id)
        arrays = (trace.actions, trace.eef, trace.final_state)
        track = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:32]
    return Expected(status=row.status, verdict=row.verdict, n_steps=row.n_steps, track=track)
