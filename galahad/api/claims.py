"""Score a policy's claims of completion against the benchmark, and correct them."""

from collections.abc import Sequence
from pathlib import Path

from galahad import terminal
from galahad.alignment.claims import ClaimRecord, find_record, record_correction
from galahad.alignment.sources import read_claims
from galahad.alignment.tables import alignment_tables, disagreements
from galahad.analysis.phrasing import count_of
from galahad.analysis.table import Table, printable
from galahad.api.arguments import AnyPath, absolute, as_guest
from galahad.errors import InputError
from galahad.records.files import claim, write_atomically
from galahad.reporting import formats, text
from galahad.reporting.paper.tables import to_latex

CLAIMS = {True: "complete", False: "incomplete", None: "none"}


def score_alignment(
    *sources: AnyPath, out: AnyPath | None = None, detail: bool = False, quiet: bool = False
) -> list[Table]:
    """Print and return the tables of `galahad alignment`, for runs, sweeps and CSV files.

    `detail` also prints each task and disagreement. `out` gets each as CSV, Markdown and LaTeX.
    """
    with as_guest(quiet):
        tables = alignment_tables(read_claims(_paths(sources)))
        shown = [table for table in tables if detail or not table.detail]
        width = max(terminal.stdout.width, text.WIDTH)
        terminal.stdout.print(text.join(text.to_text(table, width) for table in shown), end="")
        if out is not None:
            _write(tables, absolute(out))
            terminal.stderr.print(f"Wrote {len(tables)} tables to {out}.")
    return tables


def review(*sources: AnyPath, quiet: bool = False) -> list[ClaimRecord]:
    """Print and return the episodes that were claimed complete and failed, or were reviewed."""
    with as_guest(quiet):
        claims = read_claims(_paths(sources))
        _list(claims.records, _paths(sources))
        for episode_id in claims.stale_reviews:
            _print(f"The review of {episode_id} no longer counts, as the episode has changed.")
    return disagreements(claims.records)


def correct_claim(
    *sources: AnyPath,
    episode: str,
    complete: bool,
    note: str,
    by: str | None = None,
    quiet: bool = False,
) -> Path:
    """Log what a failed episode's claim should be, and return the log's path.

    `episode` is an id or a unique part of one, `note` what its clip shows, and `by` who looked.
    """
    if not (episode and note) or not isinstance(complete, bool):
        raise InputError("A correction needs an episode, a note, and complete=True or False.")
    with as_guest(quiet):
        record = find_record(read_claims(_paths(sources)).records, episode)
        path = record_correction(record, complete, note, by)
        _print(f"{record.episode_id} now counts as {CLAIMS[complete]}, and is still a failure.")
        _print(f"Logged in {path}.")
    return path


def _paths(sources: Sequence[AnyPath]) -> list[Path]:
    if not sources:
        raise InputError("Name at least one run, sweep or CSV file.")
    return [absolute(each) for each in sources]


def _write(tables: list[Table], folder: Path) -> None:
    files = {}
    for table in tables:
        files[f"{table.name}.csv"] = formats.to_csv(table).encode("utf-8-sig")
        files[f"{table.name}.md"] = f"{formats.to_markdown(table)}\n".encode()
        files[f"{table.name}.tex"] = to_latex(table).encode()
    claim(folder, files)
    for name, content in files.items():
        write_atomically(folder / name, content)


def _list(records: Sequence[ClaimRecord], sources: Sequence[Path]) -> None:
    found = disagreements(records)
    for each in found:
        _print(each.episode_id)
        _print(f"  policy: {each.arm}, revision {each.stage}")
        _print(f"  task:   {each.instruction or each.task}")
        _print(f"  claim:  {CLAIMS[each.claim]}; review: {CLAIMS[each.reviewed_claim]}")
        _print(f"  clip:   {_clip(each)}")
    waiting = sum(each.reviewed_claim is None for each in found)
    _print(f"{count_of(len(found), 'disagreement')}, {waiting} not yet reviewed.")
    for arm in sorted({each.arm for each in records if not each.can_claim}):
        _print(f"{arm} can't claim completion.")
    if waiting:
        command = terminal.command("review", *sources)
        _print(f"To correct one: {command} --episode ID --claim incomplete --note TEXT")


def _clip(record: ClaimRecord) -> str:
    if record.source.is_dir() and not (record.clip and record.clip.is_file()):
        command = terminal.command("video", record.source, "--episode", record.episode_id)
        return f"none yet; run {command}"
    return str(record.clip or "none")


def _print(line: str) -> None:
    terminal.stdout.print(printable(line))
