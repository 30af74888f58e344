"""The `wandb` config group: one W&B run for a run folder, and one for a sweep's comparison.

A folder is logged whole, after its records are on disk. So an outage can lose nothing, and logging
again, as after a resume, gives the same W&B run with each episode once.

W&B keeps its open run and its settings in globals and in the environment. So all of it happens in
a child process, which knows nothing of any run that the caller has open.
"""

import functools
import os
import re
import shutil
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

from galahad.analysis.groups import flags_of
from galahad.config.options import Positive
from galahad.errors import GalahadError
from galahad.reporting.report import Report
from galahad.tracking.upload import LoggedFolder, upload
from galahad.workers.local import LocalWorker

UPLOAD_PATIENCE = 10
"""How many times `timeout` the upload may take."""
LONGEST_WAIT = 86_400
"""Seconds for the child in all. W&B limits its own waits, but not its hashing of a run."""
ACCOUNT_VARIABLE = re.compile(
    r"WANDB_(API_KEY|(BASE|APP)_URL|ENTITY|ORGANIZATION|USER(NAME|_EMAIL)|CONFIG_DIR"
    r"|(CREDENTIALS|IDENTITY_TOKEN)_FILE|INSECURE_DISABLE_SSL|\w*(PROXY|PROXIES|HEADERS)"
    r"|(HTTP|FILE_PUSHER)_TIMEOUT|X?_SERVICE_WAIT)"
)
"""Who the user is, and how to reach the server. W&B's other variables describe the caller's run."""


@dataclass(frozen=True)
class Wandb:
    mode: Literal["offline", "online", "disabled"]
    project: str = "galahad"
    entity: str | None = None
    group: str | None = None
    name: str | None = None
    tags: list[str] = field(default_factory=list)
    timeout: Positive = 60

    def log(self, report: Report, subject: LoggedFolder) -> str | None:
        """Log a folder, and return where it went: a URL, or the folder to give `wandb sync`."""
        if self.mode == "disabled":
            return None
        root = subject.folder.resolve() / "wandb"
        earlier = [*root.glob("offline-run-*"), *root.glob("data/artifacts/staging/*")]
        root.mkdir(exist_ok=True)  # Given a folder that it can't write in, W&B would pick another.
        session = functools.partial(_Session, self, root)
        with tempfile.TemporaryDirectory() as scratch:  # A killed child can't clear its own.
            environment = _environment(root) | {"TMPDIR": scratch}
            child = LocalWorker(session, root / "galahad.log", LONGEST_WAIT, environment)
            try:
                place: str = child.call("log", replace(report), subject)  # Less its drawn plots.
            finally:
                child.stop(wait=False)
        # Syncing an earlier offline log would put its older rows back.
        for path in earlier:
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        return place


@dataclass(frozen=True)
class _Session:
    """The child's side."""

    option: Wandb
    root: Path

    def log(self, report: Report, subject: LoggedFolder) -> str:
        import wandb

        online = self.option.mode == "online"
        try:
            run = wandb.init(
                dir=self.root.parent,
                id=re.sub(r"[^\w-]", "-", subject.run_id),
                resume="allow" if online else None,
                group=self.option.group or subject.group,
                name=self.option.name or subject.name,
                job_type=subject.kind,
                notes=report.headline,
                tags=[*self.option.tags, *flags_of(report.results.groups)],
                config=subject.config,
                settings=self._settings(wandb),
            )
            if online and (run.offline or run.disabled):
                raise GalahadError("W&B is not logged in. Run `wandb login`.")
            place = str(run.url if online else Path(run.dir).parent)
            upload(run, report, subject)
            run.finish(subject.exit_code)
            return place
        finally:
            wandb.teardown(exit_code=1)  # Ends W&B's service. A run still open was cut short.

    def _settings(self, wandb: Any) -> Any:
        return wandb.Settings(
            mode=self.option.mode,
            project=self.option.project,
            entity=self.option.entity,
            init_timeout=self.option.timeout,
            finish_timeout=self.option.timeout * UPLOAD_PATIENCE,
            finish_timeout_raises=True,
            sagemaker_disable=True,  # It would give this run the training job's id and config.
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


def _environment(root: Path) -> dict[str, str]:
    """In it, W&B writes only under `root`, and talks to no one but the W&B server."""
    inherited = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("WANDB_") or ACCOUNT_VARIABLE.fullmatch(name)
    }
    return inherited | {
        "WANDB_DATA_DIR": str(root / "data"),
        "WANDB_CACHE_DIR": str(root / "cache"),
        "WANDB_ERROR_REPORTING": "false",
        "WANDB_SILENT": "true",
        "WANDB_DOCKER": "",  # If it is unset, W&B asks Kubernetes' metadata service for an image.
    }
