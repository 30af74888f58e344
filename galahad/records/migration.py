"""All that galahad knows of its earlier formats.

An old record is upgraded here as it is read, and never on disk. Hashes cover what was stored, so
`as_stored` and `stored_fields` undo the upgrade of a row. galahad 0.1 wrote format 1, and 0.2
format 2.
"""

import copy
import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel, PrivateAttr
from pydantic_core import from_json

from galahad.errors import InputError
from galahad.records.files import reading
from galahad.records.hashing import hash_value
from galahad.records.schema import (
    ENDED_BY_THE_LOOP,
    FORMAT_VERSION,
    Manifest,
    Meta,
    Row,
    Scores,
    Setup,
)
from galahad.tasks.goals import command_of, contains, narrows, passes_through

MOVED_TARGETS = {
    "galahad.alignment.revisions.Revisions": "galahad.experiment.revisions.Revisions",
    "galahad.chat.ChatClient": "galahad.policies.chat.ChatClient",
    "galahad.experiment.probe.Perturbation": "galahad.experiment.probe.ProSuite",
    "galahad.reporting.tracking.Wandb": "galahad.tracking.wandb_runs.Wandb",
    "galahad.verifiers.base.NoVerifier": "galahad.run.verifier.NoVerifier",
}
"""Where each class that a stored config may name is now."""
ADDED_KEYS: dict[str, dict[str, Any]] = {
    "": {"policy_seed": "per_goal", "share_prefixes": True, "sample": None}
    | {"until": dict.fromkeys(("width", "differs_from"))}
    | {"latency": {"steps": 0, "ms": None, "mode": "hold"}}
    | {"perturb": {"_target_": "galahad.experiment.perturb.Perturb"}}
    | dict.fromkeys(("method", "train_step")),
    "choices": {"perturb": "none"},
    "task": dict.fromkeys(("folder", "init_folder", "init_suffix", "module", "prompts"))
    | {"as_base": False},
    "swap": dict.fromkeys(("file", "command", "change"))
    | {"unfit": "refuse", "then": [], "on_old_goal": "end"},
    "thresholds": {"drop": 0.03, "rest": 0.01, "halt_steps": 20, "put_back": 0.03, "tilt": 15.0}
    | {"watch_steps": 100},
}
"""By section, the keys that a stored config may lack, with the values that such a run had."""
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
"""The keys of `env` that format 1 lacks. These values are also the defaults of `Contract`."""
FORMER_PROTOCOL: dict[str, Any] = {"collisions": "native", "seed": None, "fresh_budget": False}
"""The keys of `env` that formats 1 and 2 lack, with the values that their runs had."""
_BATCH_KEYS: dict[str, Any] = {"batch": 1, "min_batch": None}
ADDED_OPTION_KEYS: dict[str, dict[str, Any]] = {
    "galahad.sim.contract.Contract": ADDED_CONTRACT_KEYS,
    "galahad.policies.remote.vla_eval.VlaEvalClient": {"checkpoint_suite": "any"},
    "galahad.workers.local.LocalExecutor": _BATCH_KEYS,
    "galahad.workers.ray_cluster.RayExecutor": _BATCH_KEYS | {"models": None, "gpus_per_model": 1},
}
"""Keys that an option of format 1 or 2 lacks. They go by class, as a user's would refuse them."""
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
    | {"stages_seen", "other_object", "steps_to_turn"}
)
"""In an older row, a field of such a name was reported too."""
RESCORING_TITLE = "Counted as following by the rules of galahad 0.2"
RESCORING_ADVICE = (
    "The rules for putting back, for a narrowed task and for several switches are now stricter. "
    "Before you cite these, run `galahad rescore RUN detector=predicate`, and report with "
    "`--scores predicate`."
)
"""What a report says of the rows that `needs_rescoring` picks."""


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


# Configs and manifests


def upgrade_config(config: dict[str, Any], version: int) -> dict[str, Any]:
    """A config that was stored in format `version`, with the keys that mean the same today."""
    upgraded: dict[str, Any] = _with_current_targets(config)
    for name, added in ADDED_KEYS.items():
        _add_missing(upgraded.get(name) if name else upgraded, added)
    if version >= 3:
        return upgraded
    if isinstance(swap := upgraded.get("swap"), dict):
        has_command = any(each.get("command") for each in (swap, *swap["then"]))
        _add_missing(swap, {"untrained": True, "control": False if has_command else None})
    for option in upgraded.values():
        if isinstance(option, dict):
            _add_missing(option, ADDED_OPTION_KEYS.get(str(option.get("_target_")), {}))
    # Whatever its class: a user's subclass of Contract would inherit today's defaults.
    _add_missing(upgraded.get("env"), FORMER_PROTOCOL)
    return upgraded


def _add_missing(section: Any, added: Mapping[str, Any]) -> None:
    if isinstance(section, dict):
        section.update({key: copy.deepcopy(added[key]) for key in added if key not in section})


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


def upgrade_manifest(manifest: Manifest) -> Manifest:
    """With today's config. Its hash is renewed only if it held, so an edit still shows."""
    config, stored = upgrade_config(manifest.config, manifest.format_version), manifest.config_hash
    carried = hash_value(config) if stored == hash_value(manifest.config) else stored
    return manifest.model_copy(update={"config": config, "config_hash": carried})


def contract_to_store(values: Mapping[str, Any]) -> dict[str, Any]:
    """A contract's values, less those that format 1 implied, so that released hashes hold."""
    implied = ADDED_CONTRACT_KEYS | FORMER_PROTOCOL | {"wide_on": None}
    return {key: each for key, each in values.items() if (key, each) not in implied.items()}


def contract_values(manifest: Manifest, suite: str = "") -> dict[str, Any]:
    """A run's contract, with the keys of its protocol that `contract_to_store` left out.

    Of a run of several suites it is that of `suite`, or else what they all share.
    """
    values = dict(manifest.contract_on(suite).get("values") or {})
    _add_missing(values, {} if manifest.is_imported else FORMER_PROTOCOL)
    return values


def stored_environment(manifest: Manifest) -> dict[str, Any]:
    """A manifest's `Setup` fields as JSON, without the defaults of those that came later."""
    return manifest.model_dump(mode="json", include=set(Setup.model_fields), exclude_unset=True)


def unreliable_traits(environment: Mapping[str, Any]) -> set[str]:
    """The traits that a stored environment may give wrongly, so that no resume is held to them.

    Format 1 said that any lerobot policy has memory, and called the blind scripts privileged.
    """
    if "asked_every_step" in environment["serving"]:
        return {"has_memory"}
    return {"privileged"} if environment.get("traits", {}).get("scripted") else set()


def why_not_resumable(manifest: Manifest, serving: Mapping[str, Any]) -> str | None:
    """How a policy whose record is now `serving` would be run otherwise than the manifest's was.

    Format 1 didn't reset a lerobot model that reads its sentence only once.
    """
    if "new_instruction" in manifest.serving or "type" not in serving:
        return None
    queues = {each.queue for each in manifest.plan if each.sends != "nothing"}
    if any(serving.get("new_instruction", {}).get(queue) == "reset" for queue in queues):
        return "its model never heard a switch, and would now be reset for one"
    return None


def is_hashed_otherwise(stored: str, *, now_of_several_files: bool) -> bool:
    """Whether a stored hash of an argument's files was made by a rule of formats 1 and 2.

    They joined several hashes with "+", and hashed only some of a folder's files.
    """
    return "+" in stored or (now_of_several_files and not stored.startswith("sha256:all-"))


def comparable_settings(
    settings: dict[str, Any],
    of: Iterable[Manifest],
    other: dict[str, Any],
    others: Iterable[Manifest],
) -> dict[str, Any]:
    """The dotted `settings` of some runs, less the `serving` keys that `others` are too old for."""
    ours, theirs = (max(each.format_version for each in runs) for runs in (of, others))
    if ours <= theirs:
        return settings
    return {
        key: value
        for key, value in settings.items()
        if key in other or key.partition(".")[0] != "serving"
    }


def allows_late_switches(version: int) -> bool:
    """Whether a sweep or a pin of this format may plan a switch beyond the step budget."""
    return version < 3


def is_partial_hash(weights: object) -> bool:
    """Whether an object's `serving.weights` is format 2's, which covers only some tensors."""
    return str(weights).startswith("sha256:")


# Episodes and rows


def parse_meta(text: str) -> Meta:
    meta = Meta.model_validate_json(text)
    is_marked = "format_version" in meta.model_fields_set
    return meta if is_marked else meta.model_copy(update={"format_version": 1})


def was_heard(outcome: Meta | Row) -> bool:
    """Whether the policy got the last turn's sentence. Format 1 left a finish uncounted."""
    finished = outcome.format_version == 1 and outcome.end_reason not in ENDED_BY_THE_LOOP
    return outcome.swap_step_effective is not None or finished


class RestatedRow(Row):
    """An old row that today's rules leave out of rates. It is NOT_SWAPPED, whatever was stored.

    Its reason may also be `cut_off` or `former_credit`, which no file holds.
    """

    _stored: Row = PrivateAttr()


def parse_row(line: str) -> Row:
    """A line of episodes.jsonl in any format, with today's names and as today's rates count it."""
    values = from_json(line)
    if isinstance(values, dict):
        version = values.get("format_version", 1)
        if "format_version" not in values or version == 2:
            renamed = _renamed_reports(version)
            values = {renamed.get(name, name): each for name, each in values.items()}
            line = json.dumps(values | {"format_version": version})
    return upgrade_row(Row.model_validate_json(line))


def upgrade_row(row: Row) -> Row:
    """The row itself or, if its format rated an episode that is no test today, a RestatedRow."""
    if row.format_version > 2 or row.status == "error" or row.new_goal is None:
        return row
    reason = row.not_swapped_reason if row.format_version == 2 else _no_test_in_format_1(row)
    reason = reason or ("former_credit" if _is_refused_today(row) else None)
    if reason == row.not_swapped_reason:
        return row
    today: dict[str, Any] = dict(row) | {"verdict": "NOT_SWAPPED", "not_swapped_reason": reason}
    restated = RestatedRow.model_construct(**today)
    restated._stored = row
    return restated


def as_stored(row: Row) -> Row:
    """The row with the verdict that its file gives, which is what an audit or a pin is about."""
    return row._stored if isinstance(row, RestatedRow) else row


def stored_fields(row: Row) -> dict[str, Any]:
    """The row as JSON, with the fields, the names and the values that it was written with."""
    values = as_stored(row).model_dump(mode="json", exclude_unset=True)
    if row.format_version > 1:
        values["format_version"] = row.format_version
    renamed = _renamed_reports(row.format_version)
    stored_as = {new: old for old, new in renamed.items()}
    return {stored_as.get(name, name): values[name] for name in values if name not in renamed}


def as_row_fields(reported: Mapping[str, Any]) -> dict[str, Any]:
    """What a policy reports, under names that no field of a later format has taken."""
    renamed = _renamed_reports(1)
    return {renamed.get(name, name): value for name, value in reported.items()}


def is_reserved(name: str) -> bool:
    """Whether no policy may report this name. One that a later format took is renamed instead."""
    return name in FORMAT_1_ROW


def needs_rescoring(row: Row) -> bool:
    """Whether an old row has a credit that only its trace can bear out under today's rules."""
    if row.format_version > 2 or row.verdict != "COMPLETED_B" or row.new_goal is None:
        return False
    is_narrowed = narrows(row.old_goal, row.new_goal)
    return is_narrowed or command_of(row.new_goal) == "put_back" or len(row.turns or ()) > 1


def has_former_measures(row: Row) -> bool:
    """Whether it was scored before `other_object`, when three more measures had other rules.

    Those are `stage_reached`, `rerouted` and `hand_at_swap`.
    """
    return row.has_trace and "other_object" not in as_stored(row).model_fields_set


def current_measures(row: Row) -> dict[str, Any]:
    """`stage_reached` and `rerouted`, as far as the row shows them under today's rules."""
    if not has_former_measures(row):
        return {"stage_reached": row.stage_reached, "rerouted": row.rerouted}
    took_it = row.verdict == "GRASPED_B" or (row.t_new_goal or -1) >= (row.swap_step or 0)
    return {"stage_reached": None, "rerouted": took_it if row.rerouted is False else row.rerouted}


def _renamed_reports(version: int) -> dict[str, str]:
    """Today's name for each field that a policy of that format was free to report."""
    if version > 2:
        return {}
    if version == 2:
        return {name: f"reported_{name}" for name in ADDED_IN_FORMAT_3}
    later = Row.model_fields.keys() - FORMAT_1_ROW
    return {name: f"reported_{name}" for name in later} | {"turns": "model_turns"}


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


# What an audit holds a stored episode to. It works out the rules themselves on its own.


def claimed_scores(row: Row) -> set[str]:
    """The names of the scores that the row answers for: all but those that came after it."""
    return Scores.model_fields.keys() & (FORMAT_1_ROW | stored_fields(row).keys())


def is_scored_from_hearing(meta: Meta) -> bool:
    """Whether a turn counts from when the policy heard it. Format 1 counted from when it fired."""
    return meta.format_version > 1


def is_scored_strictly(meta: Meta) -> bool:
    """Whether the rules that came with format 3 apply, such as setting down to put back."""
    return meta.format_version > 2
