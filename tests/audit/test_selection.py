import math

import pytest

from galahad.audit import run as auditing
from galahad.audit.selection import chosen_rows, known_in_advance, most_wrong, sample_size
from galahad.records.audit import Audit, row_hash
from galahad.records.files import write_model
from galahad.records.run import Run
from galahad.records.schema import Status
from galahad.records.writer import RunWriter
from tests.command import ROOT, fake_run, galahad_here

(ROW,) = Run(ROOT / "tests/fixtures/format-1/sweep/0").rows()


def test_a_sample_is_seeded_and_has_some_of_a_rare_verdict():
    verdicts = ["NEITHER", *["COMPLETED_B"] * 999]
    rows = [
        ROW.model_copy(update={"episode_id": f"e{i}", "verdict": v}) for i, v in enumerate(verdicts)
    ]
    chosen = chosen_rows(rows, "sample", 0)
    assert rows[0] in chosen and 40 <= len(chosen) <= 41
    assert chosen_rows(rows[::-1], "sample", 0)[::-1] == chosen != chosen_rows(rows, "sample", 1)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("trials", "size"), [(1, 10), (2, 20), (3, 10), (20, 10), (50, 20)])
def test_a_sample_covers_the_tasks_evenly_and_all_of_a_small_run(trials, size, seed):
    changes = ({"episode_id": f"e{i}", "task": f"t{i % 10}"} for i in range(10 * trials))
    chosen = chosen_rows([ROW.model_copy(update=each) for each in changes], "sample", seed)
    assert sorted(row.task for row in chosen) == sorted([f"t{i % 10}" for i in range(size)])


@pytest.mark.parametrize(
    ("total", "bound"), [(20, 0), (25, 7), (200, 51), (500, 69), (777, 71), (18_000, 74)]
)
def test_a_sample_seldom_misses_more_wrong_rows_than_the_bound(total, bound):
    assert most_wrong(total) == bound
    size = sample_size(total)
    parts = [(n + 1) * total // size - n * total // size for n in range(size)]
    right = list(parts)
    for _ in range(bound + 1):  # Each goes where it is least likely to be drawn.
        right[right.index(max(right))] -= 1
    assert math.prod(left / part for left, part in zip(right, parts, strict=True)) < 0.05


@pytest.mark.parametrize("agrees", [True, False])
def test_a_disagreement_widens_the_sample_to_all(tmp_path, monkeypatch, agrees):
    def judged(cases, *_):
        for case in cases:
            named = {"episode_id": case.row.episode_id, "subject": row_hash(case.row)}
            yield case, Audit(**named, agrees=agrees, disagreements=[], replayed=True)

    monkeypatch.setattr(auditing, "audit_cases", judged)
    monkeypatch.setattr("galahad.run.auditing.FEWEST_FOR_A_HEAD_START", 31)
    keys = (
        "task.names=[milk]",
        "task.trials=30",
        "swap.step=0",
        "env.max_steps=1",
        "env.settle_steps=0",
    )
    shown = fake_run(tmp_path, *keys, "policy=idle", "audit=sample", code=0 if agrees else 1)
    assert len(list(tmp_path.glob("verify/*"))) == (10 if agrees else 30)
    assert ("at most 7 of the 30" in shown) == agrees
    if agrees:  # A resume must not pass over a disagreement that lies outside its sample.
        run = Run(tmp_path)
        row = next(each for each in run.rows() if not run.audit_path(each.episode_id).exists())
        named = {"episode_id": row.episode_id, "subject": row_hash(row)}
        found = Audit(**named, agrees=False, disagreements=[], replayed=True)
        write_model(run.audit_path(row.episode_id), found)
        RunWriter(tmp_path).set_status(Status(state="running"))
        assert "disagrees with 1 row" in galahad_here("resume", tmp_path, code=1)


@pytest.mark.parametrize("audit", ["all", "positives", "sample"])
def test_a_row_that_is_audited_early_is_one_that_the_run_would_choose(audit):
    changes = ({"episode_id": f"e{i}", "success_new_goal": i % 3 == 0} for i in range(600))
    rows = [ROW.model_copy(update=each) for each in changes]
    early = list(filter(known_in_advance(rows, audit, 5), rows))
    assert early == chosen_rows(rows, audit, 5)
    assert len(early) == {"all": 600, "positives": 200, "sample": 24}[audit]
