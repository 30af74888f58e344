"""Check a machine and a policy before a run, and diagnose a policy that scores badly."""

import functools
import json
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from galahad import terminal
from galahad.api.arguments import AnyPath, as_guest, compose_with_policy, new_folder
from galahad.config.options import build
from galahad.config.overrides import Overrides, as_arguments
from galahad.config.settings import RunConfig
from galahad.diagnosis.investigation import investigate
from galahad.diagnosis.machine_check import CheckResult, check_machine
from galahad.diagnosis.playing import TrialWorker, WorkerTrialRunner
from galahad.diagnosis.policy_check import check_policy
from galahad.diagnosis.result import (
    BUDGET_KEY,
    DEFAULT_BUDGET,
    RECORD,
    Diagnosis,
    overrides_of,
    render_page,
)
from galahad.diagnosis.scenes import Scenes
from galahad.diagnosis.search import PlayedTrial, TrialCache
from galahad.errors import InputError, unknown
from galahad.policies.adapting import AnyPolicy
from galahad.policies.process_state import eval_mode
from galahad.records.files import write_atomically, writing
from galahad.records.run import MANIFEST
from galahad.workers.pool import Pool


def doctor(
    overrides: Overrides = (),
    out: AnyPath = "outputs/doctor",
    *,
    policy: AnyPolicy | None = None,
    queries: bool = True,
    config_dirs: Sequence[AnyPath] = (),
    quiet: bool = False,
) -> bool:
    """Check this machine, and then what passes between the simulator and a policy.

    `policy` is as in `evaluate`, or else the overrides choose it. It prints each finding, and gives
    True if none is a failure. `out` gets the policy's first images and the logs. Without `queries`,
    the policy is asked for no actions.
    """
    with as_guest(quiet):
        values, launch = compose_with_policy(policy, as_arguments(overrides), config_dirs)
        config = RunConfig.check(values, launch.config_dirs)
        in_memory = None if isinstance(policy, str) else policy
        folder = Path(out).expanduser()
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"--out {out} can't be used: {error.strerror}.") from error
        sound = _show("Checking the machine", check_machine(config, folder)) and _show(
            "Checking the policy", check_policy(config, folder, queries, in_memory)
        )
        if sound and queries:
            terminal.stdout.print(
                "If its runs score badly, `galahad diagnose` looks for the cause."
            )
    return sound


def _show(title: str, findings: Iterator[CheckResult]) -> bool:
    """Print each finding as it comes. True if none is a failure."""
    sound = True
    while True:
        with terminal.stderr.status(title):
            finding = next(findings, None)
        if finding is None:
            return sound
        finding.show()
        sound &= finding.level != "FAILED"


def diagnose(
    policy: AnyPolicy | None = None,
    overrides: Overrides = (),
    out: AnyPath | None = None,
    *,
    config_dirs: Sequence[AnyPath] = (),
    quiet: bool = False,
) -> Diagnosis:
    """Look for a mismatch between a policy and the way that these overrides run it.

    The arguments are those of `evaluate`. The override `diagnose.budget` is the most queries that
    the policy is asked. `out` gets the page, diagnosis.json and the worker's log.
    """
    with as_guest(quiet):
        budget, arguments = _take_budget(as_arguments(overrides))
        values, launch = compose_with_policy(policy, arguments, config_dirs)
        scenes = Scenes(RunConfig.check(values, launch.config_dirs))
        folder = new_folder(out, arguments)
        if (folder / MANIFEST).exists():  # Its overrides are often pasted, folder and all.
            folder /= "diagnosis"
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        in_memory = None if isinstance(policy, str) else policy
        with eval_mode(in_memory):
            diagnosis = _diagnose(scenes, in_memory, budget, folder)
        terminal.stdout.print(str(diagnosis))
        return diagnosis


def _take_budget(arguments: list[str]) -> tuple[int, list[str]]:
    """No run has the key, so it is kept from the config."""
    budget, others = DEFAULT_BUDGET, []
    for argument in arguments:
        key, _, value = argument.lstrip("+").partition("=")
        if key.partition(".")[0] != "diagnose":
            others.append(argument)
        elif key != BUDGET_KEY:
            raise unknown("key", key, [BUDGET_KEY])
        elif not value.isdecimal() or (budget := int(value)) < 1:
            raise InputError(f"{argument}: give the most queries, as a whole number from 1.")
    return budget, others


def _diagnose(scenes: Scenes, in_memory: object, budget: int, folder: Path) -> Diagnosis:
    config = scenes.config
    make_worker = functools.partial(TrialWorker, config)
    with Pool(build(config.executor, "executor"), make_worker, folder / "logs") as pool:
        with terminal.stderr.status("Starting a worker and the policy"):
            runner = WorkerTrialRunner(scenes, pool.handle(0), in_memory)
        # An object's own caveat is about pooling its runs, and here there are none.
        for caveat in runner.facts.serving.caveats if in_memory is None else ():
            terminal.stdout.print(f"Note: {caveat}")
        cache = TrialCache(runner, budget, functools.partial(_announce, config.env.keys()))
        diagnosis = Diagnosis(
            folder,
            investigate(cache),
            list(cache.log.values()),
            [scenes.name(scene) for scene in range(len(scenes))],
            set(config.env),
            cache.queries,
            budget,
        )
        write_atomically(folder / RECORD, json.dumps(diagnosis.record(), indent=2) + "\n")
        write_atomically(diagnosis.page, render_page(diagnosis, runner.look))
    return diagnosis


def _announce(env_keys: Collection[str], cache: TrialCache, entry: PlayedTrial) -> None:
    changes = " ".join(overrides_of(entry.fix, env_keys)) or "as given"
    outcome = entry.trial.stage or "error"
    terminal.stderr.print(f"{cache.queries:5} queries  scene {entry.scene:<3}{outcome:12}{changes}")
