"""The config's keys and options, from the values and comments in conf/."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import yaml

from galahad.config import CONF_DIR
from scripts.reference.markdown import prose, table

GROUPS = {
    "policy": "What chooses the actions. See docs/evaluate-your-policy.md.",
    "env": "What the policy sees, and how its actions run. See docs/contracts.md.",
    "default_env": "The contract that an experiment gives a policy which has none of its own.",
    "normalizer": "The statistics of a lerobot checkpoint. See docs/models.md.",
    "swap": "When the instruction changes. See docs/switching.md.",
    "detector": "What counts as reaching a goal. See docs/records.md.",
    "probe": "A change to the sentence, the images or the scene. See docs/battery.md.",
    "perturb": "Another camera pose, light, texture, noise or start pose. See docs/robustness.md.",
    "revisions": "Corrected wordings of tasks. See docs/agents.md.",
    "verifier": "A model that checks what the policy is heading for. See docs/agents.md.",
    "verifier/backend": "Where that model runs.",
    "reference": "The programs that `validate_agents` runs. See docs/agents.md.",
    "sim": "Which code steps LIBERO. See docs/speed.md.",
    "executor": "Where episodes run. See docs/scale.md.",
    "hydra/launcher": "Where a sweep's jobs run; Hydra has further options. See docs/scale.md.",
    "wandb": "Logging to Weights & Biases. See docs/results.md.",
    "experiment": "A ready-made set of overrides.",
}
HEADINGS = ("key", "default", "meaning")
NOT_KEYS = ("defaults", "hydra", "_target_")
Row = tuple[str, str, str]


def parts() -> Iterator[str]:
    yield "# Config keys"
    yield (
        "Set a key with `key=value`, and choose an option of a group with `group=option`. A\n"
        "default of `???` means that you must give a value. [Config](config.md) has the rules."
    )
    yield "## Keys of every run"
    yield table(HEADINGS, _keys(CONF_DIR / "config.yaml", ""))
    listed = yaml.safe_load((CONF_DIR / "config.yaml").read_text())["defaults"]
    defaults = {
        key: name for each in listed if isinstance(each, dict) for key, name in each.items()
    }
    folders = {str(path.parent.relative_to(CONF_DIR)) for path in CONF_DIR.glob("*/**/*.yaml")}
    if unlisted := folders - {*GROUPS, "policy/shared", "detector/shared"}:
        raise LookupError(f"Add {unlisted} to GROUPS in {__file__}.")
    for group in GROUPS:
        yield from _group(group, defaults.get(group))


def _group(group: str, default: str | None) -> Iterator[str]:
    paths = sorted((CONF_DIR / group).glob("*.yaml"), key=lambda p: (p.stem != default, p.stem))
    yield f"## {group}"
    yield prose(GROUPS[group])
    yield table(
        ("option", "what it is"),
        ((f"`{p.stem}`" + " (default)" * (p.stem == default), _summary(p)) for p in paths),
    )
    # Options of one class have the same keys, so the first stands for the rest.
    seen: set[object] = set()
    for path in paths:
        target = _target(path)
        if target in seen or (target is None and group != "hydra/launcher"):
            continue
        seen.add(target)
        files = [path, *_included(path)]
        rows = {row[0]: row for file in reversed(files) for row in _keys(file, group)}
        if rows:
            others = [f"`{p.stem}`" for p in paths if p != path and target and _target(p) == target]
            yield f"### {group}={path.stem}"
            yield f"With other values, these are also the keys of {', '.join(others)}." * bool(
                others
            )
            yield table(HEADINGS, rows.values())


def _included(path: Path) -> Iterator[Path]:
    """The files of its own group that an option builds on, the nearest first."""
    for name in yaml.safe_load(path.read_text()).get("defaults", []):
        if isinstance(name, str):
            name = name.partition("@")[0]
            file = CONF_DIR / f"{name[1:]}.yaml" if name[0] == "/" else path.parent / f"{name}.yaml"
            if file.is_file():
                yield from (file, *_included(file))


def _target(path: Path) -> str | None:
    for file in (path, *_included(path)):
        values = yaml.safe_load(file.read_text())
        if target := values.get(file.parent.name, values).get("_target_"):
            return str(target)
    return None


def _summary(path: Path) -> str:
    """The comment at the top of the file."""
    top = itertools.takewhile(lambda line: line.startswith("#"), path.read_text().splitlines())
    return " ".join(line[2:] for line in top if "@package" not in line)


def _keys(path: Path, group: str) -> Iterator[Row]:
    text = path.read_text()
    prefix = "" if not group or "@package _global_" in text else f"{group.replace('/', '.')}."
    return _rows(yaml.compose(text), text.splitlines(), prefix)


def _rows(node: yaml.MappingNode, lines: list[str], prefix: str) -> Iterator[Row]:
    for key, value in node.value:
        if key.value in NOT_KEYS:
            continue
        name, at = f"`{prefix}{key.value}`", key.start_mark.line
        above = itertools.takewhile(lambda line: line.lstrip().startswith("#"), lines[:at][::-1])
        comments = [line.strip()[2:] for line in above][::-1]
        if len(comments) == at:  # Those describe the file.
            comments = []
        meaning = " ".join([*comments, lines[at].partition("  # ")[2]]).strip()
        if isinstance(value, yaml.MappingNode) and not value.flow_style:
            if meaning:
                yield name, "", meaning
            yield from _rows(value, lines, f"{prefix}{key.value}.")
        else:
            start, end = value.start_mark, value.end_mark
            yield name, f"`{start.buffer[start.pointer : end.pointer].strip()}`", meaning
