"""The keys under `server`: the GPU servers that collectives and training run on."""

from typing import Annotated

from emu.core.time import MICROSECOND
from emu.scenario import fields, units
from emu.scenario.fields import Delay, Rate, SchemaModel, count


class TcpCosts(SchemaModel):
    """What TCP costs a host. These keys apply only to collectives and training, and not to plain flows.

    cores: The number of CPU cores that handle TCP for one GPU, in each direction. The default matches NCCL's one socket
        thread
    core_rate: How fast one core sends or receives. Signal65 (June 2025) measured 71 to 98 Gb/s
    latency: The time that the kernel's network stack adds to each message. The file `perf.txt` of Stanford's HomaModule
        gives 4.7 us as the best case through Linux's sockets, driver and interrupt. Busy hosts take far longer
    """

    cores: Annotated[int, count(1, 1024)] = 1
    core_rate: Rate = 85 * 10**9
    latency: Delay = 5 * MICROSECOND


class Server(SchemaModel):
    """The GPU servers that collectives and training run on. Each host stands for one GPU with its NIC, and a server is
    a group of consecutive hosts.

    gpus: The number of GPUs, and so of hosts, in each server
    tflops: The teraFLOPS that one GPU sustains in training. The default is a round figure, about 40% of an H100's peak
        in BF16
    link_rate: The speed, in each direction, of the link that joins a GPU to the others in its server. The default is
        that of NVLink 4
    link_latency: The latency of that link. The default is a round figure
    step_overhead: The time that a rank takes before it sends each chunk of a collective. The waits of different chunks
        overlap. The shipped scenarios use `7us`, which
        [fits published measurements](../background/measurements.md#collectives-and-training)
    tcp: What TCP costs a host
    """

    gpus: Annotated[int, count(1, 1024)] = 1
    tflops: Annotated[float, fields.bounded(units.parse_ratio, 0.001, 10**6)] = 400.0
    link_rate: Rate = 3600 * 10**9
    link_latency: Delay = MICROSECOND
    step_overhead: Delay = 0
    tcp: TcpCosts = TcpCosts()
