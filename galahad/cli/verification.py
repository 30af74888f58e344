"""The steps of `galahad verify`."""

import re
import time
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.cli.compose import compose
from galahad.errors import InputError
from galahad.options import build, checked_arguments, target_of
from galahad.reporting import text
from galahad.reporting.caveats import count_of
from galahad.reporting.results import load_results
from galahad.verifiers.checks import FOLDER, STYLES, read_offline
from galahad.verifiers.live import ModelVerifier, settings_of
from galahad.verifiers.offline import Job, OfflineVerifier, estimate
from galahad.verifiers.tables import Watched, tables_of
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import DeadlinePassed, Pool

OWN_KEY = re.compile(r"[+~]*(verifier|sim)\b")


class Verification:
    """Its settings are the command line's alone. A run's record never chooses the endpoint."""

    def __init__(
        self, folder: Path, overrides: Sequence[str], config_dirs: Sequence[str], style: Any
    ) -> None:
        for override in overrides:
            if not OWN_KEY.match(override) or override.startswith("verifier.max_calls="):
                key = override.partition("=")[0]
                raise InputError(
                    f"{key} has no effect here. `galahad verify` takes one RUN, then keys such as "
                    "verifier.threshold=0.7; its cap is --max-calls."
                )
        named = any(re.match(r"verifier(\.style)?=", override) for override in overrides)
        self._config = compose(["verifier=blind", *overrides], config_dirs)
        if target_of(self._config.verifier, "verifier") is not ModelVerifier:
            raise InputError(
                "`galahad verify` needs verifier=blind or anchored, or a file like them."
            )
        values = checked_arguments(self._config.verifier, "verifier")
        style = style or (values["style"] if named else "both")
        self._styles = STYLES if style == "both" else (style,)
        backend = build(values["backend"], "verifier.backend")
        self._settings = settings_of(backend, values["threshold"], values["gates"], values["crop"])

        self._folder, self._results = folder, load_results([folder])
        self._jobs = [
            Job(entry.run, entry.row)
            for entry in self._results.entries
            if entry.row
            and entry.status == "ok"
            and entry.run.episode_dir(entry.row.episode_id).is_dir()
        ]
        if not self._jobs:
            raise InputError(f"{folder} has no finished episode to verify.")
        self._estimate = estimate(self._jobs, self._settings, self._styles)
        self._calls = 0
        self._faults: list[str] = []

    def forecast(self) -> str:
        ahead = self._estimate
        gates = ", ".join(f"{gate} {ahead.by_gate[gate]}" for gate in self._settings.gates.use)
        left_out = self._results.counts.planned - len(self._jobs)
        return (
            f"{count_of(len(self._jobs), 'episode')}, {count_of(ahead.steps, 'step')}: "
            f"{count_of(ahead.checks, 'check')} ({gates}).\n"
            + (
                f"Left out, as an error or absent: {count_of(left_out, 'episode')}.\n"
                * bool(left_out)
            )
            + f"At most {count_of(ahead.calls, 'call')} to make ({' and '.join(self._styles)})."
        )

    def run(self, max_calls: int, seconds: float | None) -> None:
        """One worker holds the model and the simulator, so that a crash of either is survived."""
        jobs, config = self._estimate.unfinished, self._config
        if not jobs:
            return
        deadline = None if seconds is None else time.monotonic() + seconds
        backend = config.verifier["backend"]
        host = partial(
            OfflineVerifier, self._settings, self._styles, backend, config.sim, max_calls
        )
        pool = Pool(LocalExecutor(retries=0), host, self._folder / FOLDER / "logs")
        with pool, terminal.progress_bar() as progress:
            bar = progress.add_task("Verifying", total=len(jobs))
            try:
                # One at a time, so that nothing is under way when we stop.
                for job in sorted(jobs, key=lambda job: (job.row.suite, job.row.task)):
                    [attempt] = pool.map("verify", [job], key=id, deadline=deadline)
                    stop = attempt.lost or attempt.result.gave_up
                    if not attempt.lost:
                        self._calls = attempt.result.calls
                        if attempt.result.fault:
                            self._faults.append(f"{job.row.episode_id}: {attempt.result.fault}")
                    progress.advance(bar)
                    if stop:
                        self._faults.append(f"Stopped. {stop}")
                        break
            except DeadlinePassed as passed:
                self._faults.append(f"Stopped. {passed}")

    def conclude(self) -> bool:
        """Print the tables, and say whether every check has its answers."""
        watched = [
            Watched(job.row, record)
            for job in self._jobs
            if (record := read_offline(job.run, self._settings.key, job.row))
        ]
        if watched:
            terminal.stdout.print(
                "\n" + text.join(map(text.to_text, tables_of(watched, "offline")))
            )
        terminal.stdout.print(
            f"{count_of(self._calls, 'call')} made for the episodes that were saved."
        )
        for fault in self._faults:
            terminal.stderr.print(fault, style="red")
        unfinished = estimate(self._estimate.unfinished, self._settings, self._styles).unfinished
        if unfinished:
            left = count_of(len(unfinished), "episode")
            terminal.stderr.print(f"Not fully answered: {left}. All else is saved.", style="red")
        return not unfinished
