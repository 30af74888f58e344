"""The types of conf/config.yaml. An option of a group is checked against its own class."""

import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PrivateAttr,
    StrictBool,
    StrictInt,
    StringConstraints,
    ValidationError,
    field_validator,
    model_validator,
)

from galahad.config.options import (
    Count,
    Option,
    Positive,
    PositiveCount,
    checked_arguments,
    target_of,
    unknown_key,
)
from galahad.errors import InputError, explain, sweep_advice
from galahad.records.latency import Latency, LatencyMode, steps_of
from galahad.tasks.goals import Goal

MAX_INSTRUCTION_LENGTH = 2000
MAX_FURTHER_TURNS = 50
GROUPS = (
    *("env", "policy", "normalizer", "swap", "detector", "verifier"),
    *("probe", "perturb", "revisions", "sim", "executor", "wandb"),
)


class Thresholds(BaseModel):
    """The `thresholds` section of the config, which explains each. Lengths are metres."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    near: Positive
    lift: Positive
    approach_steps: PositiveCount
    approach_gain: Positive
    drop: Positive = 0.03
    rest: Positive = 0.01
    halt_steps: PositiveCount = 20
    put_back: Positive = 0.03
    tilt: Positive = 15.0
    watch_steps: PositiveCount = 100


if TYPE_CHECKING:
    from galahad.tasks.custom import OwnSuite


Text = Annotated[str, StringConstraints(pattern=r"\S", max_length=MAX_INSTRUCTION_LENGTH)]
Names = Annotated[list[Text], Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", coerce_numbers_to_str=True)


def _as_list(value: Any) -> Any:
    return value if value is None or isinstance(value, list) else [value]


def _rows_of(part: Any) -> Sequence[Any]:
    """The rows of a range such as "25-49", with both its ends. Any other part stays as it is."""
    ends = re.fullmatch(r"(\d{1,5}) ?- ?(\d{1,5})", part, re.A) if isinstance(part, str) else None
    return (ends and range(int(ends[1]), int(ends[2]) + 1)) or [part]


class TaskConfig(Section):
    """The `task` section: which tasks are run, and from which init states."""

    suite: str | list[str]
    names: Names | None
    trials: int | list[int] | Literal["all"]
    as_base: bool = True
    folder: Text | None = None
    init_folder: Text | None = None
    init_suffix: Text | None = None
    module: Annotated[str, StringConstraints(pattern=r"^\w+(\.\w+)*$")] | None = None
    prompts: Literal["clean", "published"] | None = None
    _kept: "OwnSuite | None" = PrivateAttr(None)

    _one_name_is_a_list = field_validator("names", mode="before")(_as_list)

    @field_validator("suite", mode="before")
    @classmethod
    def _one_or_several(cls, suite: Any) -> Any:
        suites = suite if isinstance(suite, list) else [suite]
        if not suites or not all(isinstance(each, str | int) for each in suites):
            raise ValueError("give a suite's name, or a list such as [libero_goal,libero_10]")
        if len(set(suites)) < len(suites):
            raise ValueError("a suite is listed twice; use `repeats` to run it again")
        return suites if len(suites) > 1 else suites[0]

    @field_validator("trials", mode="before")
    @classmethod
    def _count_or_rows(cls, trials: Any) -> Any:
        if trials == "all":
            return trials
        if isinstance(trials, str | list):
            parts = trials if isinstance(trials, list) else [trials]
            trials = [row for part in parts for row in _rows_of(part)]
        rows = trials if isinstance(trials, list) else [trials]
        if not rows or trials == 0 or any(type(row) is not int or row < 0 for row in rows):
            raise ValueError(
                "give a count from 1, rows from 0 as a range such as 25-49 or a list such as "
                "[0,1], or all"
            )
        if len(set(rows)) < len(rows):
            raise ValueError("a row is listed twice; use `repeats` to run a scene again")
        return trials

    @model_validator(mode="before")
    @classmethod
    def _found_from_anywhere(cls, values: Any) -> Any:
        """A run keeps no copy of LIBERO-Plus, so a resume or an audit must find it again."""
        folder = (
            values.get("folder") if isinstance(values, dict) and values.get("prompts") else None
        )
        if isinstance(folder, str) and folder.strip():
            return values | {"folder": str(Path(folder).expanduser().absolute())}
        return values

    @model_validator(mode="after")
    def _of_a_folder(self) -> Self:
        if self.folder is None and (self.init_folder or self.init_suffix or self.module):
            raise ValueError("task.init_suffix, task.init_folder and task.module need task.folder")
        return self

    @property
    def is_own(self) -> bool:
        """Whether `folder` holds the user's own tasks, and is not a copy of LIBERO-Plus."""
        return self.folder is not None and self.prompts is None

    @property
    def suites(self) -> list[str]:
        return [self.suite] if isinstance(self.suite, str) else self.suite

    @property
    def kept(self) -> "OwnSuite | None":
        """The folder's tasks, where they have been read already. See `RunConfig.with_tasks`."""
        return self._kept


class InstructionSource(Section):
    """Where a turn's instruction comes from."""

    to: Names | None = None
    n_decoys: PositiveCount | None = None
    task: Names | None = None
    n_tasks: PositiveCount | None = None
    instruction: Text | None = None
    goal: Annotated[Goal, Field(min_length=1)] | None = None
    file: Text | None = None
    command: Literal["stop", "put_back"] | None = None
    change: Literal["object", "destination", "twin", "task"] | None = None

    _one_name_is_a_list = field_validator("to", "task", mode="before")(_as_list)

    @field_validator("goal", mode="before")
    @classmethod
    def _predicates(cls, goal: Any) -> Any:
        """One predicate needs no outer list, and case doesn't matter, as in a BDDL file."""
        if goal is None:
            return None
        if not isinstance(goal, list | tuple) or not all(goal):
            raise ValueError("give a list of predicates: [[in,milk_1,basket_1_contain_region]]")
        nested = all(isinstance(each, list | tuple) for each in goal)
        return [[str(word).lower() for word in each] for each in (goal if nested else [goal])]

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        keys = (
            "to",
            "n_decoys",
            "task",
            "n_tasks",
            "file",
            "command" if self.command else "instruction",
        )
        given = [f"swap.{key}" for key in keys if getattr(self, key) is not None]
        if len(given) > 1:
            raise ValueError(
                f"{' and '.join(given)} each give an instruction; keep one, and null the rest"
            )
        if self.command is not None and (self.goal is not None or self.change is not None):
            raise ValueError("swap.command has its own goal, so null swap.goal and swap.change")
        if self.command is None and (self.instruction is None) != (self.goal is None):
            raise ValueError("swap.instruction and swap.goal need each other")
        return self


class FurtherTurn(InstructionSource):
    """An entry of `swap.then`: a source, and the key of one trigger."""

    step: Count | None = None
    distance: Positive | None = None
    on_grasp: Literal[True] | None = None
    after_goal: Literal[True] | None = None
    delay: Count | None = None
    """Steps after the goal, which it implies."""

    @model_validator(mode="after")
    def _one_trigger(self) -> Self:
        triggers = (self.step, self.distance, self.on_grasp, self.after_goal or self.delay)
        if sum(each is not None for each in triggers) != 1:
            raise ValueError(
                "a switch needs one trigger: step:N, distance:METRES, on_grasp:true, or "
                "after_goal:true with or without delay:N"
            )
        return self


class SwapConfig(InstructionSource):
    """The first turn's source, and the further turns. All other keys are the schedule's."""

    model_config = ConfigDict(extra="allow")

    queue: Literal["flush", "drain"]
    untrained: StrictBool = False
    control: StrictBool | None = None
    unfit: Literal["refuse", "skip"] = "refuse"
    then: Annotated[list[FurtherTurn], Field(max_length=MAX_FURTHER_TURNS)] = []
    on_old_goal: Literal["end", "continue"] = "end"

    @property
    def schedule(self) -> Option:
        return dict(self.model_extra or {})


class UntilConfig(Section):
    """The `until` section: the rules by which a run stops early."""

    width: Annotated[float, Field(gt=0, lt=1)] | None = None
    differs_from: Text | None = None

    @property
    def is_set(self) -> bool:
        return self.width is not None or self.differs_from is not None


class LatencyConfig(Section):
    """The `latency` section: how late a reply comes, and what runs in the meantime."""

    steps: Count = 0
    ms: Annotated[float, Field(ge=0, strict=True, allow_inf_nan=False)] | None = None
    mode: LatencyMode = "hold"

    @model_validator(mode="after")
    def _one_delay(self) -> Self:
        if self.steps and self.ms is not None:
            raise ValueError("latency.steps and latency.ms each give the delay; keep one")
        return self

    @property
    def planned(self) -> Latency | None:
        """None without a delay."""
        steps = self.steps or steps_of(self.ms or 0)
        return Latency(steps=steps, mode=self.mode) if steps else None


class RunConfig(Section):
    """A whole config, checked. conf/config.yaml explains each key."""

    task: TaskConfig
    swap: SwapConfig
    latency: LatencyConfig = LatencyConfig()
    seed: StrictInt
    repeats: PositiveCount
    policy_seed: Literal["per_goal", "per_scene"] = "per_goal"
    share_prefixes: StrictBool = True
    sample: PositiveCount | None = None
    until: UntilConfig = UntilConfig()
    arm: Text | None
    method: Text | None = None
    train_step: Count | None = None
    counterfactual: StrictBool
    audit: Literal["all", "sample", "positives", "none"]
    deadline: Positive | None
    allow_other_mujoco: StrictBool
    thresholds: Thresholds

    env: Option
    policy: Option
    normalizer: Option
    detector: Option
    verifier: Option
    probe: Option
    perturb: Option
    revisions: Option
    sim: Option
    executor: Option
    wandb: Option

    choices: dict[str, str]
    """The name of each group's option."""
    env_overridden: list[str] = []
    """The keys of `env` that didn't come from the contract's own file."""

    @field_validator("choices")
    @classmethod
    def _every_group(cls, choices: dict[str, str]) -> dict[str, str]:
        if missing := [group for group in GROUPS if group not in choices]:
            raise ValueError(f"it names no option for {', '.join(missing)}")
        return choices

    @classmethod
    def parse(cls, values: Mapping[str, Any]) -> Self:
        """Check all but the options' own keys. Imports nothing."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise _refusal(error) from error

    @classmethod
    def check(cls, values: Mapping[str, Any], config_dirs: Sequence[str] = ()) -> Self:
        """Check every key and value, those of the options included. Builds none of them.

        A user's class may lie beside the YAML file that names it, in one of `config_dirs`.
        """
        sys.path.extend(folder for folder in config_dirs if folder not in sys.path)
        config = cls.parse(values)
        suites = config.task.suites
        is_told_all = config.policy.get("suite") == suites
        if is_told_all and not getattr(target_of(config.policy, "policy"), "takes_suites", False):
            raise InputError(
                f"policy={config.choices['policy']} is told of one suite, in policy.suite, and "
                f"this run has {len(suites)}. {sweep_advice(suites)}"
            )
        for group in GROUPS:
            checked_arguments(config.option(group), group)
        return config

    def with_tasks(self, kept: "OwnSuite | None") -> Self:
        """The same settings, with tasks in memory that stand in for `task.folder`.

        They go wherever the config goes, such as to a worker on another machine.
        """
        task = self.task.model_copy()
        task._kept = kept
        return self.model_copy(update={"task": task})

    def with_task_keys(self, **values: Any) -> Self:
        """The same settings, but for these keys of `task`."""
        return self.model_copy(update={"task": self.task.model_copy(update=values)})

    def option(self, group: str) -> Option:
        """The chosen option of a config group, for `build`."""
        return self.swap.schedule if group == "swap" else getattr(self, group)


def _refusal(error: ValidationError) -> InputError:
    for problem in error.errors():
        if problem["type"] == "extra_forbidden":
            keys = [
                *RunConfig.model_fields.keys() - {"choices", "env_overridden"},
                *(f"task.{key}" for key in TaskConfig.model_fields),
                *(f"latency.{key}" for key in LatencyConfig.model_fields),
                *(f"until.{key}" for key in UntilConfig.model_fields),
                *(f"thresholds.{key}" for key in Thresholds.model_fields),
            ]
            return unknown_key(".".join(map(str, problem["loc"])), keys)
    return InputError(explain(error))
