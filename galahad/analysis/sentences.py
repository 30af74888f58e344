"""Rates, differences and causes in words. Where they are many, conditions are pooled."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from galahad.analysis import stages
from galahad.analysis.comparisons import LEVEL, Condition, GroupComparison
from galahad.analysis.episodes import Counts, Entry, completed, failure_of, reached_old_goal
from galahad.analysis.groups import EpisodeGroup, flagged
from galahad.analysis.names import circumstances
from galahad.analysis.phrasing import and_joined, capitalised, count_of, listed, whole_percent
from galahad.analysis.stats import Rate
from galahad.analysis.table import count_text, left_out_text
from galahad.analysis.wordings import RewordedGroup
from galahad.records.words import DEEDS, FAILURES, FIELDS

MAX_GROUPS_NAMED = 4
MAX_COMPARISONS_SPELLED_OUT = 3


def headline(conditions: Sequence[Condition], counts: Counts) -> str:
    """The first few rates as one paragraph. `counts` are of all episodes."""
    if not counts.n:
        parts = filter(None, [count_of(counts.planned, "planned episode"), counts.left_out()])
        return f"There is no rate to give: {'; '.join(parts)}."
    said: list[str] = []
    room = MAX_GROUPS_NAMED
    for condition in conditions:
        if said and len(condition.groups) > room:
            break
        is_control = condition.groups[0].is_control
        said.append(condition.heading + (" (a control):" if is_control else ":"))
        said += map(group_sentence, condition.groups[:MAX_GROUPS_NAMED])
        if len(condition.groups) == 2 and not is_control:
            said += map(comparison_sentence, condition.scored_comparisons)
        room = max(room - len(condition.groups), 0)
    groups = [group for condition in conditions for group in condition.groups]
    if rest := groups[MAX_GROUPS_NAMED - room :]:
        left_out = Counts.of([entry for group in rest for entry in group.entries]).left_out()
        more = f"The report has {count_of(len(rest), 'more result')}"
        said.append(f"{more} ({left_out})." if left_out else f"{more}.")
    return " ".join(said)


def interval_words(rate: Rate) -> str:
    return f"{whole_percent(rate.low)} to {whole_percent(rate.high)}%"


def rate_words(rate: Rate) -> str:
    """Such as "7 of 8 episodes (88%; 95% interval 53 to 98%)". Say what it leaves out beside it."""
    share = whole_percent(rate.k / rate.n)
    return (
        f"{rate.k} of {count_of(rate.n, 'episode')} ({share}%; 95% interval {interval_words(rate)})"
    )


def group_sentence(group: EpisodeGroup, *, flags: bool = True) -> str:
    """How often the policy followed, how sure that is, and what was left out."""
    who = flagged(group.policy_name, group.flags if flags else ())
    rate, left_out = group.success_rate, capitalised(left_out_text(group.success_rate))
    if not rate.n:
        return f"{who} has no scored episode. {left_out}."
    sentence = f"{who} {DEEDS[group.kind].words} in {rate_words(rate)}"
    if group.kind == "control" and (first := group.rate(reached_old_goal)).n:
        sentence += f", and finished the first task in {first.k} of {first.n}"
    return f"{sentence}. {left_out}." if left_out else f"{sentence}."


def controls_sentence(groups: Sequence[EpisodeGroup]) -> str:
    """Over all of one policy's controls that were never told the new instruction."""
    names = dict.fromkeys(circumstances(group.plan) for group in groups)
    alike = ((name, [g for g in groups if circumstances(g.plan) == name]) for name in names)
    return ". ".join(_controls_sentence(own, name) for name, own in alike)


def _controls_sentence(groups: Sequence[EpisodeGroup], under: str) -> str:
    entries = [entry for group in groups for entry in group.entries]
    new, first = (groups[0].rate_among(entries, test) for test in (completed, reached_old_goal))
    parts = [
        f"{new.k} of {new.n} reached the new goal" if new.n else "",
        f"{first.k} of {first.n} finished the first task" if first.n else "",
        Counts.of(entries).left_out(),
    ]
    who = ", ".join(filter(None, [groups[0].policy_name, under]))
    return f"{who}: {'; '.join(filter(None, parts))}"


def difference_sentences(
    comparisons: Sequence[GroupComparison], name_condition: bool
) -> Iterator[str]:
    """One for each or, where they are many, one for each two policies over all conditions."""
    pairs: dict[tuple[str, str], list[GroupComparison]] = defaultdict(list)
    for each in comparisons:
        first, second = sorted([each.first.policy_name, each.second.policy_name])
        pairs[first, second].append(each)
    for same in pairs.values():
        if len(same) > 1 and len(comparisons) > MAX_COMPARISONS_SPELLED_OUT:
            yield _comparisons_sentence(same)
            continue
        for each in same:
            sentence = comparison_sentence(each)
            yield f"{each.first.condition_heading}. {sentence}" if name_condition else sentence


def effect_sentences(effects: Sequence[GroupComparison]) -> Iterator[str]:
    """Of switches against their controls: at most one, for all policies."""
    if len(effects) < 2:
        yield from map(comparison_sentence, effects)
        return
    if not any(each.is_established for each in effects):
        yield f"No switch has an established difference from its control{_why_none(effects)}."
        return
    tried: dict[str, list[GroupComparison]] = defaultdict(list)
    for each in effects:
        tried[each.first.policy_name].append(each)
    # A switch with several controls must differ from each.
    unproven = {each.first for each in effects if not each.is_established}
    shown = [each for each in effects if each.first not in unproven]
    counts = (
        f"{policy} in {_named([each for each in own if each in shown], own)}"
        for policy, own in tried.items()
    )
    who = and_joined(counts)
    if shown and len({_condition_of(each) for each in effects}) == 1:
        having = dict.fromkeys(each.first.policy_name for each in shown)
        who = and_joined(having)
        if others := [policy for policy in tried if policy not in having]:
            who += f", but not for {and_joined(others)}"
    said = f"That the switch differs from its control is established for {who}."
    yield f"{said} {_beyond_these_tasks(shown)}" if shown else said


def _named(some: Sequence[GroupComparison], among: Sequence[GroupComparison]) -> str:
    """Such as "2 of 4 conditions (no switch; switch at step 12)"."""
    names, every = ([*dict.fromkeys(map(_condition_of, each))] for each in (some, among))
    share = f"{len(names)} of {count_of(len(every), 'condition')}"
    return f"{share} ({listed(names)})" if 0 < len(names) < len(every) else share


def _condition_of(comparison: GroupComparison) -> str:
    return comparison.first.condition_name


def _beyond_these_tasks(comparisons: Sequence[GroupComparison]) -> str:
    """Follows a sentence which says that some of them are established."""
    held = [each for each in comparisons if each.is_established_by_task]
    if not held:
        return "It is not shown for other tasks."
    if len(held) == sum(each.is_established for each in comparisons):
        return "It is also shown for other tasks like these."
    is_one_policy = len({each.first.policy_name for each in comparisons}) == 1
    names = (
        _condition_of(each) if is_one_policy or each.is_of_policies else each.first.plain_label
        for each in held
    )
    return f"For other tasks like these, it is shown only for {listed([*dict.fromkeys(names)])}."


def comparison_sentence(comparison: GroupComparison) -> str:
    """Of two policies, of a switch and its control, or of a rewording and the usual wording."""
    lead, *names = _sides(comparison)
    if (difference := comparison.difference) is None:
        return f"{lead}{names[0]} and {names[1]} share no scored episode, so are not compared."
    value, low, high = difference.value, difference.low, difference.high
    if value < 0:
        names, value, low, high = names[::-1], -value, -high, -low
    gap = f"leads {names[1]} by {whole_percent(value)} points" if value else f"ties with {names[1]}"
    basis = (
        [] if comparison.has_too_few_scenes else [f"{whole_percent(low)} to {whole_percent(high)}"]
    )
    if (
        not len(comparison.pairs)
        == comparison.first.success_rate.n
        == comparison.second.success_rate.n
    ):
        basis.append(f"on {count_of(len(comparison.pairs), 'matched pair')}")
    brackets = f" ({', '.join(basis)})" if basis else ""
    return f"{lead}{names[0]} {gap}{brackets}: {_finding(comparison)}."


def _comparisons_sentence(comparisons: Sequence[GroupComparison]) -> str:
    """For the comparisons of the same two sides under several conditions."""
    lead, first, second = _sides(comparisons[0])
    wins: dict[str, list[GroupComparison]] = defaultdict(list)
    for each in comparisons:
        if each.difference and each.is_established:
            wins[_sides(each)[1 if each.difference.value > 0 else 2]].append(each)
    compared = [each for each in comparisons if each.difference is not None]
    if not compared:
        return comparison_sentence(comparisons[0])
    apart = len(comparisons) - len(compared)
    rest = f" They share no scored episode in {apart} more." if apart else ""
    if not wins:
        few = _why_none(compared)
        sides = f"neither {first} nor {second}"
        if len({each.first.plan.suite for each in compared}) > 1:  # Their Average may differ.
            sides = f"on any one suite, {sides}"
        return f"{lead + sides if lead else capitalised(sides)} has an established lead{few}.{rest}"
    (winner, won), *others = sorted(wins.items(), key=lambda each: -len(each[1]))
    loser = second if winner == first else first
    trails = f", and {loser} in {_named(others[0][1], compared)}" if others else ""
    share = f"{_named(won, compared)}{trails}. {_beyond_these_tasks(compared)}"
    return f"{lead}{winner} has an established lead over {loser} in {share}{rest}"


def _why_none(comparisons: Sequence[GroupComparison]) -> str:
    """For the end of a sentence which says that none of them is established."""
    if any(each.is_significant for each in comparisons):
        return " (the episodes left out could undo it)"
    return " (too few scenes)" if all(each.has_too_few_scenes for each in comparisons) else ""


def _sides(comparison: GroupComparison) -> tuple[str, str, str]:
    """What begins the sentence, and the names of the two sides."""
    first, second = comparison.first, comparison.second
    if first.policy_name != second.policy_name:
        return "", first.policy_name, second.policy_name
    if second.is_control:
        return f"For {first.policy_name}, ", "the switch", "its control"
    return f"For {first.policy_name}, ", "the rewording", "the usual wording"


def _finding(comparison: GroupComparison) -> str:
    if comparison.is_established and comparison.is_sequential:
        scope = "this one task" if comparison.tasks == 1 else f"these {comparison.tasks} tasks"
        return f"an established difference on {scope} (sequential p {comparison.corrected_p:.2g})"
    if comparison.is_established:
        tasks, p = comparison.tasks, f"p by task {comparison.p_by_task:.2g}"
        if comparison.is_established_by_task:
            return f"an established difference, also for other tasks like these {tasks} ({p})"
        if tasks == 1:
            return "an established difference, on this one task"
        if (comparison.p_by_task or 0) < LEVEL:
            p += ", which fails the further checks"
        return f"an established difference on these {tasks} tasks, but not shown for others ({p})"
    if comparison.is_significant:
        left_out = count_of(comparison.unknown_episodes, "episode")
        return f"not established, as the {left_out} left out could undo it"
    if comparison.has_too_few_scenes:
        return f"not established, on only {count_of(comparison.scenes, 'scene')}"
    gap = comparison.difference
    excludes_zero = gap is not None and not gap.low <= 0 <= gap.high
    return "not established" + (f", as p is {comparison.corrected_p:.2g}" if excludes_zero else "")


def cause_sentences(by_policy: Mapping[str, Sequence[EpisodeGroup]]) -> list[str]:
    """Why episodes failed, for each policy over all of its conditions. Stalls come first."""
    stalls: dict[EpisodeGroup, str] = {}
    said = []
    for policy, groups in by_policy.items():
        tests = [group for group in groups if not group.is_control]
        stalled = [(group, stall) for group in tests if (stall := stages.stall_of(group))]
        stalls.update(stalled[:1])
        failed: dict[str, list[Entry]] = defaultdict(list)
        for entry in (entry for group in tests for entry in group.entries):
            if (code := failure_of(entry)) and code != "reported_failure":  # That is no cause.
                failed[code].append(entry)
        if failed:
            said.append(f"{policy}: {_failure_counts(failed, with_stage=not stalled)}")
    sentences = list(stalls.values())
    return [*sentences[:1], *stages.advice_for(stalls), *sentences[1:], *said]


def _failure_counts(failed: dict[str, list[Entry]], with_stage: bool) -> str:
    parts = []
    for code, count in Counter({code: len(each) for code, each in failed.items()}).most_common():
        rows = [entry.row for entry in failed[code] if entry.row]
        details = []
        # One that kept to the first instruction never set out for the target.
        if with_stage and code not in ("KEPT_A", "untold", "other_object"):
            with_stage = False
            details.append(stages.usual_stall([stages.stall_in(r) for r in rows if r.stages_seen]))
        if objects := stages.wrong_objects(rows):
            details.append(objects if code == "other_object" else f"wrong object: {objects}")
        if code != "false_claim" and (claims := sum(bool(row.claimed_complete) for row in rows)):
            details.append(f"{claims} {FIELDS['claimed_complete'].words}")
        detail = "; ".join(filter(None, details))
        parts.append(f"{count} {FAILURES[code].words}" + (f" ({detail})" if detail else ""))
    return "; ".join(parts)


def worst_wordings(rewordings: Sequence[RewordedGroup]) -> Iterator[str]:
    for each in rewordings:
        for (wording, _), pairs in each.failing[:1]:
            did = f"{each.group.policy_name} {DEEDS[each.group.kind].words}"
            yield f'With its worst wording, {did} in {count_text(pairs.rate)}: "{wording}"'
