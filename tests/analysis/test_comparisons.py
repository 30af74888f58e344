"""The tables of a report, against counts that are known."""

import numpy as np
import pytest

from galahad.analysis.summary import Summary
from galahad.errors import InputError
from galahad.records.schema import PolicyTraits
from tests.reporting.folders import count, episodes, in_turn, make_run, report_of, table_of

DONE, KEPT = "COMPLETED_B", "KEPT_A"


def warnings_of(report):
    return [caveat for caveat in report.caveats if caveat.startswith("Warning")]


def compared(report):
    return [(row["arms"], row["differ in"]) for row in table_of(report, "pairs")]


def test_matched_pairs_and_their_tests(tmp_path):
    first = in_turn((DONE, 7), (DONE, 2), (KEPT, 5), (KEPT, 10), (DONE, 1), (DONE, 3))
    second = in_turn((DONE, 7), (KEPT, 2), (DONE, 5), (KEPT, 10), ("error", 1))
    runs = [
        make_run(tmp_path / name, specs, config={"normalizer": {"path": name}})
        for name, specs in (("a", first), ("b", second[::-1]))
    ]
    report = report_of(*runs)
    (row,) = table_of(report, "pairs")
    assert (count(row["first"]), count(row["second"])) == ((9, 24), (12, 24))
    assert (row["only first"], row["only second"], row["left out"]) == (2, 5, 1)
    assert row["McNemar p"] == pytest.approx(0.453125)
    assert row["first - second"].value == pytest.approx(-3 / 24)
    assert row["differ in"] == "normalizer.path"
    assert count(table_of(report, "unpaired")[0]["first"]) == (13, 28)
    assert "planned 28 and 25 episodes, of which 25 match" in warnings_of(report)[0]


def test_repeats_of_one_scene_prove_nothing(tmp_path):
    runs = [
        make_run(tmp_path / name, [{"verdict": verdict, "repeat": n} for n in range(20)], name)
        for name, verdict in (("a", DONE), ("b", KEPT))
    ]
    (row,) = table_of(report_of(*runs), "pairs")
    assert (row["scenes"], row["p by scene"]) == (1, 1)
    assert row["first - second"].low < 0 < row["McNemar p"] < 1e-5


def test_a_grid_is_compared_one_setting_at_a_time(tmp_path):
    runs = [
        make_run(tmp_path / f"{policy}{step}", episodes(DONE, 2, planned_step=step), policy)
        for policy in "ab"
        for step in (12, 20)
    ]
    report = report_of(*runs)
    assert compared(report) == [
        ("a (swap.step=12) vs a (swap.step=20)", "swap.step"),
        ("a (swap.step=12) vs b (swap.step=12)", "policy"),
        ("a (swap.step=20) vs b (swap.step=20)", "policy"),
        ("b (swap.step=12) vs b (swap.step=20)", "swap.step"),
    ]
    assert not warnings_of(report)

    confounded = report_of(runs[0], runs[3])
    assert "pairs" not in [table.name for table in confounded.tables]
    (warning,) = warnings_of(confounded)
    assert "not paired" in warning and "swap.step, policy" in warning


def test_the_table_and_the_answer_have_one_comparison(tmp_path):
    verdicts = {"a": DONE, "b": KEPT, "c": KEPT}
    report = report_of(*(make_run(tmp_path / p, episodes(v, 6), p) for p, v in verdicts.items()))
    row, comparison = table_of(report, "pairs")[0], report.conditions[0].comparisons[0]
    assert (row["p by scene"], row["corrected p"]) == pytest.approx((1 / 32, 3 / 32))
    assert (row["corrected p"], row["established"]) == (comparison.corrected_p, False)


def test_many_policies_are_compared_with_the_first_that_has_a_score(tmp_path):
    verdicts = dict.fromkeys("abcde", DONE) | {"a": "error"}
    report = report_of(*(make_run(tmp_path / p, episodes(v, 1), p) for p, v in verdicts.items()))
    assert [title for title, _ in compared(report)] == ["a vs b", "b vs c", "b vs d", "b vs e"]


def test_a_table_that_fails_costs_no_other(tmp_path):
    results = report_of(make_run(tmp_path / "a", episodes(DONE, 2))).results
    summary = Summary(results, extra_tables={"broken": lambda _: [1 / 0]})
    assert "ZeroDivisionError" in table_of(summary, "broken")[0]["cause"]
    assert count(table_of(summary, "by_arm")[0][DONE]) == (2, 2)


def test_many_values_are_each_compared_with_the_first(tmp_path):
    runs = [make_run(tmp_path / str(n), episodes(DONE, 1, planned_step=n)) for n in range(6)]
    assert [title for title, _ in compared(report_of(*runs))] == [
        f"mine (swap.step=0) vs mine (swap.step={n})" for n in range(1, 6)
    ]


def test_policies_served_their_own_ways_are_paired_with_a_warning(tmp_path):
    base = make_run(tmp_path / "a", episodes(KEPT, 2), "base")
    own = {"choices": {"normalizer": "saved_processors"}, "normalizer": {"path": "x"}}
    tuned = make_run(tmp_path / "b", episodes(DONE, 2), "tuned", own, serving={"weights": "ff"})
    report = report_of(base, tuned)
    assert compared(report) == [("base vs tuned", "policy, normalizer")]
    assert "differ in more than one setting (policy, normalizer)" in warnings_of(report)[0]


def served_from(folder, path, weights, normalizer="x", **manifest):
    config = {"policy": {"path": path}, "normalizer": {"path": normalizer}}
    serving = {"weights": {"sha256": weights}, "normalizer": {"sha256": normalizer}}
    return make_run(folder, episodes(DONE, 2), config=config, serving=serving, **manifest)


def test_weights_that_changed_under_one_path_are_named(tmp_path):
    first = served_from(tmp_path / "a", "last", "aa")
    alike = report_of(first, served_from(tmp_path / "b", "last", "aa", "y"))
    assert (compared(alike)[0][1], warnings_of(alike)) == ("normalizer.path", [])
    retrained = report_of(first, served_from(tmp_path / "c", "last", "bb", "y"))
    assert "(normalizer.path, serving.weights.sha256)" in warnings_of(retrained)[0]


def test_two_checkpoints_differ_in_one_setting(tmp_path):
    runs = [
        served_from(tmp_path / name, name, name, versions={"policy.path": f"sha256:{name}"})
        for name in "ab"
    ]
    report = report_of(*runs)
    assert (compared(report)[0][1], warnings_of(report)) == ("policy.path", [])


def test_groups_from_other_machines_or_task_files_are_warned_of(tmp_path):
    first = make_run(tmp_path / "a", episodes(DONE, 2), "a", task_files={"milk": {"init": "aa"}})
    elsewhere = {
        "gl_backend": "osmesa",
        "task_files": {"milk": {"init": "bb"}},
        "versions": {"mujoco": "3.3.2", "numpy": "2.0", "torch": "2.9"},
    }
    second = make_run(tmp_path / "b", episodes(KEPT, 2), "b", **elsewhere)
    (warning,) = report_of(first, second).warnings
    assert "gl_backend" in warning and "task_files.milk.init" in warning


def test_other_decoys_and_seeds_are_other_cells(tmp_path):
    first = make_run(tmp_path / "a", episodes(DONE, 2), "a")
    others = episodes(KEPT, 2, B="butter_1") + episodes(KEPT, 2, seed=1)
    report = report_of(first, make_run(tmp_path / "b", others, "b"))
    assert any("Compared with nothing" in each and "a; b" in each for each in report.caveats)
    assert "0 match" in report.warnings[0] and "pairs" not in [each.name for each in report.tables]


def test_separation_bands_and_their_edges(tmp_path):
    separations = {0.2499: DONE, 0.25: KEPT, 0.3199: DONE, 0.32: KEPT}
    groups = [(verdict, 1, {"separation": each}) for each, verdict in separations.items()]
    run = make_run(tmp_path / "a", in_turn(*groups, ("error", 1)))
    rows = table_of(report_of(run), "by_separation")
    assert [(row["separation"], count(row[DONE]), row["error"]) for row in rows] == [
        ("< 0.25 m", (1, 1), 0),
        ("0.25-0.32 m", (1, 2), 0),
        (">= 0.32 m", (0, 1), 0),
        ("unknown", (0, 0), 1),
    ]


def test_one_cell_is_the_widest_or_the_one_named(tmp_path):
    near = episodes(KEPT, 3, B="butter_1", separation=0.2)
    run = make_run(tmp_path / "a", near + in_turn((DONE, 1), ("missing", 1)))

    def verdicts(**options):
        return [row["verdict"] for row in table_of(report_of(run, **options), "one_cell")]

    assert verdicts() == [DONE, "missing"]
    assert verdicts(cell="milk, butter") == [KEPT] * 3
    with pytest.raises(InputError, match="fits 2 pairs of task and goal"):
        verdicts(cell="milk")
    with pytest.raises(InputError, match="Unknown task and goal"):
        verdicts(cell="milk,soup")


def test_spread_between_repeats(tmp_path):
    steady = in_turn((DONE, 2), (KEPT, 2))
    moved = in_turn((DONE, 3), (KEPT, 1), (DONE, 5), repeat=1)
    (row,) = table_of(report_of(make_run(tmp_path / "a", steady + moved)), "spread")
    assert (row["repeats"], row["corpus scenes"], count(row["scenes that vary"])) == (2, 4, (1, 4))
    assert (row["corpus lowest"], row["corpus highest"]) == (0.5, 0.75)
    assert row["corpus SD"] == pytest.approx(np.std([0.5, 0.75], ddof=1))
    assert row["scene SD"] == pytest.approx(np.std([0, 1], ddof=1) / 4)


def test_an_error_on_one_decoy_is_no_spread(tmp_path):
    specs = [
        spec
        for repeat, last in enumerate([KEPT, "error"])
        for spec in episodes(DONE, 3, repeat=repeat)
        + in_turn((KEPT, 2), (last, 1), repeat=repeat, B="butter_1")
    ]
    (row,) = table_of(report_of(make_run(tmp_path / "a", specs)), "spread")
    assert (count(row["scenes that vary"]), row["corpus scenes"]) == ((0, 2), 2)
    assert (row["scene SD"], row["corpus lowest"], row["corpus highest"]) == (0, 0.5, 0.5)


def test_the_plain_benchmark_has_its_own_table(tmp_path):
    plain = {"B": None, "schedule": "none", "sends": "nothing", "separation": None}
    report = report_of(make_run(tmp_path / "a", in_turn(("SUCCESS", 3), ("FAILURE", 1), **plain)))
    assert [table.name for table in report.tables] == [
        "benchmark",
        "standard",
        "by_task",
        "detectable",
    ]
    assert report.headline.startswith("No switch: mine completed the task in 3 of 4 episodes")


def counterfactual(folder, parts_at=15, **options):
    """Swap completes all of 8; placebo, 1; hold, none. Only swap's hand ever leaves."""
    still = np.zeros((40, 3))
    leaving = still.copy()
    leaving[parts_at - 1, 2], leaving[parts_at:, 2] = 0.0099, 0.01
    groups = [
        ("hold", "nothing", 0, still),
        ("placebo", "same", 1, still),
        ("at_step", "new", 8, leaving),
    ]
    specs = [
        spec
        for name, sends, done, hand in groups
        for spec in in_turn(
            (DONE, done), (KEPT, 8 - done), arm=name, schedule=name, sends=sends, hand=hand
        )
    ]
    return report_of(make_run(folder, specs, traces=True, **options))


def test_effects_of_the_words_and_the_flush(tmp_path):
    report = counterfactual(tmp_path / "a")
    effects = {row["effect"]: row["first - second"].value for row in table_of(report, "effects")}
    assert (effects["words: COMPLETED_B"], effects["flush: COMPLETED_B"]) == (7 / 8, 1 / 8)
    words, flush = table_of(report, "reaction_time")
    assert (words["timed"], words["parted"], words["median"]) == (8, 8, 3)
    assert (flush["timed"], flush["parted"], flush["median"]) == (8, 0, None)


def test_a_damaged_trace_costs_one_timing_and_no_effect(tmp_path):
    (run,) = counterfactual(tmp_path / "a").results.runs
    (run.episode_dir(run.rows()[-1].episode_id) / "eef.npy").write_bytes(b"cut")
    report = report_of(run)
    assert table_of(report, "effects")[0]["first - second"].value == 7 / 8
    assert table_of(report, "reaction_time")[0]["timed"] == 7


@pytest.mark.parametrize(
    "options", [{"traits": PolicyTraits(reproducible=False)}, {"parts_at": 12}]
)
def test_no_reaction_time_without_shared_noise(tmp_path, options):
    words, _ = table_of(counterfactual(tmp_path / "a", **options), "reaction_time")
    assert (words["pairs"], words["timed"], words["median"]) == (8, 0, None)
