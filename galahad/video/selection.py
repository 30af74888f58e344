"""Which episodes a clip shows: those that were named, or those that a stated rule proposes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass, field

from galahad.analysis.by_outcome import ALL, Outcome, OutcomeFilter, outcome_of
from galahad.analysis.comparisons import GroupComparison
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.replays import agrees
from galahad.analysis.results import GroupedResults
from galahad.errors import InputError, unknown
from galahad.records.run import Run
from galahad.records.schema import Row
from galahad.records.words import outcome_words

PROGRESS = {
    **{"NOT_SWAPPED": 0, "FAILURE": 0, "KEPT_A": 0, "NEITHER": 1},
    **{"GRASPED_B": 2, "COMPLETED_B": 3, "SUCCESS": 3},
}
"""How far each verdict is on the way to doing what was last asked."""
PAIR_RULE = "the most different outcomes, then the objects farthest apart, then the shortest"
SINGLE_RULE = "the best outcome, then the objects farthest apart, then the shortest"
NAMED = "by name"
EXAMPLES = 4


@dataclass(frozen=True)
class ClipEpisode:
    """An episode that a clip can show, and the arm that it belongs to."""

    arm: EpisodeGroup
    run: Run
    row: Row
    audit_agrees: bool | None
    listed_as: Outcome
    """Its outcome in the report's list of episodes."""

    @property
    def address(self) -> str:
        """Jobs of a sweep may share an episode id, so the job's folder comes first."""
        path = self.run.path
        job = path.name if path.is_symlink() else path.resolve().name
        return f"{job}/{self.row.episode_id}"

    @property
    def outcome(self) -> str:
        told = not self.arm.is_control
        words = outcome_words(str(self.row.verdict), self.row.new_goal, told=told)
        if self.arm.is_imported:
            words += ", as reported" + ("" if agrees(self.row) else "; the replay differs")
        return words

    @property
    def progress(self) -> int:
        return PROGRESS[self.row.verdict or "NOT_SWAPPED"]


@dataclass(frozen=True)
class Selection:
    episodes: tuple[ClipEpisode, ...]
    """From left to right."""
    rule: str
    among: int
    """How many pairs or episodes there were to choose from."""
    outcomes: OutcomeFilter = field(default_factory=OutcomeFilter)
    """What those were narrowed to."""

    @property
    def reason(self) -> str:
        if self.rule == NAMED:
            return "Selected by name."
        kind = "pair" if len(self.episodes) == 2 else "episode"
        having = "" if self.outcomes.keeps_all else f" with the outcome {self.outcomes}"
        if self.among == 1:
            return f"Selected as the only {kind}{having} that could be shown."
        return f"Selected from {self.among} {kind}s{having}: {self.rule}."

    def describe(self) -> str:
        lines = (f"  {t.address}  {t.arm.title.words}: {t.outcome}" for t in self.episodes)
        return "\n".join([self.reason, *lines])


def select(
    results: GroupedResults,
    episodes: Sequence[str] = (),
    arms: Sequence[str] = (),
    outcomes: str | Sequence[str] = ALL,
) -> Selection:
    """`episodes` are parts of ids and `arms` parts of labels: one of either gives one panel."""
    by_outcome = OutcomeFilter.of(outcomes)
    if episodes and not by_outcome.keeps_all:
        raise InputError("Name episodes or outcomes, not both.")
    if episodes and arms:
        raise InputError("Give `episodes` or `arms`, not both.")
    if max(len(episodes), len(arms)) > 2:
        raise InputError("A clip has one panel or two. Name at most two episodes or conditions.")
    candidates = clip_candidates(results)
    if not candidates and results.counts.ok and all(arm.is_imported for arm in results.groups):
        raise InputError("No episode can be shown: these were imported without actions.")
    if episodes:
        named = tuple(_find_episode(candidates, part) for part in episodes)
        if len(named) == 2 and named[0] is named[1]:
            raise InputError(f"Both names mean {named[0].address}. Name it once, or two episodes.")
        _require_one_cell(named)
        return Selection(named, NAMED, len(candidates))
    wanted = [_find_arm(results.groups, part) for part in arms]
    if len(wanted) == 2 and wanted[0] is wanted[1]:
        raise InputError(f"Both names mean {wanted[0].plain_label}. Name it once, or two.")
    candidates = [each for each in candidates if each.audit_agrees is not False]
    candidates = [each for each in candidates if each.arm in wanted or not wanted]
    found = [each.listed_as for each in candidates]
    candidates = [each for each in candidates if by_outcome.keeps(each.listed_as)]
    if found and not candidates:
        raise InputError(f"There is nothing to show. {by_outcome.none_among(found)}")
    # A replay that contradicts the reported outcome is no picture of that episode.
    candidates = [
        each for each in candidates if not each.arm.is_imported or agrees(each.row)
    ] or candidates
    if not candidates:
        raise InputError("No episode can be shown: each is missing, an error, or failed its audit.")
    if pairs := _pairs(candidates):
        pair = min(pairs, key=lambda both: (-abs(both[0].progress - both[1].progress), *_tie(both)))
        order = sorted(
            pair, key=lambda episode: wanted.index(episode.arm) if wanted else episode.progress
        )
        return Selection(tuple(order), PAIR_RULE, len(pairs), by_outcome)
    if len(wanted) == 2:
        raise InputError(
            f"{wanted[0].plain_label} and {wanted[1].plain_label} have no finished episodes with "
            "the same scene, seed and new goal"
            + ("." if by_outcome.keeps_all else f" that both have the outcome {by_outcome}.")
        )
    best = min(candidates, key=lambda episode: (-episode.progress, *_tie([episode])))
    return Selection((best,), SINGLE_RULE, len(candidates), by_outcome)


def clip_candidates(results: GroupedResults) -> list[ClipEpisode]:
    """Those that ended without an error, and whose files are at hand."""
    return [
        ClipEpisode(
            arm,
            entry.run,
            entry.row,
            entry.audit.agrees if entry.audit else None,
            outcome_of(entry, arm.kind),
        )
        for arm in results.groups
        for entry in arm.entries
        if entry.row is not None
        and entry.row.has_trace
        and entry.run.episode_dir(entry.row.episode_id).is_dir()
    ]


def _find_episode(episodes: Sequence[ClipEpisode], part: str) -> ClipEpisode:
    """The one episode whose address is, or contains, `part`. A path to its folder works too."""
    wanted = "/".join([each for each in part.split("/") if each not in ("episodes", "")][-2:])
    matches = [episode for episode in episodes if episode.address == wanted]
    matches = matches or [episode for episode in episodes if wanted in episode.address]
    if not matches:
        raise unknown("episode that ended without an error", part, (t.address for t in episodes))
    if len(matches) > 1:
        examples = ", ".join(episode.address for episode in matches[:EXAMPLES])
        raise InputError(f"{part!r} fits {len(matches)} episodes, such as {examples}.")
    return matches[0]


def _find_arm(arms: Sequence[EpisodeGroup], part: str) -> EpisodeGroup:
    matches = [arm for arm in arms if part in (arm.label, arm.plain_label)]
    matches = matches or [arm for arm in arms if part in arm.label]
    matches = matches or [arm for arm in arms if part in arm.plain_label]
    if not matches:
        raise unknown("policy or condition", part, (arm.plain_label for arm in arms))
    if len(matches) > 1:
        raise InputError(f"{part!r} fits several: {'; '.join(a.plain_label for a in matches)}.")
    return matches[0]


def _require_one_cell(episodes: Sequence[ClipEpisode]) -> None:
    first, last = (e.run.meta(e.row.episode_id).base_cell for e in (episodes[0], episodes[-1]))
    if first != last and episodes[0].row.cell != episodes[-1].row.cell:
        parts = zip(("suite", "task", "trial", "seed", "new goal"), first, last, strict=True)
        differing = ", ".join(name for name, one, other in parts if one != other)
        raise InputError(
            f"{episodes[0].address} and {episodes[-1].address} differ in {differing}, "
            "so side by side they would compare nothing."
        )


def _pairs(episodes: Sequence[ClipEpisode]) -> list[tuple[ClipEpisode, ClipEpisode]]:
    """Two arms on one cell: arms that a report would pair, if there are any such."""
    found = {(episode.arm, episode.run, episode.row.episode_id): episode for episode in episodes}
    pairs: dict[bool, list[tuple[ClipEpisode, ClipEpisode]]] = {False: [], True: []}
    for first, second in itertools.combinations(
        dict.fromkeys(episode.arm for episode in episodes), 2
    ):
        comparison = GroupComparison(first, second)
        for ours, theirs in comparison.matched:
            left = found.get((first, ours.run, ours.plan.episode_id))
            right = found.get((second, theirs.run, theirs.plan.episode_id))
            if left and right:
                pairs[comparison.confounded].append((left, right))
    return pairs[False] or pairs[True]


def _tie(episodes: Sequence[ClipEpisode]) -> tuple[int, float, int]:
    """An episode that never swapped comes last, since it enters no rate."""
    rows = [episode.row for episode in episodes]
    unswapped = sum(row.verdict == "NOT_SWAPPED" for row in rows)
    return unswapped, -round(rows[0].separation or 0, 3), max(row.n_steps or 0 for row in rows)
