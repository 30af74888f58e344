"""Record an env's episodes as an ordinary run, whose plan grows by each episode that ends."""

import itertools
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from galahad.errors import InputError
from galahad.experiment.plan import Plan, with_id
from galahad.experiment.suites import keep_tasks
from galahad.records.episode import EpisodeRecord, checksum
from galahad.records.files import writing
from galahad.records.hashing import hash_value
from galahad.records.run import MANIFEST, Run
from galahad.records.schema import Episode, Launch, Scores, Status
from galahad.records.weights import UNKNOWN
from galahad.records.writer import LOCK, RunWriter
from galahad.run.job import final_status, new_manifest
from galahad.run.worker import Readiness
from galahad.scoring.score import make_row

CAVEAT = (
    "A program's own loop played these episodes, through galahad.make_env. It chose the scenes "
    "and when to stop, and its policy may have changed between episodes."
)


class RunRecording:
    """The envs of a vector env each have one, and take turns to write the one folder.

    They are all made before any has played, which tells them from a later program.
    """

    def __init__(self, folder: Path, plan: Plan, launch: Launch) -> None:
        with writing(folder):
            if folder.exists() and (not folder.is_dir() or _holds_files(folder)):
                raise InputError(
                    f"record={folder} already exists and is not an empty folder. Choose another."
                )
            folder.mkdir(parents=True, exist_ok=True)
        self._folder, self._launch = folder, launch
        self._config, self._skipped = plan.config, plan.skipped
        self._has_joined = False
        self._repeats: Counter[str] = Counter()

    def save(self, record: EpisodeRecord, scores: Scores, readiness: Readiness) -> None:
        with self._locked() as writer:
            if not self._has_joined:
                self._join(writer, readiness)
            episode = self._as_next_repeat(record)
            meta = record.meta.model_copy(update=dict(episode))
            files = replace(record, meta=meta).files()
            writer.set_status(Status(state="running"))
            writer.save([(make_row(meta, scores, checksum(files)), files)])

    def close(self) -> None:
        if self._has_joined:
            with self._locked() as writer:
                run = Run(self._folder)
                writer.amend_manifest(plan=run.manifest.plan)
                writer.set_status(final_status(run, run.rows(), None))

    @contextmanager
    def _locked(self) -> Iterator[RunWriter]:
        with writing(self._folder):
            lock = FileLock(self._folder / LOCK).acquire()
        with lock:
            yield RunWriter(self._folder)

    def _join(self, writer: RunWriter, readiness: Readiness) -> None:
        """Begin the run, or check that the env which has begun it is like this one."""
        config, setup = self._config, readiness.setup
        if (self._folder / MANIFEST).exists():
            theirs = Run(self._folder).manifest
            own = hash_value(config.model_dump(mode="json")), setup.traits
            if (theirs.config_hash, theirs.traits) != own:
                raise InputError(
                    f"An env with other overrides, or another `expert`, records in {self._folder}. "
                    "Give each kind a folder of its own."
                )
        else:
            serving = {"weights": UNKNOWN + uuid.uuid4().hex[:12]}
            setup = setup.model_copy(update={"serving": serving})
            caveats = [CAVEAT, *readiness.caveats]
            more = {"hardware": readiness.hardware, "skipped": self._skipped}
            keep_tasks(config, self._folder)
            writer.begin(new_manifest(config, self._launch, setup, caveats, [], **more))
        self._has_joined = True

    def _as_next_repeat(self, record: EpisodeRecord) -> Episode:
        """Its entry in the plan, as the first repeat that no env has recorded yet."""
        planned = record.meta.planned
        for repeat in itertools.count(self._repeats[planned.episode_id]):
            entry = with_id(planned.model_copy(update={"repeat": repeat}), planned.schedule)
            if not Run(self._folder).episode_dir(entry.episode_id).exists():
                break
        self._repeats[planned.episode_id] = repeat + 1
        return entry


def _holds_files(folder: Path) -> bool:
    return any(path.name != LOCK for path in folder.iterdir())
