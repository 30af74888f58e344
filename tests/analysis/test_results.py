"""What is pooled, what is counted, and what is flagged."""

import json
import shutil

import pytest

import galahad
from galahad.analysis.episodes import completed, rerouted
from galahad.analysis.results import Rescored, load_results, results_of
from galahad.api.reports import make_report
from galahad.errors import InputError
from galahad.records.run import Sweep, SweepJob
from galahad.records.schema import Launch, PolicyTraits, Status
from galahad.records.writer import as_lines
from galahad.video.labels import ending
from tests.reporting.folders import count, episodes, in_turn, make_run, report_of, table_of

MIXED = in_turn(
    ("COMPLETED_B", 3),
    ("KEPT_A", 2),
    ("KEPT_A", 1, {"rerouted": None}),
    ("NOT_SWAPPED", 4, {"success_new_goal": True}),
    ("error", 2),
    ("missing", 5),
)
CONTRACT = {"name": "galahad", "values": {"chunk_size": 5}}


def test_only_swapped_ok_episodes_enter_a_rate(tmp_path):
    report = report_of(make_run(tmp_path / "run", MIXED))
    (group,) = report.results.groups
    assert count(group.rate(completed)) == (3, 6)
    assert count(group.rate(rerouted)) == (3, 5)
    left_out = "Left out: 2 ended in an error, 5 did not run, 4 ended before the switch"
    assert report.headline.count(left_out) == 1

    tally = report.write_summary(tmp_path)
    assert "17 planned = 6 scored + 2 errors + 5 not run + 4 no test; 6 scenes." in tally
    assert "2 errors: The server died." in tally
    assert "Left out of the rate of turning to the new object: 1 episode" in tally
    summary = json.loads((tmp_path / "summary.json").read_text())
    assert [summary[key] for key in ("planned", "ok", "error", "missing")] == [17, 10, 2, 5]
    assert summary["arms"][0]["verdicts"] == {"COMPLETED_B": 3, "KEPT_A": 3, "NOT_SWAPPED": 4}
    assert summary["arms"][0]["rates"]["COMPLETED_B"]["wilson"] == pytest.approx(
        [0.1876, 0.8124], abs=1e-4
    )


@pytest.mark.parametrize("verdict", ["error", "missing", "NOT_SWAPPED"])
def test_a_run_with_nothing_to_rate_shows_no_rate(tmp_path, verdict):
    runs = [make_run(tmp_path / name, episodes(verdict, 2), name) for name in "ab"]
    report = report_of(*runs)
    report.write_files(tmp_path / "out")
    assert report.headline.startswith("There is no rate to give")
    assert "0.0%" not in (tmp_path / "out/tally.txt").read_text()
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    assert summary["arms"][0]["rates"]["COMPLETED_B"]["rate"] is None


@pytest.mark.parametrize(
    ("label", "run_options", "fields"),
    [
        ("policy.path=b", {"config": {"policy": {"path": "b"}}}, {}),
        ("serving.weights=ff", {"serving": {"weights": "ff"}}, {}),
        ("normalizer=norm_stats", {"config": {"choices": {"normalizer": "norm_stats"}}}, {}),
        ("env.chunk_size=5", {"contract": CONTRACT}, {}),
        ("thresholds.near=0.1", {"config": {"thresholds": {"near": 0.1}}}, {}),
        ("future.key=1", {"config": {"future": {"key": 1}}}, {}),
        ("versions.mujoco=3.4", {"versions": {"mujoco": "3.4"}}, {}),
        ("swap.step=20", {}, {"planned_step": 20}),
        ("swap.queue=drain", {}, {"queue": "drain"}),
        ("swap=hold", {}, {"schedule": "hold", "sends": "nothing"}),
        ("probe=occ", {}, {"probe": "occ"}),
        ("detector=settled", {}, {"detector": "settled"}),
        ("task.suite=libero_goal", {}, {"suite": "libero_goal"}),
    ],
)
def test_one_name_with_two_settings_is_two_groups(tmp_path, label, run_options, fields):
    first = make_run(tmp_path / "a", episodes("KEPT_A", 2))
    second = make_run(tmp_path / "b", episodes("COMPLETED_B", 3, **fields), **run_options)
    groups = report_of(first, second).results.groups
    rates = {group.label: count(group.rate(completed)) for group in groups}
    assert rates.pop(f"mine ({label})") == (3, 3)
    assert list(rates.values()) == [(0, 2)]


def test_shards_and_seeds_of_one_group_are_pooled(tmp_path):
    elsewhere = {"seed": 1, "task": {"trials": [2]}, "executor": {"workers": 4}, "audit": "none"}
    first = make_run(tmp_path / "a", episodes("KEPT_A", 2))
    second = make_run(
        tmp_path / "b", episodes("KEPT_A", 3, seed=1), config=elsewhere, gl_backend="osmesa"
    )
    report = report_of(first, second)
    (group,) = report.results.groups
    assert (group.label, group.counts.n, group.counts.scenes) == ("mine", 5, 3)
    assert "Warning: mine pools runs that differ in gl_backend." in report.caveats


def test_an_episode_given_twice_counts_once(tmp_path):
    run = make_run(tmp_path / "run", episodes("COMPLETED_B", 3))
    shutil.copytree(run.path, tmp_path / "copy")
    shutil.copytree(run.path, tmp_path / "earlier")
    (tmp_path / "earlier/episodes.jsonl").write_text(as_lines(run.rows()[:1]))
    results = load_results([tmp_path / "earlier", run.path, run.path / "../run", tmp_path])
    assert (results.counts.planned, results.counts.ok, results.duplicates) == (3, 3, 6)


def test_the_copy_that_is_kept_has_the_files_or_the_failed_audit(tmp_path):
    bare = make_run(tmp_path / "bare", episodes("KEPT_A", 1), run_id="one")
    whole = make_run(tmp_path / "whole", episodes("KEPT_A", 1), run_id="one", traces=True)
    failed = make_run(
        tmp_path / "failed", episodes("KEPT_A", 1, agrees=False), audits=True, run_id="one"
    )
    for runs, kept in [((bare, whole), whole), ((whole, bare), whole), ((whole, failed), failed)]:
        assert [entry.run for entry in report_of(*runs).results.entries] == [kept]


def test_reruns_of_an_unreproducible_policy_are_repeats(tmp_path):
    loose = PolicyTraits(reproducible=False)
    runs = [
        make_run(tmp_path / name, episodes("KEPT_A", 2, checksum=name), traits=loose)
        for name in "ab"
    ]
    report = report_of(*runs)
    (group,) = report.results.groups
    assert (group.counts.n, group.counts.scenes) == (4, 2)


def test_flags_follow_a_group_into_every_table(tmp_path):
    specs = in_turn(("COMPLETED_B", 1, {"agrees": False}), ("KEPT_A", 1), detector="geometric")
    traits = PolicyTraits(scripted=True, privileged=True, reproducible=False)
    flagged = make_run(tmp_path / "a", specs, "odd", audits=True, traits=traits, caveats=["Mind."])
    report = report_of(flagged, make_run(tmp_path / "b", specs, "plain"))
    title = "odd [scripted, privileged, unreproducible, geometric, audit disagrees, caveat]"
    assert title in report.headline
    assert all(title in table.rows[0][0] for table in report.tables)
    assert "[caveat] on odd: Mind." in report.caveats
    assert "Not audited: 2 of 4 episodes." in report.caveats


def test_no_rate_is_given_of_an_outcome_that_the_detector_could_not_tell(tmp_path):
    def withheld(run):
        (arm,) = report_of(run).as_json()["arms"]
        return {name for name, rate in arm["rates"].items() if not rate["n"]} - {"rerouted"}

    untold = {"success_old_goal": None, "end_reason": "old_goal"}
    specs = in_turn(
        ("NEITHER", 2, untold), ("KEPT_A", 4, untold), ("NEITHER", 1), detector="settled"
    )
    run = make_run(tmp_path / "a", specs)
    assert withheld(run) == {"old_goal", "KEPT_A", "NEITHER"}
    assert "detector=predicate" in "".join(report_of(run).caveats)
    assert ["did neither" in ending(row) for row in run.rows()[1::5]] == [False, True]
    assert withheld(make_run(tmp_path / "b", specs[2:])) == {"old_goal"}
    assert not withheld(make_run(tmp_path / "c", specs[6:]))


def test_a_row_edited_after_its_audit_is_called_out(tmp_path):
    run = make_run(tmp_path / "run", episodes("KEPT_A", 2), audits=True)
    assert not report_of(run).caveats
    rows = run.path / "episodes.jsonl"
    rows.write_text(rows.read_text().replace("KEPT_A", "COMPLETED_B", 1))
    assert "1 row changed after the audit" in report_of(run).warnings[0]


@pytest.mark.parametrize("first_ran", [True, False])
def test_jobs_that_never_ran_are_shown(tmp_path, first_ran):
    jobs = [
        SweepJob(folder=str(n), config={}, launch=Launch(swept=[f"seed={n}"])) for n in range(3)
    ]
    (tmp_path / "sweep.json").write_text(Sweep(sweep_id="s", jobs=jobs).model_dump_json())
    if first_ran:
        make_run(tmp_path / "0", episodes("KEPT_A", 1))
    (tmp_path / "1").mkdir()
    refused = Status(state="refused", cause="Unknown task.", exit_code=2)
    (tmp_path / "1/status.json").write_text(refused.model_dump_json())
    tally = make_report(load_results([tmp_path])).write_summary(tmp_path)
    assert "Job 1 seed=1 has no results (refused): Unknown task." in tally
    assert "Job 2 seed=2 has no results (incomplete): The job never started." in tally


def test_rescored_rows_replace_the_first_only_when_asked(tmp_path):
    run = make_run(tmp_path / "run", episodes("KEPT_A", 2), audits=True)
    changes = {"detector": "geometric", "verdict": "COMPLETED_B"}
    rows = [row.model_copy(update=changes) for row in run.rows()]
    folder = run.path / "rescored/loose"
    tally = make_report(results_of([run], {run: Rescored(rows, folder)})).write_summary(
        folder, page=False
    )
    assert tally == (folder / "tally.txt").read_text()
    assert tally.startswith("Switch at step 12: mine [geometric]")

    (folder / "episodes.jsonl").write_text(as_lines(rows))
    (folder / "scoring.json").write_text('{"detector": {"radius": 0.5}}')
    results = load_results([run.path], "loose")
    assert count(table_of(make_report(results), "by_arm")[0]["COMPLETED_B"]) == (2, 2)
    assert results.groups[0].settings["detector.radius"] == "0.5"
    assert count(table_of(report_of(run), "by_arm")[0]["COMPLETED_B"]) == (0, 2)
    with pytest.raises(InputError, match="Did you mean loose"):
        load_results([run.path], "lose")
    (folder / "episodes.jsonl").write_text(as_lines(rows[:1]))
    with pytest.raises(InputError, match="rescore` again"):
        load_results([run.path], "loose")


def test_the_data_frame_has_every_planned_episode(tmp_path):
    frame = galahad.load_episodes(str(make_run(tmp_path / "run", MIXED).path))
    assert frame.status.value_counts().to_dict() == {"ok": 10, "missing": 5, "error": 2}
    rated = frame[frame.rated]
    assert rated.groupby("label").success_new_goal.mean().to_dict() == {"mine": 3 / 6}
    assert rated.rerouted.mean() == 3 / 5
