"""An imported run, in reports and under the tools that take a run."""

import json

import numpy as np
import pytest

import galahad
from galahad.analysis.results import load_results
from galahad.api.reports import make_report
from galahad.errors import InputError
from galahad.importing.plan import REST_STEPS
from galahad.records.run import Run
from galahad.reporting.page.story import story_of
from galahad.reporting.paper.methods import methods
from galahad.tracking.upload import job_subject
from galahad.video import labels
from galahad.video.rendering import PolicyCameras
from galahad.video.selection import clip_candidates, select
from tests.command import fake_run, galahad_here, galahad_inline, rows_of
from tests.importing.files import HEADER, imported, table
from tests.records.pins import pin_text
from tests.reporting.folders import count, table_of

pytestmark = pytest.mark.slow

OURS = ("policy=obedient", "env=libero", "swap=none", "task.names=[milk]", "task.trials=4")


def report_on(*folders):
    return make_report(load_results(folders))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """`ours` has four successes. `theirs` has one of them whole, one cut short, one whole but
    reported as a failure, and one without actions."""
    folder = tmp_path_factory.mktemp("import")
    fake_run(folder / "ours", *OURS)
    ours = Run(folder / "ours")
    for row in ours.rows():
        assert row.verdict == "SUCCESS"
        actions = ours.trace(row.episode_id).actions
        np.save(folder / f"{row.trial}.npy", actions[:20] if row.trial == 1 else actions)
    rows = ["0,true,0.npy,1.5", "1,true,1.npy,2.5", "2,false,2.npy,3.5", "3,true,,4.5"]
    rows = [f"libero_object,7,{each}" for each in rows]
    file = table(folder, *rows, header=f"{HEADER},actions,seconds")
    # This contract would turn the gripper round, if it were applied to the actions.
    imported(file, folder / "theirs", "env=openvla")
    return folder


def test_a_row_keeps_their_outcome_beside_our_replay(folder):
    rows, ours = rows_of(folder / "theirs"), rows_of(folder / "ours")
    assert [row["reported_success"] for row in rows] == [True, True, False, True]
    assert [row["success_old_goal"] for row in rows] == [True, False, True, None]
    assert rows[0]["t_old_goal"] == ours[0]["t_old_goal"]
    assert rows[1]["n_steps"] == 20 + REST_STEPS
    assert rows[3]["tags"] == {"seconds": "4.5"}
    assert not any(row["scripted"] for row in rows)
    run = Run(folder / "theirs")
    assert np.array_equal(run.trace(rows[0]["episode_id"]).actions, np.load(folder / "0.npy"))
    assert list(run.episode_files(rows[3]["episode_id"])) == ["meta.json"]


def test_rates_are_of_the_reported_outcomes_and_the_replays_are_counted(folder):
    results = galahad.load(folder / "theirs")
    assert results.metrics["SUCCESS"] == 3 / 4
    assert list(results.episodes.verdict) == ["SUCCESS", "SUCCESS", "FAILURE", "SUCCESS"]
    replays = {"imported": 4, "replayed": 3, "agree": 1, "successes": 2, "same_step": 1}
    assert results.summary["arms"][0]["replays"] == replays
    assert len(table_of(report_on(folder / "theirs"), "replays_unlike")) == 2


def test_every_view_marks_them_and_none_claims_a_contract(folder, tmp_path):
    results, report = galahad.load(folder / "theirs"), report_on(folder / "theirs")
    results.report(tmp_path, quiet=True)
    files = ("report.md", "tally.txt", "episodes.csv", "tables/benchmark.csv")
    views = [(tmp_path / name).read_text() for name in (*files, "for-paper/main_table.tex")]
    views += [galahad_here("report", folder / "theirs"), results._repr_html_()]
    views += [methods(report), labels.subtitle(clip_candidates(report.results)[0])]
    views += [story_of(report.results.entries[0], "task")]
    for view in views:
        assert "imported" in view.lower()
        assert not any(
            word in view for word in ("scripted]", "unreproducible", "224 px", "of 224", "Told")
        )
    assert 'data-flag="imported"' in (tmp_path / "report.html").read_text()
    assert "the reported outcome in 1 of 3" in methods(report)
    config = json.dumps(job_subject(Run(folder / "theirs"), None).config)
    assert "theirs.csv" in config
    assert "render_size" not in config


def test_they_pair_with_ours_on_the_same_scenes(folder):
    report = report_on(folder / "ours", folder / "theirs")
    (pair,) = table_of(report, "pairs")
    assert (count(pair["first"]), count(pair["second"])) == ((4, 4), (3, 4))
    assert set(pair["differ in"].split(", ")) == {"env", "policy"}
    assert report.conditions[0].comparisons[0].scenes == 4
    text = methods(report)
    assert "We evaluated obedient with" in text
    assert "We did not run theirs" in text


def test_policies_and_suites_make_a_sweep_and_conditions_are_never_pooled(tmp_path):
    successes = {("a", 2): 41, ("b", 2): 48, ("a", 4): 18, ("b", 4): 50}
    # At a delay of 2, `a` alone succeeds on two scenes and `b` alone on nine.
    rows = [
        f"libero_spatial,{n // 5},{n % 5},{(49 - n if policy == 'b' else n) < k},{policy},{delay},"
        f"{policy}{delay}-{n}"
        for (policy, delay), k in successes.items()
        for n in range(50)
    ]
    rows += [f"libero_goal,0,{n},1,a,2,x{n}" for n in range(2)]
    file = table(tmp_path, *rows, header=f"{HEADER},mode,delay,id")
    results = imported(file, tmp_path / "out", columns={"policy": "mode"})
    assert results.complete
    assert len(list((tmp_path / "out").glob("*/manifest.json"))) == 3
    pairs = table_of(report_on(tmp_path / "out"), "pairs")
    of_modes = [
        (count(each["first"]), count(each["second"]), each["McNemar p"])
        for each in pairs
        if each["differ in"] == "policy"
    ]
    assert of_modes == [
        ((41, 50), (48, 50), pytest.approx(0.06543, rel=1e-3)),
        ((18, 50), (50, 50), pytest.approx(4.657e-10, rel=1e-3)),
    ]


def test_the_same_file_imported_twice_counts_once(folder, tmp_path):
    imported(folder / "theirs.csv", tmp_path / "again", "env.seed=3")
    assert galahad.load(folder / "theirs", tmp_path / "again").metrics["n"] == 4


def test_two_files_of_one_policy_count_in_full_where_their_outcomes_are_equal(tmp_path):
    for name, second in (("a", 1), ("b", 0)):
        file = table(tmp_path, "libero_object,7,0,1", f"libero_object,7,1,{second}")
        imported(file, tmp_path / name, "arm=mine")
    assert galahad.load(tmp_path / "a", tmp_path / "b").metrics["SUCCESS"] == 3 / 4


def test_a_rescore_changes_the_replays_and_not_the_rates(folder, tmp_path):
    results = imported(folder / "theirs.csv", tmp_path / "run")
    rescored = results.rescore(["detector=geometric", "detector.radius=1e-9"], quiet=True)
    assert rescored.metrics["SUCCESS"] == 3 / 4
    assert list(rescored.episodes.success_old_goal[:3]) == [False] * 3


def test_a_rows_own_seed_places_its_fixtures(tmp_path):
    rows = ["libero_object,7,0,1,11", "libero_object,7,1,1,"]
    imported(table(tmp_path, *rows, header=f"{HEADER},env_seed"), tmp_path / "run", "env.seed=7")
    assert [each.env_seed for each in Run(tmp_path / "run").manifest.plan] == [11, 7]


def test_what_needs_the_policy_is_refused_with_the_cause(folder, tmp_path):
    results = imported(folder / "theirs.csv", tmp_path / "run")
    assert "already complete" in galahad_here("resume", results.folder)
    with pytest.raises(InputError, match="no policy that a pin could run"):
        results.pin(tmp_path / "pin.yaml")
    with pytest.raises(InputError, match="what its policy saw is unknown"):
        PolicyCameras.of(Run(results.folder))
    with pytest.raises(InputError, match="not an empty folder"):
        imported(folder / "theirs.csv", results.folder)
    (tmp_path / "bundled.yaml").write_text(pin_text(results.folder))
    assert "no policy to run" in galahad_here("reproduce", tmp_path / "bundled.yaml", code=2)
    next(results.folder.glob("episodes/*/actions.npy")).unlink()
    with pytest.raises(InputError, match="Import that file again"):
        galahad.resume(results.folder, quiet=True)


def test_a_clip_shows_a_replay_that_agrees_and_labels_one_that_does_not(folder, tmp_path):
    results = report_on(folder / "theirs").results
    assert select(results).episodes[0].row.trial == 0
    assert [labels.ending(take.row) for take in clip_candidates(results)] == [
        "success as reported",
        "replay differs: reported success",
        "replay differs: reported failure",
    ]
    imported(table(tmp_path, "libero_object,7,0,1"), tmp_path / "bare")
    with pytest.raises(InputError, match="imported without actions"):
        select(report_on(tmp_path / "bare").results)


@pytest.mark.simulator
def test_an_import_into_libero_passes_its_audit(tmp_path):
    np.save(tmp_path / "down.npy", np.tile([0, 0, -0.5, 0, 0, 0, -1], (6, 1)).astype("f4"))
    rows = ["libero_object,7,0,0,down.npy", "libero_object,7,1,1,"]
    file, out = table(tmp_path, *rows, header=f"{HEADER},actions"), tmp_path / "run"
    galahad_inline("import", file, "--out", out, "env.seed=7", "wandb=disabled")
    played, bare = load_results([out]).entries
    assert (played.row.n_steps, played.audit.replayed, played.audit.agrees) == (6, True, True)
    assert bare.audit is None or bare.audit.agrees
