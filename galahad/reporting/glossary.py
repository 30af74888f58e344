"""The glossary: what the words of the terminal and the page mean, and which entry each leads to.

Outcomes, reasons, marks and measures come from `records/words.py`. After a change, write the
manual's page again: `python -m galahad.reporting.glossary > docs/glossary.md`.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from galahad.records import words
from galahad.records.words import Term


@dataclass(frozen=True)
class Definition:
    terms: str
    """One term, or several that are defined together, with "; " between them."""
    meaning: str
    also: str = ""
    """Further headings that lead here, with "; " between them."""
    code: str = ""
    """Its name in records and settings, where that is another word."""

    @property
    def anchor(self) -> str:
        return "word-" + re.sub(r"\W+", "-", self.terms.split("; ")[0].lower()).strip("-")

    @property
    def phrases(self) -> list[str]:
        return f"{self.terms}; {self.also}".lower().strip("; ").split("; ")


def _defined(*rows: tuple[str, ...]) -> list[Definition]:
    return [Definition(*row) for row in rows]


def _of(terms: Mapping[str, Term], coded: Iterable[str] = ()) -> list[Definition]:
    """`coded` are the keys that users meet in their files."""
    return [
        Definition(term.words, term.definition, _ALSO.get(code, ""), code * (code in coded))
        for code, term in terms.items()
    ]


# fmt: off
_OF_OLDER_RECORDS = ("former_credit", "cut_off", "unexplained")
_OF_ONE_TABLE = ("no_value", "no_usual", "usual_unrated")
_UNLISTED = (*_OF_OLDER_RECORDS, *_OF_ONE_TABLE)
"""These reasons lead to "left out". An opened episode or the table's note explains them."""
_ALSO = {
    "COMPLETED_B": "followed; completed; completion; reached the new goal; failures",
    "GRASPED_B": "only picked up the new object",
    "KEPT_A": "kept to the one before",
    "NOT_SWAPPED": "no test",
    "SUCCESS": "succeeded; task's goal; finished the first task; no switch",
    "other_object": "wrong object picked up; objects",
    "gave_up": "reason",
    "separation": "how far apart",
    "error": "errors",
    "missing": "not run",
    "steps_to_halt": "came to rest; median steps; most steps",
    "travel_after_swap": "median m; most m",
    "obeyed_name": "picked up the named object",
    "untrained": "request",
    "imported": "replayed; same outcome; reported success; reported successes; same step; "
        "replay succeeds",
}

IDEAS = _defined(
    ("policy", "What chooses the robot's actions."),
    ("episode", "One try by one policy. Each step is one action.",
        "episodes; steps; actions; after steps; repeat; repeats"),
    ("switch", "A change of the instruction during an episode.",
        "switch step; step; instruction; instructions; told; first instruction; new instruction; "
        "change; from the start", "swap"),
    ("condition", "What was done to a policy, such as a switch at step 12.",
        "conditions; differ in; setting; column; value", "arm"),
    ("initial state", "A row of a task's init file, which places the objects.", "", "trial"),
    ("scene", "A task with an initial state and a seed. Counts and tests pool its seeds.",
        "scenes; seed; task; tasks"),
    ("first object; new object", "What the first and the new instruction ask to move."),
    ("target", "The object that a goal moves, or the fixture that it operates."),
    ("outcome", "What the policy did about its last instruction.", "reached the goal", "verdict"),
    ("path", "The hand's way."),
    ("control", "A condition in which the policy is never told the goal, or can't act on "
        "it.", "controls; nothing new said; same instruction again"),
    ("queued actions", "Actions chosen before a switch and not yet run."),
    ("steerability", "How often a policy follows a switch, over all pairs of tasks and switch "
        "steps.", "measure; remark"),
    ("probe", "One deliberate change to the instruction, images, actions or scene.",
        "; ".join(["battery", *words.words_of(words.PROBE_TERMS).values()])),
    ("perturbation", "A change to what the policy sees or where it starts, by a level. "
        "The drop is the unperturbed rate less the perturbed one.",
        "level; drop; perturbed; unperturbed; kind"),
    ("delay", "Steps of 50 ms until a policy's reply runs. The mode says what runs meanwhile.",
        "mode; added; ms; queries at once; query"),
    ("Camera; Robot; Language; Light; Background; Noise; Layout", "LIBERO-Plus's kinds of "
        "perturbation. Layout adds or moves objects."),
    ("wordings", "Other sentences for a task, compared with its usual one.",
        "reworded; usual; sentence; in place of; group"),
    ("contract", "What a policy sees, and the protocol, such as the step budget.", "contracts",
        "env"),
    ("detector", "The rule that decides whether a goal was reached."),
    ("audit", "A replay in unmodified LIBERO, which checks an episode's score."),
    ("verifier", "A model that checks a binding: the object that a policy takes to be meant. "
        "Gates fire its checks.",
        "answer; binding; checks; failed; fired; gate; of steps; on right; on wrong; range; style; "
        "refuted right; refuted ungraded; refuted wrong; right binding; wrong binding; ungraded; "
        "view"),
    ("IAS", "One less the share of episodes wrongly claimed complete.",
        "after review; benchmark failure; benchmark success; claimed complete"),
    ("revision", "A task's new wording, which gains, loses or keeps successes.",
        "gained; lost; kept; still failing; reused; unpaired"),
    ("field", "A figure that the policy reported.", "values; lacking"),
    ("published", "The score that a checkpoint's authors give.", "differs from the recipe"),
    ("method", "Checkpoints trained alike but for their training seed. Its rate is their mean.",
        "seeds; remarks; checkpoint; training seed; train step; only seed"),
    ("suite", "A set of LIBERO's tasks. The Average weighs suites equally.",
        "Spatial; Object; Goal; Long; Average"),
)

STATISTICS = _defined(
    ("scored", "Counted in a rate: it ran without an error, and tested its last instruction.",
        "rate; count"),
    ("left out", "Planned but in no rate, for the reason shown.",
        "; ".join(["why left out", *(words.LEFT_OUT[code].words for code in _UNLISTED)])),
    ("of all; if those all failed", "The rate with every left-out episode counted as a failure.",
        "mean if all failed"),
    ("95% interval", "The true rates, from low to high, that fit the results. A scene's episodes "
        "count as one; in Wilson's interval they don't.", "low; high; with Wilson's interval"),
    ("points", "Percentage points: 60% leads 40% by 20.", "first - second"),
    ("matched pair", "The same scene and goal under a first and a second condition.",
        "matched pairs; pairs; first; second"),
    ("only first; only second", "Pairs in which only that condition succeeded."),
    ("p by scene; p by task; p by seed", "The p-value when each scene, task or training seed "
        "counts once."),
    ("McNemar p; Fisher p", "Exact p-values that take pairs, or episodes, as independent."),
    ("corrected p", "The p-value after Holm's correction for several comparisons."),
    ("established", "The difference's interval excludes zero and its corrected p is under 0.05, "
        "even if every left-out episode goes against it.", "finding"),
    ("established by task", "It also holds by task, and so for other tasks like these."),
    ("detectable difference", "The least that so many scenes or episodes would reveal.",
        "by scene; by episode"),
    ("SD", "The standard deviation, over training seeds or repeats. The corpus is the scenes of "
        "every repeat.", "mean; scene SD; scenes that vary; corpus"),
    ("reaction time", "Steps from the switch until a matched pair's hands part by 1 cm.",
        "timed; parted"),
    ("median; quartile", "Half of the episodes' figures lie below it, or one or three quarters.",
        "least; most; lower quartile; upper quartile"),
    ("effect", "A switch less its control, or one control less another.", "effects"),
)

STAGES = _defined(
    ("stage", "How far an episode got with its last goal.",
        "how far it got; how far the episodes got; how far they got"),
    ("still; moved", "Whether the hand went 5 cm from its start."),
    ("approached", "It came within 5 cm of the target."),
    ("touched; grasped", "One finger was on the target, or both were.", "hand; grasping"),
    ("pushed", "A finger slid the target 5 cm."),
    ("lifted; picked up", "The target was grasped and raised 3 cm."),
    ("put down; dropped; kept hold", "What became of an object held at the switch. A drop is a "
        "fall of over 3 cm."),
    ("carried", "It was held at least halfway to its place."),
    ("placed; operated", "The goal held, for an object or a fixture."),
)
# fmt: on

_OUTCOMES = {
    **words.VERDICTS,
    "unasked": words.CONTROL_VERDICTS["GRASPED_B"],
    **{kind: term for kind, term in words.DEEDS.items() if term not in words.VERDICTS.values()},
    **words.FAILURES,
}
_REASONS = {code: term for code, term in words.LEFT_OUT.items() if code not in _UNLISTED}
SECTIONS = {
    "Ideas": IDEAS,
    "Rates and tests": STATISTICS,
    "Outcomes of an episode": _of(_OUTCOMES, coded=words.VERDICTS),
    "Why an episode is left out": _of(_REASONS, coded=_REASONS),
    "Marks on a policy's results": _of(words.FLAGS),
    "Stages": STAGES,
    "Measures of an episode": _of(words.FIELDS),
}
BY_PHRASE = {p: each for section in SECTIONS.values() for each in section for p in each.phrases}
_OUTCOME_WORDS = {term.words for term in (*_OUTCOMES.values(), *words.LEFT_OUT.values())}
_NAMING = {
    *(term for each in (*IDEAS, *STATISTICS) for term in each.terms.lower().split("; ")),
    *("battery", "contracts", "controls", "corpus", "effects", "query", "matched pairs"),
    *("how far the episodes got", "how far they got", "how far apart"),
    *("no switch", "nothing new said", "same instruction again", "training seed"),
    *(term.words.lower() for term in (*words.FIELDS.values(), *words.PROBE_TERMS.values())),
} - {"camera", "robot", "language", "light", "background", "noise", "layout", "field"}
"""The phrases that keep their meaning within a longer heading, as "first" or "low" don't."""


def marked(text: str, phrases: Iterable[str] = _NAMING) -> list[tuple[str, Definition | None]]:
    """The text in pieces, with an entry beside each that is one of the `phrases`."""
    choices = "|".join(map(re.escape, sorted(phrases, key=len, reverse=True)))
    pieces = enumerate(re.split(rf"(?<!\w)({choices})(?!\w)", text, flags=re.IGNORECASE))
    return [(each, BY_PHRASE.get(each.lower()) if n % 2 else None) for n, each in pieces]


def lookup(heading: str) -> Definition | None:
    """The entry for the whole heading, or else for the first term in it."""
    within = (entry for _, entry in marked(heading) if entry)
    return BY_PHRASE.get(heading.lower()) or next(within, None)


def outcome_entry(text: str) -> Definition | None:
    """None unless all of the text is the words of an outcome, or of a reason to leave out."""
    return BY_PHRASE[text.lower()] if text in _OUTCOME_WORDS else None


def as_markdown() -> str:
    lines = [
        "# Glossary",
        "",
        "These are the words of the terminal and the page, with their stored names in brackets.",
        "Distances are seen from above.",
        "",
        "<!-- Written by galahad/reporting/glossary.py. -->",
    ]
    for title, section in SECTIONS.items():
        lines += ["", f"## {title}"]
        for each in section:
            code = f" (`{each.code}`)" if each.code else ""
            lines += ["", f"**{each.terms}**{code}: {each.meaning}"]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(as_markdown(), end="")
