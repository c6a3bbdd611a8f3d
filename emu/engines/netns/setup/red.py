"""The kernel's RED qdisc, as a marker that never drops.

pyroute2 does not know `red`, and would send it without options and aim it at the root. So this module is also the
plugin that teaches it: `options` and `get_parameters` are the names that pyroute2 looks for.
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
# RED ages its average by this table once it has been asked for a frame and had none. The gate above it peeks first.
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


def add_red(routing: Any, ifindex: int, handle: int, parent: int, marker: EcnPlan) -> None:
    routing.tc("add", "red", ifindex, handle, parent=parent, marker=marker)
    found = next(each for each in routing.get_qdiscs(ifindex) if each["handle"] == handle)
    check_taken(found, parent, marker)


def check_taken(qdisc: Any, parent: int, marker: EcnPlan) -> None:
    """A kernel passes over an attribute that it does not know: before 5.7, the flags."""
    taken, flags = qdisc.get_nested("TCA_OPTIONS", "TCA_RED_PARMS"), qdisc.get_nested("TCA_OPTIONS", "TCA_RED_FLAGS")
    readings = {
        **{name: (taken[name], value) for name, value in _parameters(marker).items() if name != "flags"},
        "max_P": (qdisc.get_nested("TCA_OPTIONS", "TCA_RED_MAX_P"), _max_p(marker)),
        "the flags ecn and nodrop": (flags["bits"] if flags else 0, _ECN | _NODROP),
        "its parent": (qdisc["parent"], parent),
    }
    for name, (reading, wanted) in readings.items():
        if reading != wanted:
            raise OSError(f"RED took {name} as {reading}, not {wanted}")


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
    """The kernel reads 0 as `not given`."""
    return min(max(int(marker.pmax * PROBABILITY_ONE), 1), PROBABILITY_ONE - 1)
