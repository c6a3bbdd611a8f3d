"""Builds small captures, and inspects them."""

import io
import struct
from pathlib import Path

from rich.console import Console
from scapy.contrib.erspan import ERSPAN_II, ERSPAN_III
from scapy.contrib.mac_control import MACControlClassBasedFlowControl
from scapy.contrib.roce import BTH
from scapy.layers.inet import IP, UDP, IPOption_NOP
from scapy.layers.inet6 import IPv6
from scapy.layers.l2 import GRE, CookedLinux, CookedLinuxV2, Dot1AD, Dot1Q, Ether
from scapy.layers.vxlan import VXLAN

from emu.core import roce
from emu.inspect.document import inspect_capture
from emu.inspect.terminal import print_inspection
from tests.support.common import DATA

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


def inspect_bytes(data, rate_bps=None):
    Path("capture").write_bytes(data)
    return inspect_capture("capture", rate_bps)


def render(document, width=120):
    console = Console(file=io.StringIO(), width=width)
    print_inspection(console, document)
    return console.file.getvalue()


def pick(row, *keys):
    return tuple(row[key] for key in keys)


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
