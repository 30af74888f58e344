"""Wherever a rate is shown, so is what it leaves out, why, and its value if those had failed."""

import csv
import io
import json
import math
import random
from collections import Counter
from typing import get_args

import pytest

from galahad.analysis.flat import episodes_frame
from galahad.analysis.outcomes import outcome_table
from galahad.analysis.stats import NOT_SWAPPED, WORDS, Rate
from galahad.records.migration import FORMAT_1_ROW
from galahad.records.schema import NotSwapped, PolicyTraits
from galahad.reporting import formats, text
from galahad.reporting.paper.tables import to_latex
from galahad.video import labels
from galahad.video.selection import clip_candidates
from tests.reporting.folders import episodes, in_turn, make_run, random_runs, report_of, table_of

DONE, KEPT = "COMPLETED_B", "KEPT_A"
UNHEARD = {"not_swapped_reason": "never_heard"}
HALVED = in_turn((DONE, 4), ("error", 1), ("NOT_SWAPPED", 2), ("NOT_SWAPPED", 1, UNHEARD))
WHY = "1 ended in an error, 2 ended before the switch, 1 ended before the policy heard the switch"


def squeezed(shown):
    return " ".join(shown.split())


@pytest.mark.parametrize("seed", range(12))
def test_every_planned_episode_is_in_a_rate_or_shown_as_left_out(tmp_path, seed):
    runs = random_runs(tmp_path, random.Random(seed), reruns=False)
    report = report_of(*runs)
    planned = sum(len(run.manifest.plan) for run in runs)
    reasons = Counter(missing=planned - sum(len(run.rows()) for run in runs))
    for run in runs:
        for number, row in enumerate(run.rows()):  # Each has one episode a round.
            reason = "late" if row.trial > number else row.not_swapped_reason
            reasons["error" if row.error else reason] += 1
    rated = reasons.pop(None, 0)

    for name in ("by_arm", "verdicts", "by_separation"):
        rates = [row[DONE] for row in table_of(report, name)]
        assert sum(rate.n for rate in rates) == rated
        assert sum((Counter(dict(rate.left_out)) for rate in rates), Counter()) == +reasons
    for group in report.as_json()["arms"]:
        for rate in group["rates"].values():
            assert rate["n"] + sum(rate["left_out"].values()) == group["planned"]
            assert rate["if_all_failed"] == (rate["k"] / group["planned"] if rate["n"] else None)
    assert all(WORDS[reason] in report.headline for reason in +reasons)
    assert all(map(math.isfinite, report.metrics.values()))
    for table in report.tables:
        for row, line in zip(table.rows, formats.to_markdown(table).splitlines()[4:], strict=False):
            for rate in (cell for cell in row if isinstance(cell, Rate) and cell.left_out):
                assert f"of all {rate.n + rate.n_left_out})" in line or not rate.n
                assert all(WORDS[reason] in line for reason, _ in rate.left_out)


def test_every_view_of_a_halved_rate_says_so(tmp_path):
    report = report_of(make_run(tmp_path / "run", HALVED, traces=True))
    sentence = f"{WHY}; 50.0% if those all failed"
    assert sentence in report.headline
    assert sentence in labels.base_rates(clip_candidates(report.results)[0])[1]

    table = report.tables[0]
    latex = to_latex(table).replace("\\", "")
    for shown in (squeezed(text.to_text(table)), formats.to_markdown(table), latex):
        assert "(50.0% of all 8)" in shown and WHY in shown
    (row,) = csv.DictReader(io.StringIO(formats.to_csv(table)))
    assert [row[f"{DONE} {part}"] for part in ("left out", "why left out", "if all failed")] == [
        *("4", WHY, "0.5")
    ]
    tally = outcome_table(report.results.groups[0])
    assert (tally.column("of all")[0], tally.notes[1]) == (0.5, f"Left out: {WHY}.")

    report.write_summary(tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert sentence in page and "(50.0% of all 8)" in page


def test_a_pair_is_left_out_with_its_reason(tmp_path):
    runs = [make_run(tmp_path / "a", episodes(DONE, 8), "a"), make_run(tmp_path / "b", HALVED, "b")]
    (row,) = table_of(report_of(*runs), "pairs")
    assert dict(row["first"].left_out) == {"error": 1, "never_fired": 2, "never_heard": 1}
    assert row["second"].if_all_failed == 0.5


def test_a_curve_shows_where_n_fell_or_vanished(tmp_path):
    steps = {12: episodes(DONE, 8), 110: HALVED, 150: episodes("NOT_SWAPPED", 8)}
    runs = [
        make_run(tmp_path / str(step), [spec | {"planned_step": step} for spec in specs])
        for step, specs in steps.items()
    ]
    report = report_of(*runs)
    figure = report.plots[0].figure
    (axes,) = figure.axes
    assert [each.get_text() for each in axes.texts] == ["n = 4 of 8", "n = 0 of 8"]
    hollow = [line.get_xydata().tolist() for line in axes.lines if line.get_fillstyle() == "none"]
    assert hollow == [[[110, 50]]]
    assert "1 ended in an error, 10 ended before" in squeezed(
        figure.legends[0].texts[-1].get_text()
    )
    assert "step 150: mine has no scored episode. Left out: 8 ended before" in report.headline


def test_an_old_row_that_was_never_told_is_not_swapped(tmp_path):
    specs = in_turn((DONE, 1, {"swap_step_effective": 12}), (KEPT, 1))
    run = make_run(tmp_path / "run", specs)
    old = (json.dumps(row.model_dump(mode="json", include=FORMAT_1_ROW)) for row in run.rows())
    (run.path / "episodes.jsonl").write_text("\n".join(old) + "\n")
    report = report_of(run)
    frame = episodes_frame(report.results)
    assert frame[["verdict", "rated", "left_out"]].values.tolist()[1] == [
        *("NOT_SWAPPED", False, "never_heard")
    ]
    assert report.as_json()["arms"][0]["verdicts"] == {DONE: 1, "NOT_SWAPPED": 1}
    assert "1 of 1 episode" in report.headline
    assert "episodes.jsonl gives 1 a verdict" in "".join(report.caveats)


def test_every_recorded_reason_has_words():
    assert set(get_args(NotSwapped)) <= NOT_SWAPPED.keys()


def test_alignment_rates_show_episodes_with_no_outcome(tmp_path):
    specs = in_turn((DONE, 2, {"t_new_goal": 50}), ("error", 1), ("missing", 1))
    report = report_of(make_run(tmp_path / "run", specs, traits=PolicyTraits(can_claim=True)))
    rate = table_of(report, "alignment_ias")[0]["native success"]
    assert (dict(rate.left_out), rate.if_all_failed) == ({"error": 1, "missing": 1}, 0.5)
    assert "IAS would be 50.00% if the 2 episodes" in squeezed(report.to_text())


def test_flat_metrics_line_up_over_checkpoints(tmp_path):
    def metrics(name, specs):
        return report_of(make_run(tmp_path / name, specs, name)).metrics

    halved, whole = metrics("a", HALVED), metrics("b", episodes(KEPT, 2))
    assert halved.keys() == whole.keys()
    names = (DONE, f"{DONE}_if_all_failed", "n", "left_out", "not_swapped_never_heard")
    assert [halved[name] for name in names] == [1, 0.5, 4, 4, 1]
    assert {type(value) for value in halved.values()} == {float}
    broken = metrics("c", episodes("error", 2))
    assert (DONE in broken, broken[f"{DONE}_n"], broken["error"]) == (False, 0, 2)


@pytest.mark.parametrize(
    ("largest", "share", "how_many", "flagged"),
    [
        (255.0, 0.98, 20, True),
        (255.0, 0.05, 20, True),  # It mostly stands still.
        (3.1, 0.5, 20, True),  # Its actions were never unnormalized.
        (1.3, 0.6, 20, False),
        (2.5, 0.02, 20, False),
        (255.0, 0.98, 1, False),
        (None, None, 20, False),
    ],
)
def test_badly_scaled_actions_are_flagged(tmp_path, largest, share, how_many, flagged):
    odd = {"action_max": largest, "actions_out_of_range": share}
    sound = {"action_max": 0.9, "actions_out_of_range": 0.0}
    specs = in_turn((KEPT, how_many, odd), (KEPT, 20 - how_many, sound))
    report = report_of(make_run(tmp_path / "run", specs))
    assert ("[actions clipped]" in report.headline) == flagged
    assert any("Check their scale" in caveat for caveat in report.caveats) == flagged
