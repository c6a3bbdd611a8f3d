"""What `--help` says."""

import re

import pytest
import typer

from emu.cli.app import app
from tests.support.common import invoke


def commands_under(group, path=()):
    for name, command in getattr(group, "commands", {}).items():
        yield (*path, name), command
        yield from commands_under(command, (*path, name))


COMMANDS = dict(commands_under(typer.main.get_command(app)))


@pytest.mark.parametrize("path", COMMANDS, ids=" ".join)
def test_a_command_explains_every_option_and_has_an_example_that_uses_only_those(path):
    command = COMMANDS[path]
    assert all(parameter.help for parameter in command.params)
    examples = re.findall(rf"emu {' '.join(path)}\b(.*)", command.help.partition("Example")[2])
    assert examples
    if not hasattr(command, "commands"):
        used = set(re.findall(r"(?<= )--?[a-z][\w-]*", " ".join(examples)))
        assert used <= {name for parameter in command.params for name in parameter.opts}


def test_the_first_help_that_a_newcomer_sees_spells_out_the_abbreviations():
    text = invoke("--help").stdout
    assert all(re.search(rf"^ +{term} +[A-Z]", text, re.M) for term in ("RoCE", "ECN", "CNP", "DCQCN", "PFC"))
