"""The patterns that run one collective operation. `emu.planner.collectives` turns them into messages."""

from typing import ClassVar

from emu.scenario.patterns.base import AllReduceAlgorithm, FlowSize, JobPattern, Receivers, Repeats


class CollectivePattern(JobPattern):
    """One collective operation among a job's ranks.

    size: The size of one rank's buffer, such as `64MiB`
    repeat: The number of rounds. A rank starts the next round when it has the result of the last
    """

    in_nccl_tests: ClassVar[bool] = True  # whether nccl-tests, and so `emu nccl`, has this operation
    has_share_per_rank: ClassVar[bool] = False  # whether `size` is divided into one share for each rank
    sums_data: ClassVar[bool] = False

    size: FlowSize
    repeat: Repeats = 1

    @classmethod
    def bus_factor(cls, ranks: int) -> float:
        """The data that each rank must send, divided by the collective's size."""
        return (ranks - 1) / ranks


class AllReduce(CollectivePattern):
    """Every rank ends up with the sum of all ranks' buffers.

    algorithm: [How the sum is computed](../guides/collectives.md)
    """

    pattern = "all_reduce"
    sums_data = True

    algorithm: AllReduceAlgorithm = "ring"

    @classmethod
    def bus_factor(cls, ranks: int) -> float:
        return 2 * super().bus_factor(ranks)

    @property
    def all_reduce_algorithm(self) -> str:
        return self.algorithm


class AllGather(CollectivePattern):
    """Each rank starts with one share of the data, and ends up with all of it. The shares travel round a ring.

    size: The size of all shares together, such as `64MiB`
    """

    pattern = "all_gather"
    has_share_per_rank = True


class ReduceScatter(CollectivePattern):
    """The ranks' buffers are summed round a ring, and each rank ends up with one share of the sum.

    size: The size of all shares together, such as `64MiB`
    """

    pattern = "reduce_scatter"
    sums_data = True
    has_share_per_rank = True


class AllToAll(CollectivePattern):
    """Each rank sends a different share of its buffer directly to every other rank, all at once."""

    pattern = "alltoall"
    has_share_per_rank = True


class ParameterServer(CollectivePattern):
    """The ranks send their buffers to parameter servers. Each server sums an equal part, and sends it back.

    to: The hosts that act as parameter servers, such as `h1..h2`
    ranks: The workers, such as `h3..h8`. A number N means the first N hosts. A server may be a worker too. Default: all
        hosts other than the servers
    """

    pattern = "parameter_server"
    in_nccl_tests = False
    sums_data = True

    servers: Receivers

    @classmethod
    def bus_factor(cls, ranks: int) -> float:
        return 1.0
