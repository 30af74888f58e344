"""A plain success rate beside the checkpoint's published one, with how the two were run apart."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.results import GroupedResults
from galahad.analysis.settings import flatten
from galahad.analysis.table import Cell, Share, Table
from galahad.records.schema import Manifest
from galahad.records.weights import Published

TASKS_IN_A_SUITE = 10
"""Of each suite that has a published score."""
USUAL = {
    "env": "lerobot",
    "normalizer": "saved_processors",
    "detector": "predicate",
    "normalizer.path": None,
    "policy.config": None,
    "policy.zero_state": "false",
    "revisions": "none",
    "verifier": "none",
    "task.folder": None,
}
"""What every published recipe has, as a group's settings show it. None is no value."""
NOTE = (
    "The interval is 95 %, clustered by scene. The seeds and the simulator's version are this "
    "run's own, so even an equal recipe gives other episodes."
)


@dataclass(frozen=True)
class PublishedScore:
    group: EpisodeGroup
    published: Published
    differences: list[str]

    @property
    def success(self) -> float | None:
        """The published rate on the group's suite, from 0 to 1."""
        percent = self.published.success.get(self.group.plan.suite)
        return None if percent is None else percent / 100


def published_scores(results: GroupedResults) -> list[PublishedScore]:
    """One for each group that runs a published checkpoint with no swap, probe or perturbation."""
    found = []
    for group in results.groups:
        manifest = group.runs[0].manifest
        recorded = manifest.config["policy"].get("published")
        if recorded and group.is_plain:
            published = Published.model_validate(recorded)
            differences = [*_settings(group, manifest, published), *_episodes(group, published)]
            found.append(PublishedScore(group, published, differences))
    return found


def _settings(group: EpisodeGroup, manifest: Manifest, published: Published) -> Iterator[str]:
    env = dict(published.env)
    if steps := env.pop("suite_steps", {}).get(group.plan.suite):
        env["max_steps"] = steps
    policy = {"path": published.path, "overrides": published.overrides}
    recipe = USUAL | flatten({"policy": policy, "env": env})
    ours = flatten({"task": manifest.config.get("task")}) | group.settings
    for key, value in recipe.items():
        if ours.get(key, value if key in USUAL else None) != value:
            yield f"{key}={ours.get(key, 'unset')}" + (f", not {value}" if value else "")
    changed = [
        f"env.{key}"
        for key, why in manifest.contract_on(group.plan.suite)["sources"].items()
        if why == "override"
    ]
    changed += [key for key in ours if key.startswith("policy.overrides.")]
    yield from (f"{key}={ours.get(key, 'null')}" for key in changed if key not in recipe)


def _episodes(group: EpisodeGroup, published: Published) -> Iterator[str]:
    trials = Counter(task for _, task, _ in {entry.plan.scene for entry in group.entries})
    if len(trials) < TASKS_IN_A_SUITE:
        yield f"{len(trials)} of {TASKS_IN_A_SUITE} tasks"
    counts = sorted(set(trials.values()))
    if published.trials and counts != [published.trials]:
        span = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
        yield f"{span} initial state(s) a task, not {published.trials}"


def tables(results: GroupedResults) -> list[Table]:
    found = published_scores(results)
    if not found:
        return []
    rows: list[list[Cell]] = [
        [
            each.group.title,
            each.group.plan.suite,
            each.group.success_rate,
            None if each.success is None else Share(each.success),
            "; ".join(each.differences) or "nothing",
        ]
        for each in found
    ]
    columns = ["policy", "suite", "succeeded", "published", "differs from the recipe"]
    notes = [NOTE, *dict.fromkeys(map(_source, found))]
    return [Table("published", "Beside the published score", columns, rows, notes, keys=2)]


def _source(score: PublishedScore) -> str:
    published = score.published
    parts = [
        f"{published.path}: from {published.source}.",
        None if score.success is not None else "It gives no score for this suite.",
        published.remark,
        None if published.tried else "galahad's authors have not run these weights.",
    ]
    return " ".join(filter(None, parts))
