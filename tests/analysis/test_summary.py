"""The answer as data, and its sentences, on made-up runs whose counts are known."""

import random

import pytest

from galahad.analysis import sentences, stats
from galahad.api.reports import make_report
from galahad.errors import InputError
from galahad.records import words
from galahad.records.schema import STAGES, Row, Turn, Verdict
from galahad.reporting import glossary
from galahad.tasks.goals import STOP, put_back
from tests.command import ROOT
from tests.reporting.folders import episodes, goal, in_turn, make_run, random_runs, report_of

PLAIN = {"B": None, "schedule": "none", "planned_step": None, "sends": "nothing"}


def counterfactual(folder, policy, verdict, count=8, step=12):
    specs = [
        spec
        for schedule, sends, outcome in [
            ("hold", "nothing", "KEPT_A"),
            ("placebo", "same", "KEPT_A"),
            ("at_step", "new", verdict),
        ]
        for spec in episodes(
            outcome, count, schedule=schedule, sends=sends, arm=f"{policy}/{schedule}"
        )
    ]
    specs = [spec | {"planned_step": step} for spec in specs]
    return make_run(folder / f"{policy}{step}", specs, policy)


def names(conditions):
    return [(each.name, [group.policy_name for group in each.groups]) for each in conditions]


def test_policies_are_compared_under_like_conditions_and_controls_stand_apart(tmp_path):
    runs = [
        counterfactual(tmp_path, policy, verdict, step=step)
        for step in (60, 12)
        for policy, verdict in (("good", "COMPLETED_B"), ("deaf", "KEPT_A"))
    ]
    summary = report_of(*runs)
    both = ["deaf", "good"]
    assert names(summary.conditions) == [("switch at step 12", both), ("switch at step 60", both)]
    assert [each.name for each in summary.controls] == [
        f"{deed} at step {step}"
        for deed in ("nothing new said", "same instruction again")
        for step in (12, 60)
    ]
    deaf, good = summary.conditions[0].groups
    assert (good.failures, deaf.failures) == ([], [("KEPT_A", 8)])
    assert not any(group.failures for each in summary.controls for group in each.groups)
    assert sentences.group_sentence(good) == (
        "good followed the new instruction in 8 of 8 episodes (100%; 95% interval 68 to 100%)."
    )
    control = sentences.group_sentence(summary.controls[0].groups[1])
    assert "unasked in 0 of 8" in control and "first task in 8 of 8" in control
    (comparison,) = summary.conditions[0].comparisons
    assert sentences.comparison_sentence(comparison) == (
        "good leads deaf by 100 points (43 to 100): an established difference, on this one task."
    )
    effects = {
        (e.first.policy_name, e.first.step): e.is_significant for e in summary.against_controls
    }
    assert effects == {(p, step): p == "good" for p in both for step in (12, 60)}


def test_repeats_on_few_scenes_establish_nothing(tmp_path):
    def run(policy, verdict):
        specs = [spec for repeat in range(20) for spec in episodes(verdict, 5, repeat=repeat)]
        return make_run(tmp_path / policy, specs, policy)

    (condition,) = report_of(run("a", "COMPLETED_B"), run("b", "KEPT_A")).conditions
    (comparison,) = condition.comparisons
    assert (comparison.difference.value, comparison.is_established) == (1, False)
    assert "only 5 scenes" in sentences.comparison_sentence(comparison)


def test_many_comparisons_are_corrected_for(tmp_path):
    assert stats.holm([0.04, 0.01, 0.03, 0.5]) == pytest.approx([0.09, 0.04, 0.09, 0.5])
    verdicts = {"a": "COMPLETED_B", "b": "KEPT_A", "c": "KEPT_A"}
    runs = [make_run(tmp_path / p, episodes(verdict, 6), p) for p, verdict in verdicts.items()]
    assert report_of(*runs[:2]).conditions[0].comparisons[0].is_significant
    assert not any(each.is_significant for each in report_of(*runs).conditions[0].comparisons)


TURN = Turn(instruction="Pick the butter", goal=goal("butter_1"), subject=None, planned_step=5)


@pytest.mark.parametrize(
    ("fields", "failed", "condition", "deed", "failure"),
    [
        (PLAIN, "FAILURE", "no switch", "completed the task", "ran out of steps"),
        (
            PLAIN | {"claimed_complete": True},
            *("FAILURE", "no switch", "completed the task", "wrongly claimed to be done"),
        ),
        ({"new_goal": STOP}, "KEPT_A", '"stop" at step 12', "stopped when", "went on with the"),
        (
            {"new_goal": put_back("milk_1"), "schedule": "on_grasp", "planned_step": None},
            *(
                "NEITHER",
                '"put it back" once the object is picked up',
                "put the",
                "dropped the object",
            ),
        ),
        (
            {"earlier_turns": (TURN,)},
            *("GRASPED_B", "switch at step 5, then 1 more", "followed the last", "picked up"),
        ),
    ],
)
def test_each_kind_of_run_has_its_own_words(tmp_path, fields, failed, condition, deed, failure):
    done = "SUCCESS" if failed == "FAILURE" else "COMPLETED_B"
    specs = in_turn((done, 2), (failed, 1), **fields)
    (group,) = report_of(make_run(tmp_path / "run", specs)).groups
    assert group.condition_name == condition
    assert sentences.group_sentence(group).startswith(f"mine {deed}")
    assert " in 2 of 3 episodes (67%;" in sentences.group_sentence(group)
    ((code, count),) = group.failures
    assert count == 1 and words.FAILURES[code].words.startswith(failure)


def test_names_say_what_differs_in_words(tmp_path):
    def run(name, config, **fields):
        return make_run(tmp_path / name, episodes("KEPT_A", 1, **fields), config=config)

    summary = report_of(
        run("a", {"policy": {"chunk_size": 5}}),
        run("b", {"policy": {"chunk_size": 10}}),
        run("c", {"policy": {"chunk_size": 10}}, queue="drain"),
    )
    assert {(group.policy_name, group.condition_name) for group in summary.groups} == {
        ("mine (chunk size 5)", "switch at step 12, queued actions dropped"),
        ("mine (chunk size 10)", "switch at step 12, queued actions dropped"),
        ("mine (chunk size 10)", "switch at step 12, queued actions run first"),
    }


def test_the_users_labels_rename_and_order_and_never_pool(tmp_path):
    runs = [counterfactual(tmp_path, p, "KEPT_A", 1, step) for p in "ab" for step in (12, 60)]
    results = report_of(*runs).results
    summary = make_report(results.labelled({"b": "Ours", "switch at step 60": "late"}))
    assert names(summary.conditions) == [
        ("late", ["Ours", "a"]),
        ("switch at step 12", ["Ours", "a"]),
    ]
    with pytest.raises(InputError, match="switch at step 12"):
        results.labelled({"switch at step 13": "x"})
    with pytest.raises(InputError, match="2 results would be called"):
        results.labelled({"a": "b"})


@pytest.mark.parametrize("seed", range(10))
def test_every_planned_episode_is_followed_failed_or_left_out(tmp_path, seed):
    report = report_of(*random_runs(tmp_path, random.Random(seed)))
    groups = [group for each in report.conditions for group in each.groups]
    assert len({(group.policy_name, group.condition_name) for group in groups}) == len(groups)
    seen = sum(
        e.success_rate.k + sum(dict(e.failures).values()) + e.success_rate.n_left_out
        for e in groups
    )
    assert seen == report.results.counts.planned
    for group in groups:
        assert ("Left out" in sentences.group_sentence(group)) == bool(group.success_rate.left_out)


def test_the_glossary_has_every_verdict_and_its_page_is_current():
    assert set(Verdict.__args__) == words.VERDICTS.keys()
    assert (ROOT / "docs" / "glossary.md").read_text() == glossary.as_markdown()


def test_the_manual_names_every_stored_field():
    manual = "".join(path.read_text() for path in (ROOT / "docs").glob("*.md"))
    assert [name for name in Row.model_fields if f"`{name}`" not in manual] == []


def test_each_outcome_reason_mark_stage_and_heading_leads_to_one_entry():
    entries = [each for section in glossary.SECTIONS.values() for each in section]
    phrases = [phrase for each in entries for phrase in each.phrases]
    assert len(set(phrases)) == len(phrases)
    assert len({each.anchor for each in entries}) == len(entries)
    kinds = (words.CONTROL_VERDICTS, words.DEEDS, words.FAILURES, words.LEFT_OUT, words.FLAGS)
    shown = [term.words for terms in kinds for term in terms.values()]
    assert {each.lower() for each in (*shown, *STAGES, *words.HEADINGS.values())} <= set(phrases)
