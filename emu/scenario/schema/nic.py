"""The keys under `nic`."""

from typing import Annotated

from pydantic import BeforeValidator

from emu.cc.registry import DEFAULT_ROCE_ALGORITHM
from emu.core.time import MICROSECOND, MILLISECOND
from emu.scenario import fields, units
from emu.scenario.algorithms import read_algorithm
from emu.scenario.fields import (
    Dscp,
    Period,
    Priority,
    SchemaModel,
    choice,
    count,
)
from emu.scenario.patterns.transport import AlgorithmSetting

DEFAULT_DSCP = 26
DEFAULT_CNP_DSCP = 48
_MTUS = (256, 512, 1024, 2048, 4096)


def _parse_mtu(value: object) -> int:
    mtu_bytes = units.parse_size(value)
    if mtu_bytes not in _MTUS:
        nearest = min(_MTUS, key=lambda mtu: abs(mtu - mtu_bytes))
        raise ValueError(f"this is RoCE's payload size, one of {', '.join(map(str, _MTUS))}: did you mean {nearest}?")
    return mtu_bytes


class Nic(SchemaModel):
    """The settings of every host's network interface card (NIC). Both ends of a connection use the settings of the host
    that sends its data.

    mtu: The largest RoCE payload in one packet, in bytes: 256, 512, 1024, 2048 or 4096
    ack_every: A sender asks for an acknowledgement (ACK) once in this many packets. Default: 16, or 1 for a congestion
        control that needs load reports from the switches, such as `hpcc`
    dscp: The Differentiated Services Code Point (DSCP) of data packets. With the switches' default settings, DSCP 24 to
        31 is lossless and ECN-marked, 48 to 55 has strict priority, and the rest is lossy
    ack_dscp: The DSCP of ACKs. Default: the same as the data's
    cnp_dscp: The DSCP of congestion notification packets (CNPs)
    timeout: How long a sender waits for an ACK before it retransmits
    retries: How many times in a row a sender retransmits after a timeout. At the next timeout, the connection fails
    window: The most payload that one queue pair may have in flight, such as `100KB`. Default: no limit
    vlan_priority: Gives frames a 4-byte VLAN tag with this priority (its Priority Code Point, or PCP). It works only on
        `sim`, and without a capture. Default: no tag
    cnp_vlan_priority: The priority in a CNP's VLAN tag, if frames are tagged
    recovery: What happens when packets are lost or
        [arrive out of order](../background/routing.md#packets-that-arrive-out-of-order). RDMA READs work only with
        `go-back-n`
    reorder_wait: Under `recovery: out-of-order`, how long a receiver waits for a missing packet. It reports the packet
        as lost after at least this time, and at most twice this time
    rate_limiter: Whether the `dcqcn` congestion control keeps a rate for each queue pair (`qp`), or one rate for all of
        a NIC's queue pairs to the same host (`destination`)
    cc: The [congestion control algorithm](../guides/congestion-control.md): a name such as `dctcp`, or a map with its
        parameters, such as `{name: dcqcn, profile: paper}`
    """

    mtu: Annotated[int, BeforeValidator(_parse_mtu)] = 1024
    ack_every: Annotated[int, count(1, 65536)] | None = None
    dscp: Dscp = DEFAULT_DSCP
    ack_dscp: Dscp | None = None
    cnp_dscp: Dscp = DEFAULT_CNP_DSCP
    timeout: Period = MILLISECOND
    retries: Annotated[int, count(0, 1000)] = 7
    window: Annotated[int, fields.size(1, 10**12), fields.AS_SIZE] | None = None
    vlan_priority: Priority | None = None
    cnp_vlan_priority: Priority = 6
    recovery: Annotated[str, choice("go-back-n", "selective-repeat", "out-of-order")] = "go-back-n"
    reorder_wait: Period = 50 * MICROSECOND
    rate_limiter: Annotated[str, choice("qp", "destination")] = "qp"
    cc: AlgorithmSetting = read_algorithm(DEFAULT_ROCE_ALGORITHM, {})
