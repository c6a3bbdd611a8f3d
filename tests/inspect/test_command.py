"""What `emu inspect` prints."""

import gzip
import json
import subprocess
import sys
from pathlib import Path

import pytest
from scapy.layers.inet import UDP
from scapy.layers.inet6 import IPv6

from tests.inspect.captures import (
    NAME,
    SOFTROCE,
    ether,
    frame,
    inspect_bytes,
    interface,
    ip,
    packet,
    pcap,
    render,
    section,
    transport,
    tunnel,
)
from tests.support.common import ROOT, command


@pytest.mark.parametrize("frames", [[], [tunnel() / ether() / ip() / UDP()]])
def test_a_capture_without_roce_says_so(frames):
    assert "no RoCE" in render(inspect_bytes(pcap(frames)))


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
