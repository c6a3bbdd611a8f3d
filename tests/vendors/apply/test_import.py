"""`emu import`, and what a file does to a scenario. Each vendor's reader has a file of its own."""

from pathlib import Path

import pytest

import emu
from tests.support.common import incast, invoke, printed, saved
from tests.support.configs import SECRET, junos, sonic

SHORT_INCAST = incast(duration="200us", fabric={"leaves": 2, "spines": 1, "hosts_per_leaf": [2, 1]})


def import_warns(file, words):
    return any(words in warning for warning in printed("import", file)["warnings"])


def run_with_options(*arguments, scenario=SHORT_INCAST):
    return printed("run", saved(scenario), "--engine", "sim", *arguments)["runs"][0]


def kmin_by_switch(run):
    return {port["node"]: port["kmin_bytes"] for port in run["ports"] if port["slice"]}


def test_each_value_comes_with_its_line():
    document = printed("import", sonic())
    (ecn,) = document["ecn"]
    assert (ecn["queues"], ecn["kmin_bytes"], ecn["kmax_bytes"], ecn["pmax"]) == ([3], 2**20, 2**21, 0.05)
    assert (document["format"], document["lossless_priorities"]) == ("sonic", [3])
    assert "1048576" in Path("leaf.json").read_text().split("\n")[ecn["lines"]["kmin"] - 1]
    assert all(row["line"] or row["default"] for row in document["values"])
    assert f"line {ecn['lines']['kmin']}" in invoke("import", "leaf.json").stdout


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_as_windows_saves_it_and_as_pasted(encoding):
    clean = printed("import", sonic())
    lines = Path("leaf.json").read_text().split("\n")
    lines[20] = "--More--\b\b\b\b\b\b\b\b        \b\b\b\b\b\b\b\b" + lines[20]
    pasted = ["admin@leaf:~$ show runningconfiguration all", *lines, "admin@leaf:~$ "]
    Path("pasted.txt").write_bytes("\r\n".join(pasted).encode(encoding))
    document = printed("import", "pasted.txt")
    assert document["ecn"][0]["kmin_bytes"] == clean["ecn"][0]["kmin_bytes"]
    assert document["ecn"][0]["lines"]["kmin"] == clean["ecn"][0]["lines"]["kmin"] + 1


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "no QoS"),
        ("Dear Sir,\n", "no QoS"),
        ('{"DEVICE_METADATA": {}, "PORT": {}}', "no QoS"),
        ('{"WRED_PROFILE": {"A": {', "cut short"),
    ],
)
def test_a_file_without_qos_or_cut_short_says_so(text, words):
    assert words in invoke("import", saved(text, "odd"), status=2).stderr


def test_a_lossless_queue_without_a_marking_profile_is_warned_of_and_gets_no_marks():
    file = sonic(marked=5, wred={"green_min_threshold": "1000", "green_max_threshold": "2000"})
    assert import_warns(file, "Queue 3 is lossless, but has no ECN marking profile")
    assert import_warns(file, "Queue 5 has ECN marking without PFC")
    assert run_with_options("--switch-config", file)["summary"]["ce_marks"] == 0


def test_a_profile_whose_flag_is_off_is_no_marking_and_one_that_drops_is_warned_of():
    assert printed("import", sonic(wred={"wred_green_enable": "false", "ecn": "ecn_none"}))["ecn"] == []
    assert import_warns("leaf.json", "has no marking: ECN is not enabled")
    assert import_warns(sonic(wred={"ecn": "ecn_none"}), "drops its packets")


def test_a_roce_dscp_in_a_lossy_class_and_ports_that_differ_are_warned_of():
    assert import_warns(sonic(), "DSCP 26, RoCE's usual one, maps to a lossy class")
    assert import_warns(sonic(other_port={"pfc_enable": "3,4"}), "Ports differ: Ethernet8 has PFC on priority 3, 4")
    minor, assumed = printed("import", sonic(dscps={"26": "3", "48": "6"}))["warnings"]
    assert minor.startswith("Ignored, because they are minor") and assumed.startswith("Not in the file")


def test_without_a_dscp_roce_takes_the_first_lossless_class_and_the_run_says_so():
    run = run_with_options(
        "--switch-config", sonic(wred={"green_min_threshold": "1000", "green_max_threshold": "2000"})
    )
    assert run["summary"]["ce_marks"] > 0
    assert any(
        "RoCE takes DSCP 3, which maps to the first lossless class" in sentence for sentence in run["explanation"]
    )


def test_data_acks_and_cnps_are_each_traced_through_the_files_map():
    changes = ["--set", "nic={dscp: 3, ack_dscp: 26, cnp_dscp: 10}", "--set", "switch.ecn={kmin: 0, kmax: 0}"]
    run = run_with_options("--switch-config", sonic(dscps={"3": "3", "10": "2", "26": "1"}), *changes)
    (trace,) = [sentence for sentence in run["explanation"] if "maps data" in sentence]
    assert "DSCP 3 to queue 3 (lossless, marked); ACKs with DSCP 26 to queue 1 (lossy" in trace
    assert "CNPs with DSCP 10 to queue 2 (lossy" in trace
    sent = {port["node"]: [row["priority"] for row in port["priorities"]] for port in run["ports"]}
    assert (sent["h1"], sent["h3"]) == ([3], [1, 2])


def test_files_lie_above_the_scenario_and_below_the_variant_and_set():
    own = SHORT_INCAST | {"switch": {"ecn": {"kmin": "1KB"}}, "overrides": {"where": "spine", "switch.ecn.kmin": "2KB"}}
    leaf, spine = sonic(), "spine=" + sonic("spine.json", wred={"green_min_threshold": "7000"})
    assert set(kmin_by_switch(run_with_options("--switch-config", leaf, scenario=own)).values()) == {2**20}
    both = ["--switch-config", leaf, "--switch-config", spine]
    assert kmin_by_switch(run_with_options(*both, scenario=own)) == {"leaf1": 2**20, "leaf2": 2**20, "spine1": 7000}
    varied = own | {"variants": {"v": {"switch.ecn.kmin": "3KB"}}}
    assert set(kmin_by_switch(run_with_options(*both, scenario=varied)).values()) == {3000}
    assert set(kmin_by_switch(run_with_options(*both, "--set", "switch.ecn.kmin=4KB", scenario=varied)).values()) == {
        4000
    }
    assert (
        "no tier, node or port speed 'core'"
        in invoke("run", saved(SHORT_INCAST), "--switch-config", f"core={leaf}", status=2).stderr
    )


def test_a_stored_scenario_repeats_the_run_without_the_files():
    spine = "spine=" + sonic("spine.json", wred={"green_min_threshold": "7000"})
    first = run_with_options("--switch-config", sonic(), "--switch-config", spine, "--out", "out")
    assert run_with_options(scenario=emu.load_result("out").runs[0].scenario)["ports"] == first["ports"]
    assert not [path for path in Path("out").rglob("*.*") if SECRET.encode() in path.read_bytes()]


def test_what_a_file_leaves_open_is_never_guessed():
    assert printed("import", junos())["ecn"][0]["kmin_bytes"] is None
    assert import_warns("leaf.set", "give --queue-buffer SIZE")
    assert "--queue-buffer SIZE" in invoke("run", saved(SHORT_INCAST), "--switch-config", "leaf.set", status=2).stderr
    run = run_with_options("--switch-config", "leaf.set", "--queue-buffer", "1MB")
    assert (set(kmin_by_switch(run).values()), run["summary"]["ce_marks"] > 0) == ({100_000}, True)
    assert set(
        kmin_by_switch(
            run_with_options("--switch-config", "leaf.set", "--set", "switch.ecn={kmin: 5KB, kmax: 9KB}")
        ).values()
    ) == {5000}


def test_a_nics_parameters_reach_its_controller_and_another_algorithm_is_warned_of():
    dump = "Device #1:\nConfigurations:  Next Boot\n  ROCE_CC_LEGACY_DCQCN  False(0)\n  RPG_MIN_RATE_P1  100000\n"
    assert import_warns(saved(dump, "nic.txt"), "another algorithm")
    run = run_with_options("--nic-config", "nic.txt")
    assert (run["summary"]["cnps"] > 0, {flow["rate_cuts"] for flow in run["flows"]}) == (True, {0})
    assert any("another algorithm" in sentence for sentence in run["explanation"])
    assert "use --nic-config" in invoke("run", saved(SHORT_INCAST), "--switch-config", "nic.txt", status=2).stderr
