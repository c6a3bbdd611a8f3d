"""Decoding RoCE under tags, tunnels, mirrors and sFlow."""

import subprocess

import pytest
from pytest import approx
from scapy.contrib.roce import AETH
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6, IPv6ExtHdrDestOpt
from scapy.layers.l2 import GRE

from emu.core import roce
from emu.inspect.document import inspect_capture
from tests.inspect.captures import (
    MIRROR,
    SOFTROCE,
    WRAPPINGS,
    ether,
    flow_sample,
    frame,
    inspect_bytes,
    interface,
    ip,
    packet,
    pcap,
    pick,
    render,
    section,
    sflow,
    transport,
    tunnel,
    xdr,
)
from tests.support.common import need, tshark


@pytest.mark.parametrize(("snap_bytes", "naks", "unchecked"), [(96, 1, 71), (54, 0, 93), (44, 0, 93)])
def test_a_short_snap_length_leaves_icrcs_unchecked_and_warns_of_cut_headers(snap_bytes, naks, unchecked):
    need("editcap")
    subprocess.run(["editcap", "-s", str(snap_bytes), SOFTROCE, "cut"], check=True)
    document = inspect_capture("cut")
    assert pick(document["summary"], "roce_frames", "naks", "bad_icrcs", "unchecked_icrcs") == (93, naks, 0, unchecked)
    assert ("snap length" in render(document)) == (not naks)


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


@pytest.mark.parametrize("name", ["arista64", "arista48", "4in6", "6in4", "geneve", "erspan3"])
def test_tshark_finds_the_same_packet_in_these_wrappings(name):
    inspect_bytes(pcap([WRAPPINGS[name][1] / transport(77)]))
    assert tshark("capture", "infiniband.bth.psn") == [{"infiniband.bth.psn": "77"}]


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


def test_an_unknown_interface_among_known_ones_is_skipped():
    document = inspect_bytes(
        section() + interface(link_type=127) + interface() + packet(frame()) + packet(frame(), number=1)
    )
    assert pick(document["summary"], "frames", "roce_frames") == (2, 1)
    assert "Link type 127" in document["warnings"][0]
