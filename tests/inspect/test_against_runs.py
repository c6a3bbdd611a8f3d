"""The counts from a run's capture, against the run's own and against tshark's."""

from pathlib import Path

import pytest
from pytest import approx

import emu
from emu.engines.progress import Progress
from emu.inspect.document import inspect_capture
from emu.results.folders import new_result_folder
from emu.runner.runner import Runner
from emu.wire.capture import CaptureOptions
from tests.inspect.captures import GBPS, pick
from tests.support.common import incast, tshark


def captured_run(scenario):
    """As `emu run --pcap` does it, less the plots, which take seconds."""
    runner = Runner(emu.load(scenario), "sim", 1, None, CaptureOptions([], False, 10**8))
    with new_result_folder(Path("out"), "run") as folder:
        runner.run(folder, Progress())
    return runner.result.runs[0].model_dump(), inspect_capture("out/captures/default.pcapng", 100 * GBPS)


TWO_LEAVES = {"leaves": 2, "spines": 1, "hosts_per_leaf": [2, 2]}
EARLY_MARKS = {"kmin": "5KB", "kmax": "100KB", "pmax": "20%"}


@pytest.mark.parametrize("overlay", ["none", "vxlan"])
def test_marks_cnps_and_pauses_match_the_run(overlay):
    switch = {"ecn": EARLY_MARKS, "pfc": {"xoff": "30KB", "xon": "20KB"}}
    scenario = incast(3, "200KB", fabric=TWO_LEAVES | {"overlay": overlay}, switch=switch, warmup="0us")
    result, document = captured_run(scenario)
    expected = pick(result["summary"], "ce_marks", "cnps", "pause_frames")
    assert all(expected) and pick(document["distinct"], "ce_packets", "cnps", "pause_frames") == expected
    assert pick(document["summary"], "resent_frames", "bad_icrcs") == (0, 0)
    assert [flow["payload_bytes"] for flow in document["flows"] if flow["payload_bytes"]] == [200_000] * 3

    interfaces = {row["name"]: row for row in document["interfaces"]}
    paused_us = {row["interface"]: row["paused_us"] for row in document["pauses"]}
    run_us = max(flow["fct_us"] for flow in result["flows"])
    for port in result["ports"]:
        assert interfaces["{node}>{peer}".format(**port)]["pause_frames"] == port["pause_frames"]
        peer = interfaces["{peer}>{node}".format(**port)]
        assert paused_us.get(peer["index"], 0) == approx(port["pause_fraction"] * run_us, abs=0.01)


def test_marks_on_packets_still_queued_at_the_end_match_the_run():
    scenario = incast(3, fabric=TWO_LEAVES, switch={"ecn": EARLY_MARKS}, nic={"cc": "none"}, duration="30us")
    result, document = captured_run(scenario)
    assert document["distinct"]["ce_packets"] == result["summary"]["ce_marks"] > 0


@pytest.mark.parametrize("verb", ["write", "read"])
def test_resends_match_the_run(verb):
    scenario = incast(3, "150KB", fabric=TWO_LEAVES | {"loss": 0.005}, nic={"timeout": "50us"})
    scenario["traffic"][0]["verb"] = verb
    result, document = captured_run(scenario)
    assert document["distinct"]["resent_packets"] == result["summary"]["retransmits"] > 0
    assert sum(flow["payload_bytes"] for flow in document["flows"]) == 450_000


def test_the_summary_counts_what_tshark_counts():
    switch = {"ecn": EARLY_MARKS, "pfc": {"xoff": "30KB", "xon": "20KB"}}
    _, document = captured_run(incast(3, "100KB", fabric=TWO_LEAVES | {"loss": 0.002}, switch=switch))
    fields = ("infiniband.bth.opcode", "ip.dsfield.ecn", "infiniband.aeth.syndrome.opcode", "macc.opcode")
    decoded = tshark("out/captures/default.pcapng", *fields)
    opcodes, ecns, syndromes, controls = ([row[field] for row in decoded if row[field]] for field in fields)
    expected = (len(decoded), len(opcodes), ecns.count("3"), opcodes.count("129"), syndromes.count("3"), len(controls))
    keys = ("frames", "roce_frames", "ce_frames", "cnps", "naks", "pause_frames")
    assert all(expected) and pick(document["summary"], *keys) == expected
