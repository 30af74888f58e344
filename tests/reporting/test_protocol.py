"""What a report says of untrained requests, the collisions, the seed and the budget."""

from galahad.reporting.notebook import report_html
from galahad.reporting.paper.methods import methods
from galahad.reporting.screen import screen
from tests.reporting.folders import count, episodes, in_turn, make_run, report_of, table_of

UNTRAINED = (
    "4 of 7 requests are no task of the suite, so a failure may mean that it can't, not that it "
    "didn't listen"
)


def contract(**values):
    return {"name": "libero", "hash": "abc", "values": {"chunk_size": 10, **values}}


def test_untrained_requests_are_named_and_rated_apart(tmp_path):
    specs = in_turn(
        ("COMPLETED_B", 3, {"trained": True}),
        ("COMPLETED_B", 1, {"trained": False}),
        ("NEITHER", 3, {"trained": False}),
    )
    report = report_of(make_run(tmp_path / "run", specs))
    report.write_files(tmp_path / "out")
    views = [screen(report), report_html(report)]
    views += [(tmp_path / "out" / n).read_text() for n in ("report.md", "report.html", "tally.txt")]
    for view in views:
        text = " ".join(view.replace("&#39;", "'").split())
        assert UNTRAINED in text
        assert "3 of 3 scored requests for a task of the suite, and 1 of 4 untrained" in text
    assert [count(row["followed"]) for row in table_of(report, "by_training")] == [(3, 3), (1, 4)]
    assert report.metrics["COMPLETED_B_untrained"] == 1 / 4
    assert "In 4 of 7 episodes the new instruction was no task" in methods(report)
    assert "Untrained: " in (tmp_path / "out/for-paper/main_table.tex").read_text()


def test_neither_an_unknown_request_nor_one_that_was_never_made_is_untrained(tmp_path):
    unknown = make_run(tmp_path / "a", episodes("NEITHER", 2))
    held = episodes("KEPT_A", 2, trained=False, schedule="hold", sends="nothing")
    report = report_of(unknown, make_run(tmp_path / "b", held))
    assert "no task of the suite" not in report.to_text() + methods(report)


def test_runs_with_other_collisions_or_seeds_are_compared_and_never_pooled(tmp_path):
    libccd = episodes("COMPLETED_B", 2, collisions="libccd")
    runs = [
        make_run(tmp_path / "a", episodes("KEPT_A", 2), contract=contract()),
        make_run(tmp_path / "b", libccd, contract=contract(collisions="libccd")),
        make_run(tmp_path / "c", libccd, contract=contract(collisions="libccd", seed=7)),
    ]
    report = report_of(*runs)
    assert {"env.collisions", "env.seed"} < {row["differ in"] for row in table_of(report, "pairs")}
    assert "mine (native collisions, simulator seed by scene)" in report.policies
    assert "fixed at 7 (for mine (libccd collisions, simulator seed 7))" in methods(report)


def test_the_methods_give_the_collisions_and_how_the_budget_is_counted(tmp_path):
    specs = episodes("COMPLETED_B", 2, collisions="libccd", fresh_budget=True, max_steps=280)
    text = methods(report_of(make_run(tmp_path / "new", specs)))
    assert "The step budget was 280 steps, and started afresh at each new instruction." in text
    assert "collisions were found by libccd" in text
    text = methods(report_of(make_run(tmp_path / "old", episodes("COMPLETED_B", 2))))
    assert "afresh" not in text
    assert "by MuJoCo's native code" in text
