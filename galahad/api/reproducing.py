"""Run a pin again, and say which episodes came out the same."""

import functools
import html
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.arguments import (
    FOLDER_KEYS,
    AnyPath,
    absolute,
    as_guest,
    is_about,
    new_folder,
    was_in_memory,
    with_policy,
    without_wandb,
)
from galahad.api.endings import check_endings
from galahad.api.lifecycle import run_new_jobs
from galahad.api.results import Results
from galahad.config.compose import amend
from galahad.config.overrides import Overrides, as_arguments, parse, unescaped
from galahad.config.settings import GROUPS, RunConfig
from galahad.config.trust import is_allowed, leaves
from galahad.errors import InputError
from galahad.records.bundle import PLACEHOLDER
from galahad.records.migration import allows_late_switches
from galahad.records.pin import Pin, PinnedJob, pinned_job, read_pin
from galahad.records.run import MANIFEST, Run, SweepJob
from galahad.records.schema import Launch, Manifest
from galahad.run import reproduction
from galahad.run.job import plan_new_run
from galahad.run.provenance import changes_since, unrecorded
from galahad.run.reproduction import IDENTICAL, ROUNDING, Comparison
from galahad.tasks.custom import OwnSuite

MAX_LISTED = 20  # In a larger pin, only the episodes that really differ are listed.


class Reproduction(Results):
    """The results of running a pin again, with how they compare to it."""

    def __init__(self, folder: Path, comparisons: list[Comparison], differences: list[str]) -> None:
        super().__init__(folder)
        self.comparisons = comparisons
        """One for each episode of either: `episode_id`, `result`, `detail`, `job`."""
        self.differences = differences
        """How the policy and the environment differ from the pin's, as lines."""

    @property
    def identical(self) -> bool:
        """Whether every episode was compared, and came out the same bit for bit."""
        return {each.result for each in self.comparisons} == {IDENTICAL}

    @property
    def same(self) -> bool:
        """Whether every episode was compared, and came out the same but for rounding at most."""
        results = {each.result for each in self.comparisons}
        return bool(results) and results <= {IDENTICAL, ROUNDING}

    def __repr__(self) -> str:
        return f"<Reproduction: {self.folder}, {reproduction.count(self.comparisons)[:-1]}>"

    def _repr_html_(self) -> str:
        lines = [reproduction.count(self.comparisons), *self.differences]
        return "".join(f"<p>{html.escape(line)}</p>\n" for line in lines) + super()._repr_html_()


def reproduce(
    pin: AnyPath,
    policy: object = None,
    overrides: Overrides = (),
    *,
    out: AnyPath | None = None,
    config_dirs: Sequence[AnyPath] = (),
    trust: bool = False,
    quiet: bool = False,
) -> Reproduction:
    """Run the pin in the file `pin` again, into the new folder `out`, and compare.

    `policy`, an object or an option's name, replaces the pinned one; a pin of an object in memory
    needs it. `overrides` apply to every job, and W&B is off unless they name it. `trust` lets the
    pin name files, downloads, hosts, keys and code, which is looked for in `config_dirs`. Episodes
    that differ raise nothing: see `.same`. As in `evaluate`, a run that has to stop raises
    RunStopped.
    """
    with as_guest(quiet):
        arguments = without_wandb(as_arguments(overrides))
        if isinstance(policy, str):
            arguments, policy = [*as_arguments({"policy": policy}), *arguments], None
        elif policy is not None and any(is_about("policy", each) for each in arguments):
            raise InputError("The policy is an object, so no override can choose or change it.")
        folders = [str(absolute(each)) for each in config_dirs]
        new = None if out is None else absolute(out)
        results, exit_code = run_pin(absolute(pin), arguments, new, folders, trust, policy)
        if exit_code and not any(results.folder.glob(f"**/{MANIFEST}")):
            raise InputError(f"No job of {pin} could start. {results.status.cause}")
    check_endings(results)
    return results


def run_pin(
    file: Path,
    overrides: Sequence[str],
    out: Path | None,
    config_dirs: list[str],
    trust: bool,
    policy: object = None,
) -> tuple[Reproduction, int]:
    """What `galahad reproduce` does. Gives the results and the exit code."""
    pin = read_pin(file)
    if policy is not None and len({str(job.config["policy"]) for job in pin.jobs}) > 1:
        raise InputError(
            f"{file} has runs of several policies, and one object can't stand for them all. "
            "Pin each policy's runs on their own."
        )
    folder = new_folder(out, overrides, "multirun" if pin.sweep else "outputs").resolve()
    launch = Launch(
        config_dirs=config_dirs,
        working_dir=str(Path.cwd()),
        sweep_id=uuid.uuid4().hex[:12] if pin.sweep else None,
    )
    jobs, from_the_pin = [], []
    changes: list[str] = []
    for pinned in pin.jobs:
        values = _config(pinned, overrides, config_dirs)
        values = values if policy is None else with_policy(values, policy)
        tasks = _pinned_tasks(file, pin, pinned, values["task"])
        from_the_pin += _set_by_the_pin(pinned, values, overrides, has_tasks=tasks is not None)
        own = launch.model_copy(update={"swept": pinned.swept})
        plan = functools.partial(
            plan_new_run,
            values,
            own,
            policy=policy,
            tasks=tasks,
            inspect=functools.partial(_note_changes, changes, pinned),
            as_stored=bool(pinned.episodes) or allows_late_switches(pin.format_version),
            other_outcomes=pinned.other_outcomes if _is_against_the_same(pinned, values) else {},
        )
        name = pinned.folder if pin.sweep else "."
        jobs.append((SweepJob(folder=name, config=values, launch=own), plan))
    _refuse_removed(file, from_the_pin)
    if not trust:
        _refuse_untrusted(file, from_the_pin)
    exit_code = run_new_jobs(folder, jobs)
    comparisons = _compare(pin, [folder / job.folder for job, _ in jobs])
    _print(comparisons)
    results = Reproduction(folder, comparisons, list(dict.fromkeys(changes)))
    return results, exit_code or int(not reproduction.all_the_same(comparisons))


def _config(pinned: PinnedJob, given: Sequence[str], config_dirs: list[str]) -> dict[str, Any]:
    """The pinned config, less what ties it to its author's cluster and W&B account."""
    config = RunConfig.parse(pinned.config)
    overrides = [each for each in given if not each.startswith(FOLDER_KEYS)]
    fills = [each for each in overrides if PLACEHOLDER.fullmatch(each.partition("=")[0])]
    overrides = [each for each in overrides if each not in fills]
    filled = _filled(pinned.config, {o.key_or_group: unescaped(o.value()) for o in parse(fills)})
    is_local = str(config.executor.get("_target_")).endswith(".LocalExecutor")
    local = {
        "executor": not is_local,
        "wandb": config.wandb.get("mode") == "online",
    }
    for group, option in (("executor", "local"), ("wandb", "offline")):
        if local[group] and not any(each.startswith(f"{group}=") for each in overrides):
            terminal.stdout.print(f"The pin has {group}={config.choices[group]}; using {option}.")
            overrides.insert(0, f"{group}={option}")
    local_only = {"deadline": None, "wandb": filled["wandb"] | {"entity": None}}
    return amend(filled | local_only, overrides, config_dirs)


def _is_against_the_same(pinned: PinnedJob, values: dict[str, Any]) -> bool:
    return bool(values["until"]["differs_from"] == pinned.config["until"]["differs_from"])


def _filled(value: Any, fills: dict[str, Any]) -> Any:
    """`value` with what the user gives for each name that stands for something private."""
    if isinstance(value, dict):
        return {key: _filled(each, fills) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, fills) for each in value]
    return fills.get(value, value)


def _pinned_tasks(file: Path, pin: Pin, job: PinnedJob, asked: dict[str, Any]) -> OwnSuite | None:
    """The pin's copy of a job's tasks, unless an override names other files."""
    if any(
        asked[key] != job.config["task"][key] for key in ("folder", "init_folder", "init_suffix")
    ):
        return None
    entries = job.environment.get("task_files", {})
    suites = (each for each in pin.tasks if job.folder in each.jobs)
    return next((each.suite(file, entries, asked["module"]) for each in suites), None)


def _set_by_the_pin(
    pinned: PinnedJob, values: dict[str, Any], overrides: Sequence[str], has_tasks: bool
) -> list[tuple[str, Any]]:
    """The settings that will be used, less those that the user gave."""
    theirs = list(leaves(pinned.config))
    # Another option of these two groups keeps some of the pin's keys.
    own = {each.partition("=")[0].lstrip("+") for each in overrides} - {"swap", "env"}
    own |= {"task.folder", "task.init_folder"} if has_tasks else set()  # Neither is opened.
    own |= {"until.differs_from"} if pinned.other_outcomes else set()  # Nor is this.
    own &= {*GROUPS, *dict(theirs)}
    return [
        (key, value)
        for key, value in leaves(values)
        if (key, value) in theirs and own.isdisjoint((key, key.partition(".")[0]))
    ]


def _refuse_untrusted(file: Path, settings: list[tuple[str, Any]]) -> None:
    refused = [f"{key}={value}" for key, value in settings if not is_allowed(key, value)]
    if refused:
        raise InputError(
            f"{file} sets what could run code, read your files, download, or send your keys:\n  "
            + "\n  ".join(repr(each)[1:-1] for each in dict.fromkeys(refused))  # No line breaks.
            + "\nGive each of these keys yourself, as an override. Or, if you trust the pin's "
            "author, add --trust, and --config-dir with the folder of any code of theirs."
        )


def _refuse_removed(file: Path, settings: list[tuple[str, Any]]) -> None:
    needed = []
    for key, value in (each for each in settings if each[0] not in ("arm", "method", "train_step")):
        for name in PLACEHOLDER.findall(str(value)):
            is_whole = name in (value if isinstance(value, list) else [value])
            needed.append(f"{name}=...  (or {key}=...)" if is_whole else f"{key}=...")
    if needed:
        raise InputError(
            f"{file} leaves out its author's paths, hosts and names. Add your own:\n  "
            + "\n  ".join(dict.fromkeys(needed))
        )


def _note_changes(notes: list[str], pinned: PinnedJob, manifest: Manifest) -> None:
    """Print how a job that is about to start differs from the pin's, and add that to `notes`."""
    now = manifest.environment()
    changes = changes_since(pinned.environment, now)
    was, becomes = (_policy_name(config) for config in (pinned.config, manifest.config))
    if was != becomes:
        changes.insert(0, f"policy: was {was}, is {becomes}")
    lines = "".join(f"\n  {change}" for change in changes)
    terminal.stdout.print(
        f"The environment differs from the pin's:{lines}"
        if changes
        else "Nothing in the environment differs from the pin's.",
        style="yellow" if changes else None,
    )
    if pinned.environment and (keys := unrecorded(pinned.environment, now)):
        terminal.stdout.print(f"Not fully in the pin, so not fully checked: {', '.join(keys)}.")
    notes += changes


def _policy_name(config: dict[str, Any]) -> str:
    option = config["policy"]
    return str(option.get("name") if was_in_memory(config) else config["choices"]["policy"])


def _compare(pin: Pin, folders: list[Path]) -> list[Comparison]:
    comparisons = []
    for pinned, folder in zip(pin.jobs, folders, strict=True):
        again = pinned_job(Run(folder), pinned.folder) if (folder / MANIFEST).is_file() else None
        comparisons += reproduction.compare(pinned, again)
    return comparisons


def _print(comparisons: list[Comparison]) -> None:
    table = terminal.table("job", "episode", "result")
    for each in comparisons:
        if each.result not in (IDENTICAL, ROUNDING) or len(comparisons) <= MAX_LISTED:
            result = f"{each.result}: {each.detail}" if each.detail else each.result
            table.add_row(each.job, each.episode_id, result)
    if table.row_count:
        terminal.stdout.print(table, soft_wrap=False)
    terminal.stdout.print(reproduction.count(comparisons))
