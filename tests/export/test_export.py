"""A bundle of a real sweep whose records are full of this machine."""

import json
import shutil
import socket
import subprocess

import numpy as np
import pytest

from galahad.export.bundle import copy_of
from galahad.records.pin import read_pin
from galahad.video.selection import select
from tests.command import DEMO_CELL, ROOT, galahad_here, galahad_inline, rows_of
from tests.importing.files import imported, table
from tests.reporting.folders import episodes, make_run, report_of

SECRET = "correct-horse-battery"
INSTRUCTION = "=Возьми <b>сок</b> 100% $x_1$"
POLICY = """
import socket
import numpy as np
from galahad.policies.base import EpisodeReport

class Leaky:
    def __init__(self, path: str, host: str, api_key: str):
        self.gossip = f"{path}/model.pt from {host} on {socket.gethostname()} with {api_key}"
        self.episodes = 0

    def reset(self, seed):
        self.episodes += 1

    def notify(self, event):
        pass

    def act(self, observation):
        if self.episodes == 3:
            raise OSError(f"Lost {self.gossip}")
        return np.full((10, 7), 0.2)

    def end_episode(self):
        return EpisodeReport({"note": self.gossip}, {"transcript.txt": self.gossip.encode()})
"""


@pytest.fixture(scope="module")
def sweep(simulator, tmp_path_factory):
    """Two checkpoints of one policy, each with two episodes and an error."""
    home = tmp_path_factory.mktemp("ann")
    (home / "policy").mkdir()
    (home / "leaky.py").write_text(POLICY)
    (home / "policy" / "leaky.yaml").write_text(
        "_target_: leaky.Leaky\npath: x\nhost: robot-box\napi_key: ${oc.env:ROBOT_LOGIN}\n"
    )
    galahad_inline(
        *("-m", "--config-dir", home, "policy=leaky", f"policy.path={home}/a,{home}/b"),
        *(DEMO_CELL[0], "task.trials=3", f"swap.instruction='{INSTRUCTION}'"),
        "swap.goal=[in,orange_juice_1,basket_1_contain_region]",
        *("env.settle_steps=2", "env.max_steps=3", "swap.step=1", "audit=none", "wandb=disabled"),
        f"hydra.sweep.dir={home}/sweep",
        code=1,
        env={"ROBOT_LOGIN": SECRET},
    )
    return home / "sweep"


@pytest.fixture(scope="module")
def bundle(sweep, tmp_path_factory):
    out = tmp_path_factory.mktemp("paper") / "bundle"
    galahad_inline("export", sweep, "--out", out, "--size", 128, env={"ROBOT_LOGIN": SECRET})
    return out


def test_nothing_of_the_machine_is_in_any_file(sweep, bundle):
    private = [str(sweep.parent), str(ROOT), "robot-box", SECRET, f"on {socket.gethostname()} "]
    assert all(word in (sweep / "0" / "episodes.jsonl").read_text() for word in private[2:])
    for path in filter(lambda path: path.is_file(), bundle.rglob("*")):
        assert not [word for word in private if word.encode() in path.read_bytes()], path


def test_it_has_every_row_and_episode(sweep, bundle):
    for job in ("0", "1"):
        rows = rows_of(bundle / job)
        assert [row["verdict"] for row in rows] == [row["verdict"] for row in rows_of(sweep / job)]
        assert [row["status"] for row in rows] == ["ok", "ok", "error"]
        assert rows[0]["instruction_B"] == INSTRUCTION
        for name in (row["episode_id"] for row in rows):
            assert (bundle / job / "episodes" / name / "meta.json").is_file()
            assert json.loads((bundle / job / "verify" / f"{name}.json").read_text())["agrees"]
    assert read_pin(bundle / "pin.yaml").n_episodes == 6
    assert len(json.loads((bundle / "summary.json").read_text())["arms"]) == 2
    readme = (bundle / "README.md").read_text()
    media = list((bundle / "clips").iterdir())
    assert len(media) == 6 and all(f"(clips/{path.name})" in readme for path in media)


def test_it_passes_its_audit_and_reports_elsewhere_and_is_unchanged_by_both(bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "download")
    output = galahad_inline("audit", ".", cwd=copy)
    assert "4 of 4 agree; the largest drift is 0 mm; 2 checked without a replay" in output
    assert "REMOVED_path" in galahad_inline("report", ".", "--all", cwd=copy)
    subprocess.run(["sha256sum", "--check", "--quiet", "SHA256SUMS"], cwd=copy, check=True)


def test_it_fails_its_audit_after_an_action_or_any_other_file_is_changed(bundle, tmp_path):
    copy = shutil.copytree(bundle, tmp_path / "download")
    path = min(copy.glob("0/episodes/*/actions.npy"))
    actions = np.load(path)
    actions[1, 2] += 0.1
    np.save(path, actions)
    (copy / "tally.txt").write_text("All perfect.")
    output = galahad_inline("audit", copy, code=1)
    assert "3 of 4 agree" in output and "leaves the recorded track at row 2" in output
    assert "actions.npy has changed" in output and "tally.txt has changed" in output


def test_rows_whose_files_are_left_out_are_not_counted_as_agreeing(sweep, tmp_path):
    options = ("--out", tmp_path, "--include", "shown", "--no-clip")
    galahad_inline("export", sweep, *options, env={"ROBOT_LOGIN": SECRET})
    summary = "2 of 2 agree; the largest drift is 0 mm; 4 checked without a replay"
    assert summary in galahad_inline("audit", tmp_path)
    assert summary in (tmp_path / "README.md").read_text()


def test_imported_rows_without_actions_are_bundled_and_never_counted_as_agreeing(tmp_path):
    file = table(tmp_path, "libero_object,7,0,true", "libero_object,7,1,false")
    imported(file, tmp_path / "run")
    galahad_here("export", tmp_path / "run", "--out", tmp_path / "bundle")
    assert "2 episode(s) were imported" in (tmp_path / "bundle" / "README.md").read_text()
    summary = "Audit: no episode was replayed; 2 imported without actions, and so not replayable."
    assert summary in galahad_here("audit", tmp_path / "bundle")
    rows = tmp_path / "run" / "episodes.jsonl"
    rows.write_text(rows.read_text().replace('"FAILURE"', '"SUCCESS"'))
    assert "'FAILURE' in what was imported" in galahad_here("audit", tmp_path / "run", code=1)


def test_an_altered_record_is_not_laundered(demo_sweep, tmp_path):
    run = shutil.copytree(
        demo_sweep / "1", tmp_path / "run", ignore=shutil.ignore_patterns("wandb")
    )
    (path,) = run.glob("episodes/*/actions.npy")
    np.save(path, np.load(path)[:-1])
    output = galahad_inline("export", run, "--out", tmp_path / "bundle", "--no-clip", code=1)
    assert "the audit disagrees" in output and "checksum" in output
    assert [path.name for path in tmp_path.iterdir()] == ["run"]


def test_clean_records_are_copied_byte_for_byte_and_not_replayed_again(demo_sweep, tmp_path):
    run = demo_sweep / "0"
    output = galahad_inline("export", run, "--out", tmp_path, "--no-clip")
    assert "the files of 1 episode" in output and "Auditing" not in output
    for path in [run / "episodes.jsonl", *run.glob("episodes/*/*"), *run.glob("verify/*")]:
        assert (tmp_path / path.relative_to(run)).read_bytes() == path.read_bytes()


def test_an_episode_that_two_jobs_share_is_shown_with_the_rates_of_both(tmp_path):
    runs = [make_run(tmp_path / str(n), episodes("KEPT_A", n), traces=True) for n in (2, 1)]
    (take,) = select(report_of(runs[1]).results).episodes
    copy = copy_of(take, runs[1].path, report_of(*runs).results)
    assert (copy.run, copy.arm.counts.n) == (runs[1], 3)


def test_bad_requests_are_refused(sweep, bundle, tmp_path):
    out = ("--out", tmp_path / "new")
    assert "exists already" in galahad_inline("export", sweep, "--out", bundle, code=2)
    assert "is inside" in galahad_inline("export", sweep, "--out", sweep / "bundle", code=2)
    assert "a bundle already" in galahad_inline("export", bundle, *out, code=2)
    assert "needs --format lerobot" in galahad_inline("export", sweep, *out, "--objects", code=2)
