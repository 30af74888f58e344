"""The study's steps. Each skips what is done and finishes what is not, so the whole can resume."""

import json
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from galahad.analysis.arms import completed
from galahad.audit.run import audit_cases, open_cases
from galahad.errors import GalahadError, InputError
from galahad.export.lerobot_dataset import export_dataset
from galahad.policies.lerobot.objects import SLOT
from galahad.records.audit import read_audit
from galahad.records.files import write_atomically, write_model
from galahad.records.run import MANIFEST, Run, find_runs
from galahad.terminal import stdout
from galahad.workers.local import LocalExecutor
from study.design import SETS, Design, trials


@dataclass(frozen=True)
class Study:
    design: Design
    folder: Path
    """Of the demonstrations, data sets and networks."""
    results: Path
    workers: int

    def claim(self) -> None:
        """Refuse a folder whose demonstrations or networks another design made."""
        file = self.folder / "training.json"
        ours = json.dumps([self.design.demonstrations(), self.design.training_steps], indent=2)
        if file.exists() and file.read_text() != ours:
            raise InputError(f"{self.folder} was begun under another design. Give a new --out.")
        write_atomically(file, ours)

    def record(self) -> None:
        for name, overrides in self.design.demonstrations().items():
            # Asked at every step, the demonstrator never waits for the end of a chunk.
            self._run(self.folder / "demonstrations" / name, "env.chunk_size=1", *overrides)

    def export(self) -> None:
        for name in (*SETS, "other_suite"):
            if not (data := self.folder / "data" / name).exists():
                runs = find_runs(self.folder / "demonstrations" / name)
                export_dataset(runs, data, cameras=False, objects=True, only_successes=name in SETS)

    def train(self) -> None:
        for seed in range(len(self.design.rows_of_seed)):
            for name in SETS:
                if not (network := self._network(name, seed)).exists():
                    from study.training import train

                    train(self.folder / "data" / name, network, seed, self.design.training_steps)

    def evaluate(self) -> None:
        for seed, rows in enumerate(self.design.rows_of_seed):
            for name in SETS:
                served = [*self._served(name, seed), trials(rows)]
                self._run(self.results / f"plain/{name}/{seed}", *served, "swap=none")
                self._run(self.results / f"swap/{name}/{seed}", *served, "counterfactual=true")

    def probe(self) -> None:
        row = trials(self.design.rows_of_seed[0][:1])
        wrong = ["normalizer=norm_stats", f"normalizer.path={self._meta('other_suite', 'stats')}"]
        served = {name: [*self._served(name, 0), row] for name in SETS}
        self._run(self.results / "wrong_statistics", *served["deconfounded"], *wrong, "swap=none")
        for probe in self.design.probes:
            for name in SETS:
                self._run(self.results / f"battery/{probe}/{name}", *served[name], f"probe={probe}")

    def audit(self) -> None:
        """Every completion, of all runs at once, so that LIBERO builds each task once."""
        cases = []
        for run in find_runs(self.results):
            rows = [row for row in run.rows() if completed(row) and not read_audit(run, row)]
            cases += open_cases(run, rows)
        for case, audit in audit_cases(cases, LocalExecutor(self.workers), self.results / "logs"):
            write_model(case.run.audit_path(audit.episode_id), audit)

    def _network(self, name: str, seed: int) -> Path:
        return self.folder / "networks" / f"{name}-{seed}"

    def _meta(self, name: str, file: str) -> Path:
        return self.folder / "data" / name / "meta" / f"{file}.json"

    def _served(self, name: str, seed: int) -> list[str]:
        features = json.loads(self._meta(name, "info").read_text())["features"]
        columns = features["observation.environment_state"]["names"][:: len(SLOT)]
        return [
            "policy=lerobot",
            f"policy.path={self._network(name, seed)}",
            "policy.plugins=[study.network]",
            f"policy.objects=[{','.join(column.partition('.')[0] for column in columns)}]",
            f"task.names={self.design.tasks}",
            f"env.max_steps={self.design.max_steps}",
            f"arm={name}",
        ]

    def _run(self, folder: Path, *overrides: str) -> None:
        workers = f"executor.workers={self.workers}"
        if (folder / MANIFEST).exists():
            if Run(folder).status().state == "complete":
                return
            arguments = ["resume", str(folder), workers]
        else:
            shutil.rmtree(folder, ignore_errors=True)  # A run that never began leaves only logs.
            shared = ["env=lerobot", "audit=none", "wandb=disabled", workers]
            arguments = [*shared, *overrides, f"hydra.run.dir={folder}"]
        stdout.print(f"\n{folder}", style="bold")
        command = [sys.executable, "-m", "galahad", *arguments]
        if subprocess.run(command, stdout=subprocess.DEVNULL).returncode:
            raise GalahadError(
                f"The run in {folder} did not finish. Run the study again to resume."
            )
