"""The standard table and the test between methods, against separate computations."""

import csv
from itertools import product

import numpy as np
import pytest
from scipy import stats as scipy_stats

import galahad
from galahad.analysis import stats
from galahad.analysis.cited import read_cited
from galahad.api.products import print_report
from galahad.api.reports import make_report
from galahad.errors import InputError
from galahad.reporting.paper.main_table import main_table
from galahad.reporting.screen import HEIGHT, screen
from tests.reporting.folders import BUDGETS, benchmark_run, in_turn, make_run, report_of, table_of
from tests.reporting.test_paper import assert_compiles

HEADINGS = ("Spatial", "Object", "Goal", "Long")
WON, LOST = [[True]] * 10, [[False]] * 10
CITED = "method,Spatial,Object,Goal,Long\nπ₀ & co,96.8,98.8,95.8,85.2\n"


def drawn(seed, rate, seeds=3):
    """Successes of shape (seeds, suites, tasks, trials)."""
    return np.random.default_rng(seed).random((seeds, 4, 10, 3)) < rate


def runs_of(folder, method, outcomes, arm="{method}_{seed}", declared=True):
    return [
        benchmark_run(
            folder / f"{method}{seed}{suite}",
            arm.format(method=method, seed=seed, suite=suite),
            suite,
            own[index].tolist(),
            {"method": method} if declared else {},
        )
        for seed, own in enumerate(outcomes)
        for index, suite in enumerate(BUDGETS)
    ]


def on_every_suite(folder, arm, config=None, **outcomes):
    return [
        benchmark_run(folder / arm / suite, arm, suite, own, config)
        for suite in BUDGETS
        if (own := outcomes.get(suite, WON))
    ]


OUTCOMES = {"base": drawn(0, 0.4), "ours": drawn(1, 0.9)}


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep")
    return report_of(*(run for each in OUTCOMES.items() for run in runs_of(folder, *each)))


def test_means_and_spreads_equal_a_separate_computation(sweep):
    rows = table_of(sweep, "standard")
    assert [row["method"] for row in rows] == ["base", "ours"]
    for row, outcomes in zip(rows, OUTCOMES.values(), strict=True):
        rates = outcomes.mean(axis=(2, 3))
        for heading, own in zip([*HEADINGS, "Average"], [*rates.T, rates.mean(1)], strict=True):
            cell = row[heading]
            assert (cell.value, cell.spread) == pytest.approx((own.mean(), own.std(ddof=1)))
            assert cell.seeds == 3


def test_the_tests_equal_a_separate_computation(sweep):
    base, ours = (each.reshape(3, 4, 30).astype(float) for each in OUTCOMES.values())
    rows = table_of(sweep, "standard_tests")
    assert [row["suite"] for row in rows] == [*HEADINGS, "Average"]
    for row, suites in zip(rows, [[0], [1], [2], [3], [0, 1, 2, 3]], strict=True):
        a, b = base[:, suites], ours[:, suites]
        gaps = np.hstack([a.mean(0) - b.mean(0), [[1, -1]] * len(suites)])
        variance = sum(scipy_stats.sem(each.mean(axis=(1, 2))) ** 2 for each in (a, b))
        variance += gaps.var(axis=1, ddof=1).sum() / 30 / len(suites) ** 2
        t = scipy_stats.t(2, a.mean() - b.mean(), variance**0.5)
        gap = row["first - second"]
        assert row["p by seed"] == pytest.approx(2 * t.sf(0))
        assert (gap.low, gap.high) == pytest.approx(np.clip(t.interval(0.95), -1, 1))
    assert rows[-1]["finding"] == "an established difference"


def test_no_seed_is_compared_with_another_policy(sweep):
    assert not sweep.comparisons and not sweep.warnings and len(sweep.differences) == 1
    text = screen(sweep)
    assert len(text.splitlines()) <= HEIGHT and "ours_0" not in text and "Average" in text
    assert "ours_0" not in main_table(sweep) + sweep.headline


def false_alarms(draw, seeds, spreads, suites=1, by_scene=0.0, linked=True, tries=1000):
    """The share of significant tests when the two methods' rates are 0.5 on the whole."""
    alarms = 0
    for _ in range(tries):
        difficulty = draw.uniform(-0.1, 0.1, (suites, 1, 100))
        sides = []
        for count, spread in zip(seeds, spreads, strict=True):
            rates = 0.5 + difficulty + draw.normal(0, spread, (1, count, 1))
            rates = rates + draw.normal(0, by_scene, (suites, 1, 100))
            sides.append(list((draw.random(rates.shape) < rates).astype(float)))
        alarms += stats.seed_test(*sides, (linked, linked)).p < stats.LEVEL
    return alarms / tries


@pytest.mark.parametrize("seeds", [(2, 2), (3, 3), (5, 5), (2, 5), (5, 3)])
def test_it_errs_at_most_5_percent_when_only_seeds_differ(seeds):
    draw = np.random.default_rng(0)
    for spreads in ((0.1, 0.1), (0.15, 0.01), (0.01, 0.15)):
        assert false_alarms(draw, seeds, spreads) <= 0.05


def test_it_errs_at_most_5_percent_over_suites_and_where_each_method_has_its_own_good_scenes():
    draw = np.random.default_rng(0)
    assert false_alarms(draw, (5, 5), (0.01, 0.01), by_scene=0.4) <= 0.05
    for linked in (True, False):
        assert false_alarms(draw, (3, 5), (0.1, 0.05), suites=4, linked=linked) <= 0.05


def test_one_seed_is_not_tested_against_a_method(tmp_path):
    runs = runs_of(tmp_path, "base", drawn(0, 0.1, seeds=1)) + runs_of(
        tmp_path, "ours", drawn(1, 1)
    )
    report = report_of(*runs)
    assert {row["p by seed"] for row in table_of(report, "standard_tests")} == {None}
    assert "one training seed of base can't show" in report.differences[0]
    assert not report.comparisons and table_of(report, "standard")[0]["Goal"].spread is None


def test_each_suite_may_have_its_own_checkpoints(tmp_path):
    arm = "{method}_{suite}_{seed}"
    runs = [run for each in OUTCOMES.items() for run in runs_of(tmp_path, *each, arm, False)]
    results = report_of(*runs).results.with_methods([("Ours", "ours_*"), ("Base", "base_*")])
    report = make_report(results.labelled({"Base": "Theirs", "Ours": "Ours"}))
    theirs, ours = table_of(report, "standard")
    assert (theirs["method"], ours["method"]) == ("Theirs", "Ours")
    averages = OUTCOMES["ours"].mean(axis=(1, 2, 3))
    assert (ours["Average"].value, ours["Average"].spread) == pytest.approx(
        (averages.mean(), averages.std(ddof=1))
    )
    assert any("own checkpoints" in note for note in report.method_tables[0].notes)
    for patterns in ([("A", "none*")], [("A", "ours*"), ("B", "*_0")], [("A", "")]):
        with pytest.raises(InputError):
            results.with_methods(patterns)


def test_a_lone_policy_is_one_row_whatever_its_suites_budgets(tmp_path):
    (row,) = table_of(report_of(*on_every_suite(tmp_path, "net", libero_10=LOST)), "standard")
    assert (row["method"], row["Average"]) == ("net", stats.SeedMean(0.75, None, 1))


@pytest.mark.parametrize(
    "change",
    [
        {"env": {"suite_steps": BUDGETS, "max_steps": 50}},
        {"env": {"suite_steps": BUDGETS | {"libero_goal": 50}}},
        {"env": {"suite_steps": BUDGETS, "chunk_size": 1}},
        {"policy": {"overrides": {"num_steps": 1}}},
        {"train_step": 1000},
    ],
)
def test_another_protocol_or_step_is_no_training_seed(tmp_path, change):
    report = report_of(
        *on_every_suite(tmp_path, "a", {"method": "m"}),
        *on_every_suite(tmp_path, "b", {"method": "m"} | change),
    )
    rows = table_of(report, "standard")
    assert len({row["method"] for row in rows}) == 2
    assert [(row["seeds"], row["Average"].value) for row in rows] == [("1", 1)] * 2


def test_one_checkpoint_under_two_names_is_not_two_seeds(tmp_path):
    serving = {"weights": {"sha256": "abc"}}
    runs = [
        benchmark_run(tmp_path / arm, arm, "libero_goal", WON, {"method": "m"}, serving=serving)
        for arm in "ab"
    ]
    assert [row["seeds"] for row in table_of(report_of(*runs), "standard")] == ["1", "1"]


@pytest.mark.parametrize(
    "goal",
    [None, WON[:9], [[True, "missing"], *[[True, True]] * 9], [["error"], *WON[:9]]],
    ids=["absent", "few tasks", "unfinished", "a task unscored"],
)
def test_there_is_no_average_over_a_suite_that_is_not_whole(tmp_path, goal):
    runs = on_every_suite(tmp_path, "a") + on_every_suite(tmp_path, "b", libero_goal=goal)
    whole, part = table_of(report_of(*runs), "standard")
    assert whole["Average"].value == 1 and part["Average"] is None
    assert goal is None or part["remarks"].startswith("Goal: ")


def test_one_path_launched_twice_is_not_two_seeds_even_with_no_hash(tmp_path):
    def seeds(*paths):
        configs = ({"arm": None, "method": "m", "policy": {"path": path}} for path in paths)
        runs = [
            benchmark_run(tmp_path / "".join(paths) / str(n), "net", "libero_goal", WON, config)
            for n, config in enumerate(configs)
        ]
        return [row["seeds"] for row in table_of(report_of(*runs), "standard")]

    assert seeds("a", "a") == ["1", "1"] and seeds("a", "b") == ["2"]


@pytest.mark.parametrize("steps", [None, 600])
def test_a_lead_with_another_step_budget_is_not_established(tmp_path, steps):
    sides = {"a": (LOST, {}), "b": (WON, {"env": {"suite_steps": BUDGETS, "max_steps": steps}})}
    runs = [
        benchmark_run(tmp_path / f"{m}{n}", f"{m}{n}", "libero_goal", own, {"method": m} | env)
        for (m, (own, env)), n in product(sides.items(), range(3))
    ]
    (comparison,) = report_of(*runs).method_tables[0].comparisons
    assert comparison.is_significant and comparison.is_established == (steps is None)
    assert ("budgets" in comparison.sentence) == bool(steps)


@pytest.mark.parametrize(
    ("goal", "said"), [(None, "has no spread"), ([["missing"]] * 10, "scored for 1 seed")]
)
def test_a_suite_that_one_seed_lacks_is_explained(tmp_path, goal, said):
    runs = on_every_suite(tmp_path, "a", {"method": "m"})
    runs += on_every_suite(tmp_path, "b", {"method": "m"}, libero_goal=goal)
    assert said in main_table(report_of(*runs))


def test_episodes_left_out_are_shown_and_can_undo_a_lead(tmp_path):
    outcomes = {"a": [[True, True, *["error"] * 8]] * 10, "b": [[False] * 7 + [True] * 3] * 10}
    report = report_of(
        *(
            benchmark_run(
                tmp_path / f"{m}{n}", f"{m}{n}", "libero_goal", outcomes[m], {"method": m}
            )
            for m, n in product("ab", range(3))
        )
    )
    for view in (screen(report, width=200), main_table(report), report.headline):
        assert "240 ended in an error; 20.0" in view
    (comparison,) = report.method_tables[0].comparisons
    assert comparison.is_significant and not comparison.is_established


def test_seeds_are_counted_under_a_switch_too(tmp_path):
    runs = [
        make_run(tmp_path / f"{m}{n}", specs, f"{m}{n}", {"method": m})
        for (m, done), n in product({"a": 2, "b": 16}.items(), range(3))
        for specs in [in_turn(("COMPLETED_B", done + n), ("KEPT_A", 20 - done - n))]
    ]
    report = report_of(*runs)
    cells = [row["Object"] for row in table_of(report, "methods_1")]
    assert [(e.value, e.spread) for e in cells] == [pytest.approx((v, 0.05)) for v in (0.15, 0.85)]
    assert not report.comparisons and report.method_tables[0].comparisons[0].is_established


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CITED.replace("\n", "\r\n"),
        "Table 1\n\nModel;LIBERO-Spatial;libero_object;GOAL ;LIBERO-10;;\n"
        " π₀ & co ;96,8;98,8 %;95,80;85,2;;\n;;;;;;\n",
        'Long\tpolicy\tSpatial\tObject\tGoal\tAvg.\n85.2%\t"π₀ & co"\t96.8\t98.8\t95.8\t-',
    ],
)
def test_cited_rows_read_alike_however_they_are_saved(tmp_path, text):
    (tmp_path / "clean.csv").write_text(CITED)
    (tmp_path / "saved.csv").write_bytes(text.encode())
    assert read_cited(tmp_path / "saved.csv") == read_cited(tmp_path / "clean.csv")
    assert read_cited(tmp_path / "clean.csv")[0].scores["libero_10"].value == 0.852


@pytest.mark.parametrize("rows", ["a,0.97", "a,971", "a,high", "a,-3", "a,", ",97", "a,97\na,98"])
def test_a_doubtful_cited_row_is_refused_with_its_line(tmp_path, rows):
    (tmp_path / "cited.csv").write_text(f"method,Goal\n{rows}\n")
    with pytest.raises(InputError, match=r"cited\.csv, line"):
        read_cited(tmp_path / "cited.csv")


@pytest.mark.slow
def test_a_cited_average_of_other_suites_is_said_to_be_left_out(tmp_path):
    (cited := tmp_path / "cited.csv").write_text("method,Goal,Long,Average\nA_&,90%,,85%\n")
    runs = on_every_suite(tmp_path, "net")
    print_report([run.path for run in runs], tmp_path / "out", cited=cited)
    assert "cited Average of A_&" in (tmp_path / "out/tally.txt").read_text()


@pytest.mark.slow
def test_the_command_and_the_api_write_one_table_and_test_no_cited_row(tmp_path):
    for each in OUTCOMES.items():
        runs_of(tmp_path / "runs", *each, declared=False)
    (cited := tmp_path / "cited.csv").write_text(CITED)
    print_report([tmp_path / "runs"], tmp_path / "a", methods=["B=base*", "O=ours*"], cited=cited)
    methods = {"B": "base*", "O": ["ours_0", "ours_[12]"]}
    galahad.load(tmp_path / "runs").report(tmp_path / "b", methods=methods, cited=cited)
    text, other = ((tmp_path / e / "tables/standard.csv").read_text("utf-8-sig") for e in "ab")
    rows = list(csv.DictReader(text.splitlines()))
    assert text == other and [row["method"] for row in rows] == ["π₀ & co (cited)", "B", "O"]
    assert [float(row["Average"]) for row in rows] == pytest.approx(
        [0.9415, *(each.mean() for each in OUTCOMES.values())]
    )
    assert "cited" not in (tmp_path / "a/tables/standard_tests.csv").read_text()
    for name in ("report.html", "report.md", "tally.txt", "for-paper/main_table.tex"):
        assert "co (cited)" in (tmp_path / "a" / name).read_text()


@pytest.mark.long
def test_the_paper_of_a_sweep_compiles(sweep, tmp_path):
    sweep.write_files(tmp_path)
    assert_compiles(tmp_path / "for-paper/preview.tex")
