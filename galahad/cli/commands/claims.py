"""The commands that examine what a policy or a judge claimed: verify, alignment and review."""

from argparse import Namespace
from pathlib import Path

import galahad
from galahad.cli.arguments import add_config_dir_argument, add_trust_argument, argument, command
from galahad.errors import InputError


@command(
    argument("run", metavar="RUN", type=Path, help="a run or a sweep"),
    argument(
        "overrides", nargs="*", metavar="KEY=VALUE", help="keys of the verifier group, or sim"
    ),
    argument("--style", choices=["anchored", "blind", "both"], help="default: both"),
    argument("--dry", action="store_true", help="count the calls, and make none"),
    argument("--max-calls", type=int, default=1000, metavar="N", help="stop there (default: 1000)"),
    argument(
        "--deadline", type=float, metavar="SECONDS", help="stop then, and keep what has finished"
    ),
    add_config_dir_argument,
    add_trust_argument,
)
def verify(args: Namespace) -> int:
    """Have a judge check the policy's choices of object in recorded episodes, and grade it.

    Needs no policy and changes no row. Crops, prompts and replies go to RUN/verifier/, and a second
    run asks only what is still unanswered. Exits 0 if every check was answered, 1 if some were not,
    and 2 if the input can't be used.

      galahad verify RUN --dry
      galahad verify RUN verifier/backend=local
      galahad verify RUN verifier.backend.base_url=http://HOST:8080/v1 verifier.backend.model=NAME
    """
    found = galahad.verify(
        args.run,
        args.overrides,
        style=args.style,
        dry=args.dry,
        max_calls=args.max_calls,
        deadline=args.deadline,
        config_dirs=args.config_dir,
    )
    return 1 if found.unanswered and not args.dry else 0


@command(
    argument(
        "sources", nargs="+", type=Path, metavar="SOURCE", help="a run, a sweep or a CSV file"
    ),
    argument("--all", action="store_true", help="also list each task and disagreement"),
    argument(
        "--out", type=Path, metavar="DIR", help="write every table as CSV, Markdown and LaTeX"
    ),
)
def alignment(args: Namespace) -> int:
    """Score how often a policy claims a completion that the benchmark rejects (IAS).

    Runs of several revisions are joined into composites. A CSV file from another harness
    needs the columns task, trial, success and claimed_complete; docs/agents.md lists the
    optional ones.

      galahad alignment outputs/stages --all
      galahad alignment other_harness.csv --out tables
    """
    galahad.score_alignment(*args.sources, out=args.out, detail=args.all)
    return 0


@command(
    argument(
        "sources", nargs="+", type=Path, metavar="SOURCE", help="a run, a sweep or a CSV file"
    ),
    argument("--episode", metavar="ID", help="the episode to correct, or part of its id"),
    argument(
        "--claim",
        choices=["complete", "incomplete"],
        help="complete: the sentence was carried out; incomplete: the policy was mistaken",
    ),
    argument("--note", metavar="TEXT", help="what the clip shows"),
    argument("--by", metavar="NAME", help="who looked (optional)"),
)
def review(args: Namespace) -> int:
    """List the episodes that were claimed complete and judged a failure, or correct one's claim.

    A correction goes into a log of its own, bound to the episode's hash. It changes the claim and
    never the benchmark's verdict; `galahad alignment` then shows raw and reviewed figures side by
    side.

      galahad review RUN
      galahad review RUN --episode milk --claim incomplete --note "took the wrong carton"
    """
    needed = [args.episode, args.claim, args.note]
    if any([*needed, args.by]) and not all(needed):
        raise InputError("A correction needs --episode, --claim and --note.")
    if args.episode:
        complete = args.claim == "complete"
        galahad.correct_claim(
            *args.sources, episode=args.episode, complete=complete, note=args.note, by=args.by
        )
    else:
        galahad.review(*args.sources)
    return 0
