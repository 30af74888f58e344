"""What a run would do, found without a policy or a simulator."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from galahad import terminal
from galahad.api.arguments import AnyPath, absolute, as_guest
from galahad.config.compose import compose
from galahad.config.overrides import Overrides, as_arguments
from galahad.errors import InputError
from galahad.experiment.plan import Plan, most_steps, plan_of
from galahad.records.schema import Identity

MAX_SWITCHES_SHOWN = 100


def plan(overrides: Overrides = (), *, config_dirs: Sequence[AnyPath] = ()) -> Plan:
    """The plan of a run with these overrides. What a run would refuse in it raises InputError.

    Its `episodes` are those that would be played, and `skipped` gives the reason for each task
    that would be left out.
    """
    with as_guest():
        planned = plan_of(
            compose(as_arguments(overrides), [absolute(each) for each in config_dirs])
        )
    planned.check_switches()
    return planned


def plan_as_json(plan: Plan) -> dict[str, Any]:
    episodes = [
        each.model_dump(mode="json", include=set(Identity.model_fields))
        | {"turns": [turn.model_dump(mode="json") for turn in each.planned_turns]}
        for each in plan.episodes
    ]
    return {"episodes": episodes, "skipped": plan.skipped}


def print_plan(plan: Plan) -> None:
    """Its sentences, skipped tasks and counts."""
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


def harness_overrides(
    folder: Path, overrides: Sequence[str], config_dirs: Sequence[Path]
) -> list[str]:
    """The overrides of a run that holds one episode open in `folder`, which must be unused."""
    from galahad.agents.harness import check_unused

    if "=" in folder.name and not folder.exists():
        raise InputError(f"{folder} looks like an override. Give the folder first.")
    check_unused(folder)
    chosen = ["policy=harness", f"policy.folder={folder.resolve()}", *overrides]
    if (episodes := len(plan(chosen, config_dirs=config_dirs).episodes)) != 1:
        raise InputError(
            f"A harness plays one episode, and these overrides give {episodes}. "
            "Name one task and one row, such as task.names=[milk] task.trials=[0]."
        )
    return chosen
