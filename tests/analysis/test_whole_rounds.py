"""A run that was cut short is rated on its first whole rounds."""

from galahad.analysis.progress import running_rates
from galahad.records.schema import Attempt
from galahad.records.writer import as_lines
from tests.reporting.folders import benchmark_run, count, report_of

NOT_RUN = "missing"


def run_of(folder, outcomes, **options):
    return benchmark_run(folder, "mine", "libero_object", outcomes, **options)


def test_one_task_of_ten_gives_no_rate_anywhere(tmp_path):
    outcomes = [[True] * 29 + [NOT_RUN] * 21] + [[NOT_RUN] * 50] * 9
    report = report_of(run_of(tmp_path / "run", outcomes))
    (group,) = report.as_json()["arms"]
    assert (group["n"], group["late"], group["missing"], group["verdicts"]) == (0, 29, 471, {})
    assert "no rate" in report.headline and "29 came after the last whole round" in report.headline
    assert not report.metrics.keys() & {"SUCCESS", "SUCCESS_low", "Average"}
    cells = [cell for table in report.tables for row in table.rows for cell in row]
    assert not any(getattr(cell, "n", 0) for cell in cells)
    assert not any("SUCCESS" in point for point in running_rates(report.results))


def test_quick_successes_beyond_a_slow_episode_are_left_out(tmp_path):
    outcomes = [[True, True, True, True], [False, True, NOT_RUN, True], [False, False, True, True]]
    report = report_of(run_of(tmp_path / "run", outcomes))
    (group,) = report.results.groups
    assert count(group.success_rate) == (3, 6) and report.metrics["SUCCESS"] == 0.5
    assert dict(group.success_rate.left_out) == {"missing": 1, "late": 5}
    assert (group.counts.planned, group.counts.not_swapped) == (12, 0)


def test_the_jobs_of_a_sweep_over_tasks_are_cut_alike_until_another_run_makes_up(tmp_path):
    easy = run_of(tmp_path / "easy", [[True] * 4])
    hard = run_of(tmp_path / "hard", [[], [False, NOT_RUN, NOT_RUN, NOT_RUN]])
    assert count(report_of(easy, hard).results.groups[0].success_rate) == (1, 2)
    rest = run_of(tmp_path / "rest", [[], [NOT_RUN, False, False, False]])
    assert count(report_of(easy, hard, rest).results.groups[0].success_rate) == (4, 8)


def test_a_running_rate_is_of_the_rounds_that_were_whole_by_then(tmp_path):
    run = run_of(tmp_path / "run", [[True, True], [False, True]])
    attempts = [
        Attempt(episode_id=each.episode_id, result="ok", cause=None, ended="", seconds=1.0)
        for each in run.manifest.plan
    ]
    (run.path / "attempts.jsonl").write_text(as_lines(attempts))
    points = running_rates(report_of(run).results)
    assert [point.get("SUCCESS") for point in points] == [None, None, 0.5, 0.75]
