"""Read claims, with their reviews, from run folders and from another harness's CSV files."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, model_validator

from galahad import terminal
from galahad.alignment.claims import ClaimRecord, apply_log, read_log
from galahad.analysis.episodes import Entry
from galahad.analysis.groups import EpisodeGroup, flagged
from galahad.analysis.results import GroupedResults, load_results
from galahad.analysis.settings import Settings, group_of, labels_for
from galahad.errors import InputError
from galahad.records.hashing import hash_value
from galahad.records.run import ATTEMPTS, Run
from galahad.records.schema import Episode, Row
from galahad.tasks.goals import command_of
from galahad.tasks.sheets import SheetRow, WholeNumber, read_table

FLAGS = {
    **dict.fromkeys(("true", "yes", "t", "y", "1", "1.0", "1,0", "1.00", "1,00"), True),
    **dict.fromkeys(("1e+00", "1.00e+00", "1,00e+00"), True),
    **dict.fromkeys(("0e+00", "0.00e+00", "0,00e+00"), False),
    **dict.fromkeys(("false", "no", "f", "n", "0", "0.0", "0,0", "0.00", "0,00"), False),
    **dict.fromkeys(("na", "n/a", "nan", "null", "none", "-"), None),
}


@dataclass(frozen=True)
class Claims:
    """Every attempt in some sources, with its reviewed claim if it has one."""

    records: list[ClaimRecord]
    stale_reviews: list[str]
    """The ids of episodes that have changed, or gone, since they were reviewed."""


def read_claims(sources: Sequence[Path]) -> Claims:
    """Each source is a run folder, a sweep folder or a CSV file."""
    folders = [source for source in sources if source.is_dir()]
    files = {source.resolve(): source for source in sources if source not in folders}
    results = load_results(folders)
    if commanded := [a.plain_label for a in results.overview if command_of(a.plan.new_goal)]:
        raise InputError(
            f"{commanded[0]} ends with a command, which LIBERO has no predicate for, so a claim "
            "has no verdict of the benchmark's to agree with. Leave that run out."
        )
    return _with_reviews([*_records(results), *read_imported(*files.values())])


def claims_of(results: GroupedResults) -> Claims:
    """Without the arms that end with a command, on which the benchmark has no verdict."""
    return _with_reviews(list(_records(results)))


def _with_reviews(records: list[ClaimRecord]) -> Claims:
    by_source = defaultdict(list)
    for each in records:
        by_source[each.source].append(each)
    applied = [apply_log(group, read_log(source)) for source, group in by_source.items()]
    return Claims(
        records=[each for reviewed, _ in applied for each in reviewed],
        stale_reviews=[episode_id for _, stale in applied for episode_id in stale],
    )


def _records(results: GroupedResults) -> Iterator[ClaimRecord]:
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
            record = _record(entry, title, (*variant, wordings[entry.run, variant]))
            yield record
            failed = failed_attempts[entry.run][entry.plan.episode_id] - (entry.status == "error")
            error = replace(record, status="error", success=None, claim=None, checksum="")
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


def _record(entry: Entry, arm: str, variant: tuple[object, ...]) -> ClaimRecord:
    run, plan, row = entry.run, entry.plan, entry.row
    instruction, success = _last_asked(plan, row)
    planned = ClaimRecord(
        source=run.path,
        is_sequential=run.manifest.is_sequential,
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


def _flag(text: Any) -> bool | None:
    if str(text).strip().lower() not in FLAGS:
        raise ValueError("Write true or false, yes or no, or 1 or 0")
    return FLAGS[text.strip().lower()]


def _lower(text: Any) -> str:
    return str(text).strip().lower()


def _name(text: Any) -> str:
    """Names that look the same are the same, or one task would count as two."""
    return " ".join(unicodedata.normalize("NFKC", str(text)).split())


Flag = Annotated[bool | None, BeforeValidator(_flag)]
Name = Annotated[str, BeforeValidator(_name)]


class ImportedRow(SheetRow):
    expected: ClassVar = ("success", "claimed_complete")

    task: Name
    trial: WholeNumber
    success: Flag = None
    claimed_complete: Flag = None
    suite: Name = ""
    stage: WholeNumber = 0
    seed: WholeNumber = 0
    arm: Name = "imported"
    status: Annotated[Literal["ok", "error"], BeforeValidator(_lower)] = "ok"
    episode_id: str | None = None
    instruction: str | None = None
    clip: str | None = None

    @model_validator(mode="after")
    def _has_a_verdict(self) -> Self:
        if self.status == "ok" and self.success is None:
            raise ValueError("success is empty. If the attempt broke down, give it status=error")
        return self

    @property
    def name(self) -> str:
        parts = (self.arm, self.suite, self.task, f"t{self.trial}-seed{self.seed}-s{self.stage}")
        return self.episode_id or "-".join(filter(None, parts))


def read_imported(*paths: Path) -> list[ClaimRecord]:
    """An arm can claim if it does so in any of the files, since each stage may have its own."""
    rows = [(path, row) for path in paths for row in _read_rows(path)]
    spellings: dict[str, str] = {}
    for path, row in rows:
        if (first := spellings.setdefault(row.arm.casefold(), row.arm)) != row.arm:
            raise InputError(
                f"{path}: the names {first!r} and {row.arm!r} differ only in case. "
                "Spell one name one way, or name two apart."
            )
    claiming = {row.arm for _, row in rows if row.claimed_complete is not None}
    return [
        ClaimRecord(
            source=path,
            episode_id=row.name,
            arm=row.arm,
            stage=row.stage,
            suite=row.suite,
            task=row.task,
            trial=row.trial,
            variant=(row.seed,),
            status=row.status,
            can_claim=row.arm in claiming,
            success=row.success if row.status == "ok" else None,
            claim=row.claimed_complete,
            instruction=row.instruction,
            clip=path.parent / row.clip if row.clip else None,
            checksum=hash_value(row.model_dump(exclude={"clip"})),
        )
        for path, row in rows
    ]


def _read_rows(path: Path) -> list[ImportedRow]:
    """Merged cells are saved as one value and then blanks, which must not become the default."""
    rows = read_table(path, ImportedRow, note=terminal.stderr.print)
    for column in ("suite", "stage", "seed", "arm"):
        empty = [place for place, row in rows.items() if column not in row.model_fields_set]
        if 0 < len(empty) < len(rows):
            raise InputError(f"{empty[0]}: {column} is empty. Fill it in on every row, or on none.")
    return list(rows.values())
