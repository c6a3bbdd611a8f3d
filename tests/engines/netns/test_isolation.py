"""Calling a function in new namespaces."""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

import emu
from emu.engines.netns.isolation import run_isolated, run_isolated_with_reports
from emu.engines.netns.setup.namespace import in_namespace

pytestmark = pytest.mark.netns


def network_namespace(pid="self"):
    return os.readlink(f"/proc/{pid}/ns/net")


def test_the_task_is_process_1_of_an_empty_network_and_its_reports_arrive_in_order():
    def task(report):
        for number in range(3):
            report(number)
        return os.getpid(), network_namespace(), [name for _, name in socket.if_nameindex() if name.startswith("eth")]

    reports = []
    pid, namespace, links = run_isolated_with_reports(task, reports.append)
    assert (pid, links, reports) == (1, [], [0, 1, 2])
    assert namespace != network_namespace()


def test_nothing_is_imported_from_the_current_folder(monkeypatch):
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if os.path.isabs(entry)])
    monkeypatch.setenv("PYTHONPATH", ".")
    for module in ("pickle", "cloudpickle", "resource", "emu", "sitecustomize"):
        Path(f"{module}.py").write_text("open('imported', 'w')")
    assert os.getcwd() not in run_isolated(lambda: list(map(os.path.abspath, sys.path)))
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("raised", "expected_type", "words"),
    [
        (emu.InputError("a bad key"), emu.InputError, "a bad key"),
        (OSError("no such qdisc"), emu.CannotRunError, "the netns engine failed: no such qdisc"),
        (KeyError("a bug"), emu.CannotRunError, "(?s)the emulator's process failed: .*KeyError: 'a bug'"),
    ],
)
def test_an_error_in_the_task_reaches_the_caller(raised, expected_type, words):
    def task():
        raise raised

    with pytest.raises(expected_type, match=words):
        run_isolated(task)


def test_in_namespace_enters_a_nodes_network_and_leaves_it_even_after_an_error():
    def task():
        home = network_namespace()
        node = subprocess.Popen(["unshare", "--net", "sleep", "60"])
        while network_namespace(node.pid) == home:
            time.sleep(0.01)
        with pytest.raises(KeyError), in_namespace(node.pid):
            assert network_namespace() == network_namespace(node.pid)
            raise KeyError
        with pytest.raises(FileNotFoundError), in_namespace(999_999):
            pass
        assert network_namespace() == home

    run_isolated(task)
