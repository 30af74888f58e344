"""The audit that a run's `audit` key asks for: begun beside its episodes, and ended after them."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from galahad.audit.run import audit_rows, auditing_beside, summarize
from galahad.audit.selection import CONFIDENCE, chosen_rows, known_in_advance, most_wrong
from galahad.config.settings import RunConfig
from galahad.errors import GalahadError
from galahad.records.audit import Audit, read_audit
from galahad.records.run import Run
from galahad.records.schema import Row
from galahad.workers.local import LocalExecutor

FEWEST_FOR_A_HEAD_START = 16
"""Episodes. A shorter run would end before LIBERO had loaded for its first replay."""


class AuditDisagrees(GalahadError):
    pass


@contextmanager
def head_start(config: RunConfig, run: Run, episodes: int) -> Iterator[Callable[[list[Row]], None]]:
    """Gives a function to call with rows as they are saved. `episodes` are still to run."""
    if config.audit == "none" or config.until.is_set or episodes < FEWEST_FOR_A_HEAD_START:
        yield lambda rows: None
        return
    is_chosen = known_in_advance(run.manifest.plan, config.audit, config.seed)
    with auditing_beside(run, _executor(config)) as offer:
        yield lambda rows: offer(filter(is_chosen, rows))


def audit_run(config: RunConfig, run: Run, rows: list[Row], say: Callable[[str], None]) -> str:
    """Audit the chosen rows that have no audit yet. Gives a summary, or raises AuditDisagrees."""
    stored = {row.episode_id: audit for row in rows if (audit := read_audit(run, row))}

    def audited(chosen: list[Row]) -> list[Audit]:
        rest = [row for row in chosen if row.episode_id not in stored]
        new = audit_rows(run, rest, _executor(config)) if rest else []
        stored.update((audit.episode_id, audit) for audit in new)
        return [stored[row.episode_id] for row in chosen]

    audits = audited(chosen_rows(rows, config.audit, config.seed))
    if config.audit == "sample" and any(audit.agrees is False for audit in stored.values()):
        say("The sampled audit disagrees, so every episode is audited.")  # Or an earlier one did.
        audits = audited(rows)
    elif config.audit == "sample" and len(audits) < len(rows) and all(e.agrees for e in audits):
        say(
            f"A sample of {sum(e.replayed for e in audits)} rows agrees with its replay. With "
            f"{CONFIDENCE:.0%} confidence, at most {most_wrong(len(rows))} of the {len(rows)} "
            "would not."
        )
    if disagreeing := sum(audit.agrees is False for audit in audits):
        say(summarize(audits))
        raise AuditDisagrees(f"The audit disagrees with {disagreeing} row(s).")
    return summarize(audits)


def _executor(config: RunConfig) -> LocalExecutor:
    """It runs on this machine whatever the run's executor, since it reads the run folder."""
    return LocalExecutor(workers=min(config.executor.get("workers", 1), os.cpu_count() or 1))
