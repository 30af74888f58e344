"""Write one imported run. Actions are played by the ordinary rollout, in the ordinary workers."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.experiment.suites import keep_tasks
from galahad.importing.plan import ImportJob, PlannedImport
from galahad.importing.playback import Playback
from galahad.importing.readers import MAX_ACTIONS
from galahad.importing.source import ImportedFile
from galahad.records.episode import EpisodeRecord, checksum
from galahad.records.hashing import hash_value
from galahad.records.schema import NOT_REPLAYED, Launch, Meta, Row
from galahad.records.writer import RunWriter
from galahad.run.job import Work, new_manifest, say
from galahad.run.worker import Readiness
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


def plan_import(job: ImportJob, source: ImportedFile, launch: Launch, folder: Path) -> Work:
    """The replays of the episodes that have actions. The others are saved with the manifest."""
    config = RunConfig.check(job.values, launch.config_dirs)
    played = [each for each in job.planned if each.n_actions]

    def begin(writer: RunWriter, readiness: Readiness) -> None:
        contract = _known_contract(config, bool(played))
        setup = readiness.setup.model_copy(update={"contract": contract})
        caveats = [*source.caveats, *(readiness.caveats if played else ())]
        plan, unplayed = [each.episode for each in job.planned], _unplayed(job, config)
        keep_tasks(config, folder)
        writer.begin(new_manifest(config, launch, setup, caveats, plan))
        say(writer, _opening(job, config, len(played)))
        writer.save(unplayed)

    amend = partial(_as_reported, {each.episode.episode_id: each for each in played})
    groups = [[each.episode] for each in played]
    return Work(_playing(config, played), [], groups, begin, amend=amend)


def _as_reported(by_id: dict[str, PlannedImport], record: EpisodeRecord) -> EpisodeRecord:
    """The record of our replay, with their outcome."""
    planned = by_id[record.meta.episode_id]
    theirs = {
        "reported_success": planned.reported.success,
        "reported": {"n_actions": planned.n_actions},
    }
    return replace(record, meta=record.meta.model_copy(update=theirs))


def _playing(config: RunConfig, played: list[PlannedImport]) -> RunConfig:
    """The config that the workers get."""
    policy = {
        "_target_": f"{Playback.__module__}.{Playback.__name__}",
        "episodes": [
            (e.episode.policy_seed, str(e.reported.actions), e.rest_steps) for e in played
        ],
        "control": build(config.env, "env").control,
    }
    unbatched = {"batch": 1, "min_batch": None, "models": None}
    executor = config.executor | {
        k: value for k, value in unbatched.items() if k in config.executor
    }
    changes = {"policy": policy, "env": config.env | AS_GIVEN, "executor": executor}
    return config.model_copy(update=changes if played else changes | {"audit": "none"})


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
