"""Write one imported run. Actions are played by the ordinary rollout, in the ordinary workers."""

import time
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.experiment.suites import keep_tasks
from galahad.importing.plan import ImportJob, PlannedImport
from galahad.importing.playback import Playback
from galahad.importing.readers import MAX_ACTIONS
from galahad.importing.source import ImportedFile
from galahad.records.episode import EpisodeRecord, checksum
from galahad.records.hashing import hash_value
from galahad.records.schema import NOT_REPLAYED, Launch, Manifest, Meta, Row, Status
from galahad.records.writer import RunWriter, now
from galahad.run.crew import Crew
from galahad.run.execution import Execution
from galahad.run.job import say, settle
from galahad.run.staging import staged
from galahad.scoring.score import make_row, score

AS_GIVEN = {
    "action_layout": "axis_angle",
    "gripper": "as_is",
    "translation_scale": 1.0,
    "rotation_scale": 1.0,
    "chunk_size": MAX_ACTIONS,
}
"""Imported actions are those that the simulator got, so no contract converts them."""
OF_A_REPLAY = ("settle_steps", "settle_action", "collisions", "seed", "control")
"""The keys of a contract that bear on a replay."""


def record_job(
    job: ImportJob, source: ImportedFile, folder: Path, launch: Launch, crew: Crew
) -> Status:
    """Call it inside `sole_writer`."""
    started, writer = time.monotonic(), RunWriter(folder)
    config = RunConfig.check(job.values, launch.config_dirs)
    played = [each for each in job.planned if each.n_actions]
    playing = _playing(config, played)
    with staged(playing, None, crew, folder / "logs") as stage:
        setup, values = stage.readiness.setup, config.model_dump(mode="json")
        contract = _known_contract(config, bool(played))
        keep_tasks(config, folder)
        writer.begin(
            Manifest(
                **dict(setup.model_copy(update={"contract": contract})),
                run_id=uuid.uuid4().hex[:12],
                created=now(),
                config=values,
                config_hash=hash_value(values),
                launch=launch,
                caveats=[*source.caveats, *(stage.readiness.caveats if played else ())],
                plan=[each.episode for each in job.planned],
            )
        )
        say(writer, _opening(job, config, len(played)))
        by_id = {each.episode.episode_id: each for each in played}
        replays = _Replays(playing, setup, stage.pool, writer, started, planned=by_id)
        stop: BaseException | None = None
        try:
            with terminal.sigterm_as_interrupt():
                writer.save(_unplayed(job, config))
                if played:
                    replays.run([[each.episode] for each in played])
        except (Exception, KeyboardInterrupt) as error:  # `settle` records it as the cause.
            stop = error
            crew.close()
    return settle(config if played else config.model_copy(update={"audit": "none"}), writer, stop)


@dataclass
class _Replays(Execution):
    planned: dict[str, PlannedImport] = field(default_factory=dict)

    def _scored(self, record: EpisodeRecord) -> tuple[Row, dict[str, bytes]]:
        planned = self.planned[record.meta.episode_id]
        theirs = {
            "reported_success": planned.reported.success,
            "reported": {"n_actions": planned.n_actions},
        }
        return super()._scored(replace(record, meta=record.meta.model_copy(update=theirs)))


def _playing(config: RunConfig, played: list[PlannedImport]) -> RunConfig:
    """The config that the workers get."""
    policy = {
        "_target_": f"{Playback.__module__}.{Playback.__name__}",
        "episodes": [
            (e.episode.policy_seed, str(e.reported.actions), e.rest_steps) for e in played
        ],
        "control": build(config.env, "env").control,
    }
    executor = config.executor | {
        key: value for key, value in (("batch", 1), ("min_batch", None)) if key in config.executor
    }
    changes = {"policy": policy, "env": config.env | AS_GIVEN, "executor": executor}
    return config.model_copy(update=changes)


def _known_contract(config: RunConfig, replayed: bool) -> dict[str, Any]:
    """We don't know what their policy saw. All that is recorded is how we replayed it."""
    contract = build(config.env, "env")
    values = {key: getattr(contract, key) for key in OF_A_REPLAY} if replayed else {}
    sources = dict.fromkeys(values, "of our replay")
    return {"name": "unknown", "hash": hash_value(values), "values": values, "sources": sources}


def _opening(job: ImportJob, config: RunConfig, played: int) -> str:
    line = f"Importing {len(job.planned)} episode(s) of {job.policy} on {job.suite}."
    if not played:
        return f"{line} None has actions to replay."
    first = job.planned[0].episode
    return (
        f"{line} Replaying the {played} with actions, after {first.settle_steps} settling steps, "
        f"with {first.collisions} collisions and env.seed={config.env.get('seed')}."
    )


def _unplayed(job: ImportJob, config: RunConfig) -> list[tuple[Row, dict[str, bytes]]]:
    """The rows and files of the episodes that have no actions."""
    detector, episodes = build(config.detector, "detector"), []
    for each in (each for each in job.planned if not each.n_actions):
        meta = Meta(
            **dict(each.episode),
            status="ok",
            end_reason=NOT_REPLAYED,
            scripted=False,
            privileged=False,
            reproducible=False,
            reported_success=each.reported.success,
        )
        files = EpisodeRecord(meta, None).files()
        scores = score(meta, None, detector, config.thresholds)
        episodes.append((make_row(meta, scores, checksum(files)), files))
    return episodes
