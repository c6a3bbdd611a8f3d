import gzip
import io
import json
import random
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from pytest import approx
from rich.console import Console
from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.contrib.mac_control import MACControlClassBasedFlowControl, MACControlPause
from scapy.contrib.roce import AETH, BTH, CNPPadding
from scapy.layers.inet import IP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt
from scapy.layers.l2 import GRE, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

import emu
from emu.core import roce
from emu.engines.progress import Progress
from emu.errors import InputError
from emu.inspect import flows, pauses
from emu.inspect.document import inspect_capture
from emu.inspect.terminal import print_inspection
from emu.results.storage import new_result_folder
from emu.runner.runner import Runner
from emu.wire import capture_reader
from emu.wire.capture import CaptureOptions
from tests.support.common import DATA, ROOT, command, incast, need, tshark

SOFTROCE = DATA / "softroce_rc_nak.pcap"
GBPS = 10**9
NAME, SPEED, RESOLUTION, OFFSET = 2, 8, 9, 14


def ether(src="02:00:00:00:00:01", **fields):
    return Ether(src=src, dst="02:00:00:00:00:02", **fields)


def ip(**fields):
    return IP(**{"src": "198.18.0.1", "dst": "198.18.0.2", "tos": 26 << 2 | 2} | fields)


def transport(psn=0, opcode=roce.SEND_ONLY, body=bytes(100), qp=7):
    return UDP(sport=50_000, dport=4791, chksum=0) / BTH(opcode=opcode, dqpn=qp, psn=psn) / body


def tunnel(vni=9, **fields):
    return ether() / ip(src="198.19.0.1", **fields) / UDP(dport=4789) / VXLAN(flags=8, vni=vni)


def frame(*arguments, tos=2, ttl=64, **fields):
    return bytes(ether() / ip(tos=tos, ttl=ttl) / transport(*arguments, **fields))


def read_request(psn, address, size_bytes):
    return frame(psn, roce.READ_REQUEST, struct.pack(">QII", address, 1, size_bytes))


def pfc(src="02:00:00:00:00:01", **quanta):
    fields = {f"{key}_enabled": 1 for key in quanta} | {f"{key}_pause_time": value for key, value in quanta.items()}
    return bytes(ether(src) / MACControlClassBasedFlowControl(**fields))


def pcap(frames, link_type=1, order="<", nano=False, times_us=None):
    data = struct.pack(order + "IHH4I", 0xA1B23C4D if nano else 0xA1B2C3D4, 2, 4, 0, 0, 65535, link_type)
    for time_us, row in zip(times_us or range(len(frames)), map(bytes, frames), strict=True):
        data += struct.pack(order + "4I", 1, time_us * (1000 if nano else 1), len(row), len(row)) + row
    return data


def padded(data):
    return data + bytes(-len(data) % 4)


def block(kind, body, order="<"):
    length = struct.pack(order + "I", len(padded(body)) + 12)
    return struct.pack(order + "I", kind) + length + padded(body) + length


def section(order="<"):
    return block(0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, 1, 0, -1), order)


def interface(*options, link_type=1, snap_bytes=0, order="<"):
    body = b"".join(struct.pack(order + "HH", code, len(value)) + padded(value) for code, value in options)
    return block(1, struct.pack(order + "HHI", link_type, 0, snap_bytes) + body, order)


def packet(data, ticks=0, number=0, order="<"):
    return block(6, struct.pack(order + "5I", number, *divmod(ticks, 2**32), len(data), len(data)) + data, order)


def on_two_interfaces(*sightings):
    packets = [packet(data, ticks, number) for ticks, (number, data) in enumerate(sightings)]
    return section() + interface() * 2 + b"".join(packets)


def inspect_bytes(data, rate_bps=None):
    Path("capture").write_bytes(data)
    return inspect_capture("capture", rate_bps)


def render(document, width=120):
    console = Console(file=io.StringIO(), width=width)
    print_inspection(console, document)
    return console.file.getvalue()


def pick(row, *keys):
    return tuple(row[key] for key in keys)


def test_a_real_capture_has_one_nak_and_three_resends():
    document = inspect_capture(str(SOFTROCE))
    keys = ("roce_frames", "naks", "resent_frames", "bad_icrcs", "unchecked_icrcs", "flows")
    assert pick(document["summary"], *keys) == (93, 1, 3, 0, 0, 10)
    assert pick(document["flows"][0], "src", "qp", "resent_packets") == ("198.18.0.1", 0x17, 3)
    assert document["warnings"] == []


@pytest.mark.parametrize("file_format", ["pcapng", "nsecpcap"])
def test_wiresharks_other_formats_read_the_same(file_format):
    need("editcap")
    subprocess.run(["editcap", "-F", file_format, SOFTROCE, "converted"], check=True)
    keys = ("summary", "distinct", "flows")
    assert pick(inspect_capture("converted"), *keys) == pick(inspect_capture(str(SOFTROCE)), *keys)


@pytest.mark.parametrize(("snap_bytes", "naks", "unchecked"), [(96, 1, 71), (54, 0, 93), (44, 0, 93)])
def test_a_short_snap_length_leaves_icrcs_unchecked_and_warns_of_cut_headers(snap_bytes, naks, unchecked):
    need("editcap")
    subprocess.run(["editcap", "-s", str(snap_bytes), SOFTROCE, "cut"], check=True)
    document = inspect_capture("cut")
    assert pick(document["summary"], "roce_frames", "naks", "bad_icrcs", "unchecked_icrcs") == (93, naks, 0, unchecked)
    assert ("snap length" in render(document)) == (not naks)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("nano", [False, True])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_rates_in_every_kind_of_pcap(order, nano, pack):
    (flow,) = inspect_bytes(pack(pcap([frame(0), frame(1)], order=order, nano=nano, times_us=[5, 15])))["flows"]
    assert pick(flow, "duration_us", "rate_gbps", "goodput_gbps") == approx((10, 158 * 8e-4, 100 * 8e-4))


def test_each_section_has_its_own_byte_order_interfaces_and_clocks():
    first = section() + interface((RESOLUTION, b"\x09")) + block(4, bytes(4)) + packet(frame(0), 10**9)
    second = section(">") + interface((RESOLUTION, b"\x8a"), (OFFSET, struct.pack(">q", 2)), link_type=101, order=">")
    document = inspect_bytes(first + second + packet(frame(1)[14:], 512, order=">"))
    assert [row["roce_frames"] for row in document["interfaces"]] == [1, 1]
    assert document["summary"]["duration_us"] == 1.5e6


def test_simple_packet_blocks_have_counts_but_no_times():
    blocks = [block(3, struct.pack("<I", len(row)) + row[:70]) for row in (frame(), pfc(c3=9))]
    document = inspect_bytes(section() + interface(snap_bytes=70) + b"".join(blocks), 100 * GBPS)
    assert pick(document["summary"], "roce_bytes", "unchecked_icrcs", "duration_us") == (158, 1, None)
    assert document["flows"][0]["rate_gbps"] is document["pauses"][0]["paused_us"] is None


IPV6 = IPv6(src="2001:db8::1", dst="2001:db8::2", tc=26 << 2 | 2, fl=77)
MIRROR = ether() / ip(src="198.19.0.1", tos=3)
WRAPPINGS = {
    "vlan": (1, ether() / Dot1Q(vlan=5) / ip()),
    "qinq": (1, ether() / Dot1AD(vlan=4) / Dot1Q(vlan=5) / ip()),
    "options": (1, ether() / ip(options=[IPOption_NOP()] * 8)),
    "ipv6": (1, ether() / IPV6),
    "vxlan": (1, tunnel() / ether() / ip()),
    "cooked": (113, CookedLinux() / ip()),
    "cooked2": (276, CookedLinuxV2() / ip()),
    "raw": (101, ip()),
    "raw6": (229, IPV6),
    "gre": (1, MIRROR / GRE(key_present=1, proto=0x6558) / ether() / ip()),
    "erspan1": (1, MIRROR / GRE(proto=0x88BE) / ether() / ip()),
    "erspan2": (1, MIRROR / GRE(seqnum_present=1) / ERSPAN_II() / ether() / ip()),
    "spectrum": (1, MIRROR / GRE(proto=0x8949) / bytes(22) / ether() / ip()),
    "arista64": (1, ether(type=0xD28B) / bytes.fromhex("0001 0010 00000001 00000002 0800") / ip()),
    "arista48": (1, ether(type=0xD28B) / bytes.fromhex("0001 0120 0001 00000002 0800") / ip()),
    "arista-gre": (1, MIRROR / GRE(proto=0xD28B) / bytes.fromhex("0003 0120 0001 00000002 6558") / ether() / ip()),
    "4in6": (1, ether() / IPV6 / ip()),
    "6in4": (1, ether() / ip() / IPV6),
    "geneve": (
        1,
        ether() / ip() / UDP(sport=50_000, dport=6081) / bytes.fromhex("0100 6558 00000900 00000000") / ether() / ip(),
    ),
    "erspan3-ip": (1, MIRROR / GRE(seqnum_present=1, proto=0x22EB) / bytes(ERSPAN_III(ft=2)) / ip()),
    "erspan3": (1, MIRROR / GRE(seqnum_present=1) / ERSPAN_III() / ether() / ip()),
}


@pytest.mark.parametrize("name", WRAPPINGS)
def test_the_icrc_is_checked_under_any_wrapping_and_before_any_trailer(name):
    link_type, wrapping = WRAPPINGS[name]
    good = bytes(wrapping / transport())
    document = inspect_bytes(pcap([good, good + b"\x01\x02\x03\x04", good[:-9] + b"\x01" + good[-8:]], link_type))
    assert pick(document["summary"], "roce_frames", "ce_frames", "bad_icrcs", "unchecked_icrcs") == (3, 0, 1, 0)
    assert pick(document["flows"][0], "qp", "dscp", "payload_bytes") == (7, 26, 100)


# What each adds to the frame on the link. A mirror, a time stamp and a capture's own header add nothing.
ON_THE_LINK_BYTES = {"vlan": 4, "qinq": 8, "options": 8, "ipv6": 20, "raw6": 20, "vxlan": 50}
ON_THE_LINK_BYTES |= {"4in6": 40, "6in4": 40, "geneve": 54}


@pytest.mark.parametrize("name", WRAPPINGS)
@pytest.mark.parametrize("kept_bytes", [160, None])
def test_a_rate_is_that_of_the_frames_as_they_were_on_the_link(name, kept_bytes):
    link_type, wrapping = WRAPPINGS[name]
    frames = [bytes(wrapping / transport(psn, body=bytes(1024)))[:kept_bytes] for psn in range(3)]
    document = inspect_bytes(pcap(frames, link_type))
    frame_bytes = 1082 + ON_THE_LINK_BYTES.get(name, 0)
    assert pick(document["summary"], "roce_bytes", "bad_icrcs") == (3 * frame_bytes, 0)
    assert pick(document["flows"][0], "rate_gbps", "goodput_gbps") == approx((frame_bytes * 8e-3, 1024 * 8e-3))
    assert document["interfaces"][0]["rate_gbps"] == approx(frame_bytes * 8e-3)


def test_a_vxlan_mirror_that_cuts_adds_nothing_to_the_frame():
    document = inspect_bytes(pcap([tunnel() / frame(psn, body=bytes(1024))[:128] for psn in range(3)]))
    assert document["summary"]["roce_bytes"] == 3 * 1082


def test_packets_that_a_mirror_dropped_are_counted_in_a_warning():
    (warning,) = inspect_bytes(pcap([frame(psn) for psn in range(0, 41, 2)]))["warnings"]
    assert "lacks 20 of the 41 packets" in warning
    assert not inspect_bytes(pcap([read_request(8 * n, 8192 * n, 8192) for n in range(20)]))["warnings"]


@pytest.mark.parametrize("name", ["arista64", "arista48", "4in6", "6in4", "geneve", "erspan3"])
def test_tshark_finds_the_same_packet_in_these_wrappings(name):
    inspect_bytes(pcap([WRAPPINGS[name][1] / transport(77)]))
    assert tshark("capture", "infiniband.bth.psn") == [{"infiniband.bth.psn": "77"}]


def xdr(*numbers):
    return struct.pack(f">{len(numbers)}I", *numbers)


def flow_sample(data, sampling_rate, source=1, expanded=False):
    """Of a frame that came in at port 1 or 2, and left at port 9."""
    header = xdr(1, len(data) + 4, 4, 126) + padded(data[:126])
    records = xdr(2, 1001, 16, 1, 0, 1, 0, 1, len(header)) + header
    port = 1 if source == 9 else source
    body = (
        xdr(1, 0, source, sampling_rate, 0, 0, 0, port, 0, 9)
        if expanded
        else xdr(1, source, sampling_rate, 0, 0, port, 9)
    )
    return xdr(3 if expanded else 1, len(body + records)) + body + records


def sflow(*samples, agent=1, version=5):
    return MIRROR / UDP(sport=50_000, dport=6343) / (xdr(version, 1, agent, 0, 1, 1, len(samples)) + b"".join(samples))


def test_sflow_is_found_on_any_port():
    datagram = sflow(flow_sample(frame(), 9))
    datagram[UDP].dport = 9996
    assert inspect_bytes(pcap([datagram]))["flows"][0]["sampling_rate"] == 9


@pytest.mark.parametrize("expanded", [False, True])
def test_sflow_counts_samples_and_scales_their_rate(expanded):
    """Each millisecond, a switch takes 4,000 frames in at two ports and sends them out at one, and so does the next."""
    datagrams = []
    for time_ms in range(4):
        data = [frame(4000 * time_ms + 900 - n, body=bytes(1024), tos=3) for n in range(6)]
        taken = zip(data, (1000, 1000, 2000, 2000, 2000), (1, 1, 2, 9, 9), strict=False)
        datagrams += [sflow(*(flow_sample(*row, expanded) for row in taken), xdr(2, 12, 1, 1, 0))]
        datagrams += [sflow(flow_sample(data[5], 4000, expanded=expanded), agent=2)]
    document = inspect_bytes(pcap(datagrams, times_us=[1000 * (n // 2) for n in range(8)]))
    assert pick(document["summary"], "roce_frames", "ce_frames", "resent_frames", "unread_frames") == (24, 24, 0, 0)
    expected = (4000 * 1082 * 8e-6, 4000 * 1024 * 8e-6, 2000)
    assert pick(document["flows"][0], "rate_gbps", "goodput_gbps", "sampling_rate") == approx(expected)
    assert "1 in 2,000" in render(document)
    decoded = tshark("capture", "sflow.flow_sample.sampling_rate", "infiniband.bth.destqp")[1]
    assert list(decoded.values()) == ["4000", "0x000007"]


@pytest.mark.parametrize(
    ("data", "name"),
    [
        (ether(type=0x8847) / bytes(60), "MPLS"),
        (ether(type=0x8915) / bytes(60), "RoCEv1"),
        (ether(type=0x1234) / bytes(60), "EtherType 0x1234"),
        (ether(type=0xD28B) / bytes.fromhex("cafe 0001") / bytes(60), "Arista"),
        (MIRROR / GRE(proto=0x1234) / bytes(60), "GRE with protocol 0x1234"),
        (ether() / ip(proto=50) / bytes(60), "IPsec ESP"),
        (ether() / ip() / UDP(dport=37008) / bytes(60), "TZSP"),
        (sflow(version=4), "sFlow of a version other than 5"),
        (bytes(sflow(flow_sample(frame(), 9)))[:128], "cut off"),
        (bytes(WRAPPINGS["spectrum"][1] / transport())[:80], "cut off"),
    ],
    ids=range(10),
)
def test_an_encapsulation_that_is_not_read_is_named(data, name):
    document = inspect_bytes(pcap([data, ether(type=0x88CC) / bytes(60)]))
    assert document["summary"]["unread_frames"] == 1 and name in document["warnings"][0]
    assert "There is no RoCE" not in render(document)


def test_marks_count_inside_and_outside_a_tunnel():
    marked = [
        tunnel(tos=3) / ether() / ip() / transport(0),
        tunnel() / ether() / ip(tos=3) / transport(1),
        ether() / IPv6(src="::1", dst="::2", tc=3) / IPv6ExtHdrDestOpt() / transport(),
    ]
    assert inspect_bytes(pcap(marked))["summary"]["ce_frames"] == 3


def test_a_fragmented_packet_counts_once_and_unchecked():
    pieces = [ether() / ip(flags="MF") / transport(), ether() / ip(frag=9) / transport()]
    assert pick(inspect_bytes(pcap(pieces))["summary"], "roce_frames", "unchecked_icrcs") == (1, 1)


def test_only_the_top_bits_of_a_syndrome_make_a_nak():
    answers = [frame(0, roce.ACKNOWLEDGE, AETH(syndrome=row)) for row in (0, 6, 0x1F, 0x2C, 0x60, 0x62)]
    assert pick(inspect_bytes(pcap(answers))["summary"], "naks", "rnr_naks", "resent_frames") == (2, 1, 0)


@pytest.mark.parametrize(
    ("psns", "resent"),
    [
        ([0xFFFFFE, 0xFFFFFF, 0, 1], 0),
        ([0xFFFFFE, 0xFFFFFF, 0, 0xFFFFFF, 0, 1], 2),
        ([5, 7, 6, 7, 8], 2),
        ([9_000_000, 3_000_000, 3_000_001], 0),
    ],
)
def test_a_resend_is_a_psn_that_goes_back(psns, resent):
    (flow,) = inspect_bytes(pcap([frame(psn) for psn in psns]))["flows"]
    assert pick(flow, "resent_packets", "payload_bytes") == (resent, 100 * len(set(psns)))


@pytest.mark.parametrize(
    ("psns", "resent", "overtaken"),
    [
        ([5, 7, 6, 8], 0, 1),
        ([5, 8, 6, 10, 7, 9, 11], 0, 3),
        ([5, 8, 6, 7, 8, 9], 3, 0),
        ([5, 7, 8, 6, 9, 6], 1, 1),
        ([5, 7, -6, 8, 6, 9], 1, 0),
    ],
)
def test_a_packet_that_was_overtaken_is_no_resend(psns, resent, overtaken):
    """A negative PSN stands for a NAK that asks for it."""
    back = ether() / ip(src="198.18.0.2", dst="198.18.0.1")
    frames = [frame(psn) if psn > 0 else back / transport(-psn, roce.ACKNOWLEDGE, AETH(syndrome=0x60)) for psn in psns]
    assert pick(inspect_bytes(pcap(frames))["distinct"], "resent_packets", "overtaken_packets") == (resent, overtaken)


def test_the_way_between_two_taps_is_no_part_of_a_rate():
    sightings = [packet(frame(psn), 10 * psn + 500 * tap, tap) for psn in range(3) for tap in (0, 1)]
    (flow,) = inspect_bytes(section() + interface() * 2 + b"".join(sightings))["flows"]
    assert flow["rate_gbps"] == approx(158 * 8e-4)
    assert inspect_bytes(on_two_interfaces((0, frame()), (1, frame())))["flows"][0]["rate_gbps"] is None


def test_read_responses_are_numbered_apart_from_requests():
    mixed = [frame(500), frame(10, roce.READ_RESPONSE_MIDDLE), frame(501), frame(11, roce.READ_RESPONSE_MIDDLE)]
    assert inspect_bytes(pcap([*mixed, mixed[1]]))["summary"]["resent_frames"] == 1


def test_a_read_that_resumes_part_way_is_a_resend():
    requests = [read_request(0, 0, 8192), read_request(3, 3072, 5120), read_request(8, 8192, 8192)]
    assert inspect_bytes(pcap(requests))["summary"]["resent_frames"] == 1


def test_a_copy_on_another_interface_is_no_resend():
    cnp = frame(0, roce.CNP, CNPPadding())
    document = inspect_bytes(on_two_interfaces(*[(number, row) for row in (frame(0), cnp, cnp) for number in (0, 1)]))
    assert pick(document["summary"], "roce_frames", "cnps", "resent_frames") == (6, 4, 0)
    assert pick(document["distinct"], "roce_packets", "cnps", "resent_packets") == (3, 2, 0)


def test_packets_sprayed_over_interfaces_are_all_distinct():
    document = inspect_bytes(on_two_interfaces(*[(psn % 2, frame(psn, tos=3)) for psn in (1, 0, 2, 3)]))
    assert pick(document["distinct"], "roce_packets", "ce_packets", "resent_packets") == (4, 4, 0)


def test_packets_that_change_order_between_interfaces_were_not_resent():
    document = inspect_bytes(on_two_interfaces((1, frame(1)), (1, frame(0)), (0, frame(0)), (0, frame(1))))
    assert document["distinct"]["resent_packets"] == 0


@pytest.mark.parametrize(
    ("link_type", "wrappings"),
    [
        (1, [ether() / ip(ttl=ttl) for ttl in (64, 63)]),
        (1, [ether() / ip(), tunnel() / ether() / ip()]),
        (1, [MIRROR / GRE(seqnum_present=1) / ERSPAN_II(session_id=row) / ether() / ip() for row in (1, 2)]),
        (276, [CookedLinuxV2(ifindex=index) / ip() for index in (2, 3)]),
    ],
)
def test_a_copy_from_another_place_on_one_interface_is_no_resend(link_type, wrappings):
    document = inspect_bytes(pcap([row / transport() for row in wrappings], link_type))
    assert pick(document["summary"], "roce_frames", "resent_frames", "flows") == (2, 0, 1)
    assert document["distinct"]["roce_packets"] == 1


def test_tenants_with_the_same_addresses_are_separate_flows():
    document = inspect_bytes(pcap([tunnel(vni) / ether() / ip() / transport() for vni in (1, 2)]))
    assert [flow["vni"] for flow in document["flows"]] == [1, 2]


def test_a_pause_replaces_the_running_timer_of_its_sender_and_priority():
    # At 512 Mb/s a quantum is a microsecond.
    timeline = {
        0: pfc(c3=100, c4=5),
        10: pfc(c3=20),
        50: pfc(c3=100),
        55: pfc("02:00:00:00:00:09", c3=7),
        60: pfc(c3=0),
        70: ether() / MACControlPause(pause_time=50),
        100: frame(),
    }
    document = inspect_bytes(pcap(timeline.values(), times_us=timeline), 512 * 10**6)
    keys = ("priority", "xoff_frames", "xon_frames", "paused_us", "pause_fraction", "left_at_end_us")
    assert [pick(row, *keys) for row in document["pauses"]] == [
        (3, 3, 1, 40, 0.4, 0),
        (4, 1, 0, 5, 0.05, 0),
        (None, 1, 0, 30, 0.3, 20),
        (3, 1, 0, 7, 0.07, 0),
    ]
    assert document["summary"]["pause_frames"] == 6


def test_pause_time_needs_a_speed_from_the_file_or_the_user():
    frames = packet(pfc(c3=65535)) + packet(frame(), 5000)
    unknown = inspect_bytes(section() + interface() + frames)
    assert pick(unknown["pauses"][0], "quanta", "paused_us") == (65535, None)
    assert "--rate" in render(unknown) and "65,535" in render(unknown)
    with_speed = section() + interface((SPEED, struct.pack("<Q", 100 * GBPS))) + frames
    assert inspect_bytes(with_speed)["pauses"][0]["paused_us"] == approx(335.5392)
    assert inspect_bytes(with_speed, 25 * GBPS)["pauses"][0]["paused_us"] == approx(1342.1568)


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


@pytest.mark.parametrize(
    ("table", "bound"), [(flows, "MAX_FLOWS"), (flows, "MAX_OBSERVATIONS"), (pauses, "MAX_SENDERS")]
)
def test_a_full_table_says_so_and_keeps_the_summary_whole(table, bound, monkeypatch):
    monkeypatch.setattr(table, bound, 2)
    frames = [row for n in range(5) for row in (frame(qp=n, tos=3), pfc(f"02:00:00:00:00:0{n}", c3=1))]
    document = inspect_bytes(pcap(frames))
    assert pick(document["summary"], "roce_frames", "ce_frames", "pause_frames", "untracked_frames") == (5, 5, 5, 3)
    assert "table is full" in document["warnings"][0]


def test_old_psns_are_forgotten_and_recent_ones_kept(monkeypatch):
    monkeypatch.setattr(flows, "_PAGES_PER_GENERATION", 2)
    for psn, payloads in ((0, 6), (3000, 5)):
        (flow,) = inspect_bytes(pcap([frame(row) for row in (0, 1000, 2000, 3000, 4000, psn)]))["flows"]
        assert flow["payload_bytes"] == 100 * payloads


def test_interfaces_are_bounded_too(monkeypatch):
    monkeypatch.setattr(capture_reader, "MAX_INTERFACES", 2)
    assert "more than 2 interfaces" in inspect_bytes((section() + interface() + packet(frame())) * 3)["warnings"][0]


THREE = [frame(psn) for psn in range(3)]
PCAPNG = section() + interface() + b"".join(map(packet, THREE))


@pytest.mark.parametrize(
    ("data", "frames", "words"),
    [
        (pcap(THREE)[:-1], 2, "cut short"),
        (pcap(THREE) + b"\0", 3, "cut short"),
        (PCAPNG[:-1], 2, "cut short"),
        (gzip.compress(PCAPNG)[:-8], 3, "cut short"),
        (pcap(THREE) + b"\xff" * 16, 3, "claims"),
        (PCAPNG + bytes(12), 3, "claims 0 bytes"),
        (PCAPNG + packet(frame(), number=1), 3, "not described"),
    ],
    ids=range(7),
)
def test_a_broken_end_gives_a_warning_and_the_figures_so_far(data, frames, words):
    document = inspect_bytes(data)
    assert (document["summary"]["roce_frames"], document["complete"]) == (frames, False)
    assert words in document["warnings"][0]


REFUSALS = {
    "is empty": b"",
    "not a pcap or pcapng": b"name: incast\n",
    "inside its header": pcap([])[:10],
    "link type 105": pcap(THREE, 105),
    "link type 127": section() + interface(link_type=127),
    "claims 4,294,967,295": pcap([]) + b"\xff" * 16,
    "two lengths differ": section()[:-4] + bytes(4),
    "too short for its kind": section() + block(1, b""),
    "longer than its block": section() + interface() + block(6, struct.pack("<5I", 0, 0, 0, 99, 99)),
    "cannot be read": b"\x1f\x8b" + bytes(30),
    "zstd -dc": b"\x28\xb5\x2f\xfd",
}


@pytest.mark.parametrize("words", REFUSALS)
def test_what_is_no_capture_is_refused(words):
    with pytest.raises(InputError, match=words):
        inspect_bytes(REFUSALS[words])


@pytest.mark.parametrize(("path", "words"), [(".", "is a folder"), ("missing", "No such file")])
def test_what_is_no_file_is_refused(path, words):
    with pytest.raises(InputError, match=words):
        inspect_capture(path)


def test_an_unknown_interface_among_known_ones_is_skipped():
    document = inspect_bytes(
        section() + interface(link_type=127) + interface() + packet(frame()) + packet(frame(), number=1)
    )
    assert pick(document["summary"], "frames", "roce_frames") == (2, 1)
    assert "Link type 127" in document["warnings"][0]


@pytest.mark.parametrize("frames", [[], [tunnel() / ether() / ip() / UDP()]])
def test_a_capture_without_roce_says_so(frames):
    assert "no RoCE" in render(inspect_bytes(pcap(frames)))


def test_damaged_files_never_crash_it():
    frames = [bytes(wrapping / transport(body=bytes(4))) for link, wrapping in WRAPPINGS.values() if link == 1]
    frames += [
        bytes(sflow(flow_sample(frame(), 9))),
        pfc(c3=9),
        read_request(1, 0, 9),
        frame(0, roce.ACKNOWLEDGE, AETH()),
    ]
    options = ((NAME, b"eth0"), (SPEED, struct.pack("<Q", GBPS)), (RESOLUTION, b"\x09"), (OFFSET, bytes(8)))
    pcapng = section() + interface(*options) + b"".join(packet(row, ticks) for ticks, row in enumerate(frames))
    originals = [pcap(frames), pcapng, gzip.compress(pcapng, mtime=0)]
    dice = random.Random(1)
    for attempt in range(900):
        data = bytearray(dice.choice(originals))
        for _ in range(dice.randint(1, 6)):
            at = dice.randrange(dice.choice([120, len(data)]))
            damage = dice.choice([dice.randbytes(1), dice.randbytes(4), bytes(4), b"\xff" * 4])
            data[at : at + len(damage)] = damage
        try:
            document = inspect_bytes(data[: dice.choice([None, dice.randrange(len(data))])])
        except InputError:
            continue
        json.dumps(document, allow_nan=False)
        if attempt % 10 == 0:
            render(document)


def test_names_from_the_file_are_only_text():
    text = render(inspect_bytes(section() + interface((NAME, b"\x1b[2J[red]\xff")) * 2 + packet(frame())))
    assert "\x1b" not in text and "[2J[red]" in text


def test_a_narrow_terminal_splits_the_table_and_no_figure():
    wide = ether() / IPv6(src="2001:db8:1:2::1001", dst="2001:db8:1:2::1002", tc=3) / transport()
    text = render(inspect_bytes(pcap([wide, wide])), width=80)
    assert text.count("2001:db8:1:2::1001") == 2 and "1.42 Gb/s" in text


def test_the_command_reads_a_pipe_and_keeps_warnings_out_of_the_json():
    Path("piped").write_bytes(gzip.compress(SOFTROCE.read_bytes()[:-1]))
    with Path("piped").open("rb") as file:
        done = command("inspect", "-", "--json", "--rate", "25G", stdin=file)
    document = json.loads(done.stdout)
    assert (document["format"], document["summary"]["roce_frames"], document["interfaces"][0]["speed_gbps"]) == (
        1,
        92,
        25,
    )
    assert "cut short" in done.stderr


def test_the_command_refuses_a_rate_without_a_unit():
    assert "--rate: a rate needs its unit" in command("inspect", SOFTROCE, "--rate", "100", status=2).stderr


def test_the_benchmark_reads_back_every_frame_that_it_writes():
    script = [sys.executable, ROOT / "scripts" / "bench-inspect", "--frames", "400", "--repeats", "1"]
    rows = subprocess.run(script, capture_output=True, text=True, check=True).stdout.splitlines()[1:]
    assert [row.split()[-5] for row in rows] == ["400"] * 5
