"""The manual's commands and code still fit the product."""

import ast
import importlib
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import yaml
from hydra._internal.utils import get_args_parser
from hydra.core.override_parser.overrides_parser import OverridesParser

import galahad
from galahad.cli.commands import COMMANDS
from galahad.config.compose import compose
from galahad.config.overrides import protect
from galahad.errors import InputError, unknown
from scripts import reference
from tests.command import environment, rows_of
from tests.manual import ROOT, Page

pytestmark = pytest.mark.slow

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
PLACEHOLDERS = {"N": "2", "B": "2", "PORT": "8000", "CONTRACT": "openpi", "SUITE": "libero_goal"}
IMPLIED = {"harness": ["policy=harness", "policy.folder=work"], "verify": ["verifier=blind"]}
"""What a tool chooses before its own overrides apply."""
NOT_OF_THE_RUN = ("diagnose.", "same_weights=", "hydra.run.dir=", "hydra.sweep.dir=")


def parse(command):
    """The overrides and the config folders of a `galahad` command. Exits if it doesn't parse."""
    words = [re.sub(r"(?<==)[A-Z]+$", _filled, word) for word in command.words]
    name = words[0] if words else ""
    if name in COMMANDS:
        parser, words = COMMANDS[name].parser(), words[1:]
    elif name.isidentifier():
        raise unknown("command", name, COMMANDS)
    else:
        parser = get_args_parser()
    if command.is_whole:
        given = parser.parse_intermixed_args(words)
        overrides, folders = getattr(given, "overrides", []), getattr(given, "config_dir", None)
    else:
        for flag in (word.partition("=")[0] for word in words if word.startswith("-")):
            if flag not in parser._option_string_actions:
                parser.error(f"there is no {flag}")
        takes_overrides = any(action.dest == "overrides" for action in parser._actions)
        overrides = [word for word in words if takes_overrides and re.match(r"[a-z+]\S*=", word)]
        folders = None
    if overrides:
        overrides = [*IMPLIED.get(name, []), *overrides]
    return overrides, [folders] if isinstance(folders, str) else folders or []


def _filled(match):
    return PLACEHOLDERS.get(match[0], match[0])


def jobs(overrides):
    """Enough jobs of a sweep that each of its values occurs once."""
    kept = [protect(each) for each in overrides if not each.startswith(NOT_OF_THE_RUN)]
    choices = [
        [f"{each.get_key_element()}={value}" for value in each.sweep_string_iterator()]
        if each.is_sweep_override()
        else [each.input_line]
        for each in OverridesParser.create().parse_overrides(kept)
    ]
    count = max(map(len, choices), default=0)
    return [[each[number % len(each)] for each in choices] for number in range(count)]


def check_commands(page):
    for command in page.commands("galahad"):
        print("galahad", *command.words)  # The last line of a failure's output names it.
        overrides, folders = parse(command)
        for job in jobs(overrides):
            try:
                compose(job, folders)
            except InputError as error:  # A sentence may leave out a value that only the user has.
                if command.is_whole or "needs a value" not in str(error):
                    raise


def save_files(page, folder):
    for name, content in page.files().items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_its_commands_compose_its_targets_exist_and_its_python_compiles(
    path, tmp_path, monkeypatch
):
    page = Page(path.read_text())
    save_files(page, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    check_commands(page)

    targets = re.findall(r"^([a-z-]+):", (ROOT / "Makefile").read_text(), re.M)
    named = [word for each in page.commands("make") for word in each.words]
    assert {word for word in named if re.fullmatch("[a-z][a-z-]*", word)} <= set(targets)

    for code in page.python():
        compile(code, path.name, "exec")
        assert set(re.findall(r"\bgalahad\.(\w+)\(", code)) <= set(galahad.__all__)
        for node in ast.walk(ast.parse(code)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("galahad"):
                module = importlib.import_module(node.module)
                assert all(hasattr(module, each.name) for each in node.names)


@pytest.mark.parametrize(
    "stale",
    [
        "`galahad reprot`",
        "`galahad report --paper-size`",
        "`galahad policy=obedient swap.stepp=3`",
        "```bash\ngalahad audit\n```",
        "```sh\n.venv/bin/galahad -m seed=1 \\\n  policy=obedient,nobody  # a sweep\n```",
        "```bash\ncd here && galahad plan swap.step=early\n```",
    ],
)
def test_a_stale_command_is_caught(stale):
    with pytest.raises((InputError, SystemExit)):
        check_commands(Page(stale))


def test_the_generated_reference_is_current():
    is_current = reference.PAGE.read_text() == reference.text()
    assert is_current, "The code has changed: run `make reference`."


def test_one_version_everywhere():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text())
    newest = re.search(r"^## (\S+)", (ROOT / "CHANGELOG.md").read_text(), re.M)[1]
    assert project["version"] == citation["version"] == newest == galahad.__version__


@pytest.mark.long
@pytest.mark.simulator
def test_the_tutorial_leads_to_a_table(tmp_path):
    page = Page((ROOT / "docs" / "tutorial.md").read_text())
    save_files(page, tmp_path)
    install, *steps = page.blocks("bash")
    assert install.startswith("make install")  # It made the environment that runs this test.
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["bash", "-ec", "".join(steps)],
        cwd=tmp_path,
        env=environment(PATH=path, COLUMNS="80"),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    print(done.stdout)
    assert done.returncode == 0

    runs = tmp_path / "outputs" / "tutorial"
    assert [row["verdict"] for row in rows_of(runs / "scripted")] == ["COMPLETED_B"]
    assert [row["status"] for row in rows_of(runs / "switch")] == ["ok", "ok"]
    for named in re.findall(r"`(outputs/tutorial/[\w/.]+)`", page.text):
        assert (tmp_path / named).exists()
    for shown in page.blocks("text"):
        assert " ".join(shown.split()) in " ".join(done.stdout.split())
