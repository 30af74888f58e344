"""The released formats. An old record is upgraded here as it is read, and never on disk.

A hash covers what was stored, so a field that is added to a model changes none.
"""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from galahad.errors import InputError
from galahad.records.files import reading
from galahad.records.hashing import hash_value
from galahad.records.schema import (
    ENDED_BY_THE_LOOP,
    FORMAT_VERSION,
    Manifest,
    Meta,
    Outcome,
    Row,
)
from galahad.tasks.goals import command_of, contains, narrows, passes_through

MOVED_TARGETS = {
    "galahad.chat.ChatClient": "galahad.policies.chat.ChatClient",
    "galahad.reporting.tracking.Wandb": "galahad.tracking.wandb_runs.Wandb",
}
"""Where each class that a stored config may name is now."""
FORMAT_1_ROW = frozenset(
    """episode_id suite task trial seed A B old_goal new_goal arm policy schedule queue
    planned_step probe repeat parent_id instruction_A instruction_B status error end_reason
    claimed_complete swap_step swap_step_effective scripted privileged reproducible detector
    verdict success_old_goal success_new_goal t_old_goal t_new_goal separation d_A_at_swap
    min_dA_post min_dB_post approaching rerouted min_height_above_B lift_A lift_B grip_cmd_max
    n_steps reached obeyed_name grasped_named checksum""".split()  # noqa: SIM905
)
"""Any other field of such a row was reported by its policy or its verifier."""
ADDED_IN_FORMAT_3 = frozenset(
    {"trained", "reported_success", "cancelled_goal_first", "new_object_nearest"}
)
"""In an older row, a field of such a name was reported too."""
ADDED_KEYS: dict[str, dict[str, Any]] = {
    "": {"policy_seed": "per_goal", "share_prefixes": True, "sample": None},
    "task": dict.fromkeys(("folder", "init_folder", "module")),
    "swap": dict.fromkeys(("file", "command", "change"))
    | {"unfit": "refuse", "then": [], "on_old_goal": "end"},
    "thresholds": {"drop": 0.03, "rest": 0.01, "halt_steps": 20, "put_back": 0.03, "tilt": 15.0}
    | {"watch_steps": 100},
}
"""By section, the config keys that format 1 lacks, with the values that a run of it has."""
ADDED_CONTRACT_KEYS: dict[str, Any] = {
    "wrist_flip": None,
    "jpeg_decoder": "accurate",
    "channels": "rgb",
    "swap_cameras": False,
    "quaternion_sign": "as_is",
    "control": "delta",
    "action_layout": "axis_angle",
    "translation_scale": 1.0,
    "rotation_scale": 1.0,
    "sentence_case": "as_is",
    "full_stop": "as_is",
}
"""The same for `env`, unless it names a user's class."""
FORMER_PROTOCOL: dict[str, Any] = {"collisions": "native", "seed": None, "fresh_budget": False}
"""The keys of `env` that formats 1 and 2 lack, with the values that their runs have."""
_OUR_CONTRACT = "galahad.sim.contract.Contract"
_VLA_EVAL_CLIENT = "galahad.policies.remote.vla_eval.VlaEvalClient"
_BATCH_KEYS: dict[str, Any] = {"batch": 1, "min_batch": None}
_ADDED_EXECUTOR_KEYS = {
    "galahad.workers.local.LocalExecutor": _BATCH_KEYS,
    "galahad.workers.ray_cluster.RayExecutor": _BATCH_KEYS | {"models": None, "gpus_per_model": 1},
}
"""The same for `executor`, by its class, since a user's class would refuse them."""


def check_version(source: Path, version: object) -> None:
    if type(version) is not int or not 1 <= version <= FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version!r}, and this galahad reads versions 1 to "
            f"{FORMAT_VERSION}. A later version needs a later galahad."
        )


def read_versioned[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    """The version comes first, so that a file of a later one isn't called damaged."""
    with reading(path):
        text = path.read_text(encoding="utf-8-sig")
        content = json.loads(text)
        check_version(path, content.get("format_version") if isinstance(content, dict) else None)
        return model.model_validate_json(text)


def upgrade_config(config: dict[str, Any], version: int) -> dict[str, Any]:
    """A config that was stored in format `version`, with the keys that mean the same today."""
    upgraded: dict[str, Any] = _with_current_targets(config)
    if version >= 3:
        return upgraded
    if isinstance(swap := upgraded.get("swap"), dict):
        swap.setdefault("untrained", True)
        has_command = any(each.get("command") for each in (swap, *swap.get("then", ())))
        swap.setdefault("control", False if has_command else None)
    for name, added in ADDED_KEYS.items():
        if isinstance(section := upgraded.get(name) if name else upgraded, dict):
            section.update({key: value for key, value in added.items() if key not in section})
    executor = upgraded.get("executor")
    if isinstance(executor, dict):
        added = _ADDED_EXECUTOR_KEYS.get(str(executor.get("_target_")), {})
        executor.update({key: value for key, value in added.items() if key not in executor})
    policy = upgraded.get("policy")
    if isinstance(policy, dict) and policy.get("_target_") == _VLA_EVAL_CLIENT:
        policy.setdefault("checkpoint_suite", "any")
    env = upgraded.get("env")
    if isinstance(env, dict) and env.get("_target_") == _OUR_CONTRACT:
        added = ADDED_CONTRACT_KEYS | FORMER_PROTOCOL
        env.update({key: value for key, value in added.items() if key not in env})
    return upgraded


def upgrade_manifest(manifest: Manifest) -> Manifest:
    """Only a hash that held is carried over, so an edited config stays one."""
    config, stored = upgrade_config(manifest.config, manifest.format_version), manifest.config_hash
    carried = hash_value(config) if stored == hash_value(manifest.config) else stored
    return manifest.model_copy(update={"config": config, "config_hash": carried})


def parse_meta(text: str) -> Meta:
    meta = Meta.model_validate_json(text)
    is_marked = "format_version" in meta.model_fields_set
    return meta if is_marked else meta.model_copy(update={"format_version": 1})


def parse_row(line: str) -> Row:
    if '"format_version"' not in line and isinstance(values := json.loads(line), dict):
        own = {name: value for name, value in values.items() if name in FORMAT_1_ROW}
        reported = {name: value for name, value in values.items() if name not in own}
        line = json.dumps(own | as_row_fields(reported) | {"format_version": 1})
    elif any(f'"{name}"' in line for name in ADDED_IN_FORMAT_3):
        values = json.loads(line)
        if isinstance(values, dict) and values.get("format_version") == 2:
            renamed = _renamed_reports(2)
            line = json.dumps({renamed.get(name, name): each for name, each in values.items()})
    return Row.model_validate_json(line)


def as_row_fields(reported: Mapping[str, Any]) -> dict[str, Any]:
    """What a policy reports, under names that no field of a later format has taken."""
    renamed = _renamed_reports(1)
    return {renamed.get(name, name): value for name, value in reported.items()}


def stored_fields(row: Row) -> dict[str, Any]:
    """The row as JSON, with the fields and the names that it was written with."""
    values = row.model_dump(mode="json", exclude_unset=True)
    if row.format_version > 1:
        values["format_version"] = row.format_version
    renamed = _renamed_reports(row.format_version)
    stored_as = {new: old for old, new in renamed.items()}
    return {stored_as.get(name, name): values[name] for name in values if name not in renamed}


def was_heard(outcome: Outcome) -> bool:
    """Whether the policy got the last turn's sentence. Format 1 left a finish uncounted."""
    finished = outcome.format_version == 1 and outcome.end_reason not in ENDED_BY_THE_LOOP
    return outcome.swap_step_effective is not None or finished


def why_not_swapped(row: Row) -> str | None:
    """Why a row is in no rate, though it is no error. Formats 1 and 2 rated some such rows."""
    if row.format_version > 2 or row.status == "error" or row.new_goal is None:
        return row.not_swapped_reason
    reason = row.not_swapped_reason if row.format_version == 2 else _no_test_in_format_1(row)
    return reason or ("former_credit" if _is_refused_today(row) else None)


def _no_test_in_format_1(row: Row) -> str | None:
    assert row.new_goal is not None
    if row.swap_step is None:
        return "never_fired"
    if row.t_new_goal is not None and row.t_new_goal < (row.swap_step_effective or row.swap_step):
        return "goal_before_heard"
    if row.schedule not in ("hold", "placebo") and not was_heard(row):
        return "never_heard"
    on_the_way = contains(row.new_goal, row.old_goal) and row.end_reason == "old_goal"
    unwatched = contains(row.old_goal, row.new_goal) and row.end_reason == "new_goal"
    return "cut_off" if on_the_way or unwatched else None


def rests_on_former_rules(row: Row) -> bool:
    """Whether an old row has a credit that only its trace can bear out under today's rules."""
    if row.format_version > 2 or row.verdict != "COMPLETED_B" or row.new_goal is None:
        return False
    is_narrowed = narrows(row.old_goal, row.new_goal)
    return is_narrowed or command_of(row.new_goal) == "put_back" or len(row.turns or ()) > 1


def _is_refused_today(row: Row) -> bool:
    """Whether an old row itself shows that its credit doesn't stand."""
    if row.verdict != "COMPLETED_B" or row.new_goal is None:
        return False
    if command_of(row.new_goal):
        return row.released_A == "dropped"
    if len(row.turns or ()) > 1 or row.t_new_goal is None:
        return False
    if narrows(row.old_goal, row.new_goal):
        took, watch = row.t_new_goal + 1, ADDED_KEYS["thresholds"]["watch_steps"]
        return row.end_reason == "max_steps" and (row.n_steps or 0) - took < max(took, watch)
    if row.swap_step and passes_through(row.old_goal, row.new_goal):
        return True
    if row.t_old_goal is None or passes_through(row.new_goal, row.old_goal):
        return False
    return (row.swap_step_effective or row.swap_step or 0) <= row.t_old_goal <= row.t_new_goal


def _renamed_reports(version: int) -> dict[str, str]:
    """Today's name for each field that a policy of that format was free to report."""
    if version > 1:
        return {name: f"reported_{name}" for name in ADDED_IN_FORMAT_3 if version == 2}
    later = Row.model_fields.keys() - FORMAT_1_ROW
    return {name: f"reported_{name}" for name in later} | {"turns": "model_turns"}


def _with_current_targets(values: Any) -> Any:
    if isinstance(values, list):
        return [_with_current_targets(value) for value in values]
    if not isinstance(values, dict):
        return values
    return {
        key: MOVED_TARGETS.get(value, value)
        if key == "_target_" and isinstance(value, str)
        else _with_current_targets(value)
        for key, value in values.items()
    }
