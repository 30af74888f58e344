"""Finish a run that was killed, stopped or left with errors."""

from pathlib import Path

from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.job import conduct, settle
from galahad.experiment.plan import group_episodes, make_plan
from galahad.experiment.provenance import SIMULATOR_PACKAGES, differences
from galahad.experiment.runner import Readiness
from galahad.records.hashing import hash_value
from galahad.records.run import MANIFEST, Run
from galahad.records.schema import Episode, Manifest, Status
from galahad.records.writer import RunWriter


def resume_run(folder: Path, config: RunConfig, retry_errors: bool) -> Status:
    """Call it inside `sole_writer`. `config` is the manifest's, but for how the run is executed."""
    run = Run(folder)
    manifest = run.manifest
    if hash_value(manifest.config) != manifest.config_hash:
        raise _changed(folder, ["the config in manifest.json has been edited"])

    rows = {row.episode_id: row for row in run.rows() if row.status == "ok" or not retry_errors}
    groups = group_episodes(manifest.plan)
    # A counterfactual's arms share a prefix, so they are run again together or not at all.
    to_run = [group for group in groups if any(each.episode_id not in rows for each in group)]
    for episode in (episode for group in to_run for episode in group):
        rows.pop(episode.episode_id, None)
    if not to_run:
        writer = RunWriter(folder)
        writer.reopen(list(rows.values()))
        return settle(config, writer, None)

    def reopen(writer: RunWriter, readiness: Readiness) -> list[list[Episode]]:
        if changes := list(differences(manifest.environment(), readiness.setup.environment())):
            raise _changed(folder, changes)
        if make_plan(config) != manifest.plan:
            raise _changed(folder, ["its config no longer gives the plan in manifest.json"])
        writer.reopen(list(rows.values()))
        writer.log(f"Resuming, with {len(rows)} of {len(manifest.plan)} episodes kept.")
        return to_run

    return conduct(config, folder, reopen)


def check_against_siblings(sweep: Path, manifest: Manifest) -> None:
    """A job that never started has no manifest of its own, so it is held to those of the others."""
    for path in sweep.glob(f"*/{MANIFEST}"):
        other = Run(path.parent).manifest
        same = all(
            other.config[key] == manifest.config[key] for key in ("policy", "normalizer", "env")
        )
        names = other.versions.keys() & (manifest.versions if same else SIMULATOR_PACKAGES)
        then, now = (
            {name: each.versions.get(name) for name in names} for each in (other, manifest)
        )
        changes = [*differences(then, now, "versions")]
        if same:
            changes += differences(other.serving, manifest.serving, "serving")
        if changes:
            raise _changed(sweep, changes)


def _changed(folder: Path, changes: list[str]) -> InputError:
    listed = "".join(f"\n  {change}" for change in changes)
    return InputError(f"{folder} can't be resumed, since it would mix two experiments:{listed}")
