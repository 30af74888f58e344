"""A methods paragraph. It says only what the records say, and who differs where they differ."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from galahad.analysis import latency, robustness
from galahad.analysis.episodes import Entry
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.phrasing import and_joined, count_of
from galahad.analysis.remarks import untrained_remarks
from galahad.analysis.replays import ReplayCounts
from galahad.analysis.settings import is_of_weights
from galahad.analysis.stats import in_words
from galahad.analysis.summary import Summary
from galahad.records.latency import STEP_MS
from galahad.records.words import DEEDS, PROBE_TERMS
from galahad.reporting.paper.main_table import as_authors, condition_words, suite_name

Read = Callable[[EpisodeGroup, Entry], object]
"""One setting of an episode, or None where the record doesn't have it."""

_DETECTORS = {
    "predicate": "if LIBERO's own predicates held at some step",
    "settled": "if LIBERO's predicates held through the last steps, with the object let go",
    "wide_on": 'if LIBERO\'s predicates held at some step, with a wider margin for "on"',
    "geometric": "by a geometric test that is known to accept an object held above its container",
}
_COLLISIONS = {
    "libccd": "by libccd, as in MuJoCo up to 3.2",
    "native": "by MuJoCo's native code",
}
_BUDGETS = {True: "started afresh at each new instruction", False: "covered the whole episode"}
_QUEUES = {"flush": "were dropped", "drain": "were run first"}
_ON_OLD_GOAL = {"end": "ended the episode", "continue": "did not end the episode"}
_SENDS = {"nothing": "nothing new was said", "same": "the first instruction was sent again"}
_TRAITS = {
    "scripted": ("is a scripted controller", "are scripted controllers"),
    "privileged": ("reads true object poses", "read true object poses"),
    "unreproducible": ("had randomness that was not controlled",) * 2,
    "actions clipped": ("gave actions far outside the simulator's range, which were clipped",) * 2,
}


def methods(summary: Summary) -> str:
    """As plain text."""
    ours = [group for group in summary.groups if not group.is_imported]
    parts = (
        _who(summary, ours) if ours else (),
        *(_imported(summary), _scenes(summary), _conditions(summary), _untrained(ours)),
        *((_contract(ours), _scoring(ours)) if ours else ()),
        *(_counts(summary), _statistics(summary), _audit(summary)),
    )
    return " ".join(sentence for part in parts for sentence in part)


def _who(summary: Summary, groups: Sequence[EpisodeGroup]) -> Iterator[str]:
    def named(name: str, package: str) -> str:
        found = _said(groups, lambda _, entry: entry.run.manifest.versions.get(package))
        return f"{name} {found}".strip()

    def with_weights(policy: str) -> str:
        settings = (group.settings for group in summary.groups if group.method == policy)
        found = (v[:8] for s in settings for k, v in s.items() if is_of_weights(k) and "sha" in k)
        hashes = dict.fromkeys(found)
        return f"{policy} (weights with SHA-256 {and_joined(hashes)})" if hashes else policy

    ours = sorted(groups, key=lambda group: summary.policies.index(group.policy_name))
    policies = dict.fromkeys(group.method for group in ours)
    yield (
        f"We evaluated {and_joined(map(with_weights, policies))} with "
        f"{named('galahad', 'galahad')} in LIBERO, on {named('robosuite', 'robosuite')} and "
        f"{named('MuJoCo', 'mujoco')}."
    )
    traits: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for flag, words in _TRAITS.items():
        if who := tuple(dict.fromkeys(e.method for e in groups if flag in e.flags)):
            traits[who].append(words[len(who) > 1])
    for who, said in traits.items():
        yield f"The {'policies' if who[1:] else 'policy'} {and_joined(who)} {and_joined(said)}."
    for key, what in (("verifier", "a verifier"), ("revisions", "revised instructions")):
        using = [e for e in summary.groups if e.settings.get(key, "none") != "none"]
        if using:
            yield f"We used {what} for {'; '.join(group.plain_label for group in using)}."
    if failed := summary.results.with_failed_verifier:
        yield f"The verifier failed to answer in {count_of(len(failed), 'episode')}."


def _imported(summary: Summary) -> Iterator[str]:
    groups = [group for group in summary.groups if group.is_imported]
    if not groups:
        return
    yield (
        f"We did not run {and_joined(dict.fromkeys(group.method for group in groups))}: we "
        "imported episodes that others ran, under their own settings, and count the outcomes that "
        "they report."
    )
    if not (replays := ReplayCounts.of(summary.results.entries)).replayed:
        return
    played = [group for group in groups if ReplayCounts.of(group.entries).replayed]
    mujoco = _said(played, lambda _, entry: entry.run.manifest.versions.get("mujoco"))
    settling = _said(played, lambda _, entry: f"{entry.plan.settle_steps} settling steps")
    yield (
        f"We replayed their recorded actions in MuJoCo {mujoco}, after {settling}, with "
        f"collisions found {_collisions(played)}. {replays.sentence()}"
    )


def _collisions(groups: Sequence[EpisodeGroup]) -> str:
    return _said(groups, lambda _, entry: _COLLISIONS[entry.plan.collisions])


def _untrained(groups: Sequence[EpisodeGroup]) -> Iterator[str]:
    told = [group for group in groups if group.has_new_goal and not group.is_control]
    if untrained := sum(group.untrained for group in told):
        total = sum(len(group.entries) for group in told)
        yield (
            f"In {untrained} of {count_of(total, 'episode')} the new instruction was no task of "
            "the suite, so a failure there may mean that the policy could not do it, and not "
            "that it did not listen."
        )
    for group in told:
        for apart in list(untrained_remarks(group))[1:]:
            yield f"As for {group.plain_label}, {apart}."


def _scenes(summary: Summary) -> Iterator[str]:
    scenes: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for entry in summary.results.entries:
        scenes[entry.plan.suite].add((entry.plan.task, entry.plan.trial))
    counts = (
        f"{count_of(len(own), 'scene')} of {count_of(len({task for task, _ in own}), 'task')} "
        f"in {suite_name(suite)}"
        for suite, own in scenes.items()
    )
    yield f"A scene is a task with one initial state; the plan covered {and_joined(counts)}."
    plus = (group for group in summary.groups if group.plan.is_plus)
    if prompts := sorted({group.settings["task.prompts"] for group in plus}):
        yield f"Each task of LIBERO-Plus is one scene, and had {and_joined(prompts)} prompts."
    if any(group.skipped.keys() - set(group.unfit) for group in summary.groups):
        yield "We left out the tasks of LIBERO-Plus whose assets we lacked."
    planned = {(group.plan.suite, frozenset(_scenes_of(group))) for group in summary.groups}
    if len(planned) > len(scenes):
        yield "Not every policy and condition had all of these scenes."
    if sizes := _said(summary.groups, lambda group, _: group.sample):
        yield f"From the full plan we drew a seeded, stratified sample, of size {sizes}."
    if skipped := {task for group in summary.groups for task in group.unfit}:
        yield f"We skipped {count_of(len(skipped), 'task')} that the switch does not fit."
    if (
        repeats := max(len({e.plan.repeat for e in group.entries}) for group in summary.groups)
    ) > 1:
        yield f"Each episode was run up to {repeats} times."


def _scenes_of(group: EpisodeGroup) -> Iterator[tuple[str, str, int]]:
    return (entry.plan.scene for entry in group.entries)


def _conditions(summary: Summary) -> Iterator[str]:
    names = dict.fromkeys(_condition(each.groups[0]) for each in summary.conditions)
    if names:
        yield f"The {'conditions were' if len(names) > 1 else 'condition was'}: {'; '.join(names)}."
    told = [group for group in summary.groups if group.has_new_goal and not group.is_control]
    if switched := [group for group in told if group.plan.schedule != "from_start"]:
        queue = _said(switched, lambda _, entry: _QUEUES.get(entry.plan.queue))
        ending = _said(switched, lambda _, entry: _ON_OLD_GOAL.get(entry.plan.on_old_goal))
        yield (
            "A switch replaces the instruction during an episode, without resetting the scene. "
            f"Actions chosen before it {queue}, and finishing the first task {ending}."
        )
    if summary.robustness:
        kinds = and_joined(dict.fromkeys(each.kind for each in summary.drops))
        levels = sorted({each.level for each in summary.drops})
        yield (
            f"We repeated those scenes with perturbations of {kinds}, at galahad's "
            f"level{'s' * bool(levels[1:])} {and_joined(map(str, levels))}. {robustness.TEST}"
        )
    if late := summary.delay_drops:
        modes = dict.fromkeys(each.kind for each in late)
        steps = and_joined(map(str, sorted({each.level for each in late})))
        yield (
            f"We repeated those scenes with every reply but the first delayed by {steps} steps of "
            f"{STEP_MS} ms, in galahad's mode{'s' * (len(modes) > 1)} {and_joined(modes)}. "
            f"{latency.TEST}"
        )
    sends = dict.fromkeys(group.plan.sends for group in summary.groups if group.kind == "control")
    if sends:
        how = " or ".join(_SENDS[each] for each in sends)
        yield f"In the controls {how}, so the policy was never told the new goal."
    for probe in dict.fromkeys(group.plan.probe for group in summary.groups):
        if term := PROBE_TERMS.get(probe):
            yield as_authors(f'Under "{term.words}", {_within(term.definition)}')


def _condition(group: EpisodeGroup) -> str:
    """A label says nothing of what was done, so galahad's own name follows it."""
    name = ", ".join(condition_words(group))
    own = (each for each, label in group.naming.labels.items() if each != label == name)
    return next((f"{name} ({each})" for each in own), name)


def _contract(groups: Sequence[EpisodeGroup]) -> Iterator[str]:
    def setting(key: str) -> str:
        return _said(groups, lambda group, _: group.settings.get(key))

    most = _said(groups, lambda _, entry: f"{entry.plan.max_steps} steps")
    settling = _said(groups, lambda _, entry: f"{entry.plan.settle_steps} steps")
    if any(group.plan.fresh_budget for group in groups):
        switched = [group for group in groups if group.has_new_goal]
        budget = _said(switched, lambda _, entry: _BUDGETS[entry.plan.fresh_budget])
        yield f"Each scene settled for {settling}. The step budget was {most}, and {budget}."
    else:
        yield f"Each scene settled for {settling}, and an episode then lasted at most {most}."
    yield f"Convex collisions were found {_collisions(groups)}."
    if seed := setting("env.seed"):
        yield f"The simulator's seed, which places the fixtures, was fixed at {seed}."
    if size := setting("env.render_size"):
        resized = f", resized to {resize}" if (resize := setting("env.resize")) else ""
        yield f"Camera images had a side, in pixels, of {size}{resized}."
    if chunk := setting("env.chunk_size"):
        yield f"The number of actions run between queries was at most {chunk}."


def _scoring(groups: Sequence[EpisodeGroup]) -> Iterator[str]:
    def rule(group: EpisodeGroup, _: Entry) -> str:
        detector = group.settings["detector"]
        return _DETECTORS.get(detector, f"by our own detector, {detector}")

    yield f"A goal counted as reached {_said(groups, rule)}."
    for kind in dict.fromkeys(group.kind for group in groups):
        if kind in ("turns", "stop", "put_back"):
            yield f"A policy {DEEDS[kind].words} if {_within(DEEDS[kind].definition)}"


def _counts(summary: Summary) -> Iterator[str]:
    counts = summary.results.counts
    planned = count_of(counts.planned, "planned episode")
    if counts.reasons:
        yield (
            f"Of {planned}, we scored {counts.n}. The rest are in no rate, and may not be a random "
            f"sample: {in_words(counts.reasons)}."
        )
    else:
        yield f"We scored all {planned}." if counts.n > 1 else "We planned and scored one episode."
    if jobs := summary.results.jobs_without_run:
        yield f"A further {count_of(len(jobs), 'job')} gave no results."


def _statistics(summary: Summary) -> Iterator[str]:
    matrices = [group.is_matrix for group in summary.groups if not group.is_sequential]
    if stopping := [group for group in summary.groups if group.is_sequential]:
        names = and_joined(dict.fromkeys(group.policy_name for group in stopping))
        yield (
            f"Runs of {names} were checked after each round of one scene a task, and were free to "
            "stop early. Their intervals, and the intervals and p of comparisons with them, are "
            "anytime-valid ones from a betting test over scenes, with no test by task. A rate "
            "whose width alone could stop its run has Clopper and Pearson's 97% interval, which "
            "covers 95% under that rule."
        )
    if not all(matrices):
        yield (
            f"{'Other intervals' if stopping else 'Intervals'} are 95% Wilson intervals on Kish's "
            "effective number of scenes, so that the episodes of one scene count as one."
        )
    if any(matrices):
        yield (
            "For switches from task to task, intervals are 95% Wilson intervals that take the "
            "tasks as fixed, on an effective size from the spread between a task's scenes."
        )
    if any(table.has_seeds for table in summary.answer_tables):
        yield "A method's rate is the mean over its training seeds, with their standard deviation."
    if any(e.p is not None for table in summary.answer_tables for e in table.comparisons):
        yield (
            "Methods are compared by a t test on the scenes that all seeds scored, whose variance "
            "adds that between each method's training seeds to that between scenes. Its degrees of "
            "freedom are the smallest of those three counts, less one. We call a difference "
            "between methods established if its p is under 0.05, with Holm's correction among the "
            "pairs of one column, and still is if every episode that is left out goes against it."
        )
    if (
        any(each.scored_comparisons for each in summary.conditions)
        or summary.against_controls
        or summary.against_usual
    ):
        test = "an exact sign test over scenes"
        test += " (the betting test, where a run was free to stop)" if stopping else ""
        yield (
            "Comparisons are on matched episodes. We call a difference established if its paired "
            f"95% interval excludes zero and {test} gives a p under 0.05, "
            "with Holm's correction among the policies of one condition, and none across "
            "conditions. Both must still hold if every episode that is left out of the comparison "
            "goes against the difference, unless neither side of its pair tested the switch. "
            "That supports a claim about the tasks that we ran. We extend it to other tasks like "
            "them only if the same test with each task counted once (p by task) passes too."
        )


def _audit(summary: Summary) -> Iterator[str]:
    audits = [entry.audit for entry in summary.results.entries if entry.audit]
    replayed = [audit for audit in audits if audit.replayed]
    has_imports = bool(ReplayCounts.of(summary.results.entries).replayed)
    if replayed:
        scores = "first scores (since replaced)" if summary.results.rescored else "scores"
        yield (
            f"We replayed the actions of {count_of(len(replayed), 'episode')} (of "
            f"{summary.results.counts.ok}) in unmodified LIBERO, which confirmed the {scores} of "
            f"{sum(audit.agrees is True for audit in replayed)}."
        )
        if has_imports:
            yield "For an imported episode, that confirms our replay and not the reported outcome."
    elif has_imports:
        yield "No episode was audited in unmodified LIBERO."
    else:
        yield "No episode was checked by replay."
    if own := sum(audit.own_task for audit in replayed):
        yield f"Of those, {own} {'was' if own == 1 else 'were'} of tasks that LIBERO does not ship."
    if wrong := sum(not audit.agrees for audit in audits):
        yield f"The check contradicts {count_of(wrong, 'episode')}, which we did not remove."
    if any(audit.unchecked for audit in audits):
        yield "It took on trust what our own detector or trigger decided."


def _said(groups: Sequence[EpisodeGroup], read: Read) -> str:
    """One value, or each with those that have it, as in "400 (for ours) or 300 (for theirs)"."""
    found = {(group, read(group, entry)): None for group in groups for entry in group.entries}
    values = list(dict.fromkeys(value for _, value in found))
    if len(values) == 1:
        return "" if values[0] is None else str(values[0])
    holders: Sequence[tuple[str, Callable[[EpisodeGroup], str]]] = (
        ("on", lambda group: suite_name(group.plan.suite)),
        ("for", lambda group: group.method),
        ("for", lambda group: group.policy_name),
        ("under", lambda group: group.condition_name),
        ("for", lambda group: group.plain_label),
    )
    for word, holder in holders:
        pairs = dict.fromkeys((holder(group), value) for group, value in found)
        if len(pairs) == len({who for who, _ in pairs}):
            return " or ".join(
                f"{value} ({word} {and_joined(who for who, own in pairs if own == value)})"
                for value in values
                if value is not None
            )
    return " or ".join(str(value) for value in values if value is not None) + ", by episode"


def _within(sentence: str) -> str:
    return sentence if sentence[1].isupper() else sentence[0].lower() + sentence[1:]
