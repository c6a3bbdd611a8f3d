"""The keys under `server`: the GPU servers that collectives and training run on."""

from typing import Annotated

from emu.core.time import MICROSECOND
from emu.scenario import fields, units
from emu.scenario.fields import Delay, Rate, SchemaModel, count


class TcpCosts(SchemaModel):
    """What TCP costs a host. These keys apply only to collectives and training, and not to plain flows.

    cores: The number of CPU cores that handle TCP for one GPU, in each direction. The default matches NCCL, which uses
        one thread for its sockets
    core_rate: How fast one core sends or receives. The default lies within the 71 to 98 Gb/s that Signal65 published in
        June 2025
    latency: The time that the kernel's network stack adds to each message. The default is a best case, and busy hosts
        take far longer. Its source is the 4.7 us in `perf.txt` of Stanford's HomaModule
    """

    cores: Annotated[int, count(1, 1024)] = 1
    core_rate: Rate = 85 * 10**9
    latency: Delay = 5 * MICROSECOND


class Server(SchemaModel):
    """The GPU servers that collectives and training run on. Each host stands for one GPU with its NIC, and a server is
    a group of consecutive hosts.

    gpus: The number of GPUs, and so of hosts, in each server
    tflops: The teraFLOPS that one GPU sustains in training. The default is a round figure, about 40% of the peak of
        NVIDIA's H100 with 16-bit (BF16) numbers
    link_rate: The speed, in each direction, of the link that joins a GPU to the others in its server. The default is
        that of NVLink 4
    link_latency: The latency of that link. The default is a round figure
    step_overhead: The time that a GPU waits before it sends each message (`chunk`) of a collective. The waits of
        different chunks overlap. The shipped scenarios use `7us`, which
        [fits published measurements](../background/measurements.md#collectives-and-training)
    tcp: What TCP costs a host
    """

    gpus: Annotated[int, count(1, 1024)] = 1
    tflops: Annotated[float, fields.bounded(units.parse_ratio, 0.001, 10**6)] = 400.0
    link_rate: Rate = 3600 * 10**9
    link_latency: Delay = MICROSECOND
    step_overhead: Delay = 0
    tcp: TcpCosts = TcpCosts()
