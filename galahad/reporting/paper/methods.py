"""A methods paragraph. It says only what the records say, and who differs where they differ."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from galahad.analysis.answer import Answer, Line
from galahad.analysis.episodes import Entry
from galahad.analysis.phrasing import and_joined, count_of
from galahad.analysis.replays import Replays
from galahad.analysis.settings import is_of_weights
from galahad.analysis.stats import in_words
from galahad.analysis.untrained import untrained_remarks
from galahad.reporting import findings
from galahad.reporting.glossary import DEEDS, PROBE_TERMS
from galahad.reporting.paper.main_table import as_authors, condition_words, suite_name

Read = Callable[[Line, Entry], object]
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


def methods(answer: Answer) -> str:
    """As plain text."""
    ours = [line for line in answer.lines if not line.group.is_imported]
    parts = (
        _who(answer, ours) if ours else (),
        *(_imported(answer), _scenes(answer), _conditions(answer), _untrained(ours)),
        *((_contract(ours), _scoring(ours)) if ours else ()),
        *(_counts(answer), _statistics(answer), _audit(answer)),
    )
    return " ".join(sentence for part in parts for sentence in part)


def _who(answer: Answer, lines: Sequence[Line]) -> Iterator[str]:
    def named(name: str, package: str) -> str:
        found = _said(lines, lambda _, entry: entry.run.manifest.versions.get(package))
        return f"{name} {found}".strip()

    def with_weights(policy: str) -> str:
        settings = (line.group.settings for line in answer.lines if line.policy == policy)
        found = (v[:8] for s in settings for k, v in s.items() if is_of_weights(k) and "sha" in k)
        hashes = dict.fromkeys(found)
        return f"{policy} (weights with SHA-256 {and_joined(hashes)})" if hashes else policy

    policies = [each for each in answer.policies if any(line.policy == each for line in lines)]
    yield (
        f"We evaluated {and_joined(map(with_weights, policies))} with "
        f"{named('galahad', 'galahad')} in LIBERO, on {named('robosuite', 'robosuite')} and "
        f"{named('MuJoCo', 'mujoco')}."
    )
    traits: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for flag, words in _TRAITS.items():
        if who := tuple(dict.fromkeys(e.policy for e in lines if flag in e.group.flags)):
            traits[who].append(words[len(who) > 1])
    for who, said in traits.items():
        yield f"The {'policies' if who[1:] else 'policy'} {and_joined(who)} {and_joined(said)}."
    for group, what in (("verifier", "a verifier"), ("revisions", "revised instructions")):
        using = [e for e in answer.lines if e.group.settings.get(group, "none") != "none"]
        if using:
            yield f"We used {what} for {'; '.join(line.group.plain_label for line in using)}."
    if failed := findings.with_failed_verifier(answer):
        yield f"The verifier failed to answer in {count_of(len(failed), 'episode')}."


def _imported(answer: Answer) -> Iterator[str]:
    lines = [line for line in answer.lines if line.group.is_imported]
    if not lines:
        return
    yield (
        f"We did not run {and_joined(dict.fromkeys(line.policy for line in lines))}: we imported "
        "episodes that others ran, under their own settings, and count the outcomes that they "
        "report."
    )
    if not (replays := Replays.of(answer.results.entries)).replayed:
        return
    played = [line for line in lines if Replays.of(line.group.entries).replayed]
    mujoco = _said(played, lambda _, entry: entry.run.manifest.versions.get("mujoco"))
    settling = _said(played, lambda _, entry: f"{entry.plan.settle_steps} settling steps")
    yield (
        f"We replayed their recorded actions in MuJoCo {mujoco}, after {settling}, with "
        f"collisions found {_collisions(played)}. {replays.sentence()}"
    )


def _collisions(lines: Sequence[Line]) -> str:
    return _said(lines, lambda _, entry: _COLLISIONS[entry.plan.collisions])


def _untrained(lines: Sequence[Line]) -> Iterator[str]:
    told = [line.group for line in lines if line.group.has_new_goal and not line.is_control]
    if untrained := sum(arm.untrained for arm in told):
        total = sum(len(arm.entries) for arm in told)
        yield (
            f"In {untrained} of {count_of(total, 'episode')} the new instruction was no task of "
            "the suite, so a failure there may mean that the policy could not do it, and not "
            "that it did not listen."
        )
    for arm in told:
        for apart in list(untrained_remarks(arm))[1:]:
            yield f"As for {arm.plain_label}, {apart}."


def _scenes(answer: Answer) -> Iterator[str]:
    scenes: dict[str, set[tuple[str, int]]] = defaultdict(set)
    for entry in answer.results.entries:
        scenes[entry.plan.suite].add((entry.plan.task, entry.plan.trial))
    counts = (
        f"{count_of(len(own), 'scene')} of {count_of(len({task for task, _ in own}), 'task')} "
        f"in {suite_name(suite)}"
        for suite, own in scenes.items()
    )
    yield f"A scene is a task with one initial layout; the plan covered {and_joined(counts)}."
    planned = {(line.group.plan.suite, frozenset(_scenes_of(line))) for line in answer.lines}
    if len(planned) > len(scenes):
        yield "Not every policy and condition had all of these scenes."
    if sizes := _said(answer.lines, lambda line, _: line.group.sample):
        yield f"From the full plan we drew a seeded, stratified sample of cases, of size {sizes}."
    if skipped := {task for line in answer.lines for task in line.group.skipped}:
        yield f"We skipped {count_of(len(skipped), 'task')} that the switch does not fit."
    if (
        repeats := max(len({e.plan.repeat for e in line.group.entries}) for line in answer.lines)
    ) > 1:
        yield f"Each case was run up to {repeats} times."


def _scenes_of(line: Line) -> Iterator[tuple[str, str, int]]:
    return (entry.plan.scene for entry in line.group.entries)


def _conditions(answer: Answer) -> Iterator[str]:
    names = dict.fromkeys(_condition(each.lines[0]) for each in answer.conditions)
    if names:
        yield f"The {'conditions were' if len(names) > 1 else 'condition was'}: {'; '.join(names)}."
    told = [line for line in answer.lines if line.group.has_new_goal and not line.is_control]
    if switched := [line for line in told if line.group.plan.schedule != "from_start"]:
        queue = _said(switched, lambda _, entry: _QUEUES.get(entry.plan.queue))
        ending = _said(switched, lambda _, entry: _ON_OLD_GOAL.get(entry.plan.on_old_goal))
        yield (
            "A switch replaces the instruction during an episode, without resetting the scene. "
            f"Actions chosen before it {queue}, and finishing the first task {ending}."
        )
    sends = dict.fromkeys(line.group.plan.sends for line in answer.lines if line.kind == "control")
    if sends:
        how = " or ".join(_SENDS[each] for each in sends)
        yield f"In the controls {how}, so the policy was never told the new goal."
    for probe in dict.fromkeys(line.group.plan.probe for line in answer.lines):
        if term := PROBE_TERMS.get(probe):
            yield as_authors(f'Under "{term.words}", {_within(term.definition)}')


def _condition(line: Line) -> str:
    """A label says nothing of what was done, so galahad's own name follows it."""
    name = ", ".join(condition_words(line))
    own = (each for each, label in line.group.naming.labels.items() if each != label == name)
    return next((f"{name} ({each})" for each in own), name)


def _contract(lines: Sequence[Line]) -> Iterator[str]:
    def setting(key: str) -> str:
        return _said(lines, lambda line, _: line.group.settings.get(key))

    most = _said(lines, lambda _, entry: f"{entry.plan.max_steps} steps")
    settling = _said(lines, lambda _, entry: f"{entry.plan.settle_steps} steps")
    if any(line.group.plan.fresh_budget for line in lines):
        switched = [line for line in lines if line.group.has_new_goal]
        budget = _said(switched, lambda _, entry: _BUDGETS[entry.plan.fresh_budget])
        yield f"Each scene settled for {settling}. The step budget was {most}, and {budget}."
    else:
        yield f"Each scene settled for {settling}, and an episode then lasted at most {most}."
    yield f"Convex collisions were found {_collisions(lines)}."
    if seed := setting("env.seed"):
        yield f"The simulator's seed, which places the fixtures, was fixed at {seed}."
    if size := setting("env.render_size"):
        resized = f", resized to {resize}" if (resize := setting("env.resize")) else ""
        yield f"Camera images had a side, in pixels, of {size}{resized}."
    if chunk := setting("env.chunk_size"):
        yield f"The number of actions run between queries was at most {chunk}."


def _scoring(lines: Sequence[Line]) -> Iterator[str]:
    def rule(line: Line, _: Entry) -> str:
        detector = line.group.settings["detector"]
        return _DETECTORS.get(detector, f"by our own detector, {detector}")

    yield f"A goal counted as reached {_said(lines, rule)}."
    for kind in dict.fromkeys(line.kind for line in lines):
        if kind in ("turns", "stop", "put_back"):
            yield f"A policy {DEEDS[kind].words} if {_within(DEEDS[kind].definition)}"


def _counts(answer: Answer) -> Iterator[str]:
    counts = answer.results.counts
    planned = count_of(counts.planned, "planned episode")
    if counts.reasons:
        yield (
            f"Of {planned}, we scored {counts.n}. The rest are in no rate, and may not be a random "
            f"sample: {in_words(counts.reasons)}."
        )
    else:
        yield f"We scored all {planned}." if counts.n > 1 else "We planned and scored one episode."
    if jobs := answer.results.jobs_without_run:
        yield f"A further {count_of(len(jobs), 'job')} gave no results."


def _statistics(answer: Answer) -> Iterator[str]:
    matrices = [line.group.is_matrix for line in answer.lines]
    if not all(matrices):
        yield (
            "Intervals are 95% Wilson intervals on Kish's effective number of scenes, so that the "
            "episodes of one scene count as one."
        )
    if any(matrices):
        yield (
            "For switches from task to task, intervals are 95% Wilson intervals that take the "
            "tasks as fixed, on an effective size from the spread between a task's scenes."
        )
    if any(each.contrasts for each in answer.conditions) or answer.effects or answer.rewordings:
        yield (
            "Comparisons are on matched episodes. We call a difference established if its paired "
            "95% interval excludes zero and an exact sign test over scenes gives a p under 0.05, "
            "with Holm's correction among the policies of one condition, and none across "
            "conditions. Both must still hold if every episode that is left out of the comparison "
            "goes against the difference, unless neither side of its pair tested the switch."
        )


def _audit(answer: Answer) -> Iterator[str]:
    audits = [entry.audit for entry in answer.results.entries if entry.audit]
    replayed = [audit for audit in audits if audit.replayed]
    has_imports = bool(Replays.of(answer.results.entries).replayed)
    if replayed:
        scores = "first scores (since replaced)" if answer.results.rescored else "scores"
        yield (
            f"We replayed the actions of {count_of(len(replayed), 'episode')} (of "
            f"{answer.results.counts.ok}) in unmodified LIBERO, which confirmed the {scores} of "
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


def _said(lines: Sequence[Line], read: Read) -> str:
    """One value, or each with those that have it, as in "400 (for ours) or 300 (for theirs)"."""
    found = {(line, read(line, entry)): None for line in lines for entry in line.group.entries}
    values = list(dict.fromkeys(value for _, value in found))
    if len(values) == 1:
        return "" if values[0] is None else str(values[0])
    holders: Sequence[tuple[str, Callable[[Line], str]]] = (
        ("on", lambda line: suite_name(line.group.plan.suite)),
        ("for", lambda line: line.policy),
        ("under", lambda line: line.condition),
        ("for", lambda line: line.group.plain_label),
    )
    for word, holder in holders:
        pairs = dict.fromkeys((holder(line), value) for line, value in found)
        if len(pairs) == len({who for who, _ in pairs}):
            return " or ".join(
                f"{value} ({word} {and_joined(who for who, own in pairs if own == value)})"
                for value in values
                if value is not None
            )
    return " or ".join(str(value) for value in values if value is not None) + ", by episode"


def _within(sentence: str) -> str:
    return sentence if sentence[1].isupper() else sentence[0].lower() + sentence[1:]
