"""Compare a run with the pin that it was made from."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from galahad.records.pin import Beginning, PinnedEpisode, PinnedJob
from galahad.records.schema import Manifest
from galahad.records.weights import are_declared
from galahad.run.provenance import (
    NUMERIC_PACKAGES,
    changes_since,
    differences,
    unrecorded,
    with_keys_of,
)

IDENTICAL = "identical"
ROUNDING = "same but for rounding"
SAME_VERDICT = "same verdict, other track"
SAME_TRACK = "same track, other verdict"
DIFFERENT = "different"
NOT_COMPARED = "not compared"
LARGEST_ONSET = 1e-5
"""Metres. Rounding, also a float32 model's, moves the hand by less in its first steps."""

_NOT_IN_THE_PLAN = frozenset(
    ("executor", "wandb", "audit", "deadline", "sim", "policy", "normalizer", "detector")
) | {"thresholds", "allow_other_mujoco", "choices", "share_prefixes"}
_OF_THE_MACHINE = frozenset(
    ("executor", "wandb", "audit", "deadline", "sim", "share_prefixes", "gl_backend")
) | {f"versions.{name}" for name in ("galahad", "python", *NUMERIC_PACKAGES)}
_PLACES = frozenset(("path", "actions", "host", "port", "url", "device", "api_key"))
"""Keys that say where a policy is. What it is, is in the environment's hashes."""


@dataclass(frozen=True)
class Comparison:
    episode_id: str
    result: str
    detail: str = ""
    job: str = ""
    """The job's folder in the pin."""


def compare(pinned: PinnedJob, again: PinnedJob | None) -> list[Comparison]:
    """One entry for each episode of either. `again` is None for a job that didn't start."""
    # Unless an override has chosen other episodes, the pin's list must be just what was planned.
    same_plan = again is not None and bool(pinned.episodes) and _plans_alike(pinned, again)
    only_machine = again is not None and _only_the_machine_differs(pinned, again)
    comparisons = []
    for old, new in _paired(pinned.episodes, again.episodes if again else []):
        if old and new:
            result = _compare(old, new, same_plan, only_machine)
        elif same_plan:
            lacking = "its config doesn't plan it" if old else "the pin doesn't list it"
            result = DIFFERENT, lacking
        else:
            result = NOT_COMPARED, "not run" if old else "not in the pin"
        episode = old or new
        assert episode is not None
        comparisons.append(Comparison(episode.episode_id, *result, pinned.folder))
    return comparisons


def count(comparisons: list[Comparison]) -> str:
    counts = Counter(comparison.result for comparison in comparisons)
    kinds = (SAME_VERDICT, SAME_TRACK, DIFFERENT, NOT_COMPARED)
    others = [f"{counts[kind]} {kind}" for kind in kinds if counts[kind]]
    same = counts[IDENTICAL] + counts[ROUNDING]
    how = "bit for bit"
    if counts[ROUNDING]:
        how = f"{counts[IDENTICAL]} bit for bit and {counts[ROUNDING]} but for rounding"
    return (
        "; ".join([f"{same} of {len(comparisons)} episodes came out the same, {how}", *others])
        + "."
    )


def all_the_same(comparisons: list[Comparison]) -> bool:
    """Whether something was compared, and nothing that was differs by more than rounding."""
    results = {comparison.result for comparison in comparisons} - {NOT_COMPARED}
    return bool(results) and results <= {IDENTICAL, ROUNDING}


def _only_the_machine_differs(pinned: PinnedJob, again: PinnedJob) -> bool:
    """Whether a reproducible policy is known to have had the pin's settings, code and weights.

    False also where that can't be checked: the policy doesn't declare its weights, or the pin
    lacks a hash that would be compared.
    """

    def settings(config: dict[str, Any]) -> dict[str, Any]:
        """Less what only names or selects episodes, which are compared one by one."""
        moot = {"choices", "arm", "method", "train_step", "task", "sample"}
        return {key: config[key] for key in config.keys() - moot}

    today = Manifest.model_construct(config=again.config, **again.environment)
    if not again.environment["traits"]["reproducible"] or not are_declared(today):
        return False
    then = settings(pinned.config)
    changes = [
        *differences(then, with_keys_of(settings(again.config), then)),
        *changes_since(pinned.environment, again.environment),
        *unrecorded(pinned.environment, again.environment),
    ]
    keys = (change.partition(":")[0] for change in changes)
    return all(map(_is_of_the_machine, keys))


def _is_of_the_machine(key: str) -> bool:
    if {key, key.partition(".")[0]} & _OF_THE_MACHINE:
        return True
    # `policy.path` is where the weights are, but `versions.policy.path` is their hash.
    return key.rpartition(".")[2] in _PLACES and not key.startswith("versions.")


def _plans_alike(pinned: PinnedJob, again: PinnedJob) -> bool:
    def planning(config: dict[str, Any]) -> dict[str, Any]:
        choices = config["choices"]
        names = {key: choices[key] for key in choices.keys() - (_NOT_IN_THE_PLAN - {"policy"})}
        return {key: config[key] for key in config.keys() - _NOT_IN_THE_PLAN} | {"choices": names}

    then = planning(pinned.config)
    return bool(then == with_keys_of(planning(again.config), then))


def _paired(
    pinned: list[PinnedEpisode], again: list[PinnedEpisode]
) -> list[tuple[PinnedEpisode | None, PinnedEpisode | None]]:
    """By id or, where an override has changed that, by the most that singles out one of each."""
    spare = {episode.episode_id: episode for episode in again}
    matches = {old.episode_id: spare.pop(old.episode_id, None) for old in pinned}
    for likeness in (_words_and_route, _route, _words, _slot):
        olds, news = _grouped(pinned, likeness), _grouped(again, likeness)
        for key, (old, *rivals) in olds.items():
            if not rivals and len(news[key]) == 1 and matches[old.episode_id] is None:
                matches[old.episode_id] = spare.pop(news[key][0].episode_id, None)
    pairs = [(old, matches[old.episode_id]) for old in pinned]
    return [*pairs, *((None, episode) for episode in spare.values())]


def _grouped(
    episodes: list[PinnedEpisode], likeness: Callable[[PinnedEpisode], Hashable]
) -> defaultdict[Hashable, list[PinnedEpisode]]:
    groups = defaultdict(list)
    for episode in episodes:
        groups[likeness(episode)].append(episode)
    return groups


def _slot(episode: PinnedEpisode) -> Hashable:
    return episode.slot, tuple(turn.goal for turn in episode.turns[:-1])


def _route(episode: PinnedEpisode) -> Hashable:
    steps = tuple(turn.step for turn in episode.turns)
    return _slot(episode), steps, frozenset(episode.tags.items())


def _words(episode: PinnedEpisode) -> Hashable:
    return _slot(episode), episode.instruction_A, episode.instruction_B


def _words_and_route(episode: PinnedEpisode) -> Hashable:
    return _words(episode), _route(episode)


def _compare(
    old: PinnedEpisode, new: PinnedEpisode, same_plan: bool, only_machine: bool
) -> tuple[str, str]:
    ignored = {"expected"} if same_plan else {"expected", "episode_id"}
    then = old.model_dump(mode="json", exclude=ignored, exclude_unset=True)
    other_plan = "; ".join(differences(then, with_keys_of(new.model_dump(mode="json"), then)))
    expected, found = old.expected, new.expected
    if expected and found and expected.beginning is None:
        found = found.model_copy(update={"beginning": None})
    if other_plan and (same_plan or expected == found):
        return DIFFERENT, other_plan
    if expected is None or expected.status != "ok":
        return NOT_COMPARED, "the pin has no outcome"
    if found is None or found.status != "ok":
        return NOT_COMPARED, "it ended in an error" if found else "it didn't end"
    if found == expected:
        return IDENTICAL, ""
    is_same_track = expected.track and (expected.track, expected.n_steps) == (
        found.track,
        found.n_steps,
    )
    if is_same_track and expected.beginning is None and not other_plan:
        return SAME_TRACK, (
            f"{expected.verdict} in the pin, which is older than today's rules of scoring, and "
            f"now {found.verdict}"
        )
    outcome = (
        f"{expected.verdict} in {expected.n_steps} steps, now {found.verdict} in {found.n_steps}"
    )
    detail = f"{outcome}; {other_plan}" if other_plan else outcome
    is_rounding = only_machine and _begins_as_rounding(expected.beginning, found.beginning)
    if is_rounding and not other_plan and found.verdict == expected.verdict:
        return ROUNDING, detail
    return SAME_VERDICT if found.verdict == expected.verdict else DIFFERENT, detail


def _begins_as_rounding(then: Beginning | None, now: Beginning | None) -> bool:
    """Other rounding shows at once, and starts small. An older pin has nothing to tell it by."""
    if then is None or now is None:
        return True
    return then.state != now.state and math.dist(then.hand, now.hand) < LARGEST_ONSET
