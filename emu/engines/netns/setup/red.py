"""The kernel's random early detection (RED) qdisc, set up to mark and never to drop.

pyroute2 does not know `red`: it would send no options, and attach the qdisc at the root. So this module is also a
pyroute2 plugin for it. `options` and `get_parameters` are the names that pyroute2 looks for.
"""

import sys
from math import floor, log2
from typing import Any

from pyroute2.netlink import nla
from pyroute2.netlink.rtnl import tcmsg

from emu.plan.ports import EcnPlan
from emu.plan.red import PROBABILITY_ONE

_NO_LIMIT_BYTES = 0xFFFFFFFF
# Without NODROP, RED drops a chosen packet that is not ECT, after the BPF program has charged the buffer for it.
_ECN, _NODROP, _ALL_FLAGS = 1, 8, 0xF
# RED uses this table to age its average after a dequeue finds it empty. That never happens: the TBF above peeks first.
_UNUSED_IDLE_TABLE = bytes(256)


class options(nla):  # type: ignore[misc]
    nla_map = (
        ("TCA_RED_UNSPEC", "none"),
        ("TCA_RED_PARMS", "parameters"),
        ("TCA_RED_STAB", "cdata"),
        ("TCA_RED_MAX_P", "uint32"),
        ("TCA_RED_FLAGS", "bitfield"),
    )

    class parameters(nla):  # type: ignore[misc]
        fields = (
            *(("limit", "I"), ("qth_min", "I"), ("qth_max", "I")),
            *(("Wlog", "B"), ("Plog", "B"), ("Scell_log", "B"), ("flags", "B")),
        )

    class bitfield(nla):  # type: ignore[misc]
        fields = (("bits", "I"), ("selector", "I"))


def get_parameters(request: dict[str, Any]) -> dict[str, Any]:
    marker: EcnPlan = request["marker"]
    return {
        "attrs": [
            ["TCA_RED_PARMS", _parameters(marker)],
            ["TCA_RED_STAB", _UNUSED_IDLE_TABLE],
            ["TCA_RED_MAX_P", _max_p(marker)],
            ["TCA_RED_FLAGS", {"bits": _ECN | _NODROP, "selector": _ALL_FLAGS}],
        ]
    }


tcmsg.plugins["red"] = sys.modules[__name__]


def add_red(ipr: Any, ifindex: int, handle: int, parent: int, marker: EcnPlan) -> None:
    ipr.tc("add", "red", ifindex, handle, parent=parent, marker=marker)
    qdisc = next(candidate for candidate in ipr.get_qdiscs(ifindex) if candidate["handle"] == handle)
    verify_settings(qdisc, parent, marker)


def verify_settings(qdisc: Any, parent: int, marker: EcnPlan) -> None:
    """Check what the kernel applied. It ignores attributes that it does not know, such as the flags before 5.7."""
    parameters, flags = (
        qdisc.get_nested("TCA_OPTIONS", "TCA_RED_PARMS"),
        qdisc.get_nested("TCA_OPTIONS", "TCA_RED_FLAGS"),
    )
    comparisons = {
        **{name: (parameters[name], value) for name, value in _parameters(marker).items() if name != "flags"},
        "max_P": (qdisc.get_nested("TCA_OPTIONS", "TCA_RED_MAX_P"), _max_p(marker)),
        "the flags ecn and nodrop": (flags["bits"] if flags else 0, _ECN | _NODROP),
        "its parent": (qdisc["parent"], parent),
    }
    for name, (actual, expected) in comparisons.items():
        if actual != expected:
            raise OSError(f"RED took {name} as {actual}, not {expected}")


def _parameters(marker: EcnPlan) -> dict[str, Any]:
    ramp_bytes = marker.kmax_bytes - marker.kmin_bytes
    return {
        "limit": _NO_LIMIT_BYTES,
        "qth_min": marker.kmin_bytes,
        "qth_max": marker.kmax_bytes,
        "Wlog": marker.red_weight_log,
        "Plog": min(floor(log2(ramp_bytes / marker.pmax)) + 1, 31) if ramp_bytes else 0,
        "Scell_log": 0,
        "flags": 0,
    }


def _max_p(marker: EcnPlan) -> int:
    """Pmax in fixed point. It is at least 1, because the kernel takes 0 to mean that none was given."""
    return min(max(int(marker.pmax * PROBABILITY_ONE), 1), PROBABILITY_ONE - 1)
