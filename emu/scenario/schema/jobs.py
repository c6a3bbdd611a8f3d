"""The keys that describe servers, a model and how it is split."""

import re
from decimal import Decimal
from typing import Annotated

from pydantic import BeforeValidator, model_validator

from emu.core.time import MICROSECOND
from emu.scenario import fields, limits, units
from emu.scenario.fields import Delay, FieldError, Probability, Rate, SchemaModel, count

_MULTIPLES = {"k": 10**3, "m": 10**6, "b": 10**9, "t": 10**12}
_LARGEST_COUNT = 10**15


def read_large_count(value: object) -> int:
    """Also as `70B` or `1.5M`."""
    short = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?)\s*([kmbt])", str(value).strip(), re.I | re.A)
    amount = int(Decimal(short[1]) * _MULTIPLES[short[2].lower()]) if short else units.parse_count(value)
    if not 1 <= amount <= _LARGEST_COUNT:
        raise ValueError(f"{value} is out of range: use 1 to 1000T")
    return amount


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


class Model(SchemaModel):
    """A transformer, by its size.

    parameters: `70B`, `406M` or `70e9`
    layers: In all
    hidden: The values of a token's activation
    sequence: The tokens of a sample
    value_size: Of a gradient or an activation
    trainable: The part of the parameters that learn
    experts: In all
    active_experts: Per token
    expert_share: The experts' part of the parameters
    """

    parameters: Annotated[int, BeforeValidator(read_large_count)]
    layers: Annotated[int, count(1, 10**4)] = 32
    hidden: Annotated[int, count(1, 10**6)] = 4096
    sequence: Annotated[int, count(1, 10**8)] = 2048
    value_size: Annotated[int, fields.size(1, 8), fields.AS_SIZE] = 2
    trainable: Annotated[float, fields.bounded(units.parse_probability, 1e-9, 1)] = 1.0
    experts: Annotated[int, count(1, 10**4)] = 1
    active_experts: Annotated[int, count(1, 10**4)] = 1
    expert_share: Probability = 0.0

    @model_validator(mode="after")
    def _check_experts(self) -> "Model":
        if self.active_experts > self.experts:
            raise FieldError(f"the model has only {self.experts}", ("active_experts",), ("experts",))
        if (self.experts > 1) != (self.expert_share > 0):
            message = "give both or neither: how many `experts` there are, and their `expert_share` of the parameters"
            raise FieldError(message, ("experts",), ("expert_share",))
        return self


class Parallel(SchemaModel):
    """Ranks count through tensor, then data, then pipeline parallelism.

    data: Replicas of the model: as many as the ranks allow, unless given
    tensor: Shards of each layer
    pipeline: Stages
    expert: The neighbouring replicas over which the experts are spread
    """

    data: Annotated[int, count(1, limits.MAX_NODES)] | None = None
    tensor: Annotated[int, count(1, limits.MAX_NODES)] = 1
    pipeline: Annotated[int, count(1, limits.MAX_NODES)] = 1
    expert: Annotated[int, count(1, limits.MAX_NODES)] = 1
