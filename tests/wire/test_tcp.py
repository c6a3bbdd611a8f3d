"""TCP's frames in a capture, read by tshark."""

from tests.support.common import command, plan_of, saved, tshark
from tests.support.tcp import MSS, tcp_incast


def frames_at_h1(scenario, engine, *fields):
    """The frames that h1 sent and was sent."""
    command("run", saved(scenario), "--engine", engine, "--pcap", "--pcap-ports", "h1", "--out", "out")
    return tshark("out/captures/default.pcapng", *fields)


def test_frames_are_alike_on_both_engines_and_only_the_kernels_have_its_numbers(engine):
    switch = {"ecn": {"kmin": "10KB", "kmax": "10KB", "priorities": [1]}}
    fields = ("frame.len", "ip.dsfield", "ip.id", "ip.checksum.status", "tcp.srcport", "tcp.seq_raw", "_ws.malformed")
    scenario = tcp_incast(2, 200 * MSS, {"dscp": 8}, switch=switch)
    frames = frames_at_h1(scenario, engine, *fields, "tcp.flags.ece", "tcp.flags.cwr", "tcp.analysis.flags")
    assert {(each["frame.len"], each["ip.dsfield"]) for each in frames} == {("1090", "0x22"), ("66", "0x20")}
    assert {each["tcp.srcport"] for each in frames} == {str(plan_of(scenario).connections[0].udp_port)}
    assert {(each["ip.checksum.status"], each["_ws.malformed"], each["tcp.analysis.flags"]) for each in frames} == {
        ("1", "", "")
    }
    assert {each["frame.len"] for each in frames if each["tcp.flags.ece"] in ("1", "True")} == {"66"}
    assert {each["frame.len"] for each in frames if each["tcp.flags.cwr"] in ("1", "True")} == {"1090"}
    # Linux draws its first sequence number, and counts its datagrams. The model does neither.
    assert (frames[0]["tcp.seq_raw"] != "1") == (len({each["ip.id"] for each in frames}) > 1) == (engine == "netns")
