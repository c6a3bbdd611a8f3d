"""A netns run is right, or says that it is not."""

import json
import os
import re
import sys
import time
from functools import partial
from pathlib import Path

import pytest

import emu
from emu.engines.netns.bpf import numbering
from emu.engines.netns.dilation import Dilation, repeat_grace_ps
from emu.engines.netns.driver.realtime import cpu_kept_awake, realtime
from emu.engines.netns.isolation import run_isolated
from emu.engines.netns.preflight import kernel, sizing
from emu.engines.netns.preflight.userspace import check_userspace
from emu.engines.netns.setup import qdiscs
from tests.engines.netns.support import run_worker
from tests.support import repeats
from tests.support.common import command, incast, json_runs, plan_of, run, saved

BUSY = incast(duration="300us", nic={"cc": "none"})


@pytest.mark.netns
def test_a_packet_that_the_emulator_itself_loses_makes_the_run_invalid():
    recording = run_worker(plan_of(BUSY), Dilation(3000), lambda: setattr(qdiscs, "_NO_LIMIT", 20_000))
    assert recording.accounting.dropped == 0
    assert recording.fidelity["lost_packets"] > 1000
    assert "lost" in recording.invalid_reasons[0]


@pytest.mark.netns
def test_every_packet_is_accounted_for_with_megabytes_still_queued():
    result = run(BUSY, "netns")
    assert result.packets.in_flight > 2000
    assert result.packets.sent == result.packets.delivered + result.packets.in_flight
    assert result.fidelity["lag_p50_us"] <= result.fidelity["lag_p99_us"]


@pytest.mark.netns
def test_a_run_that_cannot_keep_up_is_invalid_and_exits_3_even_if_an_expectation_fails_too():
    (result,) = json_runs(saved(BUSY | {"expect": "drops > 1e9"}), "--engine", "netns", "--dilation", "20", status=3)
    assert result["valid"] is False
    assert "invalid" in result["explanation"][0]


@pytest.mark.netns
@pytest.mark.parametrize(("engine", "ends_on", "valid"), [("netns", "netns", False), ("auto", "sim", True)])
def test_a_slow_machine_gets_two_slower_repeats_and_then_auto_falls_back(monkeypatch, capsys, engine, ends_on, valid):
    monkeypatch.setattr(sizing, "choose_dilation", lambda *_: 10)
    (result,) = emu.run(BUSY, engine=engine).runs
    notes = capsys.readouterr().err
    assert re.findall(r"Repeating it at dilation (\d+)", notes) == ["20", "40"]
    assert repeats.take() == 2  # and taking them keeps these deliberate ones out of pytest's summary
    assert (result.engine, result.valid) == (ends_on, valid)
    assert ("Using the sim engine, because netns cannot keep up" in notes) == (engine == "auto")


@pytest.mark.netns
def test_a_repeats_grace_bears_stalls_that_slowing_down_alone_does_not():
    def stall(_):
        """The driver loses 3 ms, five times a second."""
        time.sleep(0.003)

    plan = plan_of(incast(duration="30us", nic={"cc": "none"}))
    dilations = [Dilation(60_000, grace_ps) for grace_ps in (0, repeat_grace_ps(plan))]
    bare, graced = (run_worker(plan, dilation, on_report=stall).fidelity for dilation in dilations)
    assert graced["stopped_fraction"] < bare["stopped_fraction"]


def other_processes():
    pids = [int(folder.name) for folder in Path("/proc").glob("[0-9]*") if folder.name != "1"]
    return [(os.sched_getscheduler(pid), os.sched_getaffinity(pid)) for pid in pids]


def around_keeping_awake(cpu):
    with cpu_kept_awake():
        ordinary = other_processes()
    with realtime(cpu):
        with cpu_kept_awake():
            is_real_time, during = os.sched_getscheduler(0) == os.SCHED_FIFO, other_processes()
        return ordinary, is_real_time, during, other_processes()


@pytest.mark.netns
def test_only_a_real_time_drivers_cpu_is_kept_awake_and_at_the_lowest_priority():
    cpu = max(os.sched_getaffinity(0))
    ordinary, is_real_time, during, after = run_isolated(partial(around_keeping_awake, cpu))
    assert during == ([(os.SCHED_IDLE, {cpu})] if is_real_time else [])
    assert ordinary == after == []


@pytest.mark.netns
def test_wall_time_is_stated_first_and_idle_fabric_time_is_skipped():
    """Two seconds before the flow and a timeout of one more would take hours at this dilation."""
    fabric = {"links": [["h1", "s1"], ["s1", "h2", {"loss": 1}]]}
    traffic = {"from": "h1", "to": "h2", "size": "1KB", "start": "2s"}
    scenario = {"fabric": fabric, "nic": {"timeout": "1s", "retries": 0}, "traffic": traffic}
    done = command("run", saved(scenario), "--engine", "netns", "--dilation", "20000", "--json", status=1)
    assert re.match(r"Running on netns.* Expected wall time: \d s", done.stderr)
    (result,) = json.loads(done.stdout)["runs"]
    assert result["window_us"] == [2e6, 3e6]
    assert "gave up" in result["explanation"][0]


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
    checks = run_isolated(partial(on_a_kernel_without_htb, plan_of(BUSY)))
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
