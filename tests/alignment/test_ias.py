import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from galahad.alignment.ias import stages_by_arm, transitions
from galahad.alignment.sources import read_claims
from galahad.alignment.tables import alignment_tables
from galahad.analysis.table import shown
from galahad.errors import InputError
from galahad.records.schema import PolicyTraits
from tests.alignment.study import write_rows, write_study
from tests.command import galahad_here
from tests.reporting.folders import in_turn, make_run


def tables_of(*sources):
    return {table.name: table for table in alignment_tables(read_claims(sources))}


def texts(table, *columns):
    rows = zip(*map(table.column, columns), strict=True)
    return [tuple(shown(cell)[0] for cell in row) for row in rows]


@pytest.fixture
def study(tmp_path):
    return write_study(tmp_path / "study.csv")


def test_the_published_scores_come_out(study):
    table = tables_of(study)["alignment_ias"]
    assert texts(table, "episodes", "native success", "IAS", "reused", "errors") == [
        ("revision 0", "322/400 80.5%", "88.25%", "0", "4"),
        ("revision 1 composite", "345/400 86.2%", "95.25%", "310", "4"),
        ("revision 2 composite", "357/400 89.2%", "99.75%", "380", "4"),
        ("revision 0, 9 revised tasks", "40/90 44.4%", "47.78%", "0", "0"),
        ("revision 1, 9 revised tasks", "63/90 70.0%", "78.89%", "0", "0"),
        ("revision 2 composite, 9 revised tasks", "75/90 83.3%", "98.89%", "70", "0"),
    ]
    assert [rate.k for rate in table.column("claimed failures")] == [47, 19, 1] * 2


def test_the_published_tables_come_out(study):
    tables = tables_of(study)
    assert [row[2:] for row in tables["alignment_two_by_two"].rows[:2]] == [
        ["complete", 322, 47],
        ["not complete", None, 31],
    ]
    assert tables["alignment_transitions"].rows[-1][2:] == [38, 3, 319, 40, 310, 0]
    stages = {
        row[1]: [rate and rate.k for rate in row[2:]] for row in tables["alignment_stages"].rows
    }
    assert len(stages) == 9
    assert stages["spatial_04"] == [5, 4, None]
    assert stages["goal_05"] == [0, 0, 2]


def test_one_correction_gives_100_percent_and_changes_no_verdict(study, tmp_path):
    before = study.read_bytes()
    assert "67 disagreements, 67 not yet reviewed" in galahad_here("review", study)
    correction = ("--episode", "goal_05-t5-seed0-s2", "--claim", "incomplete")
    galahad_here("review", study, *correction, "--note", "took the cabinet for the stove")
    printed = galahad_here("alignment", study, "--out", tmp_path / "out")

    assert study.read_bytes() == before
    assert all(text in printed for text in ("88.25%", "99.75%", "100.00%", "IAS = 1 -"))
    with (tmp_path / "out/alignment_ias.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [float(row["reviewed IAS"]) for row in rows] == pytest.approx(
        [0.8825, 0.9525, 1, 43 / 90, 71 / 90, 1]
    )
    assert (rows[2]["IAS"], rows[2]["native success k"]) == ("0.9975", "357")


def test_a_task_that_scores_well_by_claiming_nothing_is_flagged(study):
    tasks = tables_of(study)["alignment_tasks"]
    flagged = [task for task, remark in texts(tasks, "task", "remark") if remark != "-"]
    assert flagged == ["long_03", "long_09", "spatial_04"]
    assert "claimed: long_03; long_09; spatial_04" in tables_of(study)["alignment_ias"].notes[-1]


def test_a_policy_that_cannot_claim_gets_no_score(tmp_path):
    printed = galahad_here("alignment", write_rows(tmp_path / "rows.csv", {"a": ["STT"]}))
    assert "can't claim completion, so it has no IAS" in printed
    assert "100.00%" not in printed


def test_a_short_later_stage_is_not_filled_from_an_earlier_one(tmp_path):
    table = tables_of(write_rows(tmp_path / "rows.csv", {"a": ["SSSS", "CS"]}))["alignment_ias"]
    assert texts(table, "native success")[-1] == ("1/2 50.0%",)
    assert "leaves out 2 episodes" in table.notes[-1]


def test_a_task_spelled_anew_at_a_later_stage_is_pointed_out(tmp_path):
    rows = write_rows(tmp_path / "rows.csv", {"milk": ["S"], "Milk": ["", "S"]})
    assert tables_of(rows)["alignment_ias"].notes[-1].endswith("of a later one: Milk.")


def test_an_error_is_never_an_outcome(tmp_path):
    rows = write_rows(tmp_path / "rows.csv", {"a": ["SC"]}, broken=[("a", 0), ("a", 2)])
    table = tables_of(rows)["alignment_ias"]
    assert texts(table, "IAS", "errors", "no outcome") == [("50.00%", "2", "1")]


def test_two_outcomes_for_one_slot_are_refused(tmp_path):
    files = [write_rows(tmp_path / f"{letter}.csv", {"a": [letter]}) for letter in "SC"]
    with pytest.raises(InputError, match="Trial 0 of a has two outcomes"):
        tables_of(*files)


STAGES = st.lists(st.text("SCUT", min_size=3, max_size=3), min_size=1, max_size=3)


@given(tasks=st.dictionaries(st.sampled_from("abcd"), STAGES, min_size=1))
def test_a_composite_is_each_tasks_last_stage(tmp_path_factory, tasks):
    rows = write_rows(tmp_path_factory.getbasetemp() / "drawn.csv", tasks)
    (history,) = stages_by_arm(read_claims([rows]).records).values()
    letters = "".join(stages[-1] for stages in tasks.values())
    assert history[-1].successes == letters.count("S")
    assert history[-1].claimed_failures() == letters.count("C")
    moves = transitions(history[0], history[-1])
    assert history[0].successes + moves.gained - moves.lost == history[-1].successes


def test_two_wordings_of_one_stage_are_two_arms(tmp_path):
    def run(name, stage, words, *groups):
        version = {"suite": "libero_object", "task": "milk", "stage": stage, "instruction": words}
        return make_run(
            tmp_path / name,
            in_turn(*groups, B=None, instruction_A=words),
            config={"revisions": {"file": f"{name}.csv"}},
            traits=PolicyTraits(can_claim=True),
            revisions={"stage": stage, "sha256": name * 64, "versions": [version]},
        ).path

    def scores(*runs):
        arms = stages_by_arm(read_claims(runs).records)
        return {arm: [results.ias() for results in history] for arm, history in arms.items()}

    claimed = {"claimed_complete": True}
    first = run("a", 1, "take it", ("FAILURE", 2, claimed))
    rival = run("b", 1, "get it", ("FAILURE", 1, claimed), ("FAILURE", 1))
    later = run("c", 2, "grab it", ("FAILURE", 2))
    assert scores(first, later) == {"mine": [0, 1]}
    assert scores(first, rival) == {
        "mine (revisions.file=a.csv@aaaaaaaa)": [0],
        "mine (revisions.file=b.csv@bbbbbbbb)": [0.5],
    }
