"""Undoing what a terminal adds to a configuration."""

import pytest

from emu.vendors.base.model import ConfigError
from emu.vendors.parsing.terminal_session import clean_terminal_text

JSON = ["{", '    "PORT": {', '        "Ethernet0": {"alias": "a#b>"}', "    }", "}"]
YAML = ["- set:", "    qos:", "      roce: # a@b.c> comment", "        mode: lossless"]
PAGERS = [
    "--More--",
    " --More-- ",
    "--More--" + "\b" * 8 + " " * 8 + "\b" * 8,
    " --More-- " + "\b \b" * 10,
    "--More--" + "^H" * 8 + " " * 8 + "^H" * 8,
    "--More--\r",
    "--More--(45%)\r             \r",
    "--More--\x1b[8D        \x1b[8D",
    "\x1b[7m--More--\x1b[27m\r\x1b[K",
    "\x1b[7m --More-- \x1b[m\x1b[2K\x1b[G",
    "---(more)---\r" + " " * 40 + "\r",
    "---(more 45%)---\r" + " " * 40 + "\r",
    "<--- More --->\r              \r",
]


@pytest.mark.parametrize("pager", PAGERS)
def test_a_pager_leaves_the_indentation_and_the_line_numbers(pager):
    for first, *rest in (JSON, YAML):
        assert clean_terminal_text("\r\n".join(pager + line for line in (first, *rest))) == [first, *rest]
        assert clean_terminal_text("\n".join([first, pager, *rest])) == [first, "", *rest]


@pytest.mark.parametrize(
    "prompt",
    [
        "leaf1#",
        "leaf1>",
        "7050-leaf.dc1# ",
        "leaf1(config-if-Et1/1-4)#",
        "  OS10(conf-range-eth1/1/1:1-1/1/4:1)# ",
        "leaf1(s1)(config)#",
        "leaf1 (config) # ",
        "ops@leaf1> ",
        "ops@leaf1# ",
        "cumulus@leaf01:mgmt:~$ ",
        "(venv) root@host:/etc/sonic# ",
        "[ops@host ~]$ ",
        "\x1b]0;title\x07\x1b[01;32mops@host\x1b[00m:\x1b[01;34m~\x1b[00m$ ",
        "$ ",
    ],
)
def test_a_statement_at_a_prompt_stays_and_a_viewing_command_goes(prompt):
    viewing = ["enable", "terminal length 0", "sh run", "do show run", "sudo cat x.json", ""]
    statements = ["shape rate 5", "tx-queue 3"]
    assert (
        clean_terminal_text("\n".join(prompt + line for line in viewing + statements))
        == [""] * len(viewing) + statements
    )


def test_junos_keeps_only_the_level_that_it_is_editing():
    lines = ["{master:0}", "{master:0}[edit]", "[edit]", "{master:0}[edit class-of-service]"]
    assert clean_terminal_text("\n".join(lines)) == ["", "", "", "[edit class-of-service]"]


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
def test_line_endings_and_a_byte_order_mark(ending):
    assert clean_terminal_text("\ufeff" + ending.join(YAML)) == YAML


def test_a_correction_is_played_back():
    assert clean_terminal_text("leaf1(config)#mtu 1500\b\b\b\b9214\x07\n") == ["mtu 9214", ""]


def test_the_last_word_of_a_banner_is_no_prompt():
    assert clean_terminal_text("banner motd #\nWelcome#\nleaf1#") == ["banner motd #", "Welcome#", ""]


@pytest.mark.parametrize("tail", ["--More--", " --More-- \n\n", "--More--\r        \rleaf1#", "---(more 4%)---\na@b> "])
def test_a_paste_that_stops_at_the_pager_is_cut_short(tail):
    with pytest.raises(ConfigError, match="cut short") as caught:
        clean_terminal_text(f"hostname leaf1\n{tail}")
    assert caught.value.line == 2


def test_a_pager_after_the_end_is_harmless():
    assert clean_terminal_text("end\n--More--\nleaf1#") == ["end", "", ""]
