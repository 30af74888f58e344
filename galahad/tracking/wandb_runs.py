"""The `wandb` config group: one W&B run for a run folder, and one for a sweep's comparison.

A folder is logged whole, after its records are on disk. So an outage can lose nothing, and logging
again, as after a resume, gives the same W&B run with each episode once.
"""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
from unittest import mock

from galahad.analysis.arms import flags_of
from galahad.config.options import Positive
from galahad.errors import GalahadError
from galahad.reporting.report import Report
from galahad.tracking.upload import Subject, upload

UPLOAD_PATIENCE = 10
"""How many times `timeout` the upload may take."""


@dataclass(frozen=True)
class Wandb:
    mode: Literal["offline", "online", "disabled"]
    project: str = "galahad"
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    tags: list[str] = field(default_factory=list)
    timeout: Positive = 60

    def log(self, report: Report, subject: Subject) -> str | None:
        """Log a folder, and return where it went: a URL, or the folder to give `wandb sync`."""
        if self.mode == "disabled":
            return None
        root = subject.folder.resolve() / "wandb"
        earlier = [*root.glob("offline-run-*"), *root.glob("data/artifacts/staging/*")]
        with _private_session(root) as wandb:
            run = wandb.init(
                dir=root.parent,
                id=re.sub(r"[^\w-]", "-", subject.run_id),
                resume="allow" if self.mode == "online" else None,
                group=self.group or subject.group,
                name=self.name or subject.name,
                job_type=subject.kind,
                notes=report.headline,
                tags=[*self.tags, *flags_of(report.results.arms)],
                config=subject.config,
                settings=self._settings(wandb),
            )
            if self.mode == "online" and (run.offline or run.disabled):
                raise GalahadError("W&B is not logged in. Run `wandb login`.")
            place = str(run.url if self.mode == "online" else Path(run.dir).parent)
            upload(run, report, subject)
            run.finish(subject.exit_code)
        # Syncing an earlier offline log would put its older rows back.
        for path in earlier:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return place

    def _settings(self, wandb: Any) -> Any:
        return wandb.Settings(
            mode=self.mode,
            project=self.project,
            entity=self.entity,
            init_timeout=self.timeout,
            login_timeout=self.timeout,  # Or its prompt for a key would hold up a whole sweep.
            finish_timeout=self.timeout * UPLOAD_PATIENCE,
            finish_timeout_raises=True,
            console="off",
            symlink=False,
            save_code=False,
            disable_git=True,
            # The manifest describes the machine that ran the episodes, which may not be this one.
            x_disable_machine_info=True,
            x_disable_meta=True,
            x_disable_stats=True,
            x_save_requirements=False,
        )


@contextmanager
def _private_session(root: Path) -> Iterator[Any]:
    """The wandb module, writing only under `root` and talking to no one but the W&B server."""
    root.mkdir(exist_ok=True)  # Given a folder that it can't write in, W&B would pick another.
    variables = {
        "WANDB_DATA_DIR": str(root / "data"),
        "WANDB_CACHE_DIR": str(root / "cache"),
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_SILENT": "true",
        "WANDB_DOCKER": "",  # If it is unset, W&B asks Kubernetes' metadata service for an image.
    }
    with mock.patch.dict(os.environ, variables):
        import wandb

        try:
            yield wandb
        finally:
            # W&B's service process keeps the folders that it started with, so it must not outlive
            # a job. Any run that is still open was cut short.
            wandb.teardown(exit_code=1)
