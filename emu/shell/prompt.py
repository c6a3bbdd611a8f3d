"""Mininet's prompt, less the commands for switches that we do not have, and with ours."""

import sys
from contextlib import suppress
from importlib import import_module
from multiprocessing.connection import Connection
from typing import Any

from mininet.cli import CLI

from emu.engines.netns.bpf import numbering
from emu.plan.model import Plan
from emu.report.tables import Table
from emu.report.terminal import make_console, print_bullets, print_table
from emu.scenario.units import format_rate
from emu.shell.hosts import host_address
from emu.wire.addresses import port_ip

_LOCAL_COMMANDS = ("ports", "nodes", "pingall", "sh", "py", "source", "help")
_EXIT_COMMANDS = ("exit", "quit")
_HELP = """\
flows                       Each flow's state and goodput
start FLOW... [RATE]        Start or resume flows. `start h1 h3 10G` starts one between two hosts
stop FLOW...                Stop them. `all` and patterns such as far-* work too
counters [NODE|PORT...]     Utilisation, queue, pause time, marks and drops
set [KEY=VALUE...] [on NODE|PORT...]
                            Show or change kmin, kmax, pmax, and xoff or alpha
ports [NODE]                Each port's devices and address
NODE COMMAND                Run a command on a node. A host's name stands for its address,
                            and after -i or dev a peer's name for the device that faces it:
                              h1 ping -c 3 h2
                              leaf1 tcpdump -n -c 5 -i h1
                              leaf1 tc -s qdisc show dev h1
nodes, pingall, sh, py, source
                            As in Mininet
exit                        Or Ctrl-D. Nothing is left behind"""


class Prompt(CLI):  # type: ignore[misc]
    """As with Mininet's CLI, the constructor runs the prompt until the user leaves it."""

    def __init__(self, net: Any, plan: Plan, dilation: int, driver: Connection, driver_commands: list[str]) -> None:
        self._plan = plan
        self._dilation = dilation
        self._driver = driver
        self._driver_commands = driver_commands
        self._console = make_console()
        self._has_explained_dilation = False
        super().__init__(net)

    @classmethod
    def initReadline(cls) -> None:
        """Enable line editing only. Mininet's version would also leave a history file in the home folder."""
        with suppress(ImportError):
            import_module("readline")

    def get_names(self) -> list[str]:
        """The commands that Tab completes, in the form that `cmd.Cmd` expects."""
        return [f"do_{name}" for name in (*self._driver_commands, *_LOCAL_COMMANDS, *_EXIT_COMMANDS)]

    def onecmd(self, line: str) -> Any:
        first, *words = line.split() or [""]
        if first in self.mn and words:
            return self._run_on_node(first, line.strip()[len(first) :].strip())
        if first in self._driver_commands:
            return self._send_to_driver(first, words)
        if first in (*_LOCAL_COMMANDS, *_EXIT_COMMANDS, "EOF", ""):
            return super().onecmd(line)
        return self._print(f"'{first}' is not a command here. A node's name needs a command after it. Try help.")

    def do_help(self, _: str) -> None:
        print(_HELP)

    def do_ports(self, line: str) -> None:
        rows = []
        for port in self._plan.ports:
            if line.strip() not in ("", port.node):
                continue
            queues = numbering.macvlan_name(port.index) if port.switch else "-"
            address = port_ip(port) if port.switch else host_address(self._plan, port.node)
            rows.append([port.name, numbering.veth_name(port.index), queues, address, format_rate(port.rate_bps)])
        print_table(self._console, Table(["Port", "Cable", "Queues", "Address", "Rate"], rows))

    def do_pingall(self, line: str) -> None:
        """Ping between hosts only. Mininet's version would ping the switches too."""
        self.mn.ping([self.mn[host] for host in self._plan.hosts], line.strip() or "2")

    def _print(self, sentence: str) -> None:
        print_bullets(self._console, [sentence], bullet="")

    def _send_to_driver(self, command: str, words: list[str]) -> None:
        while self._driver.poll():  # discard the reply to any command that was interrupted
            self._driver.recv()
        self._driver.send((command, words))
        for part in self._driver.recv():
            if isinstance(part, Table):
                print_table(self._console, part)
            else:
                self._print(part)

    def _run_on_node(self, name: str, command: str) -> None:
        port_to = {port.peer: port for port in reversed(self._plan.ports) if port.node == name}
        words = command.split(" ")
        for position, (before, word) in enumerate(zip(["", *words], list(words), strict=False)):
            if before in ("-i", "dev") and word in port_to:
                has_queues = before == "dev" and port_to[word].switch
                words[position] = (
                    numbering.macvlan_name(port_to[word].index)
                    if has_queues
                    else numbering.veth_name(port_to[word].index)
                )
            elif word in self._plan.hosts:
                words[position] = host_address(self._plan, word)
        if not self._has_explained_dilation:
            self._has_explained_dilation = True
            self._print(f"(Wall time: divide times by {self._dilation:,}, and multiply rates by it.)")
        sys.stdout.flush()
        self.mn[name].sendCmd(" ".join(words))
        self.waitForNode(self.mn[name])
