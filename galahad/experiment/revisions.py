"""The `revisions` config group: new wording for some tasks, by stage. Goals and scenes stay."""

from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from galahad import terminal
from galahad.config.options import Count
from galahad.errors import InputError, unknown
from galahad.records.hashing import hash_file
from galahad.tasks.catalog import Suite, Task, find_task
from galahad.tasks.instruction import Reworder
from galahad.tasks.sheets import Sentence, SheetRow, WholeNumber, read_table


class Revision(SheetRow):
    """One wording of one task."""

    suite: str
    task: str
    stage: Annotated[WholeNumber, Field(ge=1)]
    instruction: Sentence


class Revisions(Reworder):
    """It rewords a task's own sentence, so a second instruction is made from the new words."""

    def __init__(
        self, file: Path | None = None, stage: Count | None = None, own_suite: Any = None
    ) -> None:
        """A run gives `own_suite`: the tasks of its `task.folder`, which rows may then name."""
        if file is None and stage:
            raise InputError(f"revisions.stage={stage} needs revisions.file, with the new wording.")
        self._versions = read_versions(file.expanduser(), own_suite) if file else []
        self._hash = hash_file(file.expanduser()) if file else None
        stages = {0} | {version.stage for version in self._versions}
        self._stage = max(stages) if stage is None else stage
        if self._stage not in stages:
            raise unknown(f"stage of {file}", str(stage), map(str, stages))

    def reword(self, instruction: str, task: Task, seed: int) -> str:
        return self.sentence(task, instruction)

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


def read_versions(path: Path, own_suite: Suite | None = None) -> list[Revision]:
    """The file's versions, with full task names."""
    versions: dict[tuple[str, str, int], Revision] = {}
    own = {own_suite.name: own_suite} if own_suite else {}
    for place, version in read_table(path, Revision, note=terminal.stderr.print).items():
        try:
            task = find_task(own.get(version.suite, version.suite), version.task)
        except InputError as error:
            raise InputError(f"{place}: {error}") from error
        key = (task.suite, task.name, version.stage)
        if key in versions:
            raise InputError(
                f"{place}: {task.name} already has a wording in revision {version.stage}."
            )
        versions[key] = version.model_copy(update={"task": task.name})
    return [versions[key] for key in sorted(versions)]
