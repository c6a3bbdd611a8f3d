"""The structures and numbers that Python shares with switch.bpf.c. A test holds the two equal."""

import ctypes
import struct

FIRST_IFINDEX = 1000
TOP_CLASS = 0x10010  # for what a switch sends itself
FIRST_CLASS = 0x10020
SLICES = 8
PRIORITIES = 8
DSCPS = 64
CAUSES = 8
CHOICES = 64
FIRST_TABLE = 1000
FIXED_POINT = 16
PMAX_BITS = 24
LOSS_BITS = 40
KICK = 0x88B5
FRAME, PAUSE_FRAME, XOFF, XON, HOP, QUEUED, DRAINED, NOTIFY, FIRST_DROP = range(9)
REPORT = struct.Struct("qHHI")  # time, kind, port or lane, frame length; the frame's first bytes follow
HOP_REPORT = struct.Struct("qq8s")  # in place of a frame: queue, bytes sent, the BTH's last two words
PACKET_REPORT = struct.Struct("q10s")  # in place of a frame: queue, sender's key
PIN = struct.Struct("I10sxx")  # switch, sender's key


def _integers(names: str) -> list[tuple[str, type[ctypes.c_int64]]]:
    return [(name, ctypes.c_int64) for name in names.split()]


class Control(ctypes.Structure):
    _fields_ = _integers(
        "offset_ns horizon_ns window_ns end_ns slack_ns snap_bytes mirrors_drops telemetry_bth_at "
        "adapts flowlet_gap_ns random dropped flushed missed_reports missed_captures"
    )


class Pool(ctypes.Structure):
    _fields_ = _integers("size_bytes used_bytes free_headroom_bytes next_to_check")


class Gauge(ctypes.Structure):
    _fields_ = _integers("histogram depth_bytes changed_ns byte_ns recent_peak_bytes window_peak_bytes")


class Lane(ctypes.Structure):
    _fields_ = [
        *_integers(
            """pauses pfc_alpha xoff_bytes resume_gap_bytes headroom_bytes next_in_pool
            shared_used_bytes headroom_used_bytes pausing
            is_strict kmin_bytes kmax_bytes pmax discarding wire_bytes ce_marks"""
        ),
        ("gauge", Gauge),
        ("queue_bytes", ctypes.c_int64 * SLICES),
        ("drops", ctypes.c_int64 * CAUSES),
    ]


class Port(ctypes.Structure):
    _fields_ = [
        *_integers(
            """is_host captured loss down switch_id slice pool cell_bytes ns_per_byte tunnel_bytes vni mtu_bytes
            lossy_alpha queue_limit_bytes marks_at_enqueue red_marks sends_cnps trigger_bytes trigger_end_bytes
            ingress_peak_bytes xoff_at_peak_bytes
            marking_peak_bytes over_kmin_ns tripped wire_bytes random gated backlogged free_ns drift_ns"""
        ),
        ("gauge", Gauge),
        ("priority_of_dscp", ctypes.c_uint8 * DSCPS),
    ]


class Way(ctypes.Structure):
    _fields_ = [*_integers("count last_port last_ns"), ("ports", ctypes.c_uint16 * CHOICES)]


def class_id(priority: int, slice_number: int) -> int:
    return FIRST_CLASS + priority * SLICES + slice_number


def veth_ifindex(port: int) -> int:
    """Interface numbers are unique across namespaces, because the program finds a port by them."""
    return FIRST_IFINDEX + 2 * port


def macvlan_ifindex(port: int) -> int:
    return veth_ifindex(port) + 1


def macvlan_name(port: int) -> str:
    return f"port{port}"
