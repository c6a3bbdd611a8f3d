"""The keys under `server`: the GPU servers that collectives and training run on."""

from typing import Annotated

from emu.core.time import MICROSECOND
from emu.scenario import fields, units
from emu.scenario.fields import Delay, Rate, SchemaModel, count


class TcpCosts(SchemaModel):
    """These apply to jobs only, and not to plain flows.

    cores: Per GPU and direction. The default follows NCCL's, of one socket thread
    core_rate: What one core sends, or receives. Signal65 (June 2025) measured 71 to 98 Gb/s
    latency: Added to each message. The best case through Linux's sockets, driver and interrupt is 4.7 us in `perf.txt`
        of Stanford's HomaModule. Loaded hosts take far longer
    """

    cores: Annotated[int, count(1, 1024)] = 1
    core_rate: Rate = 85 * 10**9
    latency: Delay = 5 * MICROSECOND


class Server(SchemaModel):
    """Each host is one GPU with its NIC, and a server is so many hosts in a row.

    gpus: In a server
    tflops: What a GPU sustains in training. The default is a round figure, about 40% of an H100's peak in BF16
    link_rate: Of each GPU's link inside its server, each way. The default is NVLink 4's
    link_latency: Of that link. The default is a round figure
    step_overhead: The time before a rank sends a chunk. Chunks wait side by side. The shipped scenarios
        [fit](../background/measurements.md#collectives-and-training) 7us
    tcp: What TCP costs a host
    """

    gpus: Annotated[int, count(1, 1024)] = 1
    tflops: Annotated[float, fields.bounded(units.parse_ratio, 0.001, 10**6)] = 400.0
    link_rate: Rate = 3600 * 10**9
    link_latency: Delay = MICROSECOND
    step_overhead: Delay = 0
    tcp: TcpCosts = TcpCosts()
