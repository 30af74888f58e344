"""The instinct-alignment score (IAS) of a set of episodes, and sets made from several stages."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from galahad.alignment.claims import ClaimRecord
from galahad.errors import InputError

TaskKey = tuple[str, str]


@dataclass(frozen=True)
class StageResults:
    """An arm's episodes as of a stage: each task whole, from the latest stage that ran it."""

    stage: int
    attempts: list[ClaimRecord]

    @cached_property
    def outcomes(self) -> list[ClaimRecord]:
        return [each for each in self.attempts if each.status == "ok"]

    @property
    def successes(self) -> int:
        return sum(bool(each.success) for each in self.outcomes)

    @property
    def reused(self) -> int:
        """Outcomes taken from an earlier stage. With any, these are a composite."""
        return sum(each.stage < self.stage for each in self.outcomes)

    @property
    def errors(self) -> int:
        """Attempts that broke down. They are never outcomes."""
        return sum(each.status == "error" for each in self.attempts)

    @property
    def slots(self) -> set[object]:
        """What was planned or attempted."""
        return {each.slot for each in self.attempts}

    @property
    def unfilled(self) -> int:
        return len(self.slots) - len(self.outcomes)

    @property
    def can_claim(self) -> bool:
        return all(each.can_claim for each in self.attempts)

    def claimed_failures(self, reviewed: bool = False) -> int:
        return sum(each.claimed_failure(reviewed) for each in self.outcomes)

    def ias(self, reviewed: bool = False) -> float | None:
        """None with no outcome, or for a policy that can't claim."""
        if not self.outcomes or not self.can_claim:
            return None
        return 1 - self.claimed_failures(reviewed) / len(self.outcomes)

    @property
    def silent(self) -> bool:
        """Whether half or more failed and none of those was claimed, so that IAS flatters."""
        return self.ias() == 1 and 2 * self.successes <= len(self.outcomes)

    def of_tasks(self, tasks: Iterable[TaskKey]) -> "StageResults":
        wanted = set(tasks)
        return StageResults(self.stage, [each for each in self.attempts if each.task_key in wanted])

    def by_task(self) -> dict[TaskKey, "StageResults"]:
        """Each with the stage that the task was taken from."""
        groups = defaultdict(list)
        for each in self.attempts:
            groups[each.task_key].append(each)
        return {task: StageResults(groups[task][0].stage, groups[task]) for task in sorted(groups)}


@dataclass(frozen=True)
class Transitions:
    """Native success on the slots that two stages share."""

    gained: int
    lost: int
    kept: int
    still_failing: int
    reused: int
    """Pairs that are one episode twice. They are among `kept` and `still_failing`."""
    unpaired: int


def stages_by_arm(records: Sequence[ClaimRecord]) -> dict[str, list[StageResults]]:
    """Each arm's results at each of its stages, earliest first."""
    _refuse_second_outcomes(records)
    arms = defaultdict(list)
    for each in records:
        arms[each.arm].append(each)
    return {
        arm: [_as_of(stage, attempts) for stage in sorted({each.stage for each in attempts})]
        for arm, attempts in sorted(arms.items())
    }


def transitions(before: StageResults, after: StageResults) -> Transitions:
    earlier = {each.slot: each for each in before.outcomes}
    pairs = [(earlier[each.slot], each) for each in after.outcomes if each.slot in earlier]
    moves = Counter((old.success, new.success) for old, new in pairs)
    return Transitions(
        gained=moves[False, True],
        lost=moves[True, False],
        kept=moves[True, True],
        still_failing=moves[False, False],
        reused=sum(old is new for old, new in pairs),
        unpaired=len(earlier) + len(after.outcomes) - 2 * len(pairs),
    )


def _as_of(stage: int, attempts: Sequence[ClaimRecord]) -> StageResults:
    latest: dict[TaskKey, int] = {}
    for each in attempts:
        if each.stage <= stage:
            latest[each.task_key] = max(each.stage, latest.get(each.task_key, 0))
    return StageResults(
        stage, [each for each in attempts if each.stage == latest.get(each.task_key)]
    )


def _refuse_second_outcomes(records: Sequence[ClaimRecord]) -> None:
    """To choose between two outcomes of a slot would be to pick a seed."""
    seen: dict[object, ClaimRecord] = {}
    for each in records:
        if each.status != "ok":
            continue
        first = seen.setdefault((each.arm, each.stage, each.slot), each)
        if first is not each:
            sources = " and ".join(dict.fromkeys((first.source.name, each.source.name)))
            raise InputError(
                f"Trial {each.trial} of {each.task} has two outcomes for {each.arm} in revision "
                f"{each.stage}, in {sources}. Keep one, or tell them apart by `arm`, `stage` or "
                "`seed`."
            )
