"""However a run ends, the machine is as it was."""

import json
import os
import signal
import socket
import time
from pathlib import Path

import pytest

from tests.support import repeats
from tests.support.common import command, incast, json_runs, saved
from tests.support.processes import BackgroundCommand, wait_until

pytestmark = pytest.mark.netns
ON_NETNS = ("run", "--engine", "netns")
QUICK_THEN_LONG = incast(duration="100us", variants={"quick": {}, "long": {"duration": "1s"}})
SYSCTLS = [
    "net/core/wmem_max",
    "net/core/rmem_max",
    "net/core/netdev_max_backlog",
    "net/ipv4/ip_forward",
    "net/ipv4/tcp_rmem",
    "fs/file-max",
    "kernel/pty/max",
]


def machine_state():
    paths = [Path("/proc/sys", name) for name in SYSCTLS] + [Path("/proc/net/route")]
    return (
        socket.if_nameindex(),
        [path.read_text() for path in paths if path.exists()],
        sorted(Path("/run/netns").glob("*")),
    )


@pytest.mark.parametrize("sent", [signal.SIGKILL, signal.SIGINT], ids=["kill -9", "Ctrl-C"])
@pytest.mark.parametrize("moment", ["starting", "building", "sending"])
def test_nothing_is_left_and_the_next_run_works(sent, moment):
    before = machine_state()
    with BackgroundCommand(
        *ON_NETNS, saved(QUICK_THEN_LONG), "--variant", "long", "--dilation", "2000", "--out", "out"
    ) as running:
        wait_until(
            lambda: (
                any("isolation" in line for line in running.commands()) if moment == "starting" else running.has_nodes()
            )
        )
        time.sleep(2 if moment == "sending" else 0)
        running.process.send_signal(sent)
        _, errors = running.process.communicate(timeout=60)
        assert running.process.returncode == (130 if sent == signal.SIGINT else -9)
        assert "Traceback" not in errors
        wait_until(lambda: not running.commands())
    assert machine_state() == before
    if moment == "sending":
        assert json_runs("scenario.json", "--variant", "quick", "--engine", "netns", "--out", "out")[0]["valid"]


def test_ctrl_c_keeps_the_finished_variants():
    with BackgroundCommand(*ON_NETNS, saved(QUICK_THEN_LONG), "--out", "out") as running:
        wait_until(Path("out/result.json").exists)
        running.process.send_signal(signal.SIGINT)
        assert "out/report.html" in running.process.communicate(timeout=60)[0]
        assert running.process.returncode == 130
    stored = json.loads(Path("out/result.json").read_text())
    assert ([run["variant"] for run in stored["runs"]], stored["complete"]) == (["quick"], False)


def test_two_runs_at_once_both_work_in_folders_of_their_own():
    scenario = saved(incast(size="300KB"))
    with BackgroundCommand(*ON_NETNS, scenario) as one, BackgroundCommand(*ON_NETNS, scenario) as other:
        outputs = [running.process.communicate() for running in (one, other)]
        for _, errors in outputs:
            repeats.add_from_notes(errors)
        assert (one.process.returncode, other.process.returncode) == (0, 0), outputs
    assert len(list(Path("results").glob("*/result.json"))) == 2


def test_a_folder_in_use_is_refused():
    with BackgroundCommand(*ON_NETNS, saved(QUICK_THEN_LONG), "--variant", "long", "--out", "out") as running:
        wait_until(running.has_nodes)
        assert "another run" in command("run", "scenario.json", "--engine", "sim", "--out", "out", status=2).stderr


def test_under_sudo_results_belong_to_the_caller_and_the_path_does_not_matter():
    as_sudo_leaves_it = {"SUDO_UID": "4321", "SUDO_GID": "8765", "PATH": "/usr/bin:/bin", "HOME": os.environ["HOME"]}
    os.chown(".", 4321, 8765)
    command("run", saved(incast(size="10KB")), "--engine", "netns", "--pcap", env=as_sudo_leaves_it)
    made = [Path("results"), *Path("results").rglob("*")]
    assert len(made) > 10
    assert {(path.stat().st_uid, path.stat().st_gid) for path in made} == {(4321, 8765)}
