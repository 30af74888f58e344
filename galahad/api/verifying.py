"""Ask a vision model about the bindings of recorded episodes, and grade its answers."""

import math
import re
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from galahad import terminal
from galahad.analysis.phrasing import count_of
from galahad.analysis.results import GroupedResults, load_results
from galahad.analysis.table import Table
from galahad.api.arguments import AnyPath, absolute, as_guest
from galahad.config.compose import compose
from galahad.config.options import build, checked_arguments, target_of
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.errors import InputError, unknown
from galahad.reporting import text
from galahad.verifiers.checks import STYLES, Style, VerifierSettings, read_offline
from galahad.verifiers.live import Anchored, Blind, settings_of
from galahad.verifiers.offline import CallEstimate, OfflineVerifier, RecordedEpisode, estimate
from galahad.verifiers.tables import CheckedEpisode, tables_of
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import DeadlinePassed, Pool

OWN_KEY = re.compile(r"[+~]*(verifier|sim)\b(?!\.max_calls=)")


@dataclass(frozen=True)
class Verification:
    """What `verify` found."""

    tables: list[Table]
    """The model's answers against the truth, and how often the gates fired. A dry run has none."""
    calls: int
    """How many calls were made to the model."""
    unanswered: list[str]
    """The ids of the episodes that still have a check with no answer."""


def verify(
    folder: AnyPath,
    overrides: Overrides = (),
    *,
    style: Style | Literal["both"] | None = None,
    dry: bool = False,
    max_calls: int = 1000,
    deadline: float | None = None,
    config_dirs: Sequence[AnyPath] = (),
    quiet: bool = False,
) -> Verification:
    """Ask a judge about the episodes of a run or a sweep, and save its answers there.

    `overrides` are keys of the verifier group, or sim; a run's record never chooses the endpoint.
    Only what is still unanswered is asked, in at most `max_calls` calls and `deadline` seconds.
    `dry` counts the calls, and makes none.
    """
    if max_calls < 0:
        raise InputError(f"--max-calls must be 0 or more, not {max_calls}.")
    if deadline is not None and not 0 < deadline < math.inf:
        raise InputError(f"--deadline must be a number of seconds above 0, not {deadline}.")
    if style not in (None, "both", *STYLES):
        raise unknown("style", str(style), (*STYLES, "both"))
    source, arguments = absolute(folder), as_arguments(overrides)
    with as_guest(quiet):
        config = _config_of(arguments, [absolute(each) for each in config_dirs])
        values = checked_arguments(config.verifier, "verifier")
        backend = build(values["backend"], "verifier.backend")
        settings = settings_of(backend, values["threshold"], values["gates"], values["crop"])
        if style is None and any(each.startswith("verifier=") for each in arguments):
            style = target_of(config.verifier, "verifier").style
        styles = STYLES if style is None or style == "both" else (style,)

        results = load_results([source])
        if not (jobs := list(_jobs_of(results))):
            raise InputError(f"{source} has no finished episode to verify.")
        ahead = estimate(jobs, settings, styles)
        _print_estimate(ahead, len(jobs), results.counts.planned, settings, styles)
        if dry:
            return Verification([], 0, [job.row.episode_id for job in ahead.unfinished])
        options = config.verifier["backend"], config.sim
        host = partial(OfflineVerifier, settings, styles, *options, max_calls)
        calls, faults = _ask(host, ahead.unfinished, source / "logs" / "verify", deadline)

        checked = [
            CheckedEpisode(job.row, record)
            for job in jobs
            if (record := read_offline(job.run, settings.key, job.row))
        ]
        tables = tables_of(checked, "offline") if checked else []
        left = estimate(ahead.unfinished, settings, styles).unfinished
        found = Verification(tables, calls, [job.row.episode_id for job in left])
        _print_findings(found, faults, source)
        return found


def _ask(
    host: Callable[[], OfflineVerifier],
    jobs: Sequence[RecordedEpisode],
    logs: Path,
    seconds: float | None,
) -> tuple[int, list[str]]:
    """Returns how many calls were made, and what went wrong.

    One worker holds the model and the simulator, so that a crash of either is survived. It gets
    one episode at a time, so that none is under way when we stop.
    """
    calls, faults = 0, list[str]()
    if not jobs:
        return calls, faults
    deadline = None if seconds is None else time.monotonic() + seconds
    by_task = sorted(jobs, key=lambda job: (job.row.suite, job.row.task))
    with Pool(LocalExecutor(retries=0), host, logs) as pool, terminal.progress_bar() as progress:
        for job in progress.track(by_task, description="Verifying"):
            try:
                [attempt] = pool.map("verify", [job], key=id, deadline=deadline)
            except DeadlinePassed as passed:
                return calls, [*faults, f"Stopped. {passed}"]
            if attempt.lost:
                return calls, [*faults, f"Stopped. {attempt.lost}"]
            calls = attempt.result.calls
            if attempt.result.fault:
                faults.append(f"{job.row.episode_id}: {attempt.result.fault}")
            if attempt.result.gave_up:
                return calls, [*faults, f"Stopped. {attempt.result.gave_up}"]
    return calls, faults


def _print_estimate(
    ahead: CallEstimate,
    episodes: int,
    planned: int,
    settings: VerifierSettings,
    styles: Sequence[Style],
) -> None:
    gates = ", ".join(f"{gate} {ahead.by_gate[gate]}" for gate in settings.gates.use)
    terminal.stdout.print(
        f"{count_of(episodes, 'episode')}, {count_of(ahead.steps, 'step')}: "
        f"{count_of(ahead.checks, 'check')} ({gates}).\n"
        f"At most {count_of(ahead.calls, 'call')} to make ({' and '.join(styles)})."
    )
    if left_out := planned - episodes:
        terminal.stdout.print(f"Left out, as an error or absent: {count_of(left_out, 'episode')}.")


def _print_findings(found: Verification, faults: Sequence[str], folder: Path) -> None:
    if found.tables:
        terminal.stdout.print(
            f"\n{text.join(map(text.to_text, found.tables))}\n"
            f"{count_of(found.calls, 'call')} made for the saved episodes.\n"
            f"For the page: {terminal.command('report', folder, '--out', folder)}\n"
            f"For W&B: {terminal.command('log', folder)}"
        )
    for fault in faults:
        terminal.stderr.print(fault, style="red")
    if found.unanswered:
        left = count_of(len(found.unanswered), "episode")
        terminal.stderr.print(f"Not fully answered: {left}. All else is saved.", style="red")


def _config_of(overrides: Sequence[str], config_dirs: Sequence[Path]) -> RunConfig:
    for override in overrides:
        if not OWN_KEY.match(override):
            raise InputError(
                f"{override.partition('=')[0]} has no effect here. `galahad verify` takes one "
                "RUN, then keys such as verifier.threshold=0.7; its cap is --max-calls."
            )
    config = compose(["verifier=blind", *overrides], config_dirs)
    if target_of(config.verifier, "verifier") not in (Anchored, Blind):
        raise InputError("`galahad verify` needs verifier=blind or anchored, or a file like them.")
    return config


def _jobs_of(results: GroupedResults) -> Iterator[RecordedEpisode]:
    """A bundle has every row, and the folders of only some episodes."""
    for run, row in ((entry.run, entry.row) for entry in results.entries):
        if row and row.has_trace and run.episode_dir(row.episode_id).is_dir():
            yield RecordedEpisode(run, row)
