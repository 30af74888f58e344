"""The answer in plain words. `analysis/answer.py` has it as data."""

from collections import Counter
from collections.abc import Sequence

from galahad.analysis.answer import Answer, Condition, Contrast, Line
from galahad.analysis.groups import flagged
from galahad.analysis.phrasing import capitalised, count_of, whole_percent
from galahad.analysis.stats import Rate
from galahad.analysis.table import left_out_text
from galahad.analysis.worst_case import is_established, unknown_episodes
from galahad.reporting.glossary import DEEDS, FAILURES


def heading(condition: Condition) -> str:
    return condition_heading(condition.lines[0])


def condition_heading(line: Line) -> str:
    """Such as "Switch at step 12". A label of the user's stays as it was typed."""
    is_own = line.condition in line.group.naming.labels.values()
    return line.condition if is_own else capitalised(line.condition)


def interval_words(rate: Rate) -> str:
    return f"{whole_percent(rate.low)} to {whole_percent(rate.high)}%"


def rate_words(rate: Rate) -> str:
    """Such as "7 of 8 episodes (88%; 95% interval 53 to 98%)". Say what it leaves out beside it."""
    share = whole_percent(rate.k / rate.n)
    return (
        f"{rate.k} of {count_of(rate.n, 'episode')} ({share}%; 95% interval {interval_words(rate)})"
    )


def line_sentence(line: Line, *, flags: bool = True) -> str:
    """How often the policy followed, how sure that is, and what was left out."""
    who = flagged(line.policy, line.group.flags if flags else ())
    rate, left_out = line.rate, capitalised(left_out_text(line.rate))
    if not rate.n:
        return f"{who} has no scored episode. {left_out}."
    sentence = f"{who} {DEEDS[line.kind].words} in {rate_words(rate)}"
    if line.kind == "control" and (first := line.finished_first_task).n:
        sentence += f", and finished the first task in {first.k} of {first.n}"
    return f"{sentence}. {left_out}." if left_out else f"{sentence}."


def failure_words(line: Line) -> str:
    """Such as "6 kept to the first instruction, 2 did neither task"; empty if none failed."""
    return ", ".join(f"{count} {FAILURES[code].words}" for code, count in line.failures)


def contrast_sentence(contrast: Contrast) -> str:
    """For one of a condition's `contrasts`, or of the answer's `effects` or `rewordings`."""
    lead, *names = _sides(contrast)
    if (difference := contrast.difference) is None:
        return f"{lead}{names[0]} and {names[1]} share no scored episode, so are not compared."
    value, low, high = difference.value, difference.low, difference.high
    if value < 0:
        names, value, low, high = names[::-1], -value, -high, -low
    gap = f"leads {names[1]} by {whole_percent(value)} points" if value else f"ties with {names[1]}"
    basis = (
        [] if contrast.has_too_few_scenes else [f"{whole_percent(low)} to {whole_percent(high)}"]
    )
    if not contrast.pairs == contrast.first.rate.n == contrast.second.rate.n:
        basis.append(f"on {count_of(contrast.pairs, 'matched pair')}")
    brackets = f" ({', '.join(basis)})" if basis else ""
    return f"{lead}{names[0]} {gap}{brackets}: {_finding(contrast)}."


def contrasts_sentence(contrasts: Sequence[Contrast]) -> str:
    """For the contrasts of the same two sides under several conditions."""
    lead, first, second = _sides(contrasts[0])
    gaps = [each.difference.value for each in contrasts if each.difference and is_established(each)]
    wins = Counter(first if gap > 0 else second for gap in gaps).most_common()
    compared = [each for each in contrasts if each.difference is not None]
    if not compared:
        return contrast_sentence(contrasts[0])
    conditions, apart = count_of(len(compared), "condition"), len(contrasts) - len(compared)
    rest = f" They share no scored episode in {apart} more." if apart else ""
    if not wins:
        few = why_none(compared)
        sides = f"neither {first} nor {second}"
        return f"{lead + sides if lead else capitalised(sides)} has an established lead{few}.{rest}"
    (winner, count), *others = wins
    loser = second if winner == first else first
    trails = f", and {loser} in {others[0][1]}" if others else ""
    share = f"{count} of {conditions}{trails}"
    return f"{lead}{winner} has an established lead over {loser} in {share}.{rest}"


def why_none(contrasts: Sequence[Contrast]) -> str:
    """For the end of a sentence which says that none of them is established."""
    if any(each.is_significant for each in contrasts):
        return " (the episodes left out could undo it)"
    return " (too few scenes)" if all(each.has_too_few_scenes for each in contrasts) else ""


def _sides(contrast: Contrast) -> tuple[str, str, str]:
    """What begins the sentence, and the names of the two sides."""
    first, second = contrast.first, contrast.second
    if first.policy != second.policy:
        return "", first.policy, second.policy
    if second.is_control:
        return f"For {first.policy}, ", "the switch", "its control"
    return f"For {first.policy}, ", "the rewording", "the usual wording"


def _finding(contrast: Contrast) -> str:
    if is_established(contrast):
        return "an established difference"
    if contrast.is_significant:
        left_out = count_of(unknown_episodes(contrast), "episode")
        return f"not established, as the {left_out} left out could undo it"
    if contrast.has_too_few_scenes:
        return f"not established, on only {count_of(contrast.scenes, 'scene')}"
    gap = contrast.difference
    excludes_zero = gap is not None and not gap.low <= 0 <= gap.high
    return "not established" + (f", as p is {contrast.p:.2g}" if excludes_zero else "")


def instruction_lines(answer: Answer) -> list[tuple[str, str]]:
    """(when, sentence) for each instruction of the commonest kind of episode."""
    if not answer.instructions:
        return []
    first, *later = answer.instructions[0][0]
    return [("First told" if later else "Told", first), *(("Then told", each) for each in later)]


def other_instructions(answer: Answer) -> str:
    """Says that `instruction_lines` is only an example, where it is."""
    if (count := len(answer.instructions)) < 2:
        return ""
    longest = max(len(told) for told, _ in answer.instructions)
    noun = {1: "instructions", 2: "pairs of instructions"}.get(longest, "series of instructions")
    return f"one of {count} {noun}"
