"""The limits of the kernel's RED (random early detection) qdisc, and the weight of its average queue depth.

Both follow from its 32-bit arithmetic.
"""

from emu.plan.model import Plan

MAX_KMAX_BYTES = (1 << 30) - 1
PROBABILITY_ONE = 1 << 32  # in RED's fixed-point format


def uses_red(plan: Plan) -> bool:
    return any(port.ecn and port.ecn.red_weight_log for port in plan.ports)


def min_pmax(kmin_bytes: int, kmax_bytes: int) -> float:
    """The marking probability must rise by at least one fixed-point step per byte."""
    return (kmax_bytes - kmin_bytes) / PROBABILITY_ONE


def weight_log(kmin_bytes: int, kmax_bytes: int, frame_bytes: int) -> int:
    """RED's Wlog: each arriving packet moves the average 1 / 2**Wlog of the way to the queue's depth.

    The choice is that of `tc` when it is given no `burst`: the fastest average that stays below Kmin through a burst
    that reaches a third of the way from Kmin to Kmax. Wlog is lowered if Kmax * 2**Wlog would not fit in 31 bits.
    """
    burst_frames = (2 * kmin_bytes + kmax_bytes) // (3 * frame_bytes)
    needed_lag_frames = burst_frames + 1 - kmin_bytes / frame_bytes
    max_log = 31 - kmax_bytes.bit_length()
    for log in range(1, max_log):
        if (1 - (1 - 0.5**log) ** burst_frames) * 2**log >= needed_lag_frames:
            return log
    return max_log if burst_frames >= needed_lag_frames else 1
