"""Grow a run: a larger `task.trials` or `sample`, whose plan has all that the run had."""

from typing import Any

from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.plan import Plan, plan_of
from galahad.records.hashing import hash_value
from galahad.records.rounds import rounds_of
from galahad.records.run import SELECTION, Run
from galahad.records.schema import Manifest
from galahad.records.writer import RunWriter
from galahad.tasks.catalog import select_tasks

SIZE_KEYS = ("task.trials", "sample")


def size_of(values: dict[str, Any]) -> tuple[Any, Any]:
    """The `SIZE_KEYS` of a config's values."""
    return values["task"]["trials"], values["sample"]


def with_size(values: dict[str, Any], size: tuple[Any, Any]) -> dict[str, Any]:
    return values | {"task": values["task"] | {"trials": size[0]}, "sample": size[1]}


def has_drawn_layouts(config: RunConfig) -> bool:
    """Whether some of its kept tasks have no init states but those drawn for its trials."""
    own = select_tasks(config.task.kept, config.task.names) if config.task.kept else []
    return any(task.files and task.files.drawn_from is not None for task in own)


def grown_plan(run: Run, config: RunConfig) -> Plan | None:
    """The plan of `config`, which has the run's kept tasks, or None if it has the run's size."""
    manifest, (trials, sample) = run.manifest, size_of(run.manifest.config)
    if (trials, sample) == (config.task.trials, config.sample):
        return None
    if (run.path / SELECTION).exists():
        raise InputError(
            f"{run.path} measures a winner on all the trials that didn't choose it, so it keeps "
            "its size. For other trials, start a new run."
        )
    if has_drawn_layouts(config) and trials != config.task.trials:
        raise InputError(
            f"{run.path} can't take other trials, since its initial states were drawn for those "
            "that it has. Run the further trials in a new folder, and report on both."
        )
    plan = plan_of(config)
    # A run that may stop early is judged again from its first round, so that must stay first.
    rounds = rounds_of(plan.episodes)[: len(rounds_of(manifest.plan)) if manifest.until else None]
    planned = {each.episode_id: each for episodes in rounds for each in episodes}
    if lost := [each for each in manifest.plan if planned.get(each.episode_id) != each]:
        raise InputError(
            f"{run.path} can only grow, and this plan lacks {len(lost)} of its "
            f"{len(manifest.plan)} episodes, such as trial {lost[0].trial} of {lost[0].task}. "
            + _why_lost(manifest, config, lost[0].episode_id in planned)
        )
    return plan


def _why_lost(manifest: Manifest, config: RunConfig, is_relabelled: bool) -> str:
    trials, sample = size_of(manifest.config)
    if is_relabelled:
        return "An earlier galahad described them otherwise. Start a new run."
    if config.sample and trials != config.task.trials:
        return "Other trials give another sample, so raise only `sample`, or set it to null."
    if manifest.config["choices"]["probe"] == "wordings" and trials != config.task.trials:
        return "Other trials give the wordings other scenes. Start a new run."
    first = ", whose trials must come first" if manifest.until else ""
    return f"It has task.trials={trials}{f' and sample={sample}' if sample else ''}{first}."


def write_growth(writer: RunWriter, manifest: Manifest, plan: Plan) -> None:
    """In one write, so that a kill leaves the smaller run or the larger, and either resumes."""
    config = with_size(manifest.config, (plan.config.task.trials, plan.config.sample))
    writer.amend_manifest(
        config=config,
        config_hash=hash_value(config),
        plan=plan.episodes,
        skipped=plan.skipped,
        **({"until": None} if manifest.until else {}),
    )
    writer.log(f"Grown from {len(manifest.plan)} to {len(plan.episodes)} episodes.")
