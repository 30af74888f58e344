"""Run folders, read once and sorted into groups. Every figure is a function of these results."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from galahad.analysis.cited import CitedRow
from galahad.analysis.episodes import Counts, Entry
from galahad.analysis.groups import Curve, EpisodeGroup, curves_of
from galahad.analysis.names import Labels, given_name, namings_for
from galahad.analysis.phrasing import listed
from galahad.analysis.pooling import (
    copies_in_order,
    distinct_episodes,
    in_whole_rounds,
    one_of_copies,
    version_settings,
    with_one_name_a_file,
)
from galahad.analysis.settings import (
    Settings,
    condition_settings,
    episode_settings,
    first_step,
    flatten,
    group_of,
    labels_for,
    run_settings,
    suite_settings,
)
from galahad.errors import InputError, unknown
from galahad.records.audit import read_audit
from galahad.records.files import reading
from galahad.records.run import (
    MANIFEST,
    ROWS,
    SWEEP,
    Run,
    SweepJob,
    find_runs,
    folders_with,
    job_status,
    read_sweep,
)
from galahad.records.schema import Launch, Row, Status

RESCORED = "rescored"
SCORING = "scoring.json"
GroupKey = tuple[str, frozenset[tuple[str, str]]]


@dataclass(frozen=True)
class JobWithoutRun:
    """A job of a sweep that was refused or never started, and so has no plan."""

    name: str
    status: Status


@dataclass(frozen=True)
class Rescored:
    """Rows that stand in for a run's own."""

    rows: Sequence[Row]
    folder: Path

    def settings(self) -> Settings:
        """The detector and thresholds that made them, where the folder records those."""
        path = self.folder / SCORING
        with reading(path):
            return flatten(json.loads(path.read_text("utf-8-sig"))) if path.is_file() else {}


@dataclass(frozen=True)
class GroupedResults:
    """The planned episodes of some runs, each in exactly one of `groups`."""

    runs: Sequence[Run]
    """Every run folder, with its copies."""
    groups: Sequence[EpisodeGroup]
    jobs_without_run: Sequence[JobWithoutRun] = ()
    duplicates: int = 0
    """Episodes that were given more than once, and are counted once."""
    rescored: bool = False
    folders: Sequence[Path] = ()
    """The run and sweep folders that were named, each once."""
    labels: Labels = field(default_factory=dict)
    cited: Sequence[CitedRow] = ()

    @cached_property
    def names(self) -> list[str]:
        """The plain names of its methods, policies and conditions."""
        groups = (*self.overview, *self.groups)
        names = (name for g in groups for name in (g.method, g.policy_name, g.condition_name))
        return list(dict.fromkeys(names))

    def with_methods(self, patterns: Sequence[tuple[str, str]]) -> "GroupedResults":
        """With the groups that each (name, shell pattern) fits as training seeds of that method."""
        methods: dict[EpisodeGroup, str] = {}
        for name, pattern in patterns:
            if not all(isinstance(each, str) and each.strip() for each in (name, pattern)):
                raise InputError(
                    f"A method needs a name and a pattern, as 'Ours=ours_*', not {name}={pattern}."
                )
            fitting = [group for group in self.groups if _fits(group, pattern.strip())]
            if not fitting:
                known = listed(list(dict.fromkeys(group.policy_name for group in self.groups)))
                raise InputError(
                    f"The pattern {pattern} of the method {name} fits no policy's whole name or "
                    f"path. * stands for any text. The policies are: {known}."
                )
            for group in fitting:
                if methods.setdefault(group, name.strip()) != name.strip():
                    raise InputError(
                        f"{group.policy_name} fits both the methods {methods[group]} and {name}."
                    )
        order = list(dict.fromkeys(methods.values()))
        groups = [
            replace(group, naming=replace(group.naming, method=name))
            for name in (*order, None)
            for group in self.groups
            if methods.get(group) == name
        ]
        return replace(self, groups=groups) if methods else self

    def labelled(self, labels: Labels) -> "GroupedResults":
        """With the user's own text for some plain names. Those come first, in the given order."""
        if not labels:
            return self
        for name, label in labels.items():
            if name not in self.names:
                raise unknown("policy or condition to label", str(name), self.names)
            if not isinstance(label, str) or not label.strip():
                raise InputError(f"The label for {name} must be some text, not {label!r}.")
        groups = [
            replace(group, naming=replace(group.naming, labels=dict(labels)))
            for group in self.groups
        ]
        named = replace(self, labels=dict(labels))
        groups.sort(key=lambda a: (named.place_of(a.policy_name), named.place_of(a.condition_name)))
        named = replace(named, groups=groups)
        names = Counter((group.policy_name, group.condition_name) for group in named.overview)
        for (policy, condition), count in names.items():
            if count > 1:
                raise InputError(
                    f'With these labels, {count} results would be called "{policy}, {condition}". '
                    "Labels pool nothing, so give each its own."
                )
        return named

    def place_of(self, name: str) -> int:
        """Where the user put a policy or a condition, by the name that is shown."""
        order = list(self.labels.values())
        return order.index(name) if name in order else len(order)

    @cached_property
    def entries(self) -> list[Entry]:
        return [entry for group in self.groups for entry in group.entries]

    @cached_property
    def curves(self) -> list[Curve]:
        """Every group is in exactly one, if only by itself."""
        return curves_of(self.groups)

    @cached_property
    def folded(self) -> list[Curve]:
        """The curves that are shown as one, in place of their groups."""
        return [curve for curve in self.curves if curve.is_folded]

    @cached_property
    def overview(self) -> list[EpisodeGroup]:
        """The groups, with each folded curve in place of its own."""
        curve_of: dict[EpisodeGroup, EpisodeGroup] = {
            group: curve for curve in self.folded for group in curve.groups
        }
        return list(dict.fromkeys(curve_of.get(group, group) for group in self.groups))

    @cached_property
    def distinct_runs(self) -> list[Run]:
        """Of the copies of each run, the one that got furthest."""
        first: dict[str, Run] = {}
        for run in self.runs:
            first.setdefault(run.manifest.run_id, run)
        return list(first.values())

    @property
    def with_failed_verifier(self) -> list[Entry]:
        return [each for each in self.entries if getattr(each.row, "verifier_errors", None)]

    @cached_property
    def counts(self) -> Counts:
        return Counts.of(self.entries)


def _fits(group: EpisodeGroup, pattern: str) -> bool:
    """By its name in the report, its `arm`, its `method` or its `policy.path`."""
    given = (group.settings.get(key) for key in ("method", "policy.path"))
    names = filter(None, [group.policy_name, given_name(group.plan), *given])
    return any(name == pattern or fnmatchcase(name, pattern) for name in names)


def load_results(folders: Sequence[Path], scores: str | None = None) -> GroupedResults:
    """Read run and sweep folders. `scores` names a folder of each run's `rescored/`."""
    runs: dict[Path, Run] = {}
    sweeps: list[Path] = []
    for folder in sorted(folders):
        records = list(folders_with({SWEEP, MANIFEST, ROWS}, folder))
        own_sweeps = [each for each in records if (each / SWEEP).is_file()]
        sweeps += own_sweeps
        if not own_sweeps or own_sweeps != records:  # A sweep of which no job ran has a report too.
            for run in find_runs(folder):
                runs.setdefault(run.path.resolve(), run)
    rescored = {run: _read_rescored(run, scores) for run in runs.values()} if scores else None
    results = results_of(list(runs.values()), rescored)
    named = sorted({folder.resolve() for folder in folders})
    return replace(results, jobs_without_run=jobs_without_run(sweeps, results.runs), folders=named)


def results_of(
    runs: Sequence[Run], rescored: Mapping[Run, Rescored] | None = None
) -> GroupedResults:
    """Sort runs into groups, with the `rescored` rows of each if those are given."""
    rows = {run: run.rows() for run in runs}
    ordered = copies_in_order(rows)
    versions, configs = version_settings(runs), with_one_name_a_file(runs)
    settings: dict[GroupKey, Settings] = {}
    grouped: dict[GroupKey, list[Entry]] = defaultdict(list)
    for same_run in ordered:
        found: dict[str, tuple[GroupKey, list[Entry]]] = {}
        for run in same_run:
            shared = run_settings(run.manifest, configs[run]) | versions[run]
            for key, entry in _entries(
                run, rows[run], rescored[run] if rescored else None, shared, settings
            ):
                found.setdefault(entry.plan.episode_id, (key, []))[1].append(entry)
        for key, same_episode in _by_step(list(found.values())):
            grouped[key].append(one_of_copies(same_episode))
    grouped = _with_stopped_runs_apart(grouped, settings)
    keys_of: dict[str, set[GroupKey]] = defaultdict(set)
    for key, entries in grouped.items():
        for run_id in {entry.run.manifest.run_id for entry in entries}:
            keys_of[run_id].add(key)
    groups_of = {r: frozenset(keys_of[r.manifest.run_id]) for same in ordered for r in same}
    distinct = {key: distinct_episodes(entries) for key, entries in grouped.items()}
    grouped = in_whole_rounds(distinct, groups_of)

    labels = labels_for([(key[0], settings[key]) for key in grouped])
    namings = namings_for([(entries[0].plan, settings[key]) for key, entries in grouped.items()])
    groups = [
        EpisodeGroup(key[0], label, settings[key], entries, naming=naming)
        for (key, entries), label, naming in zip(grouped.items(), labels, namings, strict=True)
    ]
    every_run = [run for same_run in ordered for run in same_run]
    given = sum(len(run.manifest.plan) for run in every_run)
    duplicates = given - sum(len(group.entries) for group in groups)
    return GroupedResults(every_run, groups, duplicates=duplicates, rescored=bool(rescored))


def _with_stopped_runs_apart(
    grouped: Mapping[GroupKey, list[Entry]], settings: dict[GroupKey, Settings]
) -> dict[GroupKey, list[Entry]]:
    """A run that was free to stop joins no other: its outcomes would have chosen its weight."""
    apart: dict[GroupKey, list[Entry]] = defaultdict(list)
    for key, entries in grouped.items():
        manifests = {run: run.manifest for run in {entry.run for entry in entries}}
        keys = dict.fromkeys(manifests, key)
        if len({each.run_id for each in manifests.values()}) > 1:
            for run in (run for run, each in manifests.items() if each.is_sequential):
                own = settings[key] | {"until": f"run {manifests[run].run_id[-8:]}"}
                keys[run] = key[0], frozenset(own.items())
                settings[keys[run]] = own
        for entry in entries:
            apart[keys[entry.run]].append(entry)
    return apart


def _by_step(found: Sequence[tuple[GroupKey, list[Entry]]]) -> list[tuple[GroupKey, list[Entry]]]:
    """One run's episodes with each name's steps rising, since a sample meets them in any order."""
    names = list(dict.fromkeys(name for (name, _), _ in found))
    return sorted(
        found, key=lambda each: (names.index(each[0][0]), first_step(each[1][0].plan) or 0)
    )


def _entries(
    run: Run,
    own_rows: Sequence[Row],
    rescored: Rescored | None,
    shared: Settings,
    settings: dict[GroupKey, Settings],
) -> Iterator[tuple[GroupKey, Entry]]:
    """Each planned episode with the key of its group, whose settings are added to `settings`."""
    recorded = {row.episode_id: row for row in own_rows}
    rows = {row.episode_id: row for row in rescored.rows} if rescored else recorded
    usual_detector = next((row.detector for row in rows.values()), shared.get("detector", ""))
    if rescored and not run.manifest.is_imported:
        shared = {key: value for key, value in shared.items() if group_of(key) != "detector"}
        shared |= rescored.settings()
    keys: dict[Hashable, GroupKey] = {}
    for plan in run.manifest.plan:
        row, first_row = rows.get(plan.episode_id), recorded.get(plan.episode_id)
        own = episode_settings(plan, row.detector if row else usual_detector)
        own |= condition_settings(run.manifest, plan)
        kind = plan.arm, *own.items()
        if kind not in keys:
            whole = own | shared | suite_settings(run.manifest, plan.suite) | own
            keys[kind] = plan.arm, frozenset(whole.items())
            settings.setdefault(keys[kind], whole)
        audit = read_audit(run, first_row) if first_row else None
        yield keys[kind], Entry.of(run, plan, row, audit)


def _read_rescored(run: Run, name: str) -> Rescored:
    known = [path.parent.name for path in (run.path / RESCORED).glob(f"*/{ROWS}")]
    if not known:
        raise InputError(f"{run.path} has no {RESCORED}/ scores. `galahad rescore` makes them.")
    if name not in known:
        raise unknown(f"scores of {run.path}", name, known)
    folder = run.path / RESCORED / name
    rows = Run(folder).lines()
    if sorted(row.checksum for row in rows) != sorted(row.checksum for row in run.rows()):
        raise InputError(f"{folder} has other episodes than its run. Run `galahad rescore` again.")
    return Rescored(rows, folder)


def jobs_without_run(sweep_folders: Iterable[Path], runs: Sequence[Run]) -> list[JobWithoutRun]:
    """Each once, unless a copy of its sweep, or a run launched alike, has its results."""
    ran = {name for run in runs for name in _names(run.manifest.launch)}
    copies: dict[tuple[str, int], list[tuple[Path, SweepJob]]] = {}
    for folder in sweep_folders:
        if sweep := read_sweep(folder):
            for number, job in enumerate(sweep.jobs):
                copies.setdefault((sweep.sweep_id, number), []).append((folder, job))
    return [
        min((_without_run(*each) for each in same), key=_least_known_last)
        for _, same in sorted(copies.items())
        if not any(
            (folder / job.folder / MANIFEST).is_file() or not ran.isdisjoint(_names(job.launch))
            for folder, job in same
        )
    ]


def _names(launch: Launch) -> Iterator[Hashable]:
    """What a job is known by: its place in its sweep, and what was typed for it."""
    if launch.sweep_id is not None:
        yield launch.sweep_id, *launch.swept
    if typed := frozenset(each for each in launch.overrides if not each.startswith("hydra")):
        yield typed, tuple(launch.config_dirs)


def _without_run(sweep_folder: Path, job: SweepJob) -> JobWithoutRun:
    folder, name = sweep_folder / job.folder, " ".join([job.folder, *job.launch.swept])
    if folder.is_symlink() and not folder.exists():
        return JobWithoutRun(name, Status(state="incomplete", cause="Its folder is a broken link."))
    return JobWithoutRun(name, job_status(sweep_folder, job))


def _least_known_last(job: JobWithoutRun) -> tuple[bool, str, str]:
    return job.status.exit_code is None, job.name, job.status.model_dump_json()
