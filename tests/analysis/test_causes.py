"""The tables that say why switches failed."""

from galahad.records.schema import PolicyTraits, Turn, TurnScore
from galahad.tasks.goals import STOP
from tests.reporting.folders import count, goal, in_turn, make_run, report_of, table_of

DONE, KEPT = "COMPLETED_B", "KEPT_A"


def rates(report, name, key):
    return {row[key]: count(row["followed"]) for row in table_of(report, name)}


def test_the_rate_is_split_by_hand_change_and_tag_and_no_episode_vanishes(tmp_path):
    easy = {"hand_at_swap": "reaching", "change": "object", "tags": {"kind": "x", "by": "me"}}
    hard = {"hand_at_swap": "carrying", "change": "task", "tags": {"kind": "y", "by": "me"}}
    specs = in_turn(
        (DONE, 3, easy),
        (DONE, 1, hard | {"released_A": "dropped"}),
        (KEPT, 3, hard | {"released_A": "kept"}),
        ("error", 1),
    )
    report = report_of(make_run(tmp_path / "run", specs, config={"swap": {"file": "a.csv"}}))
    unknown = {"unknown": (0, 0)}
    assert (
        rates(report, "by_hand", "hand")
        == {"reaching": (3, 3), "holding up an object": (1, 4)} | unknown
    )
    assert rates(report, "by_change", "change") == {"object": (3, 3), "task": (1, 4)} | unknown
    assert rates(report, "by_tag", "value") == {"x": (3, 3), "y": (1, 4)} | unknown
    (released,) = table_of(report, "released")
    assert [released[way].k for way in ("put down", "dropped", "kept hold")] == [0, 1, 3]


def test_each_switch_is_set_beside_its_own_policys_from_start_episode(tmp_path):
    start = {"schedule": "from_start", "planned_step": 0}
    late = make_run(tmp_path / "late", in_turn((DONE, 1), (KEPT, 6)))
    starts = in_turn((DONE, 3), (KEPT, 2), ("error", 1), arm="mine/from_start", **start)
    own = make_run(tmp_path / "own", starts)
    other = make_run(tmp_path / "other", in_turn((DONE, 7), **start), "other")
    assert rates(report_of(late, own, other), "after_a_switch", "from the start") == {
        "it succeeds": (1, 3),
        "it fails anyway": (0, 2),
        "no rated episode": (0, 1),
        "never run": (0, 1),
    }
    assert "after_a_switch" not in [table.name for table in report_of(late, other).tables]


def test_a_whole_from_start_run_serves_a_sample_better_than_its_own_step_0(tmp_path):
    specs = in_turn((DONE, 1, {"planned_step": 0}), (KEPT, 3))
    sample = make_run(tmp_path / "sample", specs, config={"sample": 4})
    starts = in_turn((DONE, 4), schedule="from_start", planned_step=0, arm="mine/from_start")
    alone, both = report_of(sample), report_of(sample, make_run(tmp_path / "starts", starts))
    assert rates(alone, "after_a_switch", "from the start")["never run"] == (0, 3)
    assert rates(both, "after_a_switch", "from the start") == {"it succeeds": (0, 3)}


def test_an_earlier_turn_is_rated_whatever_became_of_the_last(tmp_path):
    def turns(verdict):
        fields = {"step": 5, "heard": 5, "instruction": "x", "goal": goal("x")}
        return {"turns": (TurnScore(**fields, success=verdict == DONE, verdict=verdict),) * 2}

    earlier = (Turn(instruction="x", goal=goal("x"), subject="x", planned_step=5),)
    groups = (DONE, 2, turns(DONE)), (KEPT, 1, turns(KEPT)), ("NOT_SWAPPED", 1, turns(DONE))
    report = report_of(make_run(tmp_path / "run", in_turn(*groups, earlier_turns=earlier)))
    found = [[*map(count, list(row.values())[2:])] for row in table_of(report, "by_turn")]
    assert found == [[(3, 4), (1, 4)], [(2, 3), (1, 3)]]


def test_a_stop_gives_its_steps_and_its_travel(tmp_path):
    specs = in_turn(
        (DONE, 2, {"steps_to_halt": 4, "travel_after_swap": 0.02}),
        (DONE, 1, {"steps_to_halt": 9, "travel_after_swap": 0.04}),
        (KEPT, 1, {"travel_after_swap": 1.0}),
        new_goal=STOP,
    )
    (row,) = table_of(report_of(make_run(tmp_path / "run", specs)), "stops")
    assert [count(row["came to rest"]), *list(row.values())[2:]] == [(3, 4), "4", 9, 0.03, 1.0]


def test_the_tally_says_why_a_scripted_policy_gave_up(tmp_path):
    unable = {"claimed_complete": False, "end_reason": "the drawer is blocked"}
    specs = in_turn(("NEITHER", 2, unable), (DONE, 1, {"claimed_complete": True}))
    report = report_of(make_run(tmp_path / "run", specs, traits=PolicyTraits(scripted=True)))
    assert "2  the drawer is blocked" in report.write_summary(tmp_path, page=False)
    assert len(table_of(report, "gave_up")) == 1
