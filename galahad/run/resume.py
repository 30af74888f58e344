"""Plan what is left of a run, and refuse to go on where that would mix two experiments."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.plan import group_episodes, make_plan
from galahad.records.audit import read_audit
from galahad.records.hashing import LABELS, hash_value
from galahad.records.kept_tasks import kept_suite, trusted_module
from galahad.records.migration import stored_environment, unreliable_traits, why_not_resumable
from galahad.records.run import MANIFEST, Run, read_sweep
from galahad.records.schema import Episode, Manifest, Row
from galahad.records.weights import are_declared
from galahad.records.writer import CONCLUDED, RunWriter
from galahad.run.growth import grown_plan, write_growth
from galahad.run.job import Work, introduce, say
from galahad.run.provenance import SIMULATOR_PACKAGES, changes_since, uncheckable, unrecorded
from galahad.run.worker import Readiness

SAME_WEIGHTS = "same_weights=true"
"""The user's word that a resume has the weights that the run began with."""


def plan_resume(
    config: RunConfig,
    folder: Path,
    *,
    retry_errors: bool,
    policy: object = None,
    same_weights: bool = False,
) -> Work:
    """The episodes of the run in `folder` that are missing or damaged, or errors to be retried.

    `config` is the manifest's, but for how the run is executed, and for a size that it is to grow
    to. `policy` is the object, for a run whose policy was in memory. With `same_weights`, weights
    that can't be checked are taken to be those that the run began with. The caller must hold the
    folder's lock.
    """
    run = Run(folder)
    manifest = run.manifest
    if hash_value(manifest.config) != manifest.config_hash:
        raise _changed(folder, ["the config in manifest.json has been edited"])
    config = with_kept_tasks(config, run)
    grown = grown_plan(run, config)
    plan = grown.episodes if grown else manifest.plan

    recorded = run.rows()
    damaged = {row.episode_id for row in recorded if not _has_intact_files(run, row)}
    usable = {row.episode_id for row in recorded if row.status == "ok" or not retry_errors}
    usable -= damaged
    # A counterfactual's arms share a prefix, so they are run again together or not at all.
    ids = [({each.episode_id for each in group}, group) for group in group_episodes(plan)]
    to_run = [group for members, group in ids if not members <= usable]
    again = {episode.episode_id for group in to_run for episode in group}
    displaced = {name for members, _ in ids if members & damaged for name in members}
    kept = [row for row in recorded if row.episode_id not in again]

    def reopen_records(writer: RunWriter) -> None:
        for row in recorded:
            if row.episode_id in displaced:
                fault = (
                    "is damaged"
                    if row.episode_id in damaged
                    else "shares its start with a damaged episode"
                )
                place = writer.set_aside(row)
                say(
                    writer, f"{row.episode_id} {fault}, so it is run again. It was moved to {place}"
                )
            elif not _has_readable_audit(run, row):
                place = writer.set_aside(row, only_audit=True)
                say(writer, f"The audit of {row.episode_id} is damaged. It was moved to {place}")
        writer.reopen(kept)
        if grown:
            write_growth(writer, manifest, grown)

    if not to_run:
        reopen_records(RunWriter(folder))
        return Work(config, plan, [], begin=None)

    def reopen(writer: RunWriter, readiness: Readiness) -> None:
        then, now = stored_environment(manifest), readiness.setup.environment()
        if changes := changes_since(_binding(then), now):
            raise _changed(folder, changes)
        if reason := why_not_resumable(manifest, now["serving"]):
            raise _changed(folder, [reason])
        planned = plan if grown else make_plan(config)
        if manifest.until and manifest.until.reason:  # Its plan was cut at the stop.
            ids = {each.episode_id for each in plan}
            planned = [each for each in planned if each.episode_id in ids]
        if _unlabelled(planned) != _unlabelled(plan):
            raise _changed(folder, ["its config no longer gives the plan in manifest.json"])
        if not same_weights:
            _check_weights(folder, manifest, now)
        reopen_records(writer)
        writer.log(f"Resuming, with {len(kept)} of {len(plan)} episodes kept.")
        _note_what_is_unchecked(writer, then, now)
        introduce(writer, readiness, to_run[0][-1])

    return Work(config, plan, to_run, reopen, policy)


def with_kept_tasks(config: RunConfig, run: Run) -> RunConfig:
    trusted_module(run)
    return config.with_tasks(kept_suite(run))


def is_finished(run: Run) -> bool:
    """Whether a resume would have nothing to do, not even the tally or the logging to W&B."""
    rows = run.rows()
    is_concluded = run.status().exit_code == 0 and (run.path / CONCLUDED).exists()
    intact = (_has_intact_files(run, row) and _has_readable_audit(run, row) for row in rows)
    return is_concluded and len(rows) == len(run.manifest.plan) and all(intact)


def _has_intact_files(run: Run, row: Row) -> bool:
    try:
        run.check_files(row)
    except InputError:
        return False
    return True


def _has_readable_audit(run: Run, row: Row) -> bool:
    """True also where it has none."""
    try:
        read_audit(run, row)
    except InputError:
        return False
    return True


def _check_weights(folder: Path, manifest: Manifest, today: Mapping[str, Any]) -> None:
    """Refuse unless today's environment would have shown other weights than the manifest's."""
    unchecked = uncheckable(stored_environment(manifest), today)
    if not are_declared(manifest) or any(name.startswith("policy.") for _, name in unchecked):
        raise InputError(
            f"Nothing shows that the policy has the weights that {folder} began with, and others "
            f"would mix two experiments. If they are the same, add {SAME_WEIGHTS} "
            f'(in Python, overrides=["{SAME_WEIGHTS}"]).'
        )


def check_against_siblings(sweep: Path, same_weights: bool, manifest: Manifest) -> None:
    """A job that never started has no manifest of its own, so it is held to those of the others."""
    planned = read_sweep(sweep)
    paths = {sweep / job.folder / MANIFEST for job in (planned.jobs if planned else ())}
    for path in sorted(paths.union(sweep.glob(f"*/{MANIFEST}"))):
        if path.is_file():
            check_against(Run(path.parent).manifest, sweep, same_weights, manifest)


def check_against(other: Manifest, folder: Path, same_weights: bool, manifest: Manifest) -> None:
    """Hold a new run to the simulator, and where it has the same policy the weights, of `other`."""
    same = all(other.config[key] == manifest.config[key] for key in ("policy", "normalizer", "env"))
    names = other.versions.keys() & (manifest.versions if same else SIMULATOR_PACKAGES)
    then = {
        "versions": {name: other.versions[name] for name in sorted(names)},
        "serving": other.serving if same else {},
    }
    if changes := changes_since(_binding(then), manifest.environment()):
        raise _changed(folder, changes)
    if other.config["policy"] == manifest.config["policy"] and not same_weights:
        _check_weights(folder, other, manifest.environment())


def _binding(stored: Mapping[str, Any]) -> dict[str, Any]:
    """What a resume is held to: all but galahad's own version."""
    free = {"versions": {"galahad"}, "traits": unreliable_traits(stored)}
    return dict(stored) | {
        part: {name: value for name, value in stored[part].items() if name not in dropped}
        for part, dropped in free.items()
        if dropped
    }


def _note_what_is_unchecked(
    writer: RunWriter, then: Mapping[str, Any], now: Mapping[str, Any]
) -> None:
    first, this = (each["versions"].get("galahad") for each in (then, now))
    if first != this:
        say(writer, f"Note: The run was begun by galahad {first}, and is resumed by {this}.")
    if keys := unrecorded(then, now):
        say(writer, f"Note: Not fully in the manifest, so not fully checked: {', '.join(keys)}.")


def _unlabelled(plan: list[Episode]) -> dict[str, dict[str, Any]]:
    """The plan's episodes by id, without the fields that only describe them."""
    return {episode.episode_id: episode.model_dump(exclude=LABELS) for episode in plan}


def _changed(folder: Path, changes: list[str]) -> InputError:
    listed = "".join(f"\n  {change}" for change in changes)
    return InputError(f"{folder} can't be resumed, since it would mix two experiments:{listed}")
