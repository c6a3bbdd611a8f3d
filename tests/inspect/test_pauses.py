"""The paused time that a capture's PFC frames add up to."""

import struct

from pytest import approx
from scapy.contrib.mac_control import MACControlPause

from tests.inspect.captures import (
    GBPS,
    SPEED,
    ether,
    frame,
    inspect_bytes,
    interface,
    packet,
    pcap,
    pfc,
    pick,
    render,
    section,
)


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
