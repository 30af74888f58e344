"""Check tasks before a run is spent on them: their files, their words, and their scenes."""

import contextlib
import functools
import io
import math
import re
import tempfile
import textwrap
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from galahad import terminal
from galahad.alignment.lint import LintFinding, lint_words
from galahad.errors import GalahadError, InputError
from galahad.records.files import write_atomically
from galahad.sim.layouts import SOLVED, DrawsLayouts, draw_layouts, env_seed, settling_fault
from galahad.sim.simulators import FastSimulator
from galahad.tasks import changes
from galahad.tasks.catalog import Suite, Task, name_in
from galahad.tasks.custom import OwnSuite
from galahad.tasks.goal_checks import check_goal
from galahad.tasks.goals import Goal, format_goal
from galahad.tasks.init_states import as_torch_archive, pose_columns
from galahad.tasks.instruction import TABLE_CENTRE_X, Instruction, Unfit, check_switch
from galahad.tasks.siblings import siblings
from galahad.workers.local import LocalExecutor
from galahad.workers.pool import Pool

PICTURE_SIZE = 256
REGION_MARGIN = 0.05
"""Metres by which an init state may put an object outside its region."""
MAX_PICTURES = 400
GAP, LINE, LETTERS = 8, 16, 40
"""Pixels between tiles and between lines, and the letters of a line."""


@dataclass(frozen=True)
class SceneCheck:
    """What the simulator says of a task."""

    refusal: str | None = None
    findings: tuple[LintFinding, ...] = ()
    drawn: np.ndarray | None = None
    rejected: int = 0
    picture: np.ndarray | None = None
    """(size, size, 3) uint8 of trial 0 once settled, upright and not mirrored."""


@dataclass
class TaskCheck:
    name: str
    task: Task | None
    """None if its files can't be read."""
    refusal: str | None = None
    """Why it can't run."""
    findings: list[LintFinding] = field(default_factory=list)
    scene: SceneCheck | None = None
    """None unless it was built."""
    switches: dict[str, list[str]] | None = None
    """For each value of `swap.change`, what it could be switched to."""


def check_files(suite: Suite, parts: Sequence[str] = ()) -> list[TaskCheck]:
    """The tasks that `parts` name, or all. It needs no simulator."""
    checks = []
    for name in dict.fromkeys(name_in(suite, part) for part in parts) or suite.names():
        try:
            task = suite.load(name)
        except InputError as error:
            checks.append(_refused(suite, name, str(error)))
        else:
            findings = [*lint_words(task), *_goal(task), *_names(task), *_regions(task)]
            if ignored := format_goal(task.problem.ignored):
                findings.append(LintFinding("ignored", f"the scene has nothing of {ignored}"))
            checks.append(TaskCheck(name, task, None, findings))
    return checks


def _refused(suite: Suite, name: str, refusal: str) -> TaskCheck:
    """Its words are checked all the same, so that one round finds every fault."""
    if isinstance(suite, OwnSuite):
        with contextlib.suppress(InputError):
            task = suite.unchecked(name)
            return TaskCheck(name, task, refusal, lint_words(task))
    return TaskCheck(name, None, refusal)


def check_scenes(
    checks: Sequence[TaskCheck], trials: int, seed: int, pictures: bool = False, workers: int = 1
) -> None:
    """Build each task in a worker, try its first init states or draw as many, and fill it in.

    With no trials, nothing is built: LIBERO is only asked whether it knows the task's names.
    """
    due = {check.name: check for check in checks if not check.refusal}
    jobs = [replace(check.task, source=None) for check in due.values() if check.task]
    make_host = functools.partial(SceneChecker, trials, seed, pictures)
    with (
        tempfile.TemporaryDirectory(prefix="galahad-tasks-") as logs,
        Pool(LocalExecutor(workers, retries=0), make_host, Path(logs)) as pool,
        terminal.progress_bar() as progress,
    ):
        attempts = pool.map("check", jobs, key=lambda task: task.name)
        for attempt in progress.track(attempts, len(jobs), description="Checking scenes"):
            check = due[attempt.job.name]
            scene = attempt.result or SceneCheck(f"It can't be built. {attempt.lost}")
            check.scene = scene if trials else None
            check.refusal = scene.refusal
            check.findings += scene.findings
    for check in due.values():
        if check.task and check.scene and not check.refusal:
            check.switches = _switches(check.task, check.scene.drawn)


def write_layouts(checks: Sequence[TaskCheck], folder: Path) -> list[Path]:
    """The drawn init states, in LIBERO's own form and where `task.init_folder` finds them."""
    drawn = {
        folder / f"{check.name}.pruned_init": check.scene.drawn
        for check in checks
        if check.scene and check.scene.drawn is not None
    }
    if taken := [path for path in drawn if path.exists()]:
        raise InputError(f"{taken[0]} exists already, so nothing was written.")
    for path, states in drawn.items():
        write_atomically(path, as_torch_archive(states))
    return list(drawn)


class SceneChecker:
    """Hosted by a worker."""

    def __init__(self, trials: int, seed: int, pictures: bool) -> None:
        self._trials, self._seed, self._pictures = trials, seed, pictures

    def check(self, task: Task) -> SceneCheck:
        try:
            if not self._trials:
                FastSimulator().check(task)
                return SceneCheck()
            with contextlib.closing(FastSimulator().open(task)) as world:
                assert isinstance(world, DrawsLayouts)
                return self._check(world)
        except GalahadError as error:
            return SceneCheck(str(error))

    def _check(self, world: DrawsLayouts) -> SceneCheck:
        task, states = world.task, world.task.init_states[: self._trials]
        seeds = [env_seed(self._seed, task, trial) for trial in range(self._trials)]
        scene, faults = SceneCheck(), {}
        if not len(states):
            layouts = draw_layouts(world, seeds)
            scene = SceneCheck(drawn=layouts.states, rejected=layouts.rejected)
            states = layouts.states[: int(self._pictures)]
        for trial in reversed(range(len(states))):  # The picture is of the last that is set.
            world.start_from(states[trial], seeds[trial])
            faults[trial] = settling_fault(world, task.goal)
        if self._pictures:
            scene = replace(scene, picture=world.render("agentview", PICTURE_SIZE)[::-1])
        if solved := sorted(trial for trial, fault in faults.items() if fault == SOLVED):
            refusal = f"Its goal already holds in initial state {solved[0]} of {task.init_path}."
            return replace(scene, refusal=refusal)
        unstable = (
            f"in initial state {n}, {fault}" for n, fault in sorted(faults.items()) if fault
        )
        return replace(scene, findings=tuple(LintFinding("unstable", each) for each in unstable))


def _goal(task: Task) -> Iterator[LintFinding]:
    try:
        check_goal(task.problem, task.goal)
    except InputError as error:
        yield LintFinding("doubtful goal", str(error))


def _names(task: Task) -> Iterator[LintFinding]:
    """Only of what the goal names: a run's records call these by their names."""
    problem = task.problem
    for name in dict.fromkeys(problem.owner(n) for _, *names in task.goal for n in names):
        if (described := problem.described(name)) != name:
            yield LintFinding("misleading name", f"the goal names {described}")


def _regions(task: Task) -> Iterator[LintFinding]:
    """An init state overrides the BDDL file's regions, so an edit to those has no effect."""
    problem = task.problem
    for _, name, *place in problem.init if len(task.init_states) else ():
        if name not in problem.objects or not place or problem.region_kind(place[0]) != "patch":
            continue
        numbers = re.findall(r"'([^']+)'", problem.regions[place[0]].ranges)
        low, high = np.array(numbers, float).reshape(-1, 2, 2).transpose(1, 0, 2)
        xy = task.init_states[:, None, pose_columns(problem, name)][..., :2]
        xy = xy - (TABLE_CENTRE_X.get(problem.arena, 0), 0)
        outside = np.maximum(low - xy, xy - high).max(axis=2).min(axis=1)
        if count := int((outside > REGION_MARGIN).sum()):
            yield LintFinding(
                "outside its region",
                f"{count} of {len(outside)} initial states put {problem.described(name)} up to "
                f"{outside.max() * 100:.0f} cm outside {place[0]}, and the states win",
            )


def _switches(task: Task, drawn: np.ndarray | None) -> dict[str, list[str]]:
    others = siblings(task, task.home)
    task = task if drawn is None else replace(task, init_states=drawn)
    sentence, described = task.bddl_sentence, task.problem.described
    found: dict[str, list[str]] = {"object": [], "twin": [], "destination": [], "task": []}

    def offer(change: str, label: str, make: Callable[..., Instruction], *choice: object) -> None:
        with contextlib.suppress(Unfit):
            check_switch(task, make(task, sentence, *choice).goal, 0)
            found[change].append(label)

    def as_other(_task: Task, _sentence: str, goal: Goal) -> Instruction:
        return Instruction("", goal)

    with contextlib.suppress(Unfit):  # Its goal moves no object.
        for name in changes.other_objects(task):
            offer("object", described(name), changes.with_object, name)
        for name in changes.twins(task, sentence):
            offer("twin", described(name), changes.with_twin, name)
        for place in changes.other_places(task, sentence):
            offer("destination", place.words, changes.with_destination, place)
    for other in others:
        offer("task", other.name, as_other, other.goal)
    return {change: labels for change, labels in found.items() if labels}


def write_sheet(checks: Sequence[TaskCheck], path: Path) -> None:
    """A PNG of each scene above its sentence and name. One that can't be built keeps its tile."""
    columns = math.ceil(math.sqrt(len(checks) * 1.5))
    columns = math.ceil(len(checks) / math.ceil(len(checks) / columns))
    width, height = PICTURE_SIZE + GAP, PICTURE_SIZE + 5 * LINE + GAP
    size = (columns * width + GAP, math.ceil(len(checks) / columns) * height + GAP)
    sheet = Image.new("RGB", size, "white")
    draw, font = ImageDraw.Draw(sheet), ImageFont.load_default(12)
    for index, check in enumerate(checks):
        x, y = GAP + index % columns * width, GAP + index // columns * height
        if check.scene and check.scene.picture is not None:
            sheet.paste(Image.fromarray(check.scene.picture), (x, y))
        else:
            draw.rectangle((x, y, x + PICTURE_SIZE - 1, y + PICTURE_SIZE - 1), "gainsboro")
        for row, (text, color) in enumerate(_caption(check)):
            draw.text((x, y + PICTURE_SIZE + 2 + row * LINE), text, color, font)
    sheet.save(png := io.BytesIO(), "PNG")
    write_atomically(path, png.getvalue())


def _caption(check: TaskCheck) -> list[tuple[str, str]]:
    sentence = check.task.bddl_sentence if check.task else ""
    name = check.name if len(check.name) <= 2 * LETTERS else f"...{check.name[3 - 2 * LETTERS :]}"
    kinds = ", ".join(dict.fromkeys(finding.check for finding in check.findings))
    return [
        *((line, "black") for line in textwrap.wrap(sentence, LETTERS, max_lines=2)),
        *((name[start : start + LETTERS], "dimgray") for start in range(0, len(name), LETTERS)),
        ("can't run" if check.refusal else textwrap.shorten(kinds, LETTERS), "firebrick"),
    ]
