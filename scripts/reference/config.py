"""The config's keys and options, from the values and comments in conf/."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import yaml

from galahad.config import CONF_DIR
from scripts.reference.markdown import entry, first_sentence, prose

GROUPS = {
    "policy": "What chooses the actions. A privileged policy reads true object poses. See "
    "docs/your-policy.md and docs/models.md, and docs/limits.md for what has been tried.",
    "env": "The contract: what the policy sees, and how its actions run. See docs/contracts.md.",
    "default_env": "The contract that an experiment gives a policy which has none of its own.",
    "normalizer": "The statistics of a lerobot checkpoint. See docs/models.md.",
    "swap": "When the switch comes. See docs/switching.md.",
    "detector": "What counts as reaching a goal. See docs/records.md.",
    "probe": "A change to the sentence, the images or the objects. See docs/robustness.md.",
    "perturb": "A perturbation of what the policy sees or where it starts. See docs/robustness.md.",
    "revisions": "Corrected wordings of tasks. See docs/agents.md.",
    "verifier": "The judge: a model that checks the policy. See docs/agents.md.",
    "verifier/backend": "Where the judge runs.",
    "reference": "The programs that `experiment=validate_agents` runs.",
    "sim": "Which code steps LIBERO.",
    "executor": "Where episodes run. See docs/scale.md.",
    "hydra/launcher": "Where a sweep's jobs run. See docs/scale.md.",
    "wandb": "Logging to Weights & Biases. See docs/results.md.",
    "experiment": "A ready-made set of overrides.",
}
# Whose keys are shown: a heading and its files. Any other group shows the keys of all its options.
FAMILIES = {
    "policy": {
        "Keys of a server, whose defaults differ between servers": (
            "openpi galahad_tcp groot openvla openvla_oft starvla vla_eval"
        ),
        "Keys of a lerobot checkpoint": "lerobot",
        "Keys of every agent": "shared/agent",
        "Keys of an agent that calls a model": "shared/model",
        "Keys of an agent that runs programs": "shared/programs",
        "Keys of single policies": "coding_agent tool_agent reference replay",
    },
    "env": {"Keys, with the values of `libero`": "libero"},
    "probe": {"Keys of `wordings`": "wordings"},
    "verifier": {"Keys": "blind"},
    "wandb": {"Keys": "offline"},
    "default_env": {},
    "detector": {},
    "hydra/launcher": {},
    "reference": {},
    "experiment": {},
}
NOT_KEYS = ("defaults", "hydra", "_target_")


def parts() -> Iterator[str]:
    yield "## Keys of every run"
    yield "Each key is shown with its default. `???` means that you must give a value."
    yield _keys([CONF_DIR / "config.yaml"], "")
    yield "## Groups and their options"
    yield (
        "A shared key is listed once, with the first option's default. If only "
        "a few of the options have a key, they are named after it."
    )
    folders = {str(path.parent.relative_to(CONF_DIR)) for path in CONF_DIR.glob("*/**/*.yaml")}
    if unlisted := folders - {*GROUPS, "policy/shared", "detector/shared"}:
        raise LookupError(f"Add {unlisted} to GROUPS in {__file__}.")
    listed = yaml.safe_load((CONF_DIR / "config.yaml").read_text())["defaults"]
    defaults = dict(pair for each in listed if isinstance(each, dict) for pair in each.items())
    for group in GROUPS:
        yield from _group(group, defaults.get(group))


def _group(group: str, default: str | None) -> Iterator[str]:
    folder = CONF_DIR / group
    paths = sorted(folder.glob("*.yaml"), key=lambda path: (path.stem != default, path.stem))
    yield f"### {group}"
    yield prose(GROUPS[group])
    published = [path for path in paths if path.stem.startswith("lerobot_")]
    yield "\n".join(
        entry(f"`{path.stem}`" + " (default)" * (path.stem == default), _summary(path))
        for path in paths
        if path not in published
    )
    if published:  # Their names say what they are.
        yield f"Published lerobot checkpoints: {', '.join(f'`{path.stem}`' for path in published)}."
    every_option = {"Keys": " ".join(path.stem for path in paths)}
    for heading, names in FAMILIES.get(group, every_option).items():
        if keys := _keys([folder / f"{name}.yaml" for name in names.split()], group):
            yield from (f"**{heading}**", keys)


def _summary(path: Path) -> str:
    """The first sentence of the comment at the top of the file."""
    top = itertools.takewhile(lambda line: line.startswith("#"), path.read_text().splitlines())
    return first_sentence(" ".join(line[2:] for line in top if "@package" not in line))


def _keys(paths: list[Path], group: str) -> str:
    """Each key that a comment explains, once, as the first such file has it."""
    explained: dict[str, tuple[str, str]] = {}
    owners: dict[str, list[str]] = {}
    for path in paths:
        text = path.read_text()
        prefix = "" if not group or "@package _global_" in text else f"{group.replace('/', '.')}."
        for name, default, meaning in _walk(yaml.compose(text), text.splitlines(), prefix):
            owners.setdefault(name, []).append(f"`{path.stem}`")
            if meaning:
                explained.setdefault(name, (default, meaning))
    return "\n".join(
        entry(
            f"`{name}{default}`"
            + f" ({', '.join(owners[name])})" * (len(owners[name]) <= len(paths) / 2),
            meaning,
        )
        for name, (default, meaning) in explained.items()
    )


def _walk(node: yaml.MappingNode, lines: list[str], prefix: str) -> Iterator[tuple[str, str, str]]:
    """Each key's full name, "=" and its value, and the comments above and beside it."""
    for key, value in node.value:
        if key.value in NOT_KEYS:
            continue
        name, at = prefix + key.value, key.start_mark.line
        above = itertools.takewhile(lambda line: line.lstrip().startswith("#"), lines[:at][::-1])
        comments = [line.strip()[2:] for line in above][::-1]
        if len(comments) == at:  # Those describe the file.
            comments = []
        meaning = " ".join([*comments, lines[at].partition("  # ")[2]]).strip()
        if isinstance(value, yaml.MappingNode) and not value.flow_style:
            inner = list(_walk(value, lines, f"{name}."))
            if any(each[2] for each in inner):
                yield from [(name, "", meaning), *inner]
            else:
                values = ",".join(f"{k.value}:{_as_typed(v)}" for k, v in value.value)
                yield name, f"={{{values}}}", meaning
        else:
            yield name, f"={_as_typed(value)}", meaning


def _as_typed(value: yaml.Node) -> str:
    start, end = value.start_mark, value.end_mark
    return str(start.buffer[start.pointer : end.pointer]).strip().replace(", ", ",")
