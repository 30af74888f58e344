"""A pin: one YAML file from which runs and sweeps can be run again, and checked."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from galahad.errors import InputError, explain
from galahad.records.episode import STATE_INTERVAL
from galahad.records.files import UniqueKeys, reading
from galahad.records.kept_tasks import PinnedSuite, pinned_suites
from galahad.records.migration import as_stored, check_version, stored_environment, upgrade_config
from galahad.records.run import MANIFEST, Run, SweepJob, find_runs, read_sweep
from galahad.records.schema import (
    FORMAT_VERSION,
    Episode,
    OtherOutcome,
    Row,
    is_from_an_env,
    is_imported,
)
from galahad.tasks.goals import format_goal

MAX_PIN_BYTES = 50 * 2**20
HEADER = "# A galahad pin. To run it again and compare: galahad reproduce THIS_FILE\n"


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


class Beginning(_Part):
    """Where an episode stood a few steps in, before contact can have amplified any rounding."""

    state: str
    """A hash of the simulator's state, which any other rounding changes."""
    hand: tuple[float, float, float]


class Expected(_Part):
    """How a pinned episode came out, which a reproduction is compared with."""

    status: str
    verdict: str | None
    n_steps: int | None
    track: str | None
    """A hash of the actions, the hand's path and the final state."""
    beginning: Beginning | None = None
    """None where the trace keeps no states."""


class PinnedTurn(_Part):
    instruction: str
    goal: str
    step: int | None
    """As planned; None under a schedule that watches the episode."""


class PinnedEpisode(_Part):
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
    env_seed: int
    policy_seed: int
    expected: Expected | None
    """None for an episode that never ended."""

    @property
    def slot(self) -> tuple[Any, ...]:
        """The key by which it is matched when a setting is overridden. Several may share one."""
        return self.task, self.trial, self.new_goal, self.schedule, self.repeat


class PinnedJob(_Part):
    folder: str = Field(pattern=r"^\w[\w.-]*$")
    swept: list[str]
    config: dict[str, Any]
    environment: dict[str, Any]
    """The manifest's versions and hashes. Empty for a job of a sweep that never started."""
    episodes: list[PinnedEpisode]
    other_outcomes: dict[str, OtherOutcome] = {}
    """Those of the run that `until.differs_from` names, so that the pin doesn't need it."""


class Pin(_Part):
    format_version: int
    sweep: bool
    jobs: list[PinnedJob] = Field(min_length=1)
    tasks: list[PinnedSuite] = []
    """The content of the tasks of `task.folder`."""
    n_episodes: int
    """Last in the file, so that one which was cut off between two lines is noticed."""


def pin_of(folder: Path, *more: Path) -> Pin:
    """The pin of run and sweep folders. Several make one sweep, with jobs in the given order."""
    found = _each_once([job for each in (folder, *more) for job in _jobs_in(each)])
    is_sweep = len(found) > 1 or not (folder / MANIFEST).is_file()
    named = {str(number) if is_sweep else "run": job for number, job in enumerate(found)}
    jobs = [
        pinned_job(job, name)
        if isinstance(job, Run)
        else PinnedJob(
            folder=name, swept=job.launch.swept, config=job.config, environment={}, episodes=[]
        )
        for name, job in named.items()
    ]
    return Pin(
        format_version=FORMAT_VERSION,
        sweep=is_sweep,
        jobs=jobs,
        tasks=pinned_suites({name: job for name, job in named.items() if isinstance(job, Run)}),
        n_episodes=sum(len(job.episodes) for job in jobs),
    )


def _jobs_in(folder: Path) -> Sequence[Run | SweepJob]:
    """The runs in a folder, with a SweepJob for each job of a sweep that never started."""
    if (folder / MANIFEST).is_file() or not (sweep := read_sweep(folder)):
        return find_runs(folder)
    places = ((folder / job.folder, job) for job in sweep.jobs)
    return [Run(place) if (place / MANIFEST).is_file() else job for place, job in places]


def _each_once(jobs: Sequence[Run | SweepJob]) -> list[Run | SweepJob]:
    """The jobs, keeping of the copies of one run the one with the most finished episodes."""

    def finished(job: Run | SweepJob) -> int:
        return sum(row.status == "ok" for row in job.rows()) if isinstance(job, Run) else 0

    copies: dict[str, list[Run | SweepJob]] = defaultdict(list)
    for job in jobs:
        copies[job.manifest.run_id if isinstance(job, Run) else job.model_dump_json()].append(job)
    for same in copies.values():
        _refuse_unlike([job for job in same if isinstance(job, Run)])
    return [max(same, key=finished) if same[1:] else same[0] for same in copies.values()]


def _refuse_unlike(copies: Sequence[Run]) -> None:
    """Refuse copies of a run with different results, since choosing one would pick a seed."""
    seen: dict[str, tuple[Run, object]] = {}
    for run in copies if copies[1:] else ():
        for row in (each for each in run.rows() if each.status == "ok"):
            first, checksum = seen.setdefault(row.episode_id, (run, row.checksum))
            if checksum != row.checksum:
                raise InputError(
                    f"{first.path} and {run.path} are copies of one run, with different results "
                    f"for {row.episode_id}. Give only one of them."
                )


def pinned_job(run: Run, name: str) -> PinnedJob:
    manifest, rows = run.manifest, {row.episode_id: row for row in run.rows()}
    return PinnedJob(
        folder=name,
        swept=manifest.launch.swept,
        config=manifest.config,
        environment=stored_environment(manifest),
        episodes=[_pinned(run, each, rows.get(each.episode_id)) for each in manifest.plan],
        other_outcomes=manifest.until.other if manifest.until else {},
    )


def as_text(values: dict[str, Any]) -> str:
    return HEADER + yaml.dump(
        values, Dumper=yaml.CSafeDumper, sort_keys=False, allow_unicode=True, width=100
    )


def read_pin(path: Path) -> Pin:
    """Read and check a pin of any format, and upgrade its configs."""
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
    if any(is_imported(job.config) for job in pin.jobs):
        raise InputError(
            f"{path} is of imported episodes, so it has no policy to run. To check their replays, "
            "use `galahad audit` on their folder."
        )
    if any(is_from_an_env(job.config) for job in pin.jobs):
        raise InputError(
            f"{path} is of episodes that an env recorded, whose loop can't be run again. To check "
            "them, use `galahad audit` on their folder."
        )
    jobs = [
        job.model_copy(update={"config": upgrade_config(job.config, pin.format_version)})
        for job in pin.jobs
    ]
    return pin.model_copy(update={"jobs": jobs})


def _contradictions(pin: Pin) -> Iterator[str]:
    """The pin's faults that no run could have written. All else is checked by running it."""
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
    expected = row and _expected(run, as_stored(row))
    return PinnedEpisode(**shared | {"new_goal": goal}, turns=turns, expected=expected)


def _expected(run: Run, row: Row) -> Expected:
    track = beginning = None
    if row.has_trace:
        trace = run.trace(row.episode_id)
        arrays = (trace.actions, trace.eef, trace.final_state)
        track = hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:32]
        if trace.states is not None:
            index = min(1, len(trace.states) - 1)
            state = hashlib.sha256(trace.states[index].tobytes()).hexdigest()[:16]
            beginning = Beginning(state=state, hand=trace.eef[index * STATE_INTERVAL].tolist())
    return Expected(
        status=row.status,
        verdict=row.verdict,
        n_steps=row.n_steps,
        track=track,
        beginning=beginning,
    )
