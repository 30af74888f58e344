"""The W&B run that `wandb agent` has set up for the command that it starts."""

import os
from pathlib import Path
from typing import Any, Self

import yaml

from galahad.records.files import reading
from galahad.records.schema import Record


class AgentRun(Record):
    sweep_id: str
    run_id: str
    project: str | None
    entity: str | None
    parameters: dict[str, Any]
    """As the sweep names them, which is how its search looks for them in the run's config."""

    @classmethod
    def from_environment(cls) -> Self | None:
        """None unless an agent started this command, and no caller is using W&B itself.

        The agent removes WANDB_SERVICE, and a script that opens a run sets it for its children.
        """
        sweep_id, run_id, file, service, project, entity = (
            os.environ.get(f"WANDB_{name}")
            for name in ("SWEEP_ID", "RUN_ID", "SWEEP_PARAM_PATH", "SERVICE", "PROJECT", "ENTITY")
        )
        if service or not (sweep_id and run_id):
            return None
        parameters = {}
        if file:
            with reading(f"{file}, which WANDB_SWEEP_PARAM_PATH names,"):
                stored = yaml.safe_load(Path(file).read_text(encoding="utf-8"))
            parameters = {key: e["value"] for key, e in stored.items() if key != "wandb_version"}
        return cls(
            sweep_id=sweep_id, run_id=run_id, project=project, entity=entity, parameters=parameters
        )
