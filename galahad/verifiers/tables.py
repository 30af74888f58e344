"""The report's tables of verifiers: answers against the truth and the view, and gates."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from galahad.analysis import stats
from galahad.analysis.episodes import completed
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.outcomes import CLUSTERED_NOTE
from galahad.analysis.phrasing import MAX_LISTED, count_of
from galahad.analysis.results import GroupedResults
from galahad.analysis.stats import Reason
from galahad.analysis.table import Cell, PValue, Share, Table
from galahad.records.schema import Row
from galahad.verifiers.checks import (
    ANSWERS,
    FOLDER,
    STYLES,
    Check,
    EpisodeChecks,
    Judgment,
    Style,
    Truth,
    VerifierSettings,
    all_offline,
    read_live,
)

GRADES: tuple[Truth, ...] = ("wrong", "right")
VIEWS = {
    "camera_distance": ("camera to binding, m", ".2f"),
    "hand_distance": ("hand to binding, m", ".2f"),
    "pixels": ("pixels on the object", "d"),
}
Test = Callable[[Judgment], bool]


@dataclass(frozen=True)
class CheckedEpisode:
    row: Row
    record: EpisodeChecks


def verifier_tables(results: GroupedResults) -> list[Table]:
    """What live verifiers did in these runs, and what `galahad verify` has saved of them."""
    verified = {run for run in results.runs if (run.path / FOLDER).is_dir()}
    parts: dict[str, dict[str, list[CheckedEpisode]]] = defaultdict(lambda: defaultdict(list))
    live: dict[EpisodeGroup, list[CheckedEpisode]] = defaultdict(list)
    for group in results.groups:
        for run, row in ((entry.run, entry.row) for entry in group.entries):
            if row is None or row.status != "ok":
                continue
            if record := read_live(run, row):
                live[group].append(CheckedEpisode(row, record))
                parts["live"][record.settings.key].append(CheckedEpisode(row, record))
            for record in all_offline(run, row) if run in verified else ():
                parts["offline"][record.settings.key].append(CheckedEpisode(row, record))

    found = [_groups_table(results, live)] if live else []
    for mode, by_settings in parts.items():
        for key, episodes in by_settings.items():
            found += tables_of(episodes, mode, f"_{key}" if len(by_settings) > 1 else "")
    return found


def _groups_table(results: GroupedResults, live: dict[EpisodeGroup, list[CheckedEpisode]]) -> Table:
    """Arms without a verifier are listed too, as the ones to compare with."""
    rows: list[list[Cell]] = []
    for group in results.groups:
        judged = [
            (check.truth, judgment.refutes(each.record.settings.threshold), judgment.error)
            for each in live.get(group, ())
            for check in each.record.checks
            for judgment in check.judgments.values()
        ]
        refuted: list[str] = [truth for truth, refutes, _ in judged if refutes]
        failed = sum(error is not None for *_, error in judged)
        counts = [len(judged), failed, *map(refuted.count, ("wrong", "right", "ungraded"))]
        rate = group.rate(completed)
        rows.append([group.title, rate, *(counts if group in live else [None] * 5)])
    columns = ["arm", "completed", "checks", "failed"]
    columns += ["refuted wrong", "refuted right", "refuted ungraded"]
    note = "A refutation counts here if it reached the policy. A failed check changed nothing."
    notes = [CLUSTERED_NOTE, note]
    return Table("verifier_arms", "What the live verifier did", columns, rows, notes)


def verifier_warnings(results: GroupedResults) -> list[str]:
    """A live verifier that fails changes nothing, so the rate is partly that of no verifier."""
    failed = results.with_failed_verifier
    if not (failed and (row := failed[0].row)):
        return []
    record = read_live(failed[0].run, row)
    judgments = (j for check in (record.checks if record else ()) for j in check.judgments.values())
    cause = next((f" {each.error}" for each in judgments if each.error), "")
    return [f"The verifier failed in {count_of(len(failed), 'episode')}.{cause}"]


def tables_of(episodes: Sequence[CheckedEpisode], mode: str, suffix: str = "") -> list[Table]:
    """For episodes with equal settings. `mode` is live or offline, and `suffix` ends each name."""
    settings = episodes[0].record.settings
    label = f"{mode}, {settings.model.get('model')}, settings {settings.key}"
    name = f"{mode}{suffix}"
    checks = _distinct([check for each in episodes for check in each.record.checks])
    styles = [style for style in STYLES if any(style in check.judgments for check in checks)]
    gates = Table(
        f"verifier_gates_{name}",
        f"How often the verifier's gates fired ({label})",
        ["gate", "fired", "steps", "of steps", "on right", "on wrong", "ungraded"],
        _gate_rows(episodes, settings),
        ["A check at which several gates fired counts for each, and once in `any`."],
    )
    if not styles:
        return [gates]
    compared = ["Fisher p"] if len(styles) == 2 else []
    answers = Table(
        f"verifier_answers_{name}",
        f"The verifier's answers, against the simulator's truth ({label})",
        ["answer", "binding", *styles, *compared],
        list(_answer_rows(checks, styles, settings.threshold)),
        list(_notes(episodes, checks, styles)),
        keys=2,
    )
    telling = Table(
        f"verifier_right_or_wrong_{name}",
        f"Does the answer depend on whether the binding is right? ({label})",
        ["style", "answer", "wrong binding", "right binding", "Fisher p"],
        list(_telling_rows(checks, styles, settings.threshold)),
        keys=2,
        detail=True,
    )
    view = Table(
        f"verifier_view_{name}",
        f'The rate of "holds", against the view ({label})',
        ["view", "range", *(f"{style} on {truth}" for style in styles for truth in GRADES)],
        list(_view_rows(checks, styles)),
        ["Each range holds about a third of the graded bindings."],
        keys=2,
        detail=True,
    )
    return [answers, telling, view, gates]


def _distinct(checks: Sequence[Check]) -> list[Check]:
    """One check for each crop and phrase, since arms that share a prefix ask the same thing."""
    merged: dict[tuple[str | None, str, Truth], Check] = {}
    for check in (check for check in checks if check.crop):
        first = merged.setdefault((check.crop, check.phrase, check.truth), check)
        answered = {style: each for style, each in first.judgments.items() if each.answer}
        judgments = first.judgments | check.judgments | answered
        merged[check.crop, check.phrase, check.truth] = first.model_copy(
            update={"judgments": judgments}
        )
    return list(merged.values())


def _tests(threshold: float) -> dict[str, Test]:
    def says(answer: str) -> Test:
        return lambda judgment: judgment.answer == answer

    acted = {f"refuted at {threshold:g} or more": lambda judgment: judgment.refutes(threshold)}
    return {answer: says(answer) for answer in ANSWERS} | acted


def _rate(checks: Sequence[Check], style: Style, truth: Truth, test: Test) -> stats.Rate:
    """Among those that were answered: an error is in no rate."""

    def outcome(judgment: Judgment | None) -> tuple[None, bool] | Reason:
        if judgment is None:
            return "missing"
        return (None, test(judgment)) if judgment.answer else "error"

    judgments = (check.judgments.get(style) for check in checks if check.truth == truth)
    return stats.rate_over(map(outcome, judgments), clustered=False)


def _fisher(first: stats.Rate, second: stats.Rate) -> PValue | None:
    if not first.n or not second.n:
        return None
    return PValue(stats.fisher(first.k, first.n, second.k, second.n))


def _answer_rows(
    checks: list[Check], styles: list[Style], threshold: float
) -> Iterator[list[Cell]]:
    for answer, test in _tests(threshold).items():
        for truth in GRADES:
            rates = [_rate(checks, style, truth, test) for style in styles]
            yield [answer, truth, *rates, *([_fisher(*rates)] if len(rates) == 2 else [])]


def _telling_rows(
    checks: list[Check], styles: list[Style], threshold: float
) -> Iterator[list[Cell]]:
    for style in styles:
        for answer, test in _tests(threshold).items():
            rates = [_rate(checks, style, truth, test) for truth in GRADES]
            yield [style, answer, *rates, _fisher(*rates)]


def _view_rows(checks: list[Check], styles: list[Style]) -> Iterator[list[Cell]]:
    graded = [check for check in checks if check.truth in GRADES]
    holds = _tests(0.0)["holds"]
    for measure, (heading, form) in VIEWS.items() if graded else ():
        values = np.array([dict(check)[measure] for check in graded])
        thirds = np.searchsorted(np.quantile(values, [1 / 3, 2 / 3]), values)
        for third in np.unique(thirds):
            inside = thirds == third
            part = [graded[index] for index in np.flatnonzero(inside)]
            span = f"{values[inside].min():{form}} to {values[inside].max():{form}}"
            rates = [_rate(part, style, truth, holds) for style in styles for truth in GRADES]
            yield [heading, span, *rates]


def _gate_rows(episodes: Sequence[CheckedEpisode], settings: VerifierSettings) -> list[list[Cell]]:
    steps = sum(each.record.steps for each in episodes)
    checks = [check for each in episodes for check in each.record.checks]
    fired = {gate: [c for c in checks if gate in c.gates] for gate in settings.gates.use}
    rows: list[list[Cell]] = []
    for gate, its in [*fired.items(), ("any", checks)]:
        truths = Counter(check.truth for check in its)
        share = Share(len(its) / steps) if steps else None
        rows.append(
            [gate, len(its), steps, share, truths["right"], truths["wrong"], truths["ungraded"]]
        )
    return rows


def _notes(
    episodes: Sequence[CheckedEpisode], checks: list[Check], styles: list[Style]
) -> Iterator[str]:
    every = [check for each in episodes for check in each.record.checks]
    graded = [check for check in checks if check.truth in GRADES]
    scenes = {each.row.scene for each in episodes if each.record.checks}
    yield (
        f"{count_of(len(graded), 'graded binding')} from {count_of(len(scenes), 'scene')}, with "
        f"{count_of(len({(c.phrase, c.body) for c in graded}), 'pair')} of phrase and object. The "
        "intervals and Fisher's test take bindings as independent, and those of one pair are not."
    )
    unseen = sum(check.crop is None for check in every)
    left_out = {
        "out of view": unseen,
        "with the crop and phrase of another": len(every) - unseen - len(checks),
        "ungraded": len(checks) - len(graded),
    }
    if any(left_out.values()):
        yield f"Left out: {', '.join(f'{n} {why}' for why, n in left_out.items() if n)}."
    if any(each.row.scripted for each in episodes):
        yield "Bindings of scripted policies are among them."
    exchanges = (e for check in every for each in check.judgments.values() for e in each.exchanges)
    changed = Counter(str(each.parameters) for each in exchanges if each.parameters is not None)
    for sent, n in changed.items():
        yield f"The model needed other parameters in {count_of(n, 'call')}: {sent}."
    for style in styles:
        judgments = [check.judgments[style] for check in every if style in check.judgments]
        if errors := Counter(each.error for each in judgments if each.error):
            causes = " ".join(f"{n}x {cause}" for cause, n in errors.most_common(MAX_LISTED))
            failed = f"{errors.total()} of {len(judgments)} failed"
            yield f"{style}: {failed}, and are in no rate. {causes}"
