"""The steps of `galahad verify`."""

import re
import time
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from galahad import terminal
from galahad.analysis.phrasing import count_of
from galahad.analysis.results import GroupedResults, load_results
from galahad.config.compose import compose
from galahad.config.options import build, checked_arguments, target_of
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.reporting import text
from galahad.verifiers.checks import STYLES, Style, read_offline
from galahad.verifiers.live import Anchored, Blind, settings_of
from galahad.verifiers.offline import Job, OfflineVerifier, estimate
from galahad.verifiers.tables import Watched, tables_of
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import DeadlinePassed, Pool

OWN_KEY = re.compile(r"[+~]*(verifier|sim)\b(?!\.max_calls=)")


class Verification:
    """Its settings are the command line's alone. A run's record never chooses the endpoint."""

    def __init__(
        self,
        folder: Path,
        overrides: Sequence[str],
        config_dirs: Sequence[Path],
        style: Style | Literal["both"] | None,
    ) -> None:
        self._config = _config_of(overrides, config_dirs)
        values = checked_arguments(self._config.verifier, "verifier")
        backend = build(values["backend"], "verifier.backend")
        self._settings = settings_of(backend, values["threshold"], values["gates"], values["crop"])
        if style is None and any(each.startswith("verifier=") for each in overrides):
            style = target_of(self._config.verifier, "verifier").style
        self._styles = STYLES if style is None or style == "both" else (style,)

        self._folder, self._results = folder, load_results([folder])
        self._jobs = list(_jobs_of(self._results))
        if not self._jobs:
            raise InputError(f"{folder} has no finished episode to verify.")
        self._estimate = estimate(self._jobs, self._settings, self._styles)
        self._calls = 0
        self._faults: list[str] = []

    def forecast(self) -> str:
        ahead = self._estimate
        gates = ", ".join(f"{gate} {ahead.by_gate[gate]}" for gate in self._settings.gates.use)
        lines = [
            f"{count_of(len(self._jobs), 'episode')}, {count_of(ahead.steps, 'step')}: "
            f"{count_of(ahead.checks, 'check')} ({gates}).",
            f"At most {count_of(ahead.calls, 'call')} to make ({' and '.join(self._styles)}).",
        ]
        if left_out := self._results.counts.planned - len(self._jobs):
            lines.append(f"Left out, as an error or absent: {count_of(left_out, 'episode')}.")
        return "\n".join(lines)

    def run(self, max_calls: int, seconds: float | None) -> None:
        """One worker holds the model and the simulator, so that a crash of either is survived."""
        jobs = sorted(self._estimate.unfinished, key=lambda job: (job.row.suite, job.row.task))
        if not jobs:
            return
        deadline = None if seconds is None else time.monotonic() + seconds
        options = self._config.verifier["backend"], self._config.sim
        host = partial(OfflineVerifier, self._settings, self._styles, *options, max_calls)
        pool = Pool(LocalExecutor(retries=0), host, self._folder / "logs" / "verify")
        with pool, terminal.progress_bar() as progress:
            bar = progress.add_task("Verifying", total=len(jobs))
            for job in jobs:
                if reason := self._verify(pool, job, deadline):
                    self._faults.append(f"Stopped. {reason}")
                    break
                progress.advance(bar)

    def conclude(self) -> bool:
        """Print the tables, and say whether every check has its answers."""
        watched = [
            Watched(job.row, record)
            for job in self._jobs
            if (record := read_offline(job.run, self._settings.key, job.row))
        ]
        if watched:
            tables = text.join(map(text.to_text, tables_of(watched, "offline")))
            terminal.stdout.print(
                f"\n{tables}\n{count_of(self._calls, 'call')} made for the saved episodes.\n"
                f"For the page: {terminal.command('report', self._folder, '--out', self._folder)}\n"
                f"For W&B: {terminal.command('log', self._folder)}"
            )
        for fault in self._faults:
            terminal.stderr.print(fault, style="red")
        unfinished = estimate(self._estimate.unfinished, self._settings, self._styles).unfinished
        if unfinished:
            left = count_of(len(unfinished), "episode")
            terminal.stderr.print(f"Not fully answered: {left}. All else is saved.", style="red")
        return not unfinished

    def _verify(self, pool: Pool, job: Job, deadline: float | None) -> str | None:
        """Verify one episode, so that none is under way when we stop. Returns a reason to stop."""
        try:
            [attempt] = pool.map("verify", [job], key=id, deadline=deadline)
        except DeadlinePassed as passed:
            return str(passed)
        if attempt.lost:
            return attempt.lost
        self._calls = attempt.result.calls
        if attempt.result.fault:
            self._faults.append(f"{job.row.episode_id}: {attempt.result.fault}")
        return attempt.result.gave_up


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


def _jobs_of(results: GroupedResults) -> Iterator[Job]:
    """A bundle has every row, and the folders of only some episodes."""
    for run, row in ((entry.run, entry.row) for entry in results.entries):
        if row and row.has_trace and run.episode_dir(row.episode_id).is_dir():
            yield Job(run, row)
