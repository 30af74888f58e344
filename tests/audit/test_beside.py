import shutil
import threading

import pytest

from galahad.audit import run as audit_run
from galahad.records.audit import Audit, read_audit, row_hash
from galahad.records.files import write_model
from galahad.records.run import Run
from galahad.records.writer import RunWriter
from galahad.workers.local import LocalExecutor
from tests.command import ROOT, all_inline, fake_run

KEYS = (
    "task.names=[milk]",
    "task.trials=16",
    "swap.step=0",
    "env.max_steps=1",
    "env.settle_steps=0",
)


@pytest.fixture
def written(monkeypatch):
    """Set once an audit has been written beside a run."""
    event = threading.Event()
    monkeypatch.setattr(audit_run, "write_model", lambda *args: (write_model(*args), event.set()))
    return event


def audit_of(row, agrees=True):
    named = {"episode_id": row.episode_id, "subject": row_hash(row)}
    return Audit(**named, agrees=agrees, disagreements=[], replayed=True)


@pytest.mark.slow
@pytest.mark.parametrize("agrees", [True, False])
def test_an_early_audit_counts_and_is_not_repeated(tmp_path, monkeypatch, written, agrees):
    late, save = [], RunWriter.save

    def save_once_one_is_audited(writer, episodes):
        assert not Run(tmp_path).lines() or written.wait(60)
        save(writer, episodes)

    def audit_late(cases, *_):
        late.extend(case.row for case in cases)
        return [(case, audit_of(case.row)) for case in cases]

    monkeypatch.setattr(RunWriter, "save", save_once_one_is_audited)
    monkeypatch.setattr(audit_run.RowAuditor, "audit", lambda _, row: audit_of(row, agrees))
    monkeypatch.setattr("galahad.audit.run.audit_cases", audit_late)
    with all_inline():
        fake_run(tmp_path, *KEYS, "policy=idle", "audit=all", code=0 if agrees else 1)
    assert len(list(tmp_path.glob("verify/*"))) == 16
    assert Run(tmp_path).rows()[0] not in late


@pytest.mark.simulator
@pytest.mark.long
def test_a_worker_beside_the_run_finds_what_the_audit_after_it_found(tmp_path, written):
    run = Run(shutil.copytree(ROOT / "tests/fixtures/format-1/sweep/0", tmp_path / "run"))
    (row,) = run.rows()
    stored = read_audit(run, row)
    run.audit_path(row.episode_id).unlink()
    with audit_run.auditing_beside(run, LocalExecutor()) as offer:
        offer([row])
        assert written.wait(500)
    found = read_audit(run, row)
    assert found.agrees and found.replayed and found.new_goal == stored.new_goal
