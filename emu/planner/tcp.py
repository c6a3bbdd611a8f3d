"""The settings of a connection under `transport: tcp`."""

from emu.cc.cubic import Cubic
from emu.plan.queue_pair import QueuePairSettings
from emu.scenario.algorithms import Algorithm


def tcp_settings(
    cc: Algorithm | None, dscp: int | None, mtu_bytes: int, timeout_ps: int, retries: int
) -> QueuePairSettings:
    name = cc.name if cc else Cubic.name
    return QueuePairSettings(
        mtu_bytes=mtu_bytes,
        ack_every=1,
        dscp=dscp or 0,
        ack_dscp=dscp or 0,
        cnp_dscp=dscp or 0,  # it sends none, and so must ask for no queue of theirs
        timeout_ps=timeout_ps,
        retries=retries,
        algorithm=name,
        controller_type=cc.controller_type if cc else Cubic,
    )
