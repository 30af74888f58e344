"""Show what a run would do, without running it: counts, sentences and skipped tasks.

It loads no policy and no simulator.

  galahad plan task.suite=libero_goal
  galahad plan experiment=steerability sample=300 --json
"""

import argparse
import json
import sys
from collections import Counter

from galahad import terminal
from galahad.cli.arguments import add_config_arguments
from galahad.config.compose import compose
from galahad.experiment.plan import Plan, most_steps, plan_of
from galahad.records.schema import Episode, Identity

MAX_SWITCHES_SHOWN = 100


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_config_arguments(parser)
    parser.add_argument("--json", action="store_true", help="print every episode, as JSON")


def run(args: argparse.Namespace) -> int:
    plan = plan_of(compose(args.overrides, args.config_dir))
    plan.check_switches()
    if args.json:
        episodes = [_identity(each) for each in plan.episodes]
        sys.stdout.write(json.dumps({"episodes": episodes, "skipped": plan.skipped}) + "\n")
    else:
        _show(plan)
    return 0


def _identity(episode: Episode) -> dict[str, object]:
    turns = [turn.model_dump(mode="json") for turn in episode.planned_turns]
    return episode.model_dump(mode="json", include=set(Identity.model_fields)) | {"turns": turns}


def _show(plan: Plan) -> None:
    episodes, say = plan.episodes, terminal.stdout.print
    switches = Counter(
        (each.instruction_A, "\n".join(t.instruction for t in each.planned_turns), each.change)
        for each in episodes
    )
    table = terminal.table("first instruction", "then", "change", "episodes")
    for (first, then, change), count in list(switches.items())[:MAX_SWITCHES_SHOWN]:
        table.add_row(first, then, change or "", str(count))
    say(table, soft_wrap=False)
    if len(switches) > MAX_SWITCHES_SHOWN:
        say(f"And {len(switches) - MAX_SWITCHES_SHOWN:,} more. --json lists them all.")
    for task, reason in plan.skipped.items():
        say(f"Skipped {task}: {reason}", style="yellow")
    if steps := sorted({each.planned_step for each in episodes if each.planned_step is not None}):
        say(f"Switch steps: {', '.join(map(str, steps))}")
    counts = {
        "Episodes": len(episodes),
        "tasks": len({each.task for each in episodes}),
        "scenes": len({each.scene for each in episodes}),
        "steps at most": sum(map(most_steps, episodes)),
    }
    say(", ".join(f"{name}: {count:,}" for name, count in counts.items()) + ".")
    if untrained := sum(each.trained is False for each in episodes):
        say(f"In {untrained:,} of them, the new instruction is no task of the suite.")
    if plan.drawn < plan.cells:
        say(f"That is a sample of {plan.drawn:,} of the {plan.cells:,} cases.")
    if reworded := sum(each.usual_instruction is not None for each in episodes):
        usual = f"{len(episodes) - reworded:,} have" if reworded < len(episodes) else "none has"
        advice = "" if reworded < len(episodes) else " To measure the drop, add probe.usual=true."
        say(f"Of the episodes, {reworded:,} are reworded, and {usual} the usual wording.{advice}")
