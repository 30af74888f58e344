import re
import shlex

import pytest

from galahad import terminal
from galahad.api.resuming import CHANGEABLE
from galahad.cli.commands import COMMANDS
from galahad.cli.main import dispatch

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", COMMANDS)
def test_help_explains_each_argument_and_its_examples_parse(name, capsys):
    command = COMMANDS[name]
    with pytest.raises(SystemExit, match="0"):
        dispatch([name, "--help"])
    assert command.help.splitlines()[0] in capsys.readouterr().out

    parser = command.parser()
    assert [action.dest for action in parser._actions if not action.help] == []
    for example in re.findall(rf"^ *galahad {name}\b(.*?)(?:  .*)?$", command.help, re.M):
        parser.parse_intermixed_args(shlex.split(example, comments=True))


@pytest.mark.parametrize("name", ["verify", "rescore", "reproduce"])
def test_a_config_dir_that_is_no_folder_is_named(name, capsys):
    with pytest.raises(SystemExit, match="2"):
        dispatch([name, "RUN", "seed=1", "--config-dir", "nowhere"])
    assert "nowhere is not a folder" in capsys.readouterr().err


def test_a_printed_command_can_be_pasted():
    words = ["resume", "lr=0.1, it's $HOME/*", "--retry-errors"]
    assert shlex.split(terminal.command(*words)) == ["galahad", *words]


def test_the_help_of_resume_names_every_key_that_may_change():
    assert ", ".join(CHANGEABLE) in " ".join(COMMANDS["resume"].parser().format_help().split())
