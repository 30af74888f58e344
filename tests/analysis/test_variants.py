"""One scene and goal may have many episodes in a run. None is merged, dropped or mispaired."""

import itertools

import pytest

from galahad.alignment.sources import claims_of
from galahad.analysis.comparisons import GroupComparison
from galahad.records.pin import Expected, pinned_job
from galahad.records.schema import FORMAT_VERSION, Turn
from galahad.run.reproduction import IDENTICAL, NOT_COMPARED, compare
from tests.reporting.folders import count, episodes, goal, make_run, report_of, table_of

DONE, KEPT = "COMPLETED_B", "KEPT_A"


def via(name, step=5):
    return (Turn(instruction=f"Pick {name}", goal=goal(name), subject=name, planned_step=step),)


VARIANTS = {
    "second sentence": [{"instruction_B": text} for text in "abc"],
    "first sentence": [{"instruction_A": text} for text in "abc"],
    "tags": [{"tags": {"kind": text}} for text in "abc"],
    "earlier turn": [{"earlier_turns": via(name)} for name in "abc"],
}


def specs_of(variants, verdicts=(DONE, KEPT, KEPT), **more):
    return [each | {"verdict": v} | more for each, v in zip(variants, verdicts, strict=False)]


@pytest.mark.parametrize("kind", VARIANTS)
def test_variants_of_a_cell_are_distinct_episodes_and_pair_with_their_like(tmp_path, kind):
    specs = specs_of(VARIANTS[kind])
    whole = make_run(tmp_path / "whole", specs, "a")
    parts = [make_run(tmp_path / str(n), [spec], "b") for n, spec in enumerate(specs[::-1])]
    report = report_of(whole, *parts)
    assert [group.counts.n for group in report.results.groups] == [3, 3]
    (pair,) = table_of(report, "pairs")
    assert (count(pair["first"]), pair["only first"], pair["only second"]) == ((1, 3), 0, 0)
    assert "spread" not in [table.name for table in report.tables]
    assert not any("as repeats" in caveat for caveat in report.caveats)


@pytest.mark.parametrize("kind", VARIANTS)
def test_a_sample_never_pairs_one_variant_with_another(tmp_path, kind):
    first, second, _ = specs_of(VARIANTS[kind])
    runs = [
        make_run(tmp_path / name, [spec], name, config={"sample": 1})
        for name, spec in zip("ab", (first, second), strict=True)
    ]
    assert GroupComparison(*report_of(*runs).results.groups).matched == []


def test_the_first_turn_gives_the_step_of_a_group_with_several(tmp_path):
    specs = specs_of([{"earlier_turns": via("a", step)} for step in (5, 20)], planned_step=90)
    rows = table_of(report_of(make_run(tmp_path / "run", specs)), "by_arm")
    assert [(row["swap step"], count(row[DONE])) for row in rows] == [(5, (1, 1)), (20, (0, 1))]


@pytest.mark.parametrize(
    "swap", [{"command": "stop"}, {"then": [{"step": 90}]}, {"on_old_goal": "continue"}]
)
def test_runs_that_switch_differently_are_never_pooled(tmp_path, swap):
    usual = {"then": [], "on_old_goal": "end"}
    one = make_run(tmp_path / "one", episodes(DONE, 2), config={"swap": usual})
    other = make_run(tmp_path / "other", episodes(DONE, 2), config={"swap": usual | swap})
    grasp = make_run(
        tmp_path / "grasp",
        episodes(DONE, 2, schedule="on_grasp", planned_step=None),
        config={"swap": usual | swap},
    )
    assert len(report_of(one, other).results.groups) == 2
    assert GroupComparison(*report_of(one, grasp).results.groups).confounded


def test_a_sample_and_skipped_tasks_are_shown_with_the_rate(tmp_path):
    large = make_run(
        tmp_path / "large", episodes(DONE, 3), config={"sample": 3}, skipped={"stove": "No decoy."}
    )
    report = report_of(large)
    assert "mine [sampled, tasks skipped] followed the new instruction in 3 of 3" in report.headline
    assert any("3 pairs of scene and goal for mine" in caveat for caveat in report.caveats)
    assert any("stove" in caveat for caveat in report.caveats)


@pytest.mark.parametrize(("version", "confounded"), [(1, False), (FORMAT_VERSION, True)])
def test_only_an_older_run_may_lack_what_a_policy_reports(tmp_path, version, confounded):
    old = make_run(tmp_path / "old", episodes(DONE, 2), serving={"a": 1}, format_version=version)
    new = make_run(tmp_path / "new", episodes(DONE, 2, planned_step=60), serving={"a": 1, "b": 2})
    for groups in itertools.permutations(report_of(old, new).results.groups):
        assert GroupComparison(*groups).confounded == confounded


@pytest.mark.parametrize("variants", [*VARIANTS.values(), [{"planned_step": n} for n in (0, 5, 9)]])
def test_a_pin_matches_each_variant_with_itself_when_ids_and_plan_change(tmp_path, variants):
    def job(name, chosen, **more):
        specs = specs_of([variants[n] for n in chosen], ["missing"] * 3, **more)
        pinned = pinned_job(make_run(tmp_path / name, specs, config={"seed": name}), "run")
        tracks = (Expected(status="ok", verdict=DONE, n_steps=1, track=str(n)) for n in chosen)
        both = zip(pinned.episodes, tracks, strict=True)
        return pinned.model_copy(
            update={"episodes": [one.model_copy(update={"expected": e}) for one, e in both]}
        )

    found = compare(job("pin", [0, 1]), job("again", [2, 1], max_steps=500))
    assert [each.result for each in found] == [NOT_COMPARED, IDENTICAL, NOT_COMPARED]


@pytest.mark.parametrize("kind", VARIANTS)
def test_each_variant_has_its_own_slot_in_an_alignment_score(tmp_path, kind):
    results = report_of(make_run(tmp_path / "run", specs_of(VARIANTS[kind]))).results
    assert len({each.slot for each in claims_of(results).records}) == 3
