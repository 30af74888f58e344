"""A report depends on the records that it is given, and not on how they are given."""

import itertools
import random
import shutil

import pytest

from galahad.analysis.episodes import completed
from galahad.analysis.flat import episodes_table
from galahad.analysis.results import load_results
from galahad.api.reports import make_report
from galahad.errors import InputError
from galahad.export.bundle import places
from galahad.records.run import Sweep, SweepJob
from galahad.records.schema import Launch, PolicyTraits, Status
from galahad.video.selection import select
from tests.reporting.folders import count, episodes, in_turn, make_run, random_runs, report_of

DONE, KEPT = "COMPLETED_B", "KEPT_A"
UNSEEDED = PolicyTraits(reproducible=False)
KILLED = Status(state="running")


def content(*folders):
    """All that a report says, apart from how often it was given the same thing."""
    report = make_report(load_results(folders))
    return (
        report.headline,
        report.tables,
        report.provenance,
        [caveat for caveat in report.caveats if not caveat.startswith("Given again")],
        report.as_json() | {"duplicates": None, "caveats": None},
        episodes_table(report.results),
        report.metrics,
    )


def make_sweep(folder, policies, ran=None, sweep_id="s"):
    jobs = []
    for number, policy in enumerate(policies):
        typed = [f"policy={policy}"]
        launch = Launch(sweep_id=sweep_id, swept=typed, overrides=typed)
        jobs.append(SweepJob(folder=str(number), config={}, launch=launch))
        if ran is None or policy in ran:
            make_run(folder / str(number), episodes(DONE, 2), policy, launch=launch, traces=True)
    (folder / "sweep.json").write_text(Sweep(sweep_id=sweep_id, jobs=jobs).model_dump_json())
    return folder


@pytest.mark.parametrize("seed", range(12))
def test_any_order_copy_or_link_gives_the_same_report(tmp_path, seed):
    draw = random.Random(seed)
    paths = [run.path for run in random_runs(tmp_path / "runs", draw)]
    (tmp_path / "others").mkdir()
    given = []
    for number, path in enumerate([*paths, *draw.choices(paths, k=3)]):
        other = tmp_path / "others" / f"{draw.random():.4f}-{number}"
        other.symlink_to(path) if draw.random() < 0.5 else shutil.copytree(path, other)
        given.append(other)
    # A copy from before its run had ended.
    early = shutil.copytree(draw.choice(paths), tmp_path / "early")
    lines = (early / "episodes.jsonl").read_text().splitlines(keepends=True)
    (early / "episodes.jsonl").write_text("".join(lines[:-1]))
    if lines:
        (early / "status.json").write_text(KILLED.model_dump_json())
    draw.shuffle(given)

    expected = content(*paths)
    assert content(*reversed(paths)) == expected
    assert content(early, *given) == expected
    assert content(tmp_path / "others") == expected


def test_copies_that_were_resumed_to_other_results_are_refused(tmp_path):
    runs = [
        make_run(tmp_path / name, in_turn((KEPT, 2), (last, 2)), run_id="one", traits=UNSEEDED)
        for name, last in (("a", KEPT), ("b", DONE))
    ]
    causes = set()
    for order in itertools.permutations(runs):
        with pytest.raises(InputError, match="are copies of one run, with different") as refusal:
            report_of(*order)
        causes.add(str(refusal.value))
    assert len(causes) == 1


@pytest.mark.parametrize("traits", [PolicyTraits(), UNSEEDED])
def test_a_full_rerun_makes_up_for_a_partial_run(tmp_path, traits):
    specs = in_turn((DONE, 2, {"checksum": "first try"}), ("missing", 2))
    partial = make_run(tmp_path / "a", specs, traits=traits, status=KILLED)
    report = report_of(partial, make_run(tmp_path / "b", episodes(DONE, 4), traits=traits))
    assert (report.results.counts.n, report.results.counts.planned) == (6, 6)
    assert "Incomplete" not in "".join(report.caveats)


@pytest.mark.parametrize("traits", [PolicyTraits(), UNSEEDED])
def test_errors_count_as_often_as_results_do(tmp_path, traits):
    first = make_run(tmp_path / "a", in_turn(("error", 2), ("missing", 1)), traits=traits)
    again = make_run(
        tmp_path / "b", in_turn((DONE, 1), ("error", 1), ("missing", 1)), traits=traits
    )
    counts = report_of(first, again).results.counts
    assert (counts.n, counts.error, counts.missing) == (1, 3, 1)


def test_a_run_beside_its_scrubbed_bundle_stays_one_group(tmp_path):
    specs = episodes(DONE, 2)
    own = make_run(tmp_path / "run", specs, config={"policy": {"path": "/ann"}}, run_id="one")
    config = {"policy": {"path": "REMOVED"}}
    bundle = make_run(tmp_path / "bundle", specs, config=config, run_id="one", audits=True)
    (bundle.path / "bundle.json").write_text("{}")
    bundle.audit_path(bundle.rows()[0].episode_id).unlink()
    (group,) = report_of(bundle, own).results.groups
    assert (group.settings["policy.path"], count(group.rate(completed))) == ("/ann", (2, 2))


def test_a_sweep_keeps_the_order_of_its_jobs(tmp_path):
    sweep = make_sweep(tmp_path / "sweep", ["stubborn", "idle", "obedient"])
    assert [group.name for group in load_results([sweep]).groups] == [
        "stubborn",
        "idle",
        "obedient",
    ]
    assert content(sweep / "2", sweep / "0", sweep / "1") == content(sweep)


def test_linked_jobs_and_sweeps_are_whole(tmp_path):
    sweep = make_sweep(tmp_path / "sweep", "abc", ran="ab")
    expected = content(sweep)
    for job in "01":
        (sweep / job).rename(tmp_path / f"disk{job}")
        (sweep / job).symlink_to(tmp_path / f"disk{job}")
    (tmp_path / "all").mkdir()
    (tmp_path / "all/link").symlink_to(sweep)
    (tmp_path / "all/loop").symlink_to(tmp_path / "all")
    assert content(sweep) == content(tmp_path / "all") == expected
    assert select(load_results([sweep]), ["1/t0"]).episodes[0].arm.name == "b"

    shutil.rmtree(tmp_path / "disk1")
    (broken, _) = load_results([sweep]).jobs_without_run
    assert (broken.name, broken.status.cause) == ("1 policy=b", "Its folder is a broken link.")


def test_a_bundle_puts_a_linked_job_in_its_place(tmp_path):
    sweep = make_sweep(tmp_path / "sweep", "ab")
    (sweep / "0").rename(sweep / "moved")
    (sweep / "0").symlink_to("moved")
    assert [places(sweep)[run.path] for run in load_results([sweep]).runs] == ["0", "1"]


def test_a_job_that_never_ran_is_named_once_and_not_beside_its_rerun(tmp_path):
    partial = make_sweep(tmp_path / "partial", "ab", ran="a")
    copy = shutil.copytree(partial, tmp_path / "copy")
    assert [job.name for job in load_results([partial, copy]).jobs_without_run] == ["1 policy=b"]
    rerun = make_sweep(tmp_path / "rerun", "ab", sweep_id="t")
    assert not load_results([partial, rerun]).jobs_without_run
