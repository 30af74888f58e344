"""The study's steps. Each skips what is done and finishes what is not, so the whole can resume."""

import json
import shutil
from dataclasses import asdict, dataclass
from pathlib import Path

import galahad
from galahad.analysis.arms import completed
from galahad.audit.run import audit_cases, open_cases
from galahad.errors import InputError
from galahad.export.lerobot_dataset import export_dataset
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
    folder: Path
    workers: int

    def train(self) -> None:
        """Record, export and train, into `networks/` of the folder."""
        runs = self.design.demonstrations()
        self._claim([self.design.tasks, runs, asdict(self.design.training)])
        self._run(runs, self.folder / "demonstrations", *DEMONSTRATOR)
        for name in SETS:
            recorded, data, network = (
                self.folder / part / name for part in ("demonstrations", "data", "networks")
            )
            if not data.exists():
                found = find_runs(recorded)
                export_dataset(found, data, cameras=False, objects=False, only_successes=True)
            if not network.exists():
                from study.checkpoint import train

                train(recorded, data, network, self.design.training)

    def measure(self, networks: Path | None) -> None:
        """`networks` holds a checkpoint for each set. None measures the shipped ones."""
        files = [(networks or WEIGHTS) / name / "model.safetensors" for name in SETS]
        if absent := [each for each in files if not each.is_file()]:
            raise InputError(f"{absent[0]} is missing. `python -m study train` makes it.")
        self._claim([self.design.tasks, list(self.design.rows), list(map(hash_file, files))])
        write_held_out(self.folder / WORDINGS)
        for name in SETS:
            runs = self.design.measurements(name)
            if "wordings" in runs:
                runs["wordings"].append(f"probe.file={self.folder / WORDINGS}")
            shared = [f"policy={POLICIES[name]}", f"env.max_steps={self.design.max_steps}"]
            if networks:
                shared.append(f"policy.path={networks / name}")
            self._run(runs, self.folder / name, *shared)
        self.audit()

    def audit(self) -> None:
        """Every tenth completion of each run, all at once so that LIBERO builds each task once."""
        cases = []
        for run in find_runs(self.folder):
            chosen = list(filter(completed, run.rows()))[::AUDIT_EVERY]
            cases += open_cases(run, [row for row in chosen if not read_audit(run, row)])
        for case, audit in audit_cases(cases, LocalExecutor(self.workers), self.folder / "logs"):
            write_model(case.run.audit_path(audit.episode_id), audit)

    def _claim(self, inputs: object) -> None:
        """Refuse a folder whose contents came of other inputs."""
        file, ours = self.folder / "inputs.json", json.dumps(inputs, indent=2)
        if file.exists() and file.read_text() != ours:
            raise InputError(
                f"{self.folder} was begun with another design or other weights. Give a new --out."
            )
        write_atomically(file, ours)

    def _run(self, runs: Runs, parent: Path, *shared: str) -> None:
        """On workers that stay warm, since loading lerobot and ten tasks takes a minute."""
        workers = f"executor.workers={self.workers}"
        everywhere = [*shared, f"task.names={self.design.tasks}", workers]
        with galahad.Evaluator(everywhere, quiet=True) as evaluator:
            for name, overrides in runs.items():
                folder = parent / name
                stdout.print(str(folder))
                if not (folder / MANIFEST).exists():
                    shutil.rmtree(folder, ignore_errors=True)  # A run that never began has logs.
                    evaluator.run(None, overrides, folder)
                elif Run(folder).status().state != "complete":
                    galahad.resume(folder, overrides=[workers], quiet=True)
