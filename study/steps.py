"""The study's steps. Each skips what is done and finishes what is not, so the whole can resume."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import galahad
from galahad.analysis.episodes import completed
from galahad.audit.run import audit_cases, open_cases
from galahad.config.overrides import as_arguments
from galahad.errors import InputError
from galahad.policies.tiny_vla.policy import WEIGHTS
from galahad.records.audit import read_audit
from galahad.records.files import write_atomically, write_model
from galahad.records.hashing import hash_file
from galahad.records.run import MANIFEST, Run, find_runs
from galahad.terminal import stdout
from galahad.workers.local import LocalExecutor
from study.design import SETS, WORDINGS, Design, Runs
from study.wordings import write_held_out

POLICIES = {"confounded": "tiny_vla_confounded", "deconfounded": "tiny_vla"}
DEMONSTRATOR = (
    "env=tiny_vla",
    "policy._target_=study.demonstrator.Demonstrator",
    "policy.skills=never",
    "env.chunk_size=1",
    "env.post_done=6",  # So that the chunks which let go have an end to imitate.
)
AUDIT_EVERY = 10


@dataclass(frozen=True)
class Study:
    design: Design
    workers: int

    def train(self, folder: Path) -> Path:
        """Record, export and train. Gives the folder that holds a checkpoint for each set."""
        runs = self.design.demonstrations()
        _claim(folder / "training.json", [self.design.tasks, runs, asdict(self.design.training)])
        self._run(runs, folder / "demonstrations", *DEMONSTRATOR)
        for name in SETS:
            recorded, data, network = (
                folder / part / name for part in ("demonstrations", "data", "networks")
            )
            if not data.exists():
                galahad.export_dataset(recorded, data, cameras=False)
            if not network.exists():
                from study.checkpoint import train

                train(recorded, data, network, self.design.training)
        return folder / "networks"

    def measure(self, networks: Path, results: Path) -> None:
        hashes = [hash_file(networks / name / "model.safetensors") for name in SETS]
        _claim(results / "measured.json", [self.design.tasks, list(self.design.rows), hashes])
        write_held_out(results / WORDINGS)
        runs = {
            folder: [*_served(networks, folder.partition("/")[0]), *overrides]
            for folder, overrides in self.design.measurements(results / WORDINGS).items()
        }
        self._run(runs, results)
        self.audit(results)

    def audit(self, results: Path) -> None:
        """Every tenth completion of each run, all at once so that LIBERO builds each task once."""
        cases = []
        for run in find_runs(results):
            chosen = list(filter(completed, run.rows()))[::AUDIT_EVERY]
            cases += open_cases(run, [row for row in chosen if not read_audit(run, row)])
        for case, audit in audit_cases(cases, LocalExecutor(self.workers), results / "logs"):
            write_model(case.run.audit_path(audit.episode_id), audit)

    def _run(self, runs: Runs, parent: Path, *shared: str) -> None:
        """On workers that stay warm, since loading lerobot and ten tasks takes a minute."""
        workers = f"executor.workers={self.workers}"
        with galahad.Evaluator([f"task.names={self.design.tasks}", workers], quiet=True) as warm:
            for name, overrides in runs.items():
                folder = parent / name
                stdout.print(str(folder))
                if not (folder / MANIFEST).exists():
                    shutil.rmtree(folder, ignore_errors=True)  # A run that never began has logs.
                    warm.run(None, [*shared, *overrides], folder)
                elif Run(folder).status().state != "complete":
                    galahad.resume(folder, overrides=[workers], quiet=True)


def _served(networks: Path, name: str) -> list[str]:
    """The shipped networks need no path, which keeps this machine's out of the record."""
    path = {} if networks == WEIGHTS else {"policy.path": networks / name}
    return as_arguments({"policy": POLICIES[name], **path})


def _claim(file: Path, inputs: object) -> None:
    """Refuse a folder whose contents came of other inputs."""
    ours = json.dumps(inputs, indent=2)
    if file.exists() and file.read_text() != ours:
        raise InputError(
            f"{file.parent} was begun with another design or other weights. Give a new --out."
        )
    write_atomically(file, ours)
