"""Read a real offline W&B run back, with W&B's own reader."""

import gzip
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path


@dataclass
class OfflineRun:
    folder: Path
    info: dict
    """W&B's own record of the run: run_id, display_name, run_group, job_type, tags, notes."""
    config: dict
    summary: dict
    media: dict
    """What was logged, by dotted key."""
    exit_code: int
    artifacts: dict
    """By type, such as "records" or "pin": the local file of each path in the artifact."""

    history: list
    """Each row, by dotted key."""
    axes: dict
    """The x axis of each name or pattern that has one."""

    def series(self, x, y):
        return [(row[x], row[y]) for row in self.history if y in row]

    def table(self, key="episodes"):
        """The rows, as dicts."""
        content = json.loads((self.folder / "files" / self.media[f"{key}.path"]).read_text())
        return [dict(zip(content["columns"], row, strict=True)) for row in content["data"]]


def entries(manifest):
    """Past 100,000 files, W&B lists them in a file of its own."""
    if "contents" in manifest:
        return manifest["contents"]
    with gzip.open(manifest["manifest_file_path"], "rt") as lines:
        return [json.loads(line) for line in lines]


def read_wandb(folder):
    """The one offline W&B run of a run or sweep folder. It fails if there is not exactly one."""
    (log,) = Path(folder).glob("wandb/offline-run-*/*.wandb")
    printed = subprocess.run(
        [sys.executable, "-m", "wandb", "leet", "inspect", "--json", log],
        env=os.environ
        | {"WANDB_ERROR_REPORTING": "false", "WANDB_MODE": "offline", "WANDB_DOCKER": ""},
        capture_output=True,
        text=True,
        check=True,
    )
    records = [json.loads(line) for line in printed.stdout.split("\n") if line]

    def bodies(kind):
        return [record[kind] for record in records if record["type"] == kind]

    def merged(kind, part):
        return {key: value for body in bodies(kind) for key, value in body[part].items()}

    (ending,) = bodies("exit")
    info = {key: value for body in bodies("run") for key, value in body.items()}
    axes = {e.get("name") or e["glob_name"]: e.get("step_metric") for e in bodies("metric")}
    artifacts = {}
    for artifact in bodies("artifact"):
        files = {each["path"]: Path(each["local_path"]) for each in entries(artifact["manifest"])}
        artifacts.setdefault(artifact["type"], {}).update(files)
    return OfflineRun(
        log.parent,
        info,
        info["config"]["update"],
        merged("summary", "update"),
        merged("history", "item"),
        ending["exit_code"],
        artifacts,
        [body["item"] for body in bodies("history")],
        axes,
    )
