"""Reading pcap and pcapng files, whole or damaged, as `emu inspect` does."""

import gzip
import json
import random
import struct
import subprocess

import pytest
from pytest import approx
from scapy.contrib.roce import AETH

from emu.core import roce
from emu.errors import InputError
from emu.inspect.document import inspect_capture
from emu.wire import capture_reader
from tests.inspect.captures import (
    GBPS,
    NAME,
    OFFSET,
    RESOLUTION,
    SOFTROCE,
    SPEED,
    WRAPPINGS,
    block,
    flow_sample,
    frame,
    inspect_bytes,
    interface,
    packet,
    pcap,
    pfc,
    pick,
    read_request,
    render,
    section,
    sflow,
    transport,
)
from tests.support.common import need


@pytest.mark.parametrize("file_format", ["pcapng", "nsecpcap"])
def test_wiresharks_other_formats_read_the_same(file_format):
    need("editcap")
    subprocess.run(["editcap", "-F", file_format, SOFTROCE, "converted"], check=True)
    keys = ("summary", "distinct", "flows")
    assert pick(inspect_capture("converted"), *keys) == pick(inspect_capture(str(SOFTROCE)), *keys)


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
    rng = random.Random(1)
    for attempt in range(900):
        data = bytearray(rng.choice(originals))
        for _ in range(rng.randint(1, 6)):
            at = rng.randrange(rng.choice([120, len(data)]))
            damage = rng.choice([rng.randbytes(1), rng.randbytes(4), bytes(4), b"\xff" * 4])
            data[at : at + len(damage)] = damage
        try:
            document = inspect_bytes(data[: rng.choice([None, rng.randrange(len(data))])])
        except InputError:
            continue
        json.dumps(document, allow_nan=False)
        if attempt % 10 == 0:
            render(document)
