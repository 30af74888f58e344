"""The EVAL-*.txt log of run_libero_eval.py, in OpenVLA and in OpenVLA-OFT."""

import re
from pathlib import Path

from galahad.errors import InputError
from galahad.importing.source import Reported, Source, at
from galahad.importing.tasks import check_trial, task_named, tasks_called
from galahad.tasks.catalog import task_names

SUITE = re.compile(r"^Task suite: (\S+)\s*$", re.MULTILINE)
LINE = re.compile(
    r"Task suite: (?P<suite>\S+)|Task: (?P<sentence>.+)|Starting episode (?P<number>\d{1,9})\.\.\."
    r"|Success: (?P<success>.*)|(?:Caught exception|Episode error): ?(?P<exception>.*)"
    r"|Using initial states from (?P<states>.+)"
)


def read_openvla_log(path: Path, text: str) -> Source:
    """The script takes a suite's tasks in order, and a task's episode n from init state n - 1."""
    episodes: list[Reported] = []
    suite, sentence, index, unfinished = "", "", -1, 0
    trial: int | None = None
    tags: dict[str, str] = {}
    for number, line in enumerate(text.split("\n"), start=1):
        if (found := LINE.fullmatch(line.strip())) is None:
            continue
        place, value = f"{path}, line {number}", found[str(found.lastgroup)]
        with at(place):
            match found.lastgroup:
                case "suite":
                    suite, index = value, -1
                case "sentence":
                    sentence = value
                case "number":
                    unfinished += trial is not None
                    trial, tags = int(value) - 1, {}
                    index += trial == 0
                case "exception":
                    tags = {"exception": value or "with no message"}
                case "states":
                    raise InputError(
                        f"These episodes began in the states of {value}, which are not LIBERO's "
                        "trials."
                    )
                case "success":
                    if trial is None or trial < 0 or value not in ("True", "False"):
                        raise InputError("This is not the True or False of a started episode.")
                    task = _task(suite, sentence, index)
                    check_trial(suite, task, trial)
                    # After an exception OpenVLA may print the outcome of the episode before.
                    success = value == "True" and not tags
                    episodes.append(Reported(place, suite, task, trial, success, tags=tags))
                    trial = None
    caveats = []
    if unfinished := unfinished + (trial is not None):
        caveats.append(f"{unfinished} episode(s) of the log have no outcome, and are in no rate.")
    if broken := sum(bool(each.tags) for each in episodes):
        caveats.append(
            f"{broken} episode(s) ended in an exception, which the script counts as a failure, "
            "and so do these rates."
        )
    return Source("openvla", episodes, path.stem, caveats=tuple(caveats))


def _task(suite: str, sentence: str, index: int) -> str:
    """Several tasks of libero_90 have one sentence, and only their order tells them apart."""
    in_turn = task_names(suite)[index : index + 1]
    if in_turn and in_turn[0] in tasks_called(suite, sentence):
        return in_turn[0]
    return task_named(suite, sentence)
