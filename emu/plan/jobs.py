"""The part of a Plan that describes jobs: ranks that each run a program of computing and collectives.

Nothing in it grows with the number of messages. Those are made as the job runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from emu.plan.collectives import Layout

COMPUTE, LAUNCH, AWAIT = range(3)
# COMPUTE for so many picoseconds; LAUNCH a collective and go on; or AWAIT all that this rank has launched of one.
Instruction = tuple[int, int]
Channel = tuple[str, str, int]  # from a host, to a host, on a channel


@dataclass(frozen=True)
class ServerPlan:
    server_of: dict[str, int]  # by host
    link_rate_bps: int
    link_latency_ps: int
    step_overhead_ps: int
    tcp_rate_bps: int  # that a host's cores can send, and besides that receive
    tcp_latency_ps: int

    def in_same_server(self, one: str, other: str) -> bool:
        return one in self.server_of and self.server_of[one] == self.server_of.get(other)


@dataclass(frozen=True)
class GroupPlan:
    nodes: tuple[str, ...]
    ranks: int  # the first so many nodes. The others only sum and pass on what they are sent
    layout: Layout
    chunks: int  # the messages that a piece takes
    message_bytes: int

    def channel_messages(self) -> Iterator[tuple[Channel, int]]:
        """Each with its number of messages."""
        for (src, dst, channel), pieces in self.layout.links().items():
            yield (self.nodes[src], self.nodes[dst], channel), pieces * self.chunks


@dataclass(frozen=True)
class CollectivePlan:
    name: str
    op: str
    algorithm: str
    size_bytes: int
    ranks: tuple[str, ...]
    phases: tuple[tuple[GroupPlan, ...], ...]  # a rank goes through these in order, in at most one group of each
    rounds: int  # how often it is launched

    @property
    def groups(self) -> list[GroupPlan]:
        return [group for phase in self.phases for group in phase]


@dataclass(frozen=True)
class TrainingPlan:
    steps: int
    compute_ps: int  # of each GPU in a step, as scaled
    samples_per_step: int
    job_samples: int
    parallel: dict[str, int]
    gradient_bytes: int  # that each GPU holds, before scaling


@dataclass(frozen=True)
class JobPlan:
    entry: int  # its position in the scenario's traffic
    start_ps: int
    uses_tcp: bool
    collectives: tuple[CollectivePlan, ...]
    programs: dict[str, tuple[Instruction, ...]]  # by rank
    scale: float = 1.0  # of its data, its computing and its hosts' fixed delays
    training: TrainingPlan | None = None
    distorted_collectives: frozenset[str] = frozenset()  # the collectives whose own times the scale makes meaningless

    @cached_property
    def messages(self) -> int:
        return sum(
            sum(group.layout.links().values()) * group.chunks * collective.rounds
            for collective in self.collectives
            for group in collective.groups
        )
