"""Plain names for policies and conditions. A group's `label` is its stored name, in config keys."""

import json
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from galahad.analysis.settings import (
    ABSENT,
    NAMING,
    UNNAMED,
    Settings,
    across_suites,
    brief_value,
    group_of,
    is_of_weights,
    telling_keys,
)
from galahad.records.schema import Episode
from galahad.records.words import PROBE_TERMS, words_of
from galahad.tasks.goals import command_of

Labels = Mapping[str, str]
"""The user's own text for the plain name of a policy or a condition, in the user's order."""

OF_THE_POLICY = frozenset(
    {"policy", "normalizer", "env", "verifier", "serving", "versions", *NAMING}
)
"""The groups of settings that say who acts, and how it is served. The rest make the condition."""
PROBES = words_of(PROBE_TERMS)
_TRIGGERS = {
    "on_grasp": "once the object is picked up",
    "on_distance": "once the hand is near the object",
    "after_goal": "after the first task is done",
}
_DEEDS = {
    "new": "switch",
    "same": "same instruction again",
    "nothing": "nothing new said",
    "stop": '"stop"',
    "put_back": '"put it back"',
}
_PHRASES = {
    "task.suite": "on {}",
    "swap.queue=flush": "queued actions dropped",
    "swap.queue=drain": "queued actions run first",
    "swap.on_old_goal=end": "ending at the first goal",
    "swap.on_old_goal=continue": "running on past the first goal",
    "swap.change": "changing the {}",
    "swap.instruction": 'worded "{}"',
    "swap.file": "sentences from {}",
    "swap.distance": "within {} m",
    "swap.delay": "{} steps later",
    "probe.file": "from {}",
    "probe.applies_to": "for the {} instruction",
    "revisions": "revised wordings {}",
    "revisions=none": "original wordings",
    "condition.condition": "{}",
    "env.collisions": "{} collisions",
    "env.seed": "simulator seed {}",
    "env.seed=none": "simulator seed by scene",
    "sample": "sample of {}",
    "detector": "{} detector",
    "env": "{} contract",
    "normalizer=none": "no normalizer",
    "verifier=none": "no verifier",
    "method": "{}",
    "policy": "{}",
    "policy.path": "{}",
}
_SETTINGS = {
    "swap": "the kind of switch",
    "swap.step": "switch step",
    "swap.queue": "queued actions",
    "swap.then": "further switches",
    "env": "contract",
    "perturb": "perturbation",
    "env.seed": "simulator seed",
    "condition.condition": "condition",
}
_IN_THE_NAME = (
    *("swap", "swap.step", "swap.command", "probe", "perturb", "perturb.level"),
    *("latency.steps", "latency.mode"),
)
"""What a condition's name always says. Other settings are said only where they differ."""


@dataclass(frozen=True)
class DisplayNames:
    """What sets a group apart from the others of its report."""

    policy: str
    particulars: tuple[str, ...] = ()
    """Of its condition, such as "on libero_goal"."""
    is_only_condition: bool = False
    labels: Labels = field(default_factory=dict)
    method: str | None = None
    """As `report --method` gave it."""


def namings_for(groups: Sequence[tuple[Episode, Settings]]) -> list[DisplayNames]:
    """Takes an episode and the settings of each group. No two groups get both names alike."""
    protocols = [protocol_name(plan, [each.get("swap.step")]) for plan, each in groups]
    conditions = [_part(each, of_the_policy=False) for _, each in groups]
    suites = telling_phrases([{"task.suite": plan.suite} for plan, _ in groups])
    stepless = [protocol_name(plan, ["1"] if "swap.step" in each else []) for plan, each in groups]
    rest = [{k: v for k, v in each.items() if k != "task.suite"} for each in conditions]
    particulars = [(*a, *b) for a, b in zip(_phrases(rest, stepless), suites, strict=True)]

    given = [given_name(plan) for plan, _ in groups]
    served = [_part(across_suites(each), of_the_policy=True) for _, each in groups]
    typed = [{k: v for k, v in each.items() if _says_who(k)} for each in served]
    policies = list(map(_with, given, _phrases(typed, given)))
    # What a server reports can follow the task, so it is said only where nothing else tells.
    whole = list(zip(policies, protocols, particulars, strict=True))
    policies = list(map(_with, policies, _phrases([each for _, each in groups], whole)))

    is_only = len({*zip(protocols, particulars, strict=True)}) == 1
    is_only &= not any(circumstances(plan) for plan, _ in groups)  # They never go unsaid.
    # Stored names can differ where all else is equal. A curve's steps must keep one name.
    seen: Counter[Hashable] = Counter()
    for index in sorted(
        range(len(groups)), key=lambda index: groups[index][0].schedule != "at_steps"
    ):
        seen[name := (policies[index], protocols[index], particulars[index])] += 1
        if seen[name] > 1:
            particulars[index] += (f"set {seen[name]}",)
            is_only = False
    return [DisplayNames(*each, is_only) for each in zip(policies, particulars, strict=True)]


def protocol_name(plan: Episode, first_steps: Sequence[object]) -> str:
    """What was done to the policy, as in "switch at step 12". Steps are of the first turn."""
    return ", ".join(filter(None, [_instructions_name(plan, first_steps), circumstances(plan)]))


def circumstances(plan: Episode) -> str:
    """Its perturbation and its latency in words. Empty if it has neither."""
    return ", ".join(each.words for each in (plan.perturbation, plan.latency) if each)


def _instructions_name(plan: Episode, first_steps: Sequence[object]) -> str:
    probe = PROBES.get(plan.probe, f"probe {plan.probe}") if plan.probe != "none" else ""
    if plan.new_goal is None:
        return probe or "no switch"
    turns = plan.planned_turns
    deed = _DEEDS[(command_of(turns[0].goal) if plan.sends == "new" else None) or plan.sends]
    steps = [str(step) for step in first_steps if step is not None]
    if plan.schedule == "from_start":
        name = "new instruction from the start" if deed == "switch" else f"{deed} from the start"
    elif len(steps) > 1:
        # Only even steps follow from their ends, and two unlike lists must not share a name.
        is_even = len({int(b) - int(a) for a, b in pairwise(steps)}) == 1
        spread = f"{len(steps)} steps from {steps[0]} to {steps[-1]}"
        name = f"{deed} at {spread if is_even else 'steps ' + '/'.join(steps)}"
    elif steps:
        name = f"{deed} at step {steps[0]}"
    elif plan.schedule in ("hold", "placebo"):
        name = deed
    else:
        name = f"{deed} {_TRIGGERS.get(plan.schedule, f'by the schedule {plan.schedule}')}"
    if steps and plan.schedule not in ("at_step", "at_steps", "from_start", "hold", "placebo"):
        name += f" by the schedule {plan.schedule}"
    if len(turns) > 1:
        name += f", then {len(turns) - 1} more"
    return (
        probe
        if plan.probe == "swap2" and steps == ["0"]
        else ", ".join(filter(None, [name, probe]))
    )


def setting_words(key: str) -> str:
    """A config key for a sentence, as in "chunk size" for `env.chunk_size`."""
    if is_of_weights(key):
        return "weights"
    if key in _SETTINGS:
        return _SETTINGS[key]
    config_group, _, rest = key.partition(".")
    is_plain = config_group in ("policy", "env", "serving", "swap", "condition")
    words = (rest if is_plain else key).strip("_") or config_group
    return words.replace("_", " ").replace(".", " ") if config_group != "versions" else rest


def _part(settings: Settings, *, of_the_policy: bool) -> Settings:
    return {
        key: value
        for key, value in settings.items()
        if (group_of(key) in OF_THE_POLICY) == of_the_policy and key not in _IN_THE_NAME
    }


def _says_who(key: str) -> bool:
    return group_of(key) not in ("serving", "versions") or is_of_weights(key)


def given_name(plan: Episode) -> str:
    """The group's name, less the probe and the schedule that the plan added to it."""
    name, *added = plan.arm.split("/")
    for part in (plan.schedule, plan.probe):
        if part in added:
            added.remove(part)
    return "/".join([name, *added])


def _with(name: str, phrases: Sequence[str]) -> str:
    return f"{name} ({', '.join(phrases)})" if phrases else name


def telling_phrases(settings: Sequence[Settings]) -> list[tuple[str, ...]]:
    """For each of the settings, what tells it from the others."""
    return _phrases(settings, [None] * len(settings))


def _phrases(settings: Sequence[Settings], kinds: Sequence[Hashable]) -> list[tuple[str, ...]]:
    """For each of the settings, what tells it from the others of its kind."""
    alike: dict[Hashable, list[Settings]] = defaultdict(list)
    for kind, each in zip(kinds, settings, strict=True):
        alike[kind].append(each)
    keys = {kind: telling_keys(others) for kind, others in alike.items()}
    return [
        tuple(_said(keys[kind], each, alike[kind]))
        for kind, each in zip(kinds, settings, strict=True)
    ]


def _said(keys: Sequence[str], settings: Settings, others: Sequence[Settings]) -> Iterator[str]:
    for key in keys:
        value = brief_value(key, settings, others) if key in settings else ABSENT
        if phrase := _PHRASES.get(f"{key}={value}"):
            yield phrase
        elif value.startswith(UNNAMED):
            yield f"run {value.removeprefix(UNNAMED)}"
        elif key == "swap.then" and key in settings:
            yield " and ".join(map(_turn_words, json.loads(settings[key]))) or "no further switch"
        elif key in settings:
            yield (
                _PHRASES[key].format(value) if key in _PHRASES else f"{setting_words(key)} {value}"
            )


def _turn_words(turn: Mapping[str, object]) -> str:
    """An entry of `swap.then`, as in "to milk_1 at step 90"."""
    words = []
    for key, value in sorted(turn.items(), key=lambda each: each[0] == "step"):
        if value is True:
            words.append(key.replace("_", " "))
        elif value is not None and value is not False:
            text = " ".join(map(str, value)) if isinstance(value, list) else value
            words.append(f"{'at step' if key == 'step' else key.replace('_', ' ')} {text}")
    return " ".join(words)
