"""The part of a Plan that describes traffic.

A flow is one row of the result. It has one connection or several, and a connection has a queue pair at each end.
"""

from dataclasses import dataclass

from emu.core import numbering
from emu.plan.enums import Transport
from emu.plan.queue_pair import QueuePairSettings


@dataclass(frozen=True)
class StoragePlan:
    queue_depth: int  # the commands that the initiator keeps outstanding
    service_ps: int  # how long the target takes over each


@dataclass(frozen=True, slots=True)
class ConnectionPlan:
    index: int
    flow: int
    entry: int  # the position of its entry in the scenario's `traffic`
    name: str  # the flow's name
    src: str
    dst: str
    verb: int  # one of roce.VERBS
    size_bytes: int | None  # None if it sends until the run ends
    message_bytes: int
    start_ps: int
    rate_bps: int | None
    qp_settings: QueuePairSettings
    first_psn: int
    udp_port: int
    path: tuple[int, ...]  # the ports by which its data leaves each node
    return_path: tuple[int, ...]
    transport: Transport = Transport.ROCE
    storage: StoragePlan | None = None  # if set, each message is a block, and `verb` is the one that the target uses
    has_explicit_route: bool = False  # the scenario gave `path`, and the data never leaves it
    channel: int | None = None  # set if it carries a job's messages

    @property
    def src_qp(self) -> int:
        """The index of the queue pair at `src`, which sends the data."""
        return numbering.source_queue_pair(self.index)

    @property
    def dst_qp(self) -> int:
        """The index of the queue pair at `dst`, which receives the data."""
        return numbering.destination_queue_pair(self.index)

    @property
    def queue_pairs(self) -> tuple[int, int]:
        return self.src_qp, self.dst_qp


@dataclass(frozen=True)
class ArrivalsPlan:
    """What is measured when flows arrive over time."""

    warmup_flows: frozenset[int] = frozenset()  # left out of the completion times
    poisson_entries: frozenset[int] = frozenset()  # positions in the scenario's `traffic`
    poisson_end_ps: int | None = None  # measurement ends here too, unless other traffic goes on
