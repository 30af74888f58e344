"""Read a file of episodes in any of the known formats, and check it whole."""

from collections.abc import Mapping
from pathlib import Path

from galahad.errors import InputError
from galahad.importing.lerobot_info import read_eval_info
from galahad.importing.openvla_log import SUITE, read_openvla_log
from galahad.importing.source import MAX_EPISODES, Reported, Source, at
from galahad.importing.table import read_episode_table
from galahad.policies.scripted.blind import read_actions
from galahad.tasks.sheets import read_text

MAX_ACTIONS = 10_000
"""Of one episode. LIBERO's longest usual budget is 520."""


def read_source(path: Path, columns: Mapping[str, str]) -> Source:
    if path.suffix.lower() == ".json":
        source = read_eval_info(path)
    elif path.suffix.lower() in (".txt", ".log") and SUITE.search(text := read_text(path)):
        source = read_openvla_log(path, text)
    else:
        source = read_episode_table(path, columns)
    if columns and source.format != "table":
        raise InputError(f"{path} is {source.format}'s own file, which has no columns to rename.")
    if not 0 < len(source.episodes) <= MAX_EPISODES:
        raise InputError(
            f"{path} has {len(source.episodes):,} episodes, where 1 to {MAX_EPISODES:,} are needed."
        )
    _refuse_duplicates(source)
    return source


def count_actions(episode: Reported) -> int | None:
    """None if it has no file of them. A bad file is refused."""
    if episode.actions is None:
        return None
    with at(episode.place):
        count = len(read_actions(episode.actions, str(episode.actions), MAX_ACTIONS))
        if not count:
            raise InputError(f"{episode.actions} holds no actions.")
    return count


def _refuse_duplicates(source: Source) -> None:
    seen: dict[object, Reported] = {}
    for each in source.episodes:
        for name in source.conditions:
            if name not in each.tags:
                raise InputError(f"{each.place} has no {name}, which names its condition.")
        condition = tuple(each.tags[name] for name in source.conditions)
        first = seen.setdefault((each.policy, each.scene, each.repeat, condition), each)
        if first is each:
            continue
        differing = [n for n in first.tags | each.tags if first.tags.get(n) != each.tags.get(n)]
        advice = (
            f"They differ in {', '.join(differing):.300}. Say what tells them apart, with "
            "--column policy=NAME, --column condition=NAME or --column repeat=NAME."
            if differing and source.format == "table"
            else "Remove one"
            + ", or number them in a column repeat" * (source.format == "table")
            + "."
        )
        raise InputError(
            f"{each.place} has the policy, task and trial of {first.place.rpartition(', ')[2]}: "
            f"{each.task}, trial {each.trial}. {advice}"
        )
