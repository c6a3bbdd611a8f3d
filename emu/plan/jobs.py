"""The part of a Plan that describes jobs: ranks that each run a program of computation and collectives.

Nothing here grows with the number of messages, because the engine makes those as the job runs.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from emu.plan.collectives import Layout, PointToPoint

COMPUTE = 0  # for the operand's number of picoseconds
LAUNCH = 1  # the collective whose index is the operand, and go on
AWAIT = 2  # every round of that collective that this rank has launched
Instruction = tuple[int, int]  # one of these three, and its operand
Channel = tuple[str, str, int]  # the sending host, the receiving host and the channel's number


@dataclass(frozen=True)
class ServerPlan:
    """Each host is one GPU with its NIC. The GPUs of a server are joined by links of their own, such as NVLink."""

    server_of: Mapping[str, int]  # by host
    link_rate_bps: int
    link_latency_ps: int
    step_overhead_ps: int
    tcp_rate_bps: int  # what a host's CPU cores can send, and at the same time receive
    tcp_latency_ps: int

    def in_same_server(self, one: str, other: str) -> bool:
        return one in self.server_of and self.server_of[one] == self.server_of.get(other)


@dataclass(frozen=True)
class GroupPlan:
    """The nodes that exchange data with each other in one phase of a collective."""

    nodes: tuple[str, ...]
    rank_count: int  # the first so many nodes are ranks; the others only reduce and forward what they receive
    layout: Layout
    chunks: int  # the number of messages per piece
    message_bytes: int

    def channel_messages(self) -> Iterator[tuple[Channel, int]]:
        """Each channel, with the number of messages that it carries in one round."""
        for (src, dst, channel), pieces in self.layout.pieces_by_edge().items():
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

    @cached_property
    def is_point_to_point(self) -> bool:
        """Whether it is only a transfer from one pipeline stage to the next, which has no row in the result."""
        return any(isinstance(group.layout, PointToPoint) for group in self.groups)


@dataclass(frozen=True)
class TrainingPlan:
    steps: int
    compute_ps: int  # of each GPU in one step, after scaling
    samples_per_step: int
    job_samples: int
    parallel: Mapping[str, int]  # the degree of data, tensor, pipeline and expert parallelism
    gradient_bytes: int  # what each GPU holds, before scaling


@dataclass(frozen=True)
class JobPlan:
    entry: int  # the position of its entry in the scenario's `traffic`
    start_ps: int
    uses_tcp: bool
    collectives: tuple[CollectivePlan, ...]
    programs: Mapping[str, tuple[Instruction, ...]]  # by rank
    scale: float = 1.0  # the factor applied to its data, its computation and its hosts' fixed delays
    training: TrainingPlan | None = None
    distorted_collectives: frozenset[str] = frozenset()  # the names of those whose times mean nothing at this scale

    @cached_property
    def messages(self) -> int:
        return sum(
            sum(group.layout.pieces_by_edge().values()) * group.chunks * collective.rounds
            for collective in self.collectives
            for group in collective.groups
        )
