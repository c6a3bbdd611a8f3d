"""What netns refuses before a run starts, and what it tells the user to do."""

import json
import sys
from functools import partial
from pathlib import Path

import pytest

from emu.engines.netns.bpf import numbering
from emu.engines.netns.isolation import run_isolated
from emu.engines.netns.preflight import kernel
from emu.engines.netns.preflight.userspace import check_userspace
from emu.engines.netns.setup import qdiscs
from tests.support.common import command, incast, plan_of, saved


def test_what_is_too_large_for_netns_is_refused_before_the_start_and_auto_takes_sim():
    scenario = saved({"fabric": {"fat_tree": 12}, "traffic": {"pattern": "permutation", "size": 1}})
    assert "at most 300 nodes" in command("run", scenario, "--engine", "netns", status=3).stderr
    assert not Path("results").exists()
    assert "Using the sim engine" in command("run", scenario, "--json").stderr


def on_a_kernel_without_htb(plan):
    qdiscs.add_queues = lambda routing, port, *_: routing.tc(
        "add", "nosuchqdisc", numbering.macvlan_ifindex(port.index), 0x10000
    )
    return kernel.probe_switch_port(plan)


@pytest.mark.netns
def test_a_missing_kernel_feature_is_named_with_the_way_forward():
    checks = run_isolated(partial(on_a_kernel_without_htb, plan_of(incast(size=1))))
    assert [check.name for check in checks if check.problem] == ["the HTB qdisc"]
    assert "modprobe -a sch_htb" in str(checks[-1])


def test_a_missing_program_or_privilege_is_named_with_its_command(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda program, path: None if program == "mnexec" else program)
    monkeypatch.setattr("os.geteuid", lambda: 1000)
    monkeypatch.setattr("sys.orig_argv", ["python", "/venv/bin/emu", "run", "my file.yaml"])
    remedies = [check.remedy for check in check_userspace() if check.problem]
    assert remedies[0] == "run: sudo apt-get install --no-install-recommends mininet"
    assert remedies[1] == f"run: sudo {sys.executable} /venv/bin/emu run 'my file.yaml'"


@pytest.mark.netns
def test_doctor_loads_the_bpf_program():
    document = json.loads(command("doctor", "--json").stdout)
    assert document["netns"] is True
    assert {"name": "the BPF program", "ok": True, "problem": None, "remedy": None} in document["checks"]
