"""Counting flows, and telling retransmissions from copies and from overtaken packets."""

import pytest
from pytest import approx
from scapy.contrib.erspan import ERSPAN_II
from scapy.contrib.roce import AETH, CNPPadding
from scapy.layers.l2 import GRE, CookedLinuxV2

from emu.core import roce
from emu.inspect import flows, pauses
from emu.inspect.document import inspect_capture
from tests.inspect.captures import (
    MIRROR,
    SOFTROCE,
    ether,
    frame,
    inspect_bytes,
    interface,
    ip,
    packet,
    pcap,
    pfc,
    pick,
    read_request,
    section,
    transport,
    tunnel,
)


def on_two_interfaces(*sightings):
    packets = [packet(data, ticks, number) for ticks, (number, data) in enumerate(sightings)]
    return section() + interface() * 2 + b"".join(packets)


def test_a_real_capture_has_one_nak_and_three_resends():
    document = inspect_capture(str(SOFTROCE))
    keys = ("roce_frames", "naks", "resent_frames", "bad_icrcs", "unchecked_icrcs", "flows")
    assert pick(document["summary"], *keys) == (93, 1, 3, 0, 0, 10)
    assert pick(document["flows"][0], "src", "qp", "resent_packets") == ("198.18.0.1", 0x17, 3)
    assert document["warnings"] == []


def test_packets_that_a_mirror_dropped_are_counted_in_a_warning():
    (warning,) = inspect_bytes(pcap([frame(psn) for psn in range(0, 41, 2)]))["warnings"]
    assert "lacks 20 of the 41 packets" in warning
    assert not inspect_bytes(pcap([read_request(8 * n, 8192 * n, 8192) for n in range(20)]))["warnings"]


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


def test_the_way_between_two_capture_points_is_not_part_of_a_rate():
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
