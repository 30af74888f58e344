"""List the episodes that were claimed complete and judged a failure, or correct one's claim.

A correction goes into a log of its own, bound to the episode's hash. It changes the claim and never
the benchmark's verdict; `galahad alignment` then shows raw and reviewed figures side by side.

  galahad review RUN
  galahad review RUN --episode milk --claim incomplete --note "took the wrong carton"
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from galahad import terminal
from galahad.alignment.evidence import read_evidence
from galahad.alignment.judgments import Judgment
from galahad.alignment.review import find_judgment, record_correction
from galahad.alignment.tables import disagreements
from galahad.analysis.phrasing import count_of
from galahad.analysis.table import printable
from galahad.errors import InputError

CLAIMS = {True: "complete", False: "incomplete", None: "none"}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources", nargs="+", type=Path, metavar="SOURCE", help="a run, a sweep or a CSV file"
    )
    parser.add_argument("--episode", metavar="ID", help="the episode to correct, or part of its id")
    parser.add_argument(
        "--claim",
        choices=["complete", "incomplete"],
        help="complete: the sentence was carried out; incomplete: the policy was mistaken",
    )
    parser.add_argument("--note", metavar="TEXT", help="what the clip shows")
    parser.add_argument("--by", metavar="NAME", help="who looked (optional)")


def run(args: argparse.Namespace) -> int:
    needed = [args.episode, args.claim, args.note]
    if any([*needed, args.by]) and not all(needed):
        raise InputError("A correction needs --episode, --claim and --note.")
    evidence = read_evidence(args.sources)
    if args.episode:
        judgment = find_judgment(evidence.judgments, args.episode)
        path = record_correction(judgment, args.claim == "complete", args.note, args.by)
        _print(f"{judgment.episode_id} now counts as {args.claim}, and is still a failure.")
        _print(f"Logged in {path}.")
        return 0
    _list(evidence.judgments, args.sources)
    for episode_id in evidence.stale_reviews:
        _print(f"The review of {episode_id} no longer counts, as the episode has changed.")
    return 0


def _list(judgments: Sequence[Judgment], sources: Sequence[Path]) -> None:
    found = disagreements(judgments)
    for each in found:
        _print(each.episode_id)
        _print(f"  policy: {each.arm}, stage {each.stage}")
        _print(f"  task:   {each.instruction or each.task}")
        _print(f"  claim:  {CLAIMS[each.claim]}; review: {CLAIMS[each.reviewed_claim]}")
        _print(f"  clip:   {_clip(each)}")
    waiting = sum(each.reviewed_claim is None for each in found)
    _print(f"{count_of(len(found), 'disagreement')}, {waiting} not yet reviewed.")
    for arm in sorted({each.arm for each in judgments if not each.can_claim}):
        _print(f"{arm} can't claim completion.")
    if waiting:
        command = terminal.command("review", *sources)
        _print(f"To correct one: {command} --episode ID --claim incomplete --note TEXT")


def _clip(judgment: Judgment) -> str:
    if judgment.source.is_dir() and not (judgment.clip and judgment.clip.is_file()):
        command = terminal.command("video", judgment.source, "--episode", judgment.episode_id)
        return f"none yet; run {command}"
    return str(judgment.clip or "none")


def _print(line: str) -> None:
    terminal.stdout.print(printable(line))
