"""The commands that read finished runs: report, rescore, audit, pin, log, video and export."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import galahad
from galahad import terminal
from galahad.cli.arguments import (
    add_clip_arguments,
    add_config_dir_argument,
    add_trust_argument,
    add_workers_argument,
    argument,
    command,
    overrides,
)
from galahad.errors import InputError
from galahad.video import DEFAULT_SIZE

RUN = argument("run", metavar="RUN", type=Path, help="a run or sweep folder")
RUNS = argument("runs", nargs="+", metavar="RUN", type=Path, help="a run or sweep folder")
EXPORT_FLAGS = {
    "bundle": ("episode", "arm", "size", "include", "no_clip"),
    "lerobot": ("objects", "no_cameras", "outcome"),
}
"""By format, the flags that only it takes."""
OUTCOMES = (
    "followed, failed, control, left-out, all, or an outcome as the report's list of episodes "
    "words it; repeat it for several"
)


@command(
    RUNS,
    argument("--out", type=Path, metavar="DIR", help="save the report in this folder"),
    argument(
        "--scores", metavar="NAME", help="use the rows that `galahad rescore` left in rescored/NAME"
    ),
    argument("--all", action="store_true", help="print every table and caveat too"),
    argument(
        "--label",
        action="append",
        default=[],
        metavar="NAME=TEXT",
        help="your own text for a policy or a condition, named as the report names it; repeat it, "
        "in the order that you want; NAME alone sets only the order",
    ),
    argument(
        "--method",
        action="append",
        default=[],
        metavar="NAME=PATTERN",
        help="take the policies whose name or path fits the pattern, such as 'ours_*', as training "
        "seeds of one method; repeat it",
    ),
    argument(
        "--cited",
        type=Path,
        metavar="FILE",
        help="a CSV file of success rates from papers, to show in the standard table",
    ),
    argument(
        "--case",
        "--cell",
        dest="cell",
        metavar="TASK,GOAL",
        help="list every episode of this task and new goal, such as milk,orange_juice",
    ),
)
def report(args: Namespace) -> int:
    """Compare runs and sweeps: how often each policy followed, how sure that is, and why not.

    Every figure is computed from the records. It prints the screen that ends a run; --all adds
    every table, and --out saves the page, Markdown, CSV, LaTeX and plots.

      galahad report multirun/SWEEP --all
      galahad report outputs/RUN_1 outputs/RUN_2 --out paper/results
      galahad report multirun/SWEEP --method 'Ours=ours_*' --cited papers.csv
      galahad report multirun/SWEEP --label 'lerobot=Ours' --label 'switch at step 12=Early'
    """
    from galahad.api.products import print_report

    out = args.out.expanduser() if args.out else None
    cited = args.cited.expanduser() if args.cited else None
    print_report(args.runs, out, args.scores, args.label, args.cell, args.all, args.method, cited)
    return 0


@command(RUN, overrides("keys of detector and thresholds", nargs="+"), add_config_dir_argument)
def rescore(args: Namespace) -> int:
    """Score a run again from its traces, with no policy and no simulator.

    The first scores stay as they are. The new ones go to RUN/rescored/NAME, and
    `galahad report RUN --scores NAME` reads them.

      galahad rescore RUN detector=settled
      galahad rescore RUN detector=settled detector.window=5 thresholds.near=0.04
    """
    from galahad.api.products import print_report, rescore_folders, scores_name

    for each in rescore_folders([args.run], args.overrides, list(map(str, args.config_dir))):
        terminal.stdout.print(each.changes)
        terminal.stdout.print(f"New scores: {each.folder}\n")
    print_report([args.run], scores=scores_name(args.overrides))
    return 0


@command(
    argument("run", metavar="RUN", type=Path, help="a run, a sweep or a bundle"),
    add_workers_argument,
    add_trust_argument,
)
def audit(args: Namespace) -> int:
    """Replay a run, a sweep or a bundle in unmodified LIBERO, and check every row against it.

    Needs no policy and no GPU. Exits 0 if all agree, 1 if some disagree, and 2 if the input
    can't be used or an episode can't be decided.

      galahad audit RUN --workers 4
    """
    from galahad.api.auditing import audit_folders
    from galahad.audit.table import audit_table

    findings = audit_folders([args.run], args.workers or 1)
    if replayed := [(case, audit) for case, audit in findings.audits if audit.replayed]:
        terminal.stdout.print(audit_table(replayed), soft_wrap=False)
    exit_code = 0 if findings.agrees else 1 if findings.disagrees else 2
    terminal.stdout.print(findings.summary(), style=("green", "red", "yellow")[exit_code])
    for note in findings.notes:
        terminal.stdout.print(note, style="yellow")
    return exit_code


@command(
    RUNS,
    argument("--out", type=Path, required=True, metavar="FILE.yaml", help="where to write the pin"),
)
def pin(args: Namespace) -> int:
    """Write one YAML file from which runs and sweeps can be reproduced.

    It holds the resolved config, the plan, versions, hashes and each episode's outcome.
    Secrets, absolute paths, hosts and user names are left out.

      galahad pin RUN --out paper.yaml
      galahad pin outputs/RUN_1 outputs/RUN_2 multirun/SWEEP --out table_1.yaml
    """
    from galahad.api.arguments import was_in_memory
    from galahad.api.products import write_pin
    from galahad.records.pin import read_pin

    write_pin(args.runs, args.out)
    again = terminal.command("reproduce", args.out)
    if any(was_in_memory(job.config) for job in read_pin(args.out).jobs):
        again = f"galahad.reproduce({str(args.out)!r}, policy), in Python"
    terminal.stdout.print(f"Pinned. To run it again: {again}")
    return 0


@command(RUN, overrides("wandb=online, wandb=offline, or such as wandb.entity=NAME"))
def log(args: Namespace) -> int:
    """Log a run or a sweep to W&B again: after an outage, or to send an offline run online.

    It uses the `wandb` settings that the run had, or offline mode if those were `disabled`. Each
    folder keeps its one W&B run. Exit 0: all were logged; 1: some were not; 2: unusable input.

      galahad log outputs/RUN
      galahad log multirun/SWEEP wandb=online wandb.project=my-paper
    """
    return 0 if galahad.log(args.run, args.overrides) else 1


@command(
    argument("runs", metavar="RUN", type=Path, nargs="+", help="runs or sweeps"),
    add_clip_arguments,
    argument("--outcome", action="append", help=f"choose among these episodes: {OUTCOMES}"),
    argument("--stills-only", action="store_true", help="skip the clip, which is slow"),
    argument(
        "--policy-view", action="store_true", help="add the policy's two images, and its actions"
    ),
    argument("--out", metavar="DIR", type=Path, help="where to write (default: clips/)"),
    add_trust_argument,
)
def video(args: Namespace) -> int:
    """Render one episode, or two side by side, by replaying their records with no policy.

    Unless episodes are named, it shows the two on one scene and goal whose outcomes differ most;
    among equals, those whose objects lie farthest apart, then the shortest. With one policy and
    condition, it shows the best outcome. The caption says so, and gives the rates behind each
    panel.
    """
    paths = galahad.load(*args.runs).video(
        args.out,
        episodes=args.episode,
        arms=args.arm,
        outcomes=args.outcome or "all",
        size=args.size or DEFAULT_SIZE,
        stills_only=args.stills_only,
        policy_view=args.policy_view,
    )
    for path in paths:
        terminal.stdout.print(str(path))
    return 0


def _add_export_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", type=Path, help="a run or a sweep")
    parser.add_argument("--out", metavar="DIR", type=Path, required=True, help="a new folder")
    parser.add_argument(
        "--format", choices=EXPORT_FLAGS, default="bundle", help="(default: bundle)"
    )
    add_workers_argument(parser)
    group = parser.add_argument_group("with --format bundle")
    add_clip_arguments(group)
    group.add_argument(
        "--include",
        choices=("shown", "completed", "all"),
        help="whose files to include: all (the default), the clip's episodes and every "
        "completion, or only the clip's",
    )
    group.add_argument("--no-clip", action="store_true", help="leave out the clip and its stills")
    group = parser.add_argument_group("with --format lerobot")
    flags = {
        "--objects": "add object positions, as observation.environment_state",
        "--no-cameras": "leave out the images, which take nearly all of the time",
    }
    for flag, meaning in flags.items():
        group.add_argument(flag, action="store_true", help=meaning)
    group.add_argument(
        "--outcome", action="append", help=f"the episodes to keep: {OUTCOMES} (default: followed)"
    )
    group.add_argument(
        "--successes",
        action="append_const",
        const="followed",
        dest="outcome",
        help="the same as --outcome followed",
    )
    add_trust_argument(parser)


@command(_add_export_arguments)
def export(args: Namespace) -> int:
    """Make a bundle for a paper's supplement, or a LeRobot data set.

    A bundle has every row of the run or sweep, the files and audit of every episode, the tally,
    the pin, a clip with its stills, checksums and a README. Paths, host names and secrets are
    removed. `galahad audit` and `galahad report` work on it, on any machine.
    """
    for form, flags in EXPORT_FLAGS.items():
        for flag in flags:
            if form != args.format and getattr(args, flag):
                name = "condition" if flag == "arm" else flag.replace("_", "-")
                raise InputError(f"--{name} needs --format {form}.")
    if args.format == "lerobot":
        options = {
            "objects": args.objects,
            "outcomes": args.outcome or "followed",
            "workers": args.workers or 1,
        }
        galahad.export_dataset(args.run, args.out, cameras=not args.no_cameras, **options)
        return 0
    galahad.export_bundle(
        args.run,
        args.out,
        episodes=args.episode,
        arms=args.arm,
        include=args.include or "all",
        clip=not args.no_clip,
        size=args.size or DEFAULT_SIZE,
        workers=args.workers or 1,
    )
    return 0
