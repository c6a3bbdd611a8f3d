"""What the kernel's RED can be set to, and the weight of its average. Both follow from its 32-bit arithmetic."""

from emu.plan.model import Plan

MAX_KMAX_BYTES = (1 << 30) - 1
PROBABILITY_ONE = 1 << 32  # a probability of 1, in RED's fixed point


def uses_red(plan: Plan) -> bool:
    return any(port.ecn and port.ecn.red_weight_log for port in plan.ports)


def min_pmax(kmin_bytes: int, kmax_bytes: int) -> float:
    """The ramp rises by a whole step for each byte, or more."""
    return (kmax_bytes - kmin_bytes) / PROBABILITY_ONE


def weight_log(kmin_bytes: int, kmax_bytes: int, frame_bytes: int) -> int:
    """Each arrival moves the average 1 / 2**this of the way to the queue's depth.

    As `tc` chooses when it is given no `burst`: the quickest average that stays below Kmin through a burst that reaches
    a third of the way from Kmin to Kmax. It is made quicker where Kmax, scaled by it, would not fit 31 bits.
    """
    burst_frames = (2 * kmin_bytes + kmax_bytes) // (3 * frame_bytes)
    needed_lag_frames = burst_frames + 1 - kmin_bytes / frame_bytes
    largest = 31 - kmax_bytes.bit_length()
    for log in range(1, largest):
        if (1 - (1 - 0.5**log) ** burst_frames) * 2**log >= needed_lag_frames:
            return log
    return largest if burst_frames >= needed_lag_frames else 1
