"""Stop a run once it is settled: the `until` keys.

The decision is `reason_to_stop` of the first whole rounds, so it doesn't depend on the order in
which episodes end. The run's plan is then cut to those rounds, and it is a complete run like any.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from galahad.analysis.comparisons import GroupComparison
from galahad.analysis.episodes import Entry, Scene, completed, why_left_out
from galahad.analysis.groups import EpisodeGroup
from galahad.analysis.libero_plus import plus_tables
from galahad.analysis.methods import TASKS
from galahad.analysis.phrasing import listed
from galahad.analysis.results import GroupedResults, results_of
from galahad.analysis.sequential import reason_to_stop
from galahad.analysis.settings import first_step
from galahad.analysis.standard import method_tables
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.plan import group_episodes, make_plan
from galahad.records.hashing import hash_value
from galahad.records.kept_tasks import kept_suite
from galahad.records.rounds import rounds_of, whole_rounds
from galahad.records.run import MANIFEST, Run, Sweep, find_runs, job_status, read_sweep
from galahad.records.schema import Episode, Launch, Manifest, OtherOutcome, Row, Setup, Until
from galahad.records.writer import RunWriter
from galahad.run.job import OtherJobsTurn, Work, new_manifest

OTHER_JOB = "other_job"
"""As `until.differs_from`, it has the two jobs of a sweep take turns."""
FIRST_TURN = 20
"""Scenes. Fewer than 11 can never establish a difference."""


def takes_turns(sweep: Sweep) -> bool:
    return any(job.config["until"]["differs_from"] == OTHER_JOB for job in sweep.jobs)


def next_turn(folder: Path, sweep: Sweep) -> int | None:
    """The number of a job that waits, if the other has since played what it waits for."""
    for number, job in enumerate(sweep.jobs if takes_turns(sweep) else ()):
        if job_status(folder, job).stopped_by != "other_job":
            continue
        other = sweep.jobs[1 - number]
        if job_status(folder, other).stopped_by not in (None, "other_job"):
            return None
        own, theirs = (Run(folder / each.folder) for each in (job, other))
        judged = own.manifest.until.scenes if own.manifest.until else None
        if (theirs.path / MANIFEST).is_file() and _whole_scenes(theirs) > (judged or 0):
            return number
    return None


@dataclass(frozen=True)
class _PlannedRun(Run):
    """A run as the analysis will see it, before it has a folder or any episode."""

    draft: Manifest = field(compare=False)

    @property
    def manifest(self) -> Manifest:
        return self.draft

    def rows(self) -> list[Row]:
        return []


def watch_of(work: Work, folder: Path) -> "Watch | None":
    """None for a run with no rule, and for one that has stopped and has nothing left to play."""
    if not work.config.until.is_set:
        return None
    ended = Run(folder).manifest.until if work.begin is None else None
    return None if ended and ended.reason else Watch(work, folder)


class Watch:
    """The `StopRule` of `until`. Whatever it can refuse without the policy, it refuses at once."""

    def __init__(self, work: Work, folder: Path) -> None:
        self._config, self._run, self._plan = work.config, Run(folder), list(work.plan)
        self._sweep_id: str | None = None
        stored = self._run.manifest if (folder / MANIFEST).is_file() else None
        if stored and stored.until and stored.until.reason:  # A retried error may unsettle it.
            self._plan = make_plan(work.config.with_tasks(kept_suite(self._run)))
        self._cut_off = {each.episode_id for each in self._plan} - _ids([work.plan])
        self._rule, self._rounds = work.config.until, _even_rounds(self._plan)
        self._other: dict[str, OtherOutcome] = dict(work.other_outcomes)
        self._is_pinned = bool(self._other)
        if stored and stored.until and not self._takes_turns:
            self._other = stored.until.other
        self._other_runs = [] if self._other else self._find_other_runs()
        self._rows: dict[str, Row] = {}
        self._outcomes: list[tuple[Scene, bool]] = []
        self._pairs: list[tuple[Scene, bool | None, bool | None]] = []
        self._judged = 0
        self._until = Until(planned_scenes=_scenes(self._plan))

    @property
    def _takes_turns(self) -> bool:
        return self._rule.differs_from == OTHER_JOB and not self._is_pinned

    def check(self, setup: Setup) -> None:
        """Find the one rate to watch, and the other run's outcome for each of its episodes."""
        known = Setup(**{name: getattr(setup, name) for name in Setup.model_fields})
        draft = new_manifest(self._config, Launch(sweep_id=self._sweep_id), known, [], self._plan)
        ours = _PlannedRun(self._run.path, draft)
        groups = _watched_groups(results_of([ours]))
        watched = [entry.plan for group in groups for entry in group.entries]
        self._watched, self._suites = _ids([watched]), {each.suite for each in watched}
        has_grown = any(_key(each) not in self._other for each in watched)
        if self._other and has_grown and not self._is_pinned:
            self._other_runs = self._find_other_runs()
        if self._other_runs:
            self._other = {
                k: v for each in groups for k, v in self._outcomes_of_other(each).items()
            }
        self._known = len(self._rounds)
        if self._rule.differs_from:
            covered = {
                each.episode_id
                for each in self._plan
                if each.episode_id not in self._watched or _key(each) in self._other
            }
            self._known = whole_rounds(self._rounds, covered)
        if self._is_pinned and not self._known:
            raise InputError(
                "The pin has the other run's outcomes only for its own episodes, and these are "
                "others. Give until.differs_from=RUN, or null."
            )

    def begin(self, writer: RunWriter, groups: list[list[Episode]]) -> list[list[Episode]]:
        """Those of `groups` that are still worth playing."""
        self._until = self._until.model_copy(update={"other": self._other})
        writer.amend_manifest(plan=self._plan, until=self._until)
        last = self._known
        if self._takes_turns:
            # Doubling keeps the model's loads few, and wastes at most half of one job's episodes.
            last = max(2 * last, -(-FIRST_TURN // _scenes(self._rounds[0])))
        wanted = set() if self.add(Run(writer.path).rows()) else _ids(self._rounds[:last])
        later = group_episodes([each for each in self._plan if each.episode_id in self._cut_off])
        return [group for group in groups + later if group[0].episode_id in wanted]

    def add(self, rows: Sequence[Row]) -> bool:
        """Judge each round that these rows make whole, in order. Tells whether it is settled."""
        self._rows |= {row.episode_id: row for row in rows}
        while not self._until.reason and self._judged < self._known:
            episodes = self._rounds[self._judged]
            if any(each.episode_id not in self._rows for each in episodes):
                break
            for episode in episodes:
                if episode.episode_id in self._watched:
                    self._count(Entry.of(self._run, episode, self._rows[episode.episode_id], None))
            self._judged += 1
            pairs = self._pairs if self._rule.differs_from else None
            is_last = self._judged == (len(self._rounds) if self._takes_turns else self._known)
            met = None
            if {scene[0] for scene, _ in self._outcomes} == self._suites:  # Else no Average yet.
                by_suite = not episodes[0].is_plus  # Its Total weighs every task the same.
                met = reason_to_stop(self._outcomes, self._rule.width, pairs, by_suite)
            if met or is_last:
                self._until = Until(
                    planned_scenes=self._until.planned_scenes,
                    other=self._other,
                    reason=met or "exhausted",
                    scenes=sum(map(_scenes, self._rounds[: self._judged])),
                    k=sum(outcome for _, outcome in self._outcomes),
                    n=len(self._outcomes),
                )
        return self._until.reason is not None

    def end(self, writer: RunWriter) -> None:
        """Cut the run to the rounds that settled it. A kill in between leaves it to be resumed."""
        if self._until.reason is None:
            if self._takes_turns:
                judged = sum(map(_scenes, self._rounds[: self._judged]))
                writer.amend_manifest(until=self._until.model_copy(update={"scenes": judged}))
                raise OtherJobsTurn("It waits for the other job of its sweep.")
            return
        kept = _ids(self._rounds[: self._judged])
        beyond = writer.keep_only(kept)
        plan = [each for each in self._plan if each.episode_id in kept]
        writer.amend_manifest(plan=plan, until=self._until)
        writer.log(f"Until: {self._until.in_words}. Removed {beyond} episode(s) of later rounds.")

    def _count(self, entry: Entry) -> None:
        ours = _outcome(entry)
        if isinstance(ours, bool):
            self._outcomes.append((entry.plan.scene, ours))
        theirs = self._other.get(_key(entry.plan))
        if not ours == theirs == "no_test":  # As in a report, that pair says nothing.
            first, second = (each if isinstance(each, bool) else None for each in (ours, theirs))
            self._pairs.append((entry.plan.scene, first, second))

    def _find_other_runs(self) -> list[Run]:
        named = self._rule.differs_from
        if named is None:
            return []
        if named == OTHER_JOB:
            self._sweep_id, folder = _other_job(self._run.path, self._config, self._plan)
            return [Run(folder)] if (folder / MANIFEST).is_file() else []
        try:
            runs = find_runs(Path(named).expanduser())
        except InputError as error:
            raise InputError(
                f"until.differs_from: {error} To run both policies in one command, sweep the two "
                f"with -m and until.differs_from={OTHER_JOB}."
            ) from error
        runs = [run for run in runs if run.path.resolve() != self._run.path.resolve()]
        theirs = {each.base_scene for run in runs for each in run.manifest.plan}
        self._refuse_gaps([each for each in self._plan if each.base_scene not in theirs])
        return runs

    def _outcomes_of_other(self, ours: EpisodeGroup) -> dict[str, OtherOutcome]:
        """By the pairing of a report, so that one of both runs says what stopped this one."""
        name = f"until.differs_from={self._rule.differs_from}"
        groups = [each for each in results_of(self._other_runs).overview if not each.is_control]
        near = [e for e in (GroupComparison(ours, each) for each in groups) if e.shares_cells]
        fit = [e for e in near if not (e.confounded or e.is_of_wordings) and e.matched]
        if len(fit) > 1:
            raise InputError(
                f"{name} has {len(fit)} results to compare with: "
                f"{listed([each.second.label for each in fit])}. Name a run that has one."
            )
        if not fit:
            why = f"differ in {listed(near[0].keys)}" if near else "share no scene, seed and goal"
            raise InputError(f"{name} can't be paired with this run, since they {why}.")
        if (ours.name, ours.settings) == (fit[0].second.name, fit[0].second.settings):
            raise InputError(f"{name} has this run's policy and settings, so can't differ from it.")
        absent = ("missing",) if self._takes_turns else ("missing", "late")
        found = {_key(a.plan): _outcome(b) for a, b in fit[0].matched if b.left_out not in absent}
        lacking = [each.plan for each in ours.entries if _key(each.plan) not in found]
        if self._takes_turns:  # The other job has yet to play some, or to be grown.
            matched = {a.plan.episode_id for a, _ in fit[0].matched}
            theirs = {each.plan.base_scene for each in fit[0].second.entries}
            lacking = [e for e in lacking if e.episode_id not in matched and e.base_scene in theirs]
        self._refuse_gaps(lacking)
        return found

    def _refuse_gaps(self, lacking: Sequence[Episode]) -> None:
        if lacking:
            raise InputError(
                f"until.differs_from={self._rule.differs_from} has no outcome for {len(lacking)} "
                f"of this run's episodes, such as trial {lacking[0].trial} of {lacking[0].task}. "
                "Grow or finish that run with `galahad resume`, or plan only what it has."
            )


def _watched_groups(results: GroupedResults) -> list[EpisodeGroup]:
    """The plan's one rate, or those of which the standard table gives the Average."""
    groups = [each for each in results.overview if not each.is_control]
    if len(groups) == 1:
        return groups
    if (tables := plus_tables(results)) and len(tables[0].groups) == len(groups):
        return groups
    tables = method_tables(results)
    if not (tables and len(tables[0].rows[0].seeds) == len(groups)):
        names = listed([each.label for each in groups]) if groups else "only controls"
        raise InputError(
            f"until watches one rate, or the Average of several suites with swap=none, and this "
            f"plan has {len(groups)} rates: {names}. Give each its own run, as -m does."
        )
    table = tables[0]
    watched = table.rows[0].lone_groups(table.averaged)
    for group in watched:
        if len({each.plan.task for each in group.entries}) < TASKS.get(group.plan.suite, 0):
            raise InputError(
                f"until watches the Average of several suites, which needs every task of "
                f"{group.plan.suite}. Plan them all, or give each suite its own run with -m."
            )
    return watched


def _other_job(folder: Path, config: RunConfig, plan: Sequence[Episode]) -> tuple[str | None, Path]:
    """The sweep's id and its other job's folder, which must have the same rule and rounds."""
    folder, rule = folder.resolve(), f"until.differs_from={OTHER_JOB}"
    for parent in folder.parents:
        sweep = read_sweep(parent)
        jobs = {(parent / job.folder).resolve(): job for job in (sweep.jobs if sweep else ())}
        if jobs.pop(folder, None) and len(jobs) == 1:
            ((place, job),) = jobs.items()
            break
    else:
        raise InputError(f"{rule} needs a sweep of two jobs, such as -m policy=A,B.")
    is_new = not (folder / MANIFEST).is_file()
    theirs = RunConfig.check(job.config, job.launch.config_dirs)
    if config.until.width is not None or theirs.until != config.until:
        raise InputError(f"{rule} must be the only rule of both jobs, so that they stop together.")
    if is_new and _cells(other := make_plan(theirs), plan) != _cells(plan, other):
        raise InputError(f"{rule} needs two jobs with the same scenes, seed and goals.")
    return job.launch.sweep_id, place


def _whole_scenes(run: Run) -> int:
    rounds = rounds_of(run.manifest.plan)
    return sum(map(_scenes, rounds[: whole_rounds(rounds, {e.episode_id for e in run.rows()})]))


def _even_rounds(plan: Sequence[Episode]) -> list[list[Episode]]:
    rounds = rounds_of(plan)
    if len(set(map(_scenes, rounds[:-1]))) > 1:
        raise InputError(
            "until needs the same number of scenes in every task, give or take one, so that each "
            "round is a fair sample. Give task.trials a count that all tasks have, and no sample."
        )
    return rounds


def _cells(plan: Sequence[Episode], other: Sequence[Episode]) -> list[set[object]]:
    """Each round's cells. A LIBERO-PRO suite goes by its base's, if `other` runs that base."""
    bases = {each.suite for each in other} - {each.suite for each in plan}
    return [
        {(e.base_cell if e.base and e.base.suite in bases else e.cell, e.repeat) for e in episodes}
        for episodes in rounds_of(plan)
    ]


def _key(episode: Episode) -> str:
    """Unlike an episode's id, it is the same for any policy."""
    told = [episode.instruction_A, *(turn.instruction for turn in episode.planned_turns)]
    return hash_value([episode.cell, episode.repeat, first_step(episode), told, episode.tags])[:12]


def _outcome(entry: Entry) -> OtherOutcome:
    if entry.row and not why_left_out(entry.row):
        return completed(entry.row)
    return "no_test" if entry.status == "ok" else "error"


def _scenes(episodes: Collection[Episode]) -> int:
    return len({each.scene for each in episodes})


def _ids(rounds: Sequence[Sequence[Episode]]) -> set[str]:
    return {each.episode_id for episodes in rounds for each in episodes}
