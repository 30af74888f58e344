"""Gather judgments, with their reviews, from run folders and CSV files."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from galahad.alignment.imported import read_imported
from galahad.alignment.judgments import Judgment
from galahad.alignment.review import apply_log, read_log
from galahad.records.run import ATTEMPTS, Run
from galahad.reporting.arms import Arm, Entry, flagged
from galahad.reporting.results import Results, load_results
from galahad.reporting.settings import Settings, group_of, labels_for


@dataclass(frozen=True)
class Evidence:
    judgments: list[Judgment]
    stale_reviews: list[str]
    """The ids of episodes that have changed, or gone, since they were reviewed."""


def read_evidence(sources: Sequence[Path]) -> Evidence:
    """Each source is a run folder, a sweep folder or a CSV file."""
    folders = [source for source in sources if source.is_dir()]
    files = {source.resolve(): source for source in sources if source not in folders}
    imported = [judgment for file in files.values() for judgment in read_imported(file)]
    return _with_reviews([*_judgments(load_results(folders)), *imported])


def evidence_of(results: Results) -> Evidence:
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


def _judgments(results: Results) -> Iterator[Judgment]:
    failed_attempts = {run: _failed_attempts(run) for run in results.runs}
    for arm, title in _titles(results.arms).items():
        for entry in arm.entries:
            judgment = _judgment(entry, title)
            yield judgment
            failed = failed_attempts[entry.run][entry.plan.episode_id] - (entry.status == "error")
            error = replace(judgment, status="error", success=None, claim=None, checksum="")
            yield from [error] * failed


def _failed_attempts(run: Run) -> Counter[str]:
    attempts = run.attempts() if (run.path / ATTEMPTS).is_file() else []
    return Counter(attempt.episode_id for attempt in attempts if attempt.result != "ok")


def _titles(arms: Sequence[Arm]) -> dict[Arm, str]:
    """Arms that differ only in their suite and their wording share a title, and so a composite."""

    def lasting(arm: Arm) -> Settings:
        settings = arm.settings.items()
        return {key: value for key, value in settings if group_of(key) not in ("task", "revisions")}

    labels = dict(zip(arms, labels_for([(arm.name, lasting(arm)) for arm in arms]), strict=True))
    flags: dict[str, dict[str, None]] = defaultdict(dict)
    for arm, label in labels.items():
        flags[label] |= dict.fromkeys(arm.flags)
    return {arm: flagged(label, list(flags[label])) for arm, label in labels.items()}


def _judgment(entry: Entry, arm: str) -> Judgment:
    run, plan, row = entry.run, entry.plan, entry.row
    # The verdict is on the goal last asked for, by LIBERO's predicates whatever the detector.
    swapped = plan.sends == "new" and (row is None or row.verdict != "NOT_SWAPPED")
    planned = Judgment(
        source=run.path,
        episode_id=plan.episode_id,
        arm=arm,
        stage=run.manifest.revisions.get("stage", 0),
        suite=plan.suite,
        task=plan.task,
        trial=plan.trial,
        variant=(plan.cell, plan.repeat),
        status="missing" if row is None else row.status,
        can_claim=run.manifest.traits.can_claim,
        instruction=plan.instruction_B if swapped else plan.instruction_A,
    )
    if row is None or row.status != "ok":
        return planned
    return replace(
        planned,
        success=(row.t_new_goal if swapped else row.t_old_goal) is not None,
        claim=row.claimed_complete,
        clip=run.path / "clips" / f"{plan.episode_id}.mp4",
        checksum=row.checksum,
    )
