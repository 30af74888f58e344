"""Audit the rows of runs: check each record, replay it on an executor, and save what was found."""

import functools
import itertools
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from pydantic import TypeAdapter

from galahad import terminal
from galahad.audit import consistency
from galahad.audit.episode import Case, conclude, open_case
from galahad.audit.measures import Rules
from galahad.audit.replay import Job, Replayer, Script, TaskCopy
from galahad.errors import GalahadError
from galahad.records.audit import Audit
from galahad.records.files import reading, write_model
from galahad.records.kept_tasks import has_copy, is_intact, read_copy, recorded_task, trusted_module
from galahad.records.run import MANIFEST, Run
from galahad.records.schema import Row
from galahad.workers.base import Executor
from galahad.workers.pool import Pool

MOST_JOBS = 1000
"""At a time, since each holds the whole trace of its episodes."""


class AuditUnfinished(GalahadError):
    """A replay crashed, which says nothing about its record."""

    exit_code = 2


def audit_rows(run: Run, rows: list[Row], executor: Executor) -> list[Audit]:
    """Audit some rows of a run, and write each one's verify/<id>.json."""
    audits = {}
    for case, audit in audit_cases(open_cases(run, rows), executor, run.path / "logs" / "audit"):
        write_model(run.audit_path(audit.episode_id), audit)
        audits[case.row.episode_id] = audit
    return [audits[row.episode_id] for row in rows]


def open_cases(
    run: Run, rows: list[Row], without_files: Collection[str] = (), just_saved: bool = False
) -> list[Case]:
    """Read every record first, so that a damaged one is refused before the slow part.

    `without_files` names episodes of which a bundle holds only the row. Rows that were
    `just_saved` by a live run aren't looked for twice in its file, which takes long to read.
    """
    with reading(run.path / MANIFEST):
        config = run.manifest.config
        settings = {**config["thresholds"], "detector": config["detector"], "swap": config["swap"]}
        rules = TypeAdapter(Rules).validate_python(settings)
    plan = {episode.episode_id: episode for episode in run.manifest.plan}
    copies = Counter(row.episode_id for row in (rows if just_saved else run.lines()))
    copy_of = functools.cache(functools.partial(_task_copy, run))
    cases = []
    for row in rows:
        planned = plan.get(row.episode_id)
        if planned is None:
            cases.append(Case(run, row, rules, ("it has a row, but isn't in the plan",)))
            continue
        faults = [*consistency.manifest_hashes(run.manifest, planned)]
        faults += consistency.against_plan(row, "the row", planned)
        faults += consistency.row_alone(row, rules)
        if copies[row.episode_id] > 1:
            faults.append(f"it has {copies[row.episode_id]} rows")
        if row.episode_id in without_files:
            cases.append(Case(run, row, rules, tuple(faults)))
        else:
            case = open_case(run, row, rules, planned, faults)
            cases.append(_on_copy(case, copy_of(planned.suite, planned.task, planned.task_hash)))
    return cases


def _task_copy(run: Run, suite: str, task: str, task_hash: str | None) -> TaskCopy | str | None:
    """The run's copy of a task, or what is wrong with it. None for a task that LIBERO ships."""
    if not has_copy(run, suite, task):
        return "the manifest names no copy of its task" if task_hash else None
    module, files = trusted_module(run), read_copy(run, suite, task)
    if not is_intact(run, suite, task, files) or task_hash not in (None, files.task_hash):
        return f"the run's copy of its task has changed: {files.bddl_path}, or the .npy beside it"
    recorded_task(run, suite, task)  # It refuses a BDDL file with code for LIBERO's `eval`.
    return TaskCopy(files.bddl.encode(), files.init_path.read_bytes(), module)


def _on_copy(case: Case, copy: TaskCopy | str | None) -> Case:
    if isinstance(copy, str):
        return replace(case, faults=(*case.faults, copy), script=None)
    return replace(case, script=case.script and replace(case.script, copy=copy))


def audit_cases(
    cases: list[Case], executor: Executor, log_dir: Path
) -> Iterator[tuple[Case, Audit]]:
    """Yield each audit as it ends. Episodes with one scene and equal actions share a replay."""
    sharing: defaultdict[tuple[Script, bytes], list[Case]] = defaultdict(list)
    for case in cases:
        if case.script is None:
            yield case, case.unreplayed()
        else:
            sharing[case.script, case.states_hash].append(case)
    if not sharing:
        return
    crashes = []
    by_task = sorted(sharing.items(), key=lambda each: (each[0][0].suite, each[0][0].task))
    pool = Pool(executor, Replayer, log_dir, warm=len(by_task) > MOST_JOBS)
    with pool, terminal.progress_bar() as progress:
        bar = progress.add_task("Auditing", total=sum(map(len, sharing.values())))
        for batch in itertools.batched(by_task, MOST_JOBS):
            jobs = [_job(script, group) for (script, _), group in batch]
            groups = {id(job): group for job, (_, group) in zip(jobs, batch, strict=True)}
            for attempt in pool.map("replay", jobs, key=lambda job: job[0].scene):
                for index, case in enumerate(groups[id(attempt.job)] if attempt.final else ()):
                    if attempt.lost is None:
                        yield case, conclude(case, attempt.result, index)
                    else:
                        crashes.append(f"{case.row.episode_id}: {attempt.lost}")
                    progress.advance(bar)
    if crashes:
        raise AuditUnfinished(
            f"{len(crashes)} episode(s) could not be replayed, and so have no audit. Each worker "
            f"needs about 2 GB of memory. The first was {crashes[0]}"
        )


def _job(script: Script, group: list[Case]) -> Job:
    goals = {goal for case in group for goal in case.goals}
    return script, goals, *(case.claim() for case in group)


def summarize(audits: list[Audit]) -> str:
    """The agreement of those that were replayed, the largest drift, and each other finding."""
    if not audits:
        return "Audit: no episode to audit."
    replayed = [audit for audit in audits if audit.replayed]
    parts = ["no episode was replayed"]
    if replayed:
        drift = max(audit.drift or 0 for audit in replayed)
        parts = [
            f"{sum(audit.agrees is True for audit in replayed)} of {len(replayed)} agree",
            f"the largest drift is {drift * 1000:.3g} mm",
        ]
    others = {
        "can't be decided": sum(audit.undecided is not None for audit in audits),
        "checked without a replay": sum(not e.replayed and e.agrees is not None for e in audits),
        "imported without actions, and so not replayable": sum(
            not audit.replayed and audit.agrees is None for audit in audits
        ),
    }
    parts += [f"{count} {words}" for words, count in others.items() if count]
    lines = [f"Audit: {'; '.join(parts)}."]
    if own := sum(audit.own_task for audit in audits):
        lines.append(f"{own} replayed in the run's own copy of a task that LIBERO doesn't ship.")
    if unchecked := sorted({name for audit in audits for name in audit.unchecked}):
        lines.append(f"Not checked, as a user's own class decided them: {', '.join(unchecked)}.")
    for audit in audits:
        if audit.undecided:
            lines.append(f"{audit.episode_id} can't be decided here: {audit.undecided}.")
        if audit.agrees is False:
            lines.append(f"{audit.episode_id} disagrees:")
            lines += [f"  - {disagreement}" for disagreement in audit.disagreements]
    return "\n".join(lines)
