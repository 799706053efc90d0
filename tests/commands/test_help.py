"""The help of every command is whole, and has an example that the command accepts."""

import re
import shlex
from pathlib import Path

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from flyte_fleet.commands.main import app

ROOT = Path(__file__).parents[2]
COMMANDS = get_command(app).commands
# The other commands' examples need a cluster's files, a branch or real servers.
RUNNABLE = ("check", "render", "explain", "schema")


def help_of(*arguments):
    result = CliRunner().invoke(app, list(arguments), terminal_width=60)
    assert result.exit_code == 0
    return result.stdout


def examples(name):
    """Return the arguments of each `flyte-fleet` command under `Example:`, without pipes and redirections."""
    block = help_of(name, "-h").partition("Example:\n")[2].partition("\n\n")[0].replace("\\\n", " ")
    return [shlex.split(command) for command in re.findall(r"flyte-fleet ([^|>\n]*)", block)]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)], ids=str)
def test_h_is_help(command):
    assert help_of(*command, "-h") == help_of(*command, "--help")


@pytest.mark.parametrize("name", COMMANDS)
def test_the_list_of_commands_has_the_whole_summary(name):
    summary = " ".join(help_of(name, "-h").split("\n\n")[1].split())
    assert summary.endswith(".")
    assert f"{name} {summary}" in " ".join(help_of("-h").split())


@pytest.mark.parametrize("name", COMMANDS)
def test_each_command_has_an_example_that_it_accepts(name, tmp_path, monkeypatch):
    for shipped in ("Pulumi.yaml", "stacks"):
        (tmp_path / shipped).symlink_to(ROOT / shipped)
    monkeypatch.chdir(tmp_path)
    own = [arguments for command, *arguments in examples(name) if command == name]
    assert own
    for arguments in own:
        # This raises on an unknown option, a bad value or a missing argument.
        COMMANDS[name].make_context(name, list(arguments))
        if name in RUNNABLE:
            assert CliRunner().invoke(app, [name, *arguments], catch_exceptions=False).exit_code == 0
