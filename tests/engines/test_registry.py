"""The Engine protocol, and the registry that lists the engines."""

import subprocess
import sys

import pytest

import emu
from emu.cli.shared.options import EngineChoice
from emu.engines.base import Diagnosis, Requirement, raise_if_refused
from emu.engines.registry import ENGINE_CHOICES, ENGINES, NETNS, SIM, select_engines
from tests.support.common import incast, plan_of, saved

HEAVY_LIBRARIES = {"mininet", "pyroute2", "scapy", "elftools"}


def heavy_libraries_imported_by(code):
    script = f"import sys; {code}; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    return HEAVY_LIBRARIES & set(modules)


def test_the_registry_and_a_run_on_sim_import_no_library_of_netns():
    scenario = saved(incast(size="10KB"))
    assert heavy_libraries_imported_by(f"import emu, emu.engines.registry; emu.run({scenario!r})") == set()


@pytest.mark.netns
def test_a_run_on_netns_imports_its_libraries_only_in_the_worker():
    scenario = saved(incast(size="10KB"))
    assert heavy_libraries_imported_by(f"import emu; emu.run({scenario!r}, engine='netns', dilation=5000)") == set()


def test_each_value_of_the_option_selects_its_engines():
    selections = {choice: select_engines(choice, auto=SIM) for choice in ENGINE_CHOICES}
    assert selections == {"auto": [SIM], "netns": [NETNS], "sim": [SIM], "both": [NETNS, SIM]}
    assert [choice.value for choice in EngineChoice] == list(ENGINE_CHOICES)
    assert select_engines("auto", auto=NETNS) == [NETNS]
    with pytest.raises(emu.InputError, match="no engine 'ns3': choose from auto, netns, sim, both"):
        select_engines("ns3", auto=SIM)


@pytest.mark.parametrize(
    ("scenario", "refusing_engine", "words"),
    [
        (incast(size=1, switch={"ecn": {"marker": "red"}}), SIM, "`switch.ecn.marker: red`"),
        (incast(size=1, nic={"vlan_priority": 3}), NETNS, "VLAN priorities"),
    ],
)
def test_only_the_engine_that_lacks_a_feature_refuses_it_and_names_it(scenario, refusing_engine, words):
    plan = plan_of(scenario)
    assert [engine for engine in ENGINES.values() if engine.refusal(plan)] == [refusing_engine]
    for refuse in (lambda: raise_if_refused(refusing_engine, plan), lambda: refusing_engine.estimate(plan)):
        with pytest.raises(emu.CannotRunError, match=words):
            refuse()


@pytest.mark.parametrize(("algorithm", "is_inaccurate"), [("cubic", True), ("reno", False)])
def test_netns_declares_that_cubic_follows_the_wall_clock(algorithm, is_inaccurate):
    traffic = {"from": "h1", "to": "h2", "size": 1, "transport": "tcp", "cc": algorithm}
    plan = plan_of({"fabric": {"hosts_per_leaf": 2}, "traffic": traffic})
    assert (NETNS.inaccuracy(plan) is not None, SIM.inaccuracy(plan)) == (is_inaccurate, None)


def test_an_estimate_grows_with_the_run_and_has_a_dilation_only_in_real_time(engine):
    short, long = (ENGINES[engine].estimate(plan_of(incast(duration=time)), 2000) for time in ("1ms", "10ms"))
    assert 0 < short.wall_s < long.wall_s
    assert short.dilation == (None if ENGINES[engine].in_virtual_time else 2000)


def test_only_a_required_feature_stops_an_engine():
    missing = Requirement("a feature", "it is missing", "install it")
    assert SIM.diagnose().can_run
    assert Diagnosis([Requirement("Linux")], optional=[missing]).can_run
    assert not Diagnosis([Requirement("Linux"), missing]).can_run
