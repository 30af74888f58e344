"""The `revisions` config group: new wording for some tasks, by stage. Goals and scenes stay."""

import re
from pathlib import Path
from typing import Annotated, Any

import yaml
from pydantic import AfterValidator, Field

from galahad.alignment.sheets import Entry, WholeNumber, parse_entry, read_sheet, read_text
from galahad.config.options import Count
from galahad.errors import InputError, unknown
from galahad.records.files import UniqueKeys
from galahad.records.hashing import hash_file
from galahad.tasks.catalog import Task, find_task

UNSEEN = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\xa0\xad\u200b\ufeff]")


def _as_it_looks(sentence: str) -> str:
    """Pasted text may look like plain words, and reach a policy as other tokens."""
    if unseen := UNSEEN.search(sentence):
        raise ValueError(
            f"Character {unseen.start() + 1} is U+{ord(unseen[0]):04X}, which doesn't show and "
            "would be sent to the policy. Type the sentence again"
        )
    return sentence


class Version(Entry):
    """One wording of one task."""

    suite: str
    task: str
    stage: Annotated[WholeNumber, Field(ge=1)]
    instruction: Annotated[str, Field(min_length=1), AfterValidator(_as_it_looks)]


class Revisions:
    def __init__(self, file: Path | None = None, stage: Count | None = None) -> None:
        if file is None and stage:
            raise InputError(f"revisions.stage={stage} needs revisions.file, with the new wording.")
        self._versions = read_versions(file.expanduser()) if file else []
        self._hash = hash_file(file.expanduser()) if file else None
        stages = {0} | {version.stage for version in self._versions}
        self._stage = max(stages) if stage is None else stage
        if self._stage not in stages:
            raise unknown(f"stage of {file}", str(stage), map(str, stages))

    def sentence(self, task: Task, original: str) -> str:
        """The task's newest wording up to the stage, or `original` where it has none."""
        wording = {
            version.stage: version.instruction
            for version in self._versions
            if (version.suite, version.task) == (task.suite, task.name)
        }
        stages = [stage for stage in wording if stage <= self._stage]
        return wording[max(stages)] if stages else original

    def record(self) -> dict[str, Any]:
        """For the manifest: the stage, the file's hash, and every version in it."""
        if not self._versions:
            return {}
        versions = [version.model_dump() for version in self._versions]
        return {"stage": self._stage, "sha256": self._hash, "versions": versions}


def read_versions(path: Path) -> list[Version]:
    """The file's versions, with full task names."""
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    versions: dict[tuple[str, str, int], Version] = {}
    for place, version in (_read_yaml(path) if is_yaml else read_sheet(path, Version)).items():
        try:
            task = find_task(version.suite, version.task)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        key = (task.suite, task.name, version.stage)
        if key in versions:
            raise InputError(
                f"{place}: {task.name} already has a wording at stage {version.stage}."
            )
        versions[key] = version.model_copy(update={"task": task.name})
    return [versions[key] for key in sorted(versions)]


class _TextLoader(UniqueKeys, yaml.BaseLoader):
    """Keeps "no" and "1:30" as text, and refuses the repeated keys that a forgotten dash makes."""


def _read_yaml(path: Path) -> dict[str, Version]:
    try:
        entries = yaml.load(read_text(path), _TextLoader)
    except yaml.YAMLError as error:
        raise InputError(f"{path} is not valid YAML: {error}") from error
    if not entries or not isinstance(entries, list):
        raise InputError(
            f"{path} must be a list of entries, each with {', '.join(Version.model_fields)}."
        )
    places = {f"{path}, entry {number}": entry for number, entry in enumerate(entries, start=1)}
    return {place: parse_entry(entry, Version, place) for place, entry in places.items()}
