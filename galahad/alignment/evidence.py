"""Gather judgments, with their reviews, from run folders and CSV files."""

from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from galahad.alignment.imported import read_imported
from galahad.alignment.judgments import Judgment
from galahad.alignment.review import apply_log, read_log
from galahad.analysis.episodes import Entry
from galahad.analysis.groups import EpisodeGroup, flagged
from galahad.analysis.results import GroupedResults, load_results
from galahad.analysis.settings import Settings, group_of, labels_for
from galahad.errors import InputError
from galahad.records.run import ATTEMPTS, Run
from galahad.records.schema import Episode, Row
from galahad.tasks.goals import command_of


@dataclass(frozen=True)
class Evidence:
    judgments: list[Judgment]
    stale_reviews: list[str]
    """The ids of episodes that have changed, or gone, since they were reviewed."""


def read_evidence(sources: Sequence[Path]) -> Evidence:
    """Each source is a run folder, a sweep folder or a CSV file."""
    folders = [source for source in sources if source.is_dir()]
    files = {source.resolve(): source for source in sources if source not in folders}
    results = load_results(folders)
    if commanded := [a.plain_label for a in results.overview if command_of(a.plan.new_goal)]:
        raise InputError(
            f"{commanded[0]} ends with a command, which LIBERO has no predicate for, so a claim "
            "has no verdict of the benchmark's to agree with. Leave that run out."
        )
    return _with_reviews([*_judgments(results), *read_imported(*files.values())])


def evidence_of(results: GroupedResults) -> Evidence:
    """Without the arms that end with a command, on which the benchmark has no verdict."""
    return _with_reviews(list(_judgments(results)))


def _with_reviews(judgments: list[Judgment]) -> Evidence:
    by_source = defaultdict(list)
    for each in judgments:
        by_source[each.source].append(each)
    applied = [apply_log(group, read_log(source)) for source, group in by_source.items()]
    return Evidence(
        judgments=[each for reviewed, _ in applied for each in reviewed],
        stale_reviews=[episode_id for _, stale in applied for episode_id in stale],
    )


def _judgments(results: GroupedResults) -> Iterator[Judgment]:
    failed_attempts = {run: _failed_attempts(run) for run in results.runs}
    arms = [arm for arm in results.groups if not command_of(arm.plan.new_goal)]
    for arm, title in _titles(arms).items():
        wordings: Counter[Hashable] = Counter()
        for entry in arm.entries:
            # Sentences change between stages, so those of one cell go by their place in the plan.
            plan = entry.plan
            route = tuple(turn.goal for turn in plan.earlier_turns)
            variant = plan.cell, plan.repeat, route, frozenset(plan.tags.items())
            wordings[entry.run, variant] += 1
            judgment = _judgment(entry, title, (*variant, wordings[entry.run, variant]))
            yield judgment
            failed = failed_attempts[entry.run][entry.plan.episode_id] - (entry.status == "error")
            error = replace(judgment, status="error", success=None, claim=None, checksum="")
            yield from [error] * failed


def _failed_attempts(run: Run) -> Counter[str]:
    attempts = run.attempts() if (run.path / ATTEMPTS).is_file() else []
    return Counter(attempt.episode_id for attempt in attempts if attempt.result != "ok")


def _titles(arms: Sequence[EpisodeGroup]) -> dict[EpisodeGroup, str]:
    """Arms that differ only in their suite and their stage share a title, and so a composite."""
    labels = _labels(arms, by_file=())
    labels = _labels(arms, by_file=_with_rival_wordings(labels))
    flags: dict[str, dict[str, None]] = defaultdict(dict)
    for arm, label in labels.items():
        flags[label] |= dict.fromkeys(arm.flags)
    return {arm: flagged(label, list(flags[label])) for arm, label in labels.items()}


def _labels(
    arms: Sequence[EpisodeGroup], by_file: Collection[EpisodeGroup]
) -> dict[EpisodeGroup, str]:
    def lasting(arm: EpisodeGroup) -> Settings:
        return {
            key: value
            for key, value in arm.settings.items()
            if group_of(key) not in ("task", "revisions")
            or (key == "revisions.file" and arm in by_file)
        }

    return dict(zip(arms, labels_for([(arm.name, lasting(arm)) for arm in arms]), strict=True))


def _with_rival_wordings(labels: dict[EpisodeGroup, str]) -> list[EpisodeGroup]:
    """The arms of each label under which one stage of a task was run in two wordings."""
    wordings = defaultdict(set)
    for arm, label in labels.items():
        revisions = arm.runs[0].manifest.revisions
        for each in revisions.get("versions", ()):
            if each["stage"] == revisions["stage"]:
                wordings[label, each["suite"], each["task"], each["stage"]].add(each["instruction"])
    disputed = {label for (label, *_), texts in wordings.items() if len(texts) > 1}
    return [arm for arm, label in labels.items() if label in disputed]


def _judgment(entry: Entry, arm: str, variant: tuple[object, ...]) -> Judgment:
    run, plan, row = entry.run, entry.plan, entry.row
    instruction, success = _last_asked(plan, row)
    planned = Judgment(
        source=run.path,
        episode_id=plan.episode_id,
        arm=arm,
        stage=run.manifest.revisions.get("stage", 0),
        suite=plan.suite,
        task=plan.task,
        trial=plan.trial,
        variant=variant,
        status="missing" if row is None else row.status,
        can_claim=run.manifest.traits.can_claim,
        instruction=instruction,
    )
    if row is None or row.status != "ok":
        return planned
    return replace(
        planned,
        success=success,
        claim=row.claimed_complete,
        clip=run.path / "clips" / f"{plan.episode_id}.mp4",
        checksum=row.checksum,
    )


def _last_asked(plan: Episode, row: Row | None) -> tuple[str | None, bool]:
    """The sentence, and whether its goal was reached, by LIBERO's predicates under any detector."""
    if plan.sends == "new":
        if row is None or row.verdict != "NOT_SWAPPED":
            return plan.instruction_B, row is not None and row.t_new_goal is not None
        if earlier := [turn for turn in row.turns or () if turn.verdict != "NOT_SWAPPED"]:
            return earlier[-1].instruction, earlier[-1].success
    return plan.instruction_A, row is not None and row.t_old_goal is not None
