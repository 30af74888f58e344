"""What a W&B run holds: config, summary, tables, plots, clips and artifacts."""

import io
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from galahad.analysis.clips import find_clips
from galahad.analysis.flat import episodes_table
from galahad.analysis.settings import first_step
from galahad.analysis.standard import STANDARD
from galahad.analysis.stats import Difference
from galahad.analysis.table import Table
from galahad.records.run import Run, Sweep, job_status
from galahad.records.schema import Episode, Manifest
from galahad.reporting.report import Report
from galahad.tracking import history

LARGE_RECORDS = ("episodes", "verify", "verifier", "rescored")
MAX_NAME_LENGTH = 120


@dataclass(frozen=True)
class LoggedFolder:
    """The folder that a W&B run stands for."""

    folder: Path
    kind: Literal["job", "comparison"]
    run_id: str
    name: str
    group: str | None
    config: dict[str, Any]
    exit_code: int
    pin: str | None


def job_subject(run: Run, pin: str | None) -> LoggedFolder:
    manifest = run.manifest
    name = " ".join(manifest.launch.swept) or ", ".join(dict.fromkeys(e.arm for e in manifest.plan))
    recorded = manifest.model_dump(include={"contract", "serving", "traits", "versions"})
    exit_code = run.status().exit_code
    config = manifest.config | {"recorded": recorded}
    if manifest.is_imported:  # Its `env` and traits are those of our replay, not of its policy.
        known = {
            key: value for key, value in manifest.config.items() if key in ("arm", "policy", "task")
        }
        config = known | {"recorded": {key: recorded[key] for key in ("contract", "versions")}}
    config |= _filter_keys(manifest)
    return LoggedFolder(
        run.path,
        "job",
        manifest.run_id,
        name[:MAX_NAME_LENGTH],
        manifest.config.get("method") or manifest.launch.sweep_id,
        config,
        1 if exit_code is None else exit_code,
        pin,
    )


def _filter_keys(manifest: Manifest) -> dict[str, Any]:
    """Flat keys, each with one plain value. Where a run's episodes differ, it lists them."""

    def of_plan(value_of: Callable[[Episode], Any]) -> Any:
        values = list(dict.fromkeys(map(value_of, manifest.plan)))
        return values[0] if len(values) == 1 else ",".join(map(str, values))

    config = manifest.config
    policy = config.get("arm") or config["choices"]["policy"]
    return {
        "method": config.get("method") or policy,
        "train_step": config.get("train_step"),
        "policy_name": policy,
        "suite": of_plan(lambda episode: episode.suite),
        "switch": of_plan(lambda episode: episode.schedule),
        "switch_step": of_plan(first_step),
        # The config's own `latency.steps` is 0 where `latency.ms` gave the delay.
        "latency_steps": of_plan(lambda episode: episode.latency.steps if episode.latency else 0),
        "sweep": manifest.launch.sweep_id,
    }


def sweep_subject(folder: Path, sweep: Sweep, pin: str | None) -> LoggedFolder:
    config = {"jobs": [" ".join(job.launch.swept) for job in sweep.jobs], "sweep": sweep.sweep_id}
    failed = any(job_status(folder, job).exit_code != 0 for job in sweep.jobs)
    run_id = f"{sweep.sweep_id}-comparison"
    return LoggedFolder(
        folder, "comparison", run_id, "comparison", sweep.sweep_id, config, int(failed), pin
    )


def upload(run: Any, report: Report, subject: LoggedFolder) -> None:
    import wandb
    from PIL import Image

    if subject.kind == "job":
        history.log_progress(run, report.results)
    history.log_points(run, report, subject.kind == "job")
    episodes = episodes_table(report.results)
    # W&B drops the rows beyond these without a word.
    wandb.Table.MAX_ROWS = max(wandb.Table.MAX_ROWS, len(episodes.rows))
    wandb.Table.MAX_ARTIFACT_ROWS = max(wandb.Table.MAX_ARTIFACT_ROWS, len(episodes.rows))
    caveats = Table("caveats", "Caveats", ["caveat"], [[caveat] for caveat in report.caveats])
    media: dict[str, Any] = {"episodes": _wandb_table(episodes)}
    for table in (*report.tables, caveats):
        media[f"tables/{table.name}"] = _wandb_table(table)
    for plot in report.plots:
        image = Image.open(io.BytesIO(plot.render("png")))
        media[f"plots/{plot.name}"] = wandb.Image(image, caption=f"{plot.title}. {plot.caption}")
    clips = [c.path for c in find_clips(report.results) if _is_in(subject.folder, c.path)]
    if clips:
        media["clips"] = [wandb.Video(str(p), caption=p.stem, format="mp4") for p in clips]
    run.log(media)
    run.summary.update(report.all_metrics | _differences(report))
    for artifact in _artifacts(run.id, subject):
        run.log_artifact(artifact)


def _differences(report: Report) -> dict[str, float | None]:
    """The first's rate less the second's, between policies or conditions and between methods."""
    found: list[tuple[str, Difference | None, dict[str, float | None]]] = []
    for pair in report.comparisons:
        tests = {"p_by_scene": pair.p, "p_by_task": pair.p_by_task}
        tests |= {"corrected_p": pair.corrected_p, "established": pair.is_established}
        found.append(
            (f"{pair.first.plain_label} vs {pair.second.plain_label}", pair.difference, tests)
        )
    for table in report.method_tables:
        for each in table.comparisons:
            where = each.column if table.name == STANDARD else f"{table.name}, {each.column}"
            tests = {"p_by_seed": each.p}
            tests |= {"corrected_p": each.corrected_p, "established": each.is_established}
            name = f"{each.first.name} vs {each.second.name}, {where}"
            found.append((name, each.test.difference if each.test else None, tests))
    flat: dict[str, float | None] = {}
    for name, gap, tests in found:
        if gap is not None:
            figures = {"low": gap.low, "high": gap.high} | tests
            flat[f"difference/{name}"] = gap.value
            flat |= {f"difference/{name}_{key}": value for key, value in figures.items()}
    return flat


def _is_in(folder: Path, clip: Path) -> bool:
    """A job's clips go to its own W&B run, and not also to its sweep's."""
    return clip.parent.parent.resolve() == folder.resolve()


def _wandb_table(table: Table) -> Any:
    import wandb

    columns, rows = table.flattened()
    for index in range(len(columns)):
        kinds = {type(row[index]) for row in rows} - {type(None)}
        if len(kinds) > 1 and kinds != {int, float}:  # W&B refuses a column of mixed types.
            for row in rows:
                row[index] = None if row[index] is None else str(row[index])
    data: list[Any] = rows
    return wandb.Table(columns=list(columns), data=data)


def _artifacts(run_id: str, subject: LoggedFolder) -> list[Any]:
    import wandb

    name = re.sub(r"[^A-Za-z0-9_-]", "-", run_id)
    records = wandb.Artifact(f"records-{name}", type="records")
    for path in sorted(subject.folder.glob("[!.]*")):
        if path.is_file() and path.suffix in (".json", ".jsonl", ".txt", ".html"):
            records.add_file(str(path), skip_cache=True)
        elif path.name in LARGE_RECORDS:
            # These are read in place, since a staged copy would double the folder's size.
            records.add_dir(str(path.resolve()), path.name, skip_cache=True, policy="immutable")
    if subject.pin is None:
        return [records]
    pin = wandb.Artifact(f"pin-{name}", type="pin")
    with pin.new_file("pin.yaml", encoding="utf-8") as file:
        file.write(subject.pin)
    return [records, pin]
