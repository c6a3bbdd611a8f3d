"""The structures and numbers that Python shares with switch.bpf.c. A test holds the two equal."""

import ctypes
import struct

FIRST_IFINDEX = 1000
FIRST_CLASS = 0x10010
SLICES = 8
PRIORITIES = 8
CAUSES = 4
FIXED_POINT = 16
PMAX_BITS = 24
LOSS_BITS = 40
KICK = 0x88B5
STRICT, ROCE, LOSSY, CLASSES = range(4)
FRAME, PAUSE_FRAME, XOFF, XON, HOP = range(5)
REPORT = struct.Struct("qHHI")  # time, kind, port, frame length; the frame's first bytes follow
HOP_REPORT = struct.Struct("qq8s")  # in place of a frame: queue, bytes sent, the BTH's last two words
PIN = struct.Struct("I4s4s2sxx")


def _integers(names: str) -> list[tuple[str, type[ctypes.c_int64]]]:
    return [(name, ctypes.c_int64) for name in names.split()]


class Control(ctypes.Structure):
    _fields_ = _integers(
        "offset_ns horizon_ns window_ns end_ns slack_ns snap_bytes telemetry_bth_at "
        "dropped flushed missed_reports missed_captures"
    )


class Pool(ctypes.Structure):
    _fields_ = _integers("size_bytes used_bytes next_to_check")


class Port(ctypes.Structure):
    _fields_ = [
        *_integers(
            """is_host captured loss switch_id slice pool next_in_pool cell_bytes ns_per_byte
            lossy_alpha marks marks_at_enqueue kmin_bytes kmax_bytes pmax
            pauses pfc_alpha xoff_bytes resume_gap_bytes headroom_bytes
            shared_used_bytes headroom_used_bytes pausing ingress_peak_bytes xoff_at_peak_bytes
            queued_bytes changed_ns queue_byte_ns recent_peak_bytes window_peak_bytes marking_peak_bytes
            wire_bytes ce_marks random gated backlogged free_ns drift_ns"""
        ),
        ("queue_bytes", ctypes.c_int64 * (CLASSES * SLICES)),
        ("drops", ctypes.c_int64 * (PRIORITIES * CAUSES)),
    ]


def cable_ifindex(port: int) -> int:
    """Interface numbers are unique across namespaces, because the program finds a port by them."""
    return FIRST_IFINDEX + 2 * port


def queue_ifindex(port: int) -> int:
    return cable_ifindex(port) + 1
