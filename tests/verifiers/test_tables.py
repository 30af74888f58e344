import itertools
from types import SimpleNamespace

import pytest

from galahad.verifiers.checks import Check, EpisodeChecks, Judgment, VerifierSettings
from galahad.verifiers.tables import CheckedEpisode, tables_of
from tests.verifiers.defaults import CROP, GATES

SETTINGS = VerifierSettings(threshold=0.7, gates=GATES, crop=CROP, model={"model": "m"}, prompts="")
ROW = SimpleNamespace(scene=("suite", "task", 0), scripted=False)
NUMBERS = itertools.count()


def check(truth, anchored, blind, confidence=0.9, **changes):
    def judgment(answer):
        if answer == "error":
            return Judgment(error="It failed.", exchanges=[])
        return Judgment(answer=answer, confidence=confidence, exchanges=[])

    return Check(
        step=0,
        gates=["carried"],
        phrase="milk",
        position=[0.0, 0.0, 0.0],
        declared=True,
        truth=truth,
        body=None,
        camera_distance=1.0,
        hand_distance=0.1,
        pixels=100,
        crop=f"{next(NUMBERS)}.png",
        judgments={"anchored": judgment(anchored), "blind": judgment(blind)},
    ).model_copy(update=changes)


def tables(checks):
    record = EpisodeChecks(settings=SETTINGS, steps=560, checks=checks)
    found = tables_of([CheckedEpisode(ROW, record)], "offline")
    return {table.name.removeprefix("verifier_").removesuffix("_offline"): table for table in found}


def counts(table):
    """Each row's rates as (k, n), by its keys."""
    return {
        tuple(row[:2]): [(cell.k, cell.n) for cell in row[2:] if hasattr(cell, "k")]
        for row in table.rows
    }


def test_five_of_ten_against_none_of_ten():
    def ten(truth, anchored, blind):
        def spelled(numbers):
            answers = zip(("holds", "refuted", "abstain"), numbers, strict=True)
            return [answer for answer, n in answers for _ in range(n)]

        return [check(truth, *pair) for pair in zip(spelled(anchored), spelled(blind), strict=True)]

    answers = tables(ten("wrong", (5, 2, 3), (0, 3, 7)) + ten("right", (5, 4, 1), (2, 2, 6)))[
        "answers"
    ]

    assert counts(answers)["holds", "wrong"] == [(5, 10), (0, 10)]
    assert counts(answers)["refuted", "right"] == [(4, 10), (2, 10)]
    assert answers.column("Fisher p")[0] == pytest.approx(0.032508, abs=5e-7)


def test_errors_repeats_and_what_is_unseen_or_ungraded_enter_no_rate():
    repeated = check("wrong", "refuted", "refuted", confidence=0.6)
    found = tables(
        [
            repeated,
            repeated,
            check("wrong", "refuted", "error"),
            check("ungraded", "holds", "holds"),
            check("wrong", "holds", "holds", crop=None, judgments={}),
        ]
    )
    rates, notes = counts(found["answers"]), " ".join(found["answers"].notes)

    assert rates["refuted", "wrong"] == [(2, 2), (1, 1)]
    assert rates["refuted at 0.7 or more", "wrong"] == [(1, 2), (0, 1)]
    assert rates["abstain", "wrong"] == [(0, 2), (0, 1)]
    assert "1 out of view, 1 with the crop and phrase of another, 1 ungraded" in notes
    assert "blind: 1 of 4 failed" in notes
    reasons = found["answers"].explained().column("why left out")
    assert set(reasons) == {"blind: 1 ended in an error", None}
    assert found["gates"].rows[0] == ["carried", 5, 560, pytest.approx(5 / 560), 0, 4, 1]


def test_holds_against_the_view():
    answers = {1: "holds", 2: "holds", 30: "holds", 40: "abstain", 500: "refuted", 600: "refuted"}
    checks = [check("wrong", answer, "abstain", pixels=n) for n, answer in answers.items()]
    rows = counts(tables(checks)["view"])
    by_pixels = {span: rates[0] for (view, span), rates in rows.items() if "pixels" in view}
    assert by_pixels == {"1 to 2": (2, 2), "30 to 40": (1, 2), "500 to 600": (0, 2)}
