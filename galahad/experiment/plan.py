"""From a config to the list of its episodes, checked whole before the first one runs."""

import re
from collections.abc import Iterator
from typing import Any

from galahad.config.options import build
from galahad.config.settings import RunConfig
from galahad.errors import InputError
from galahad.experiment.probe import Probe
from galahad.experiment.schedules import Schedule
from galahad.experiment.second_instruction import Instruction, second_instructions
from galahad.records.formats import entry_hash
from galahad.records.hashing import derive_seed
from galahad.records.schema import Episode, Sends
from galahad.scoring.detectors import Detector
from galahad.sim.contract import Contract
from galahad.tasks.catalog import Task, select_tasks

MAX_EPISODES = 1_000_000


def make_plan(config: RunConfig) -> list[Episode]:
    planner = _Planner(config)
    tasks = select_tasks(planner.suite, config.task.names)
    scenes = [(task, trial) for task in tasks for trial in _trials(config.task.trials, task)]
    if len(scenes) * config.repeats > MAX_EPISODES:
        raise InputError(f"repeats={config.repeats} plans more than {MAX_EPISODES:,} episodes.")
    plan = [episode for scene in scenes for episode in planner.episodes(*scene)]
    detector: Detector = build(config.detector, "detector")
    for episode in plan:
        detector.check(episode)
    return plan


def group_episodes(plan: list[Episode]) -> list[list[Episode]]:
    """The episodes that run together: a counterfactual's arms, parent first, or a lone episode."""
    groups: dict[str, list[Episode]] = {}
    for episode in plan:
        groups.setdefault(episode.parent_id or episode.episode_id, []).append(episode)
    return list(groups.values())


def _trials(trials: int | list[int], task: Task) -> list[int]:
    available = len(task.init_states)
    if (trials - 1 if isinstance(trials, int) else max(trials)) >= available:
        raise InputError(
            f"task.trials={trials} is out of range: {task.name} has {available} init states, "
            f"rows 0 to {available - 1}."
        )
    return list(range(trials)) if isinstance(trials, int) else trials


class _Planner:
    def __init__(self, config: RunConfig) -> None:
        self._config = config
        self._contract: Contract = build(config.env, "env")
        self._schedule: Schedule = build(config.swap.schedule, "swap")
        self._probe: Probe = build(config.probe, "probe")
        self._revisions = build(config.revisions, "revisions")
        self.suite = self._probe.suite(config.task.suite)
        if config.counterfactual and self._schedule.sends != "new":
            raise InputError(
                f"A counterfactual adds hold and placebo to a real swap, and "
                f"swap={config.choices['swap']} is none. Use one such as swap=at_step."
            )
        if config.counterfactual and config.choices["verifier"] != "none":
            raise InputError(
                "A counterfactual replays a shared prefix, which a live verifier would interrupt. "
                "Use verifier=none, then `galahad verify` on the run."
            )

    def episodes(self, task: Task, trial: int) -> Iterator[Episode]:
        config = self._config
        if getattr(self._schedule, "needs_A", False) and task.problem.subject(task.goal) is None:
            raise InputError(
                f"swap={config.choices['swap']} watches the task's one movable object, and "
                f"{task.name} has none or several. Use swap=at_step."
            )
        seconds: list[Instruction | None] = [None]
        if self._schedule.sends is not None:
            seconds = [*second_instructions(config.swap, task, trial, config.seed, self._sentence)]
        for second in seconds:
            for repeat in range(config.repeats):
                yield from self._arms(self._shared_fields(task, trial, second, repeat))

    def _sentence(self, task: Task) -> str:
        return str(self._revisions.sentence(task, self._contract.sentence(task)))

    def _shared_fields(
        self, task: Task, trial: int, second: Instruction | None, repeat: int
    ) -> dict[str, Any]:
        """What the arms of one cell have in common."""
        config, contract, problem = self._config, self._contract, task.problem
        scene = (config.seed, task.suite, task.name, trial)
        new_goal = second.goal if second else None
        named = [name for _, *names in task.goal + (new_goal or ()) for name in names]

        def worded(sentence: str) -> str:
            return self._probe.reword(sentence, task, derive_seed("wording", *scene))

        return {
            "suite": task.suite,
            "task": task.name,
            "trial": trial,
            "seed": config.seed,
            "repeat": repeat,
            "A": problem.subject(task.goal),
            "B": problem.subject(new_goal or ()),
            "old_goal": task.goal,
            "new_goal": new_goal,
            "owners": {name: problem.owner(name) for name in named},
            "instruction_A": worded(self._sentence(task)),
            "instruction_B": worded(second.sentence) if second else None,
            "policy": config.choices["policy"],
            "probe": config.choices["probe"],
            "queue": config.swap.queue,
            "planned_step": getattr(self._schedule, "step", None),
            "env_seed": derive_seed("env", *scene),
            "policy_seed": derive_seed("policy", *scene, sorted(new_goal or ()), repeat),
            "settle_steps": contract.settle_steps,
            "settle_action": tuple(map(float, contract.settle_action)),
            "max_steps": contract.step_budget(task.suite),
            "post_done": contract.post_done,
        }

    def _arms(self, shared: dict[str, Any]) -> Iterator[Episode]:
        def episode(schedule: str, sends: Sends, parent: Episode | None = None) -> Episode:
            fields: dict[str, Any] = shared | {
                "arm": self._arm_name(schedule),
                "schedule": schedule,
                "sends": sends,
                "parent_id": parent.episode_id if parent else None,
            }
            return _named(Episode(episode_id="", **fields))

        schedule = self._config.choices["swap"]
        if not self._config.counterfactual:
            yield episode(schedule, self._schedule.sends or "nothing")
            return
        hold = episode("hold", "nothing")
        yield from (hold, episode("placebo", "same", hold), episode(schedule, "new", hold))

    def _arm_name(self, schedule: str) -> str:
        config, probe = self._config, self._config.choices["probe"]
        parts = [config.arm or config.choices["policy"]]
        if probe != "none":
            parts.append(probe)
        if config.counterfactual or (probe == "none" and not config.arm and schedule != "at_step"):
            parts.append(schedule)
        if config.choices["verifier"] != "none" and not config.arm:
            parts.append(config.choices["verifier"])
        return "/".join(parts)


def _named(entry: Episode) -> Episode:
    """With an id that is readable, and made unique by a hash of the entry."""
    objects = "-to-".join(filter(None, [entry.A or entry.task[-40:], entry.B]))
    name = f"{objects}-t{entry.trial:02}-{entry.schedule}-{entry_hash(entry)}"
    return entry.model_copy(update={"episode_id": re.sub(r"[^\w-]", "_", name, flags=re.ASCII)})
