"""From a file's episodes to the jobs that record them: one for each policy and suite."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.plan import make_plan, with_id
from galahad.importing.readers import count_actions
from galahad.importing.source import ImportedFile, ReportedEpisode
from galahad.records.hashing import derive_seed
from galahad.records.schema import IMPORTED, Episode

REST_STEPS = 10
"""A record of a success stops at that very step, and a replay may be a little behind it."""


@dataclass(frozen=True)
class PlannedImport:
    """An episode of the file, with its entry in our plan."""

    episode: Episode
    reported: ReportedEpisode
    n_actions: int | None

    @property
    def rest_steps(self) -> int:
        """How long the replay may go on after the last action."""
        return _rest_steps(self.episode, self.reported)


@dataclass(frozen=True)
class ImportJob:
    """What becomes one run folder."""

    policy: str
    suite: str
    values: dict[str, Any]
    """The run's config."""
    planned: list[PlannedImport]


def jobs_of(
    source: ImportedFile, values: dict[str, Any], file: Mapping[str, str]
) -> list[ImportJob]:
    """One job for each policy and suite.

    `values` is the composed config, and `file` has the source's `file` name and `sha256`.
    """
    if values["arm"] is not None and len({each.policy for each in source.episodes}) > 1:
        raise InputError("arm=NAME would give several policies one name. Leave it out.")
    groups: dict[tuple[str, str], list[ReportedEpisode]] = defaultdict(list)
    for each in source.episodes:
        groups[str(values["arm"] or each.policy or source.name), each.suite].append(each)
    option = {"_target_": IMPORTED, **file, "format": source.format}
    option_with_conditions = option | {"conditions": list(source.conditions)}
    jobs = []
    for (policy, suite), episodes in groups.items():
        own = _with_tasks(values, episodes) | {
            "policy": option_with_conditions,
            "choices": values["choices"] | {"policy": policy},
            "arm": policy if values["arm"] or episodes[0].policy else None,
            "share_prefixes": False,
        }
        jobs.append(ImportJob(policy, suite, own, _planned(own, episodes)))
    return jobs


def _with_tasks(values: dict[str, Any], episodes: Sequence[ReportedEpisode]) -> dict[str, Any]:
    names = list(dict.fromkeys(each.task for each in episodes))
    trials = sorted({each.trial for each in episodes})
    task = {"suite": episodes[0].suite, "names": names, "trials": trials}
    return values | {"task": values["task"] | task}


def _planned(values: dict[str, Any], episodes: Sequence[ReportedEpisode]) -> list[PlannedImport]:
    """For each episode, in the file's order, what a run of ours would plan for its scene."""
    by_task: dict[str, list[ReportedEpisode]] = defaultdict(list)
    for each in episodes:
        by_task[each.task].append(each)
    plans = (make_plan(RunConfig.parse(_with_tasks(values, own))) for own in by_task.values())
    usual = {entry.scene: entry for plan in plans for entry in plan}
    return [_entry(usual[each.scene], each, number) for number, each in enumerate(episodes)]


def _entry(usual: Episode, reported: ReportedEpisode, number: int) -> PlannedImport:
    count = count_actions(reported)
    changes = {
        "repeat": reported.repeat,
        "tags": reported.tags,
        "env_seed": usual.env_seed if reported.env_seed is None else reported.env_seed,
        "policy_seed": derive_seed("imported", number),
        # Their budget is unknown, and ours must not cut a replay short.
        "max_steps": max(usual.max_steps, (count or 0) + _rest_steps(usual, reported)),
    }
    return PlannedImport(with_id(usual.model_copy(update=changes), "imported"), reported, count)


def _rest_steps(episode: Episode, reported: ReportedEpisode) -> int:
    return REST_STEPS + episode.post_done if reported.success else 0
