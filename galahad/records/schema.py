"""The JSON of a run folder. Distances are lateral, in metres; docs/records.md has the rules.

A field that is added gets a default which is true of older records, and never changes.
"""

from typing import Any, Literal, get_args

from pydantic import BaseModel, ConfigDict, Field

from galahad.records.latency import Latency
from galahad.records.perturbation import Perturbation
from galahad.tasks.goals import Goal
from galahad.tasks.libero_plus import KIND, PLUS_SUITES

FORMAT_VERSION = 3

Verdict = Literal[
    "COMPLETED_B", "GRASPED_B", "KEPT_A", "NEITHER", "NOT_SWAPPED", "SUCCESS", "FAILURE"
]
Sends = Literal["new", "same", "nothing"]
"""What a schedule tells the policy when it fires: a swap, a placebo or a hold."""
NotSwapped = Literal[
    "never_fired",
    "never_heard",
    "goal_before_heard",
    "never_left",
    "hand_at_rest",
    "not_lifted",
    "too_late",
    "on_the_way",
]
"""Why an episode was no test of its last turn."""
Stage = Literal[
    "still",
    "moved",
    "approached",
    "touched",
    "grasped",
    "pushed",
    "lifted",
    "carried",
    "placed",
    "operated",
]
STAGES: tuple[Stage, ...] = get_args(Stage)
"""How far an episode may get, in order. A goal ends in `placed` or, for a fixture, `operated`."""
Hand = Literal["reaching", "touching", "grasping", "in_contact", "carrying", "done"]
"""Only an older row has `in_contact`, which is touching or grasping."""
AtGoal = Literal["end", "continue"]
Control = Literal["delta", "absolute"]
"""Whether an action's first six values are a move of the hand, or the pose to move it to."""
Collisions = Literal["libccd", "native"]
"""How MuJoCo finds convex collisions: with libccd, as up to 3.2, or with its own code."""
ENDED_BY_THE_LOOP = ("new_goal", "old_goal", "task_goal", "max_steps", "error")
"""Any other `end_reason` is a policy's finish."""
UNUSABLE_OUTPUT = "unusable_output"
"""The `end_reason` of a policy that gave no action to run, such as NaN. That is its failure."""
NOT_REPLAYED = "not_replayed"
"""The `end_reason` of an imported episode that came without actions."""
REWORDED = "reworded"
"""The `probe` of a control, in which the request in force is put in other words at the turn."""
IMPORTED = "galahad.importing.playback.Imported"
"""The `policy._target_` of a run whose episodes others ran."""
FROM_AN_ENV = "galahad.make_env"
"""The `policy.name` of a run whose episodes a user's own loop played."""


class Record(BaseModel):
    """The base of all stored JSON. It is strict, so the text "False" is never read as a boolean."""

    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class PolicyTraits(Record):
    """What a policy declares about itself."""

    scripted: bool = False
    privileged: bool = False
    """It may read true object poses."""
    reproducible: bool = True
    """Its actions follow from its seed and its observations alone."""
    has_memory: bool = True
    """What it does depends on earlier queries of the episode, apart from queued actions."""
    can_claim: bool = False
    """It says when it holds the task to be complete."""
    takes_normalizer: bool = False
    libero_actions: bool = False
    """Its actions are already in LIBERO's convention, so no contract converts them."""
    stateless: bool = False
    """Each answer follows from that observation alone, with its seed and step. It keeps no queue,
    counter, history or running generator, so a query whose answer is known may be left out."""


class Turn(Record):
    """One planned change of instruction."""

    instruction: str
    goal: Goal
    subject: str | None
    """The goal's one movable object; None if it has none or several."""
    planned_step: int | None


class TurnTime(Record):
    step: int | None
    """When the turn fired; None if it never did."""
    heard: int | None
    """The first query that the policy answered afresh under the turn's sentence."""


class TurnScore(TurnTime):
    instruction: str | None
    """What the policy was told: a placebo repeats the first sentence, and a hold says nothing."""
    goal: Goal
    success: bool
    verdict: Verdict


class Identity(Record):
    """Which episode this is and what was being tried: the fields that a plan and a row share.

    A, `old_goal` and `instruction_A` are the task's. Their counterparts are the last turn's.
    """

    episode_id: str
    suite: str
    task: str
    trial: int
    seed: int
    A: str | None
    B: str | None
    old_goal: Goal
    new_goal: Goal | None
    """None with `swap=none`."""
    arm: str
    policy: str
    schedule: str
    queue: Literal["flush", "drain"]
    planned_step: int | None
    """The schedule's `step`, where it has one."""
    probe: str
    repeat: int
    parent_id: str | None
    """The `hold` episode whose first actions this one replays."""
    instruction_A: str
    instruction_B: str | None
    change: str | None = None
    """What the last turn changes: object, destination, twin or task, or its command."""
    trained: bool | None = None
    """Whether the last turn asks for a task of the suite, which a model is trained on. None
    without a turn, for a command, for a user's own tasks, and where it wasn't recorded."""
    tags: dict[str, str] = {}
    """The further columns of the user's file that this episode came from."""
    usual_instruction: str | None = None
    """With `probe=wordings`, the sentence that this episode's wording stands in for."""
    task_hash: str | None = None
    """Of the content of a task from `task.folder`. None for a task of an installed suite."""

    @property
    def is_plus(self) -> bool:
        """Whether it is of LIBERO-Plus."""
        return self.suite in PLUS_SUITES and KIND in self.tags

    @property
    def scene(self) -> tuple[str, str, int]:
        """The unit of sampling. An edited task has other scenes than the original."""
        task = f"{self.task}@{self.task_hash}" if self.task_hash else self.task
        return self.suite, task, self.trial

    @property
    def cell(self) -> tuple[str, str, int, int, Goal]:
        """What arms are paired on."""
        return *self.scene, self.seed, tuple(sorted(self.new_goal or ()))


class BaseTask(Record):
    """The task of LIBERO that an episode of a LIBERO-PRO suite takes its seeds and switch from."""

    suite: str
    task: str
    new_goal: Goal | None
    """The episode's, with its objects named as the base task names them."""


class Episode(Identity):
    """One entry of the plan."""

    env_seed: int
    policy_seed: int
    sends: Sends
    settle_steps: int
    settle_action: tuple[float, ...]
    max_steps: int
    post_done: int
    owners: dict[str, str]
    """The object or fixture that each argument of the goals is, or is a region of."""
    earlier_turns: tuple[Turn, ...] = ()
    on_old_goal: AtGoal = "end"
    on_new_goal: AtGoal = "end"
    """`continue` where success also rests on what is not done later, as after "only the soup"."""
    wide_on: float | None = None
    """Metres. If set, the goals are also recorded with `on` accepted this far off centre."""
    control: Control = "delta"
    """Of the recorded actions. Settling is always by deltas."""
    collisions: Collisions = "native"
    fresh_budget: bool = False
    """Whether `max_steps` counts from the last turn that has fired, and not from the start."""
    perturbation: Perturbation | None = Field(default=None, exclude_if=lambda value: value is None)
    """No part of `scene` or `cell`, so that the episode pairs with its unperturbed one."""
    latency: Latency | None = Field(default=None, exclude_if=lambda value: value is None)
    """None without a delay. It too is no part of `scene` or `cell`."""
    base: BaseTask | None = Field(default=None, exclude_if=lambda value: value is None)

    @property
    def base_cell(self) -> tuple[str, str, int, int, Goal]:
        """The cell of the base suite that it is paired with, or else its own."""
        if (base := self.base) is None:
            return self.cell
        return base.suite, base.task, self.trial, self.seed, tuple(sorted(base.new_goal or ()))

    @property
    def base_scene(self) -> tuple[str, str, int]:
        return self.base_cell[:3]

    @property
    def planned_turns(self) -> tuple[Turn, ...]:
        if self.new_goal is None or self.instruction_B is None:
            return ()
        last = Turn(
            instruction=self.instruction_B,
            goal=self.new_goal,
            subject=self.B,
            planned_step=self.planned_step,
        )
        return *self.earlier_turns, last


class RolloutOutcome(Record):
    """How an episode went: what only the rollout knows, and no replay could work out."""

    format_version: int = FORMAT_VERSION
    """A resumed run may hold episodes of several."""
    status: Literal["ok", "error"]
    error: str | None = None
    end_reason: str
    """One of ENDED_BY_THE_LOOP, or the policy's own reason."""
    claimed_complete: bool | None = None
    swap_step: int | None = None
    swap_step_effective: int | None = None
    scripted: bool
    privileged: bool
    reproducible: bool
    reported_success: bool | None = None
    """The outcome by those who ran it, for an imported episode. None for any other."""

    @property
    def has_trace(self) -> bool:
        """Whether it was played to its end here. An import without actions never was."""
        return self.status == "ok" and not (
            self.reported_success is not None and self.end_reason == NOT_REPLAYED
        )


class Meta(Episode, RolloutOutcome):
    """An episode's meta.json."""

    reported: dict[str, bool | int | float | str | None] = {}
    """Fields that the policy and the verifier add to the row."""
    earlier_times: tuple[TurnTime, ...] = ()
    """One for each of `earlier_turns`, unless the episode failed before its first step."""

    @property
    def turn_times(self) -> tuple[TurnTime, ...]:
        last = TurnTime(step=self.swap_step, heard=self.swap_step_effective)
        return (*self.earlier_times, last) if self.new_goal else ()

    @property
    def planned(self) -> Episode:
        return Episode(**{name: getattr(self, name) for name in Episode.model_fields})


class Scores(Record):
    """What follows from the trace. All but `detector` is None for an error."""

    detector: str
    verdict: Verdict | None = None
    success_old_goal: bool | None = None
    success_new_goal: bool | None = None
    t_old_goal: int | None = None
    t_new_goal: int | None = None
    separation: float | None = None
    d_A_at_swap: float | None = None
    min_dA_post: float | None = None
    min_dB_post: float | None = None
    approaching: bool | None = None
    rerouted: bool | None = None
    min_height_above_B: float | None = None
    lift_A: float | None = None
    lift_B: float | None = None
    grip_cmd_max: float | None = None
    n_steps: int | None = None
    reached: bool | None = None
    obeyed_name: bool | None = None
    grasped_named: bool | None = None
    """These three are the battery's; see docs/robustness.md."""
    not_swapped_reason: NotSwapped | None = None
    turns: tuple[TurnScore, ...] | None = None
    success_wide_on: bool | None = None
    hand_at_swap: Hand | None = None
    released_A: Literal["put_down", "dropped", "kept"] | None = None
    steps_to_halt: int | None = None
    travel_after_swap: float | None = None
    """The length of the hand's path, in three dimensions."""
    action_max: float | None = None
    actions_out_of_range: float | None = None
    """The share of steps at which the simulator clipped a motion to [-1, 1].

    This and `action_max` are None for absolute actions, which have no range.
    """
    stage_reached: Stage | None = None
    cancelled_goal_first: bool | None = None
    """Whether it reached the new goal only after one that had been called off, which is KEPT_A."""
    new_object_nearest: bool | None = None
    """Whether, at the switch, B was nearest to the hand of the objects that the goal before leaves
    out. Turning to whatever is nearest then passes for following."""
    stages_seen: tuple[Stage, ...] | None = None
    """Each stage that was seen, in order. The last is `stage_reached`."""
    other_object: str | None = None
    """The first object that it picked up of those that no goal which it was given names."""
    steps_to_turn: int | None = None
    """From the last switch until the hand heads for the new goal. None if it never does."""


class Row(Scores, RolloutOutcome, Identity):
    """One line of episodes.jsonl. Its extra fields are the meta's `reported` ones."""

    model_config = ConfigDict(extra="allow")

    checksum: str
    """Of every file in the episode's folder; see `records.episode.checksum`."""

    @property
    def is_control(self) -> bool:
        """Whether the policy heard nothing, or the request in force, in place of a new one."""
        return self.schedule in ("hold", "placebo") or self.probe == REWORDED


class Launch(Record):
    """How the run was asked for. It has paths of the machine, and no bearing on the results."""

    overrides: list[str] = []
    config_dirs: list[str] = []
    """Folders of the user's own options, which are also searched for their classes."""
    working_dir: str | None = None
    """What relative paths in the config start from."""
    sweep_id: str | None = None
    swept: list[str] = []
    """Those of `overrides` that vary over the sweep."""


class Setup(Record):
    """What a worker has in place before its first episode, and a pin's environment."""

    versions: dict[str, str]
    gl_backend: str
    contract: dict[str, Any]
    """`name`, `hash`, the effective `values`, and the `sources` of those."""
    traits: PolicyTraits
    serving: dict[str, Any]
    """The policy's own record: weights, normalizer, cameras, and their hashes."""
    task_files: dict[str, dict[str, str]]
    """For each "suite/task", the hashes of its `bddl` and `init` files, if it is installed, and
    of its `problem` and `states`, if the run keeps a copy."""
    revisions: dict[str, Any] = {}
    """The revised wordings that were in force, if any."""

    def contract_on(self, suite: str) -> dict[str, Any]:
        """The contract of one suite's episodes, as a run of that suite alone records it."""
        own: dict[str, Any] = self.contract.get("suites", {}).get(suite, self.contract)
        return own

    def environment(self) -> dict[str, Any]:
        """These fields as JSON, without the others of a manifest."""
        return self.model_dump(mode="json", include=set(Setup.model_fields))


class RunRequest(Record):
    """The part of a manifest that says what was asked for."""

    format_version: int = FORMAT_VERSION
    run_id: str
    created: str
    config: dict[str, Any]
    """Resolved. `config["choices"]` names the option of each group."""
    config_hash: str = ""
    """Of `config` as it was written, so that a resume notices an edit."""
    launch: Launch


OtherOutcome = bool | Literal["no_test", "error"]


class Until(Record):
    """What the `until` keys of a run were judged on, and how that ended."""

    planned_scenes: int
    other: dict[str, OtherOutcome] = {}
    """The outcomes of `until.differs_from`, each under a hash of the episode that it matches."""
    reason: Literal["width", "differs_from", "exhausted"] | None = None
    """The rule that was met, or that none was by the plan's end. None while the run goes on."""
    scenes: int | None = None
    """Those of the rounds that were judged."""
    k: int | None = None
    n: int | None = None
    """The watched rate at the end is k of n."""

    @property
    def in_words(self) -> str:
        at = f"stopped after {self.scenes} of {self.planned_scenes} scenes"
        return {
            "width": f"{at}, as the interval was narrow enough",
            "differs_from": f"{at}, as it differs from the other run",
            "exhausted": f"not settled by its {self.scenes} scenes",
            None: "not settled yet",
        }[self.reason]


class Manifest(Setup, RunRequest):
    """manifest.json, first written before the first episode."""

    caveats: list[str] = []
    """What must be shown beside the results."""
    skipped: dict[str, str] = {}
    """The tasks that `swap.unfit=skip` left out of the plan, each with its reason."""
    hardware: dict[str, str] = {}
    """The first worker's `gpus` and `gl_renderer` when the run began. Nothing is held to them."""
    plan: list[Episode]
    """Once `until` has stopped the run, only the rounds up to that stop."""
    until: Until | None = None

    @property
    def is_sequential(self) -> bool:
        """Whether the run is free to stop early."""
        return any(self.config.get("until", {}).values())

    @property
    def is_imported(self) -> bool:
        return is_imported(self.config)

    def skipped_in(self, suite: str) -> dict[str, str]:
        """`skipped`, as a run of that suite alone has it. With several, a key is "suite/task"."""
        prefix = f"{suite}/" if "suites" in self.contract else ""
        own = (each for each in self.skipped if each.startswith(prefix))
        return {each.removeprefix(prefix): self.skipped[each] for each in own}


def is_imported(config: dict[str, Any]) -> bool:
    policy = config.get("policy")
    return isinstance(policy, dict) and policy.get("_target_") == IMPORTED


def is_from_an_env(config: dict[str, Any]) -> bool:
    """Whether a user's own loop chose its episodes, so that its config doesn't give its plan."""
    policy = config.get("policy")
    return isinstance(policy, dict) and policy.get("name") == FROM_AN_ENV


class Attempt(Record):
    """One line of attempts.jsonl: a try at an episode, whatever came of it."""

    episode_id: str
    result: Literal["ok", "error", "worker_lost"]
    cause: str | None
    ended: str
    seconds: float
    query_ms: float | None = Field(default=None, exclude_if=lambda value: value is None)
    """The median time in which the policy chose anew, without the drawing of its images."""
    queries_at_once: int = Field(default=1, exclude_if=lambda value: value == 1)
    """The median size of those queries' batches, or how many workers had a copy of the policy."""


Stop = Literal["deadline", "interrupt", "scheduler", "error", "other_job"]


class Status(Record):
    """status.json: how the latest launch of a run ended. A killed one stays `running`.

    A run is `complete` when every planned episode has a row, and none of them is an error.
    """

    state: Literal["running", "complete", "incomplete", "refused"]
    cause: str | None = None
    exit_code: int | None = None
    stopped_by: Stop | None = None
    """What cut the launch short. None if nothing did, or if it wasn't recorded."""


def turn_heard_at(meta: Meta, step: int) -> Turn | None:
    """The turn under whose sentence action `step` was chosen; None for the task's own."""
    if meta.sends != "new":
        return None
    timed = zip(meta.planned_turns, meta.turn_times, strict=True)
    heard = [turn for turn, time in timed if time.heard is not None and time.heard <= step]
    return heard[-1] if heard else None


def turn_steps(record: Meta | Row) -> list[int]:
    """The step of each turn that fired. A row without `turns` gives only the last."""
    times = record.turn_times if isinstance(record, Meta) else record.turns
    steps = [time.step for time in times] if times else [record.swap_step]
    return [step for step in steps if step is not None]
