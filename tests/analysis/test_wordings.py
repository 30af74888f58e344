"""The drop from the usual wording, on made-up runs whose counts are known."""

import csv

import pytest

from galahad.analysis import stats
from tests.reporting.folders import HOSTILE, count, make_run, report_of, table_of

USUAL = "Pick the milk"
PLAIN = {"B": None, "instruction_B": None, "schedule": "none", "planned_step": None}
WORDINGS = {"probe": {"_target_": "Wordings", "group_by": ["Kind"], "applies_to": "first"}}
NO_PROBE = {"probe": {"_target_": "galahad.experiment.probe.Probe"}}


def worded(sentence, kind, trial, verdict):
    own = {"instruction_A": sentence, "usual_instruction": USUAL, "tags": {"kind": kind}}
    return usual(trial, verdict, "wordings") | own


def usual(trial, verdict, probe="usual"):
    return PLAIN | {"trial": trial, "verdict": verdict, "probe": probe, "arm": f"mine/{probe}"}


SENTENCES = [
    worded("fine", "a", 0, "SUCCESS"),
    worded(HOSTILE, HOSTILE, 0, "FAILURE"),
    worded("broken", "a", 0, "error"),
    worded("!on a hard scene", "a", 1, "FAILURE"),
    worded("alone", "a", 2, "SUCCESS"),
]
USUALS = [usual(0, "SUCCESS"), usual(1, "FAILURE"), usual(2, "error")]


def test_the_drop_is_over_pairs_on_one_scene_and_says_what_it_leaves_out(tmp_path):
    report = report_of(make_run(tmp_path / "run", USUALS + SENTENCES, config=WORDINGS))
    rows = {row["group"]: row for row in table_of(report, "wordings")}
    whole = rows["all"]
    assert (count(whole["reworded"]), whole["reworded"].left_out) == ((2, 4), (("error", 1),))
    assert count(whole["usual"]) == (2, 3)
    assert dict(whole["usual"].left_out) == {"error": 1, "usual_unrated": 1}
    pairs = [(0, True, True), (0, True, False), (1, False, False)]
    assert whole["drop"] == stats.clustered_difference(pairs)
    assert (rows["kind: a"]["drop"].value, rows[f"kind: {HOSTILE}"]["drop"].value) == (0, 1)
    worst = [row["sentence"] for row in table_of(report, "wordings_worst")]
    assert worst == [HOSTILE, "!on a hard scene"]
    assert not {"pairs", "battery"} & {table.name for table in report.tables}


def test_many_wordings_on_one_scene_are_no_surer_than_one(tmp_path):
    specs = [worded(str(number), "a", 0, "FAILURE") for number in range(30)]
    report = report_of(make_run(tmp_path / "run", [USUALS[0], *specs], config=WORDINGS))
    whole = table_of(report, "wordings")[0]
    assert (whole["scenes"], whole["reworded"].high) == (1, stats.wilson(0, 1)[1])
    assert whole["drop"].low < 0
    assert "10 more did just as badly" in " ".join(report.to_text().split())


@pytest.mark.parametrize(
    ("other", "fields", "pairs"),
    [
        (NO_PROBE, {}, 2),
        (NO_PROBE, {"seed": 1}, 0),
        (NO_PROBE, {"instruction_A": "Other words"}, 0),
        (NO_PROBE, {"arm": "theirs/none"}, 0),
        (NO_PROBE | {"policy": {"path": "other.pt"}}, {}, 0),
        ({"probe": {"_target_": "Occlusion"}}, {}, 0),
    ],
)
def test_another_run_is_the_usual_wording_only_if_nothing_else_differs(
    tmp_path, other, fields, pairs
):
    run = make_run(tmp_path / "run", SENTENCES, config=WORDINGS)
    plain = make_run(tmp_path / "plain", [usual(0, "SUCCESS", "none") | fields], config=other)
    (summary,) = report_of(run, plain).as_json()["wordings"]
    assert summary["usual"]["n"] == pairs
    assert summary["usual"]["left_out"] == {"error": 1, "no_usual": 4 - pairs}
    assert (summary["drop"] and summary["drop"]["value"]) == (0.5 if pairs else None)


def test_a_second_instruction_is_paired_with_the_sentence_that_it_stands_in_for(tmp_path):
    config = {"probe": WORDINGS["probe"] | {"applies_to": "second"}}
    control = {"probe": "usual", "arm": "mine/usual"}
    specs = [
        control | {"instruction_B": "Juice", "verdict": "KEPT_A"},
        control | {"instruction_B": "Get the juice", "verdict": "COMPLETED_B"},
        {"probe": "wordings", "arm": "mine/wordings", "verdict": "KEPT_A"}
        | {"instruction_B": "OJ", "usual_instruction": "Get the juice"},
    ]
    report = report_of(make_run(tmp_path / "run", specs, config=config))
    (row,) = table_of(report, "wordings_worst")
    assert (row["sentence"], row["drop"].value) == ("OJ", 1)


def test_with_no_usual_wording_it_says_how_to_get_one_and_text_stays_text(tmp_path):
    report = report_of(make_run(tmp_path / "run", SENTENCES, config=WORDINGS))
    assert "probe.usual=true" in report.to_text()
    report.write_files(out := tmp_path / "out")
    assert "<img src=x" not in (out / "report.html").read_text()
    with (out / "tables/wordings_worst.csv").open(encoding="utf-8-sig") as file:
        assert f"'{HOSTILE}" in [row["sentence"] for row in csv.DictReader(file)]
    for name in ("wordings", "wordings_worst"):
        assert r"\$x\_1\$ \& 50\%" in (out / f"tables/{name}.tex").read_text()
