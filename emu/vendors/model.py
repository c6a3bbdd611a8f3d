"""What a configuration says about RoCE, in no vendor's words.

A reader fills these from the statements that it knows. It copies no line, so nothing else in a file can reach a result.
"""

from dataclasses import dataclass, field
from typing import Generic, TypeVar

ALL_PORTS = "*"  # stands for the ports of a file that names none, or sets them all at once
DSCPS = range(64)
_Value = TypeVar("_Value")


class ConfigError(Exception):
    """A statement that matters cannot be read. The message names keywords and numbers, and never quotes a line."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


@dataclass(frozen=True)
class Sourced(Generic[_Value]):
    """A value with the line that gave it, or else whose default it is. Two are equal if their values are."""

    value: _Value
    line: int | None = field(default=None, compare=False)
    default: str | None = field(default=None, compare=False)  # such as "Cumulus Linux's default in RoCE mode"


def value_of(sourced: Sourced[_Value] | None) -> _Value | None:
    return None if sourced is None else sourced.value


@dataclass(frozen=True)
class Threshold:
    """As the file has it. See `units.py` for the units."""

    amount: float
    unit: str


@dataclass(frozen=True)
class Marking:
    """One WRED or ECN profile, with the queues that use it."""

    profile: str | None
    queues: tuple[int, ...]
    kmin: Sourced[Threshold]
    kmax: Sourced[Threshold]
    pmax: Sourced[float | None]  # 0 to 1; None if the file omits it and the vendor documents no default
    marks: Sourced[bool]  # False if a flag that ECN needs is off: it then drops instead, or does nothing
    drops: Sourced[bool]  # whether it drops RoCE's packets, which are ECN-capable
    weight: Sourced[int] | None = None  # of the average queue; 0 is the instantaneous one
    ports: tuple[str, ...] = ()  # empty if it is only declared
    address: dict[str, str] = field(default_factory=dict)  # whatever else the vendor's `export` needs to find it


@dataclass(frozen=True)
class PortQos:
    """What is in force on one port, with every reference followed."""

    queue_of_dscp: dict[int, Sourced[int]]  # for all 64
    lossless: dict[int, Sourced[int]] = field(default_factory=dict)  # each priority with PFC on, and its queue
    markings: dict[int, Marking] = field(default_factory=dict)  # by queue
    # If the port classifies by VLAN priority, `queue_of_dscp` takes that to be the DSCP's top three bits.
    trusts_vlan_priority: bool = False
    strict_queues: dict[int, Sourced[bool]] = field(default_factory=dict)  # holds only those that are strict
    weights: dict[int, Sourced[int]] = field(default_factory=dict)  # by queue
    # These five are a lossless priority's.
    alpha: Sourced[float] | None = None
    xoff_bytes: Sourced[int] | None = None  # a static level at which to pause
    xon_bytes: Sourced[int] | None = None  # the level at which to resume, at most xoff_bytes
    resume_gap_bytes: Sourced[int] | None = None  # how far below a dynamic level it resumes
    headroom_bytes: Sourced[int] | None = None  # the room above the pause level, which SONiC calls `xoff`
    rate_bps: Sourced[int] | None = None
    cable_m: Sourced[float] | None = None
    mtu_bytes: Sourced[int] | None = None


@dataclass(frozen=True)
class Interface:
    """What a file says of a front-panel port's place in the network, whether or not the port has QoS settings."""

    line: int | None = None
    description: str | None = None  # only for matching: it is the user's text, and never reaches a result
    neighbour: str | None = None  # the name of the device at the far end, where the file states it
    neighbour_role: str | None = None  # in the file's words, such as SONiC's "Server" or "LeafRouter"
    is_shut_down: bool = False


@dataclass(frozen=True)
class Buffers:
    pool_bytes: Sourced[int] | None = None  # what lossless traffic shares, headroom aside
    pool_share: Sourced[float] | None = None  # the same, where the file gives only a fraction of the buffer
    headroom_pool_bytes: Sourced[int] | None = None
    headroom_pool_share: Sourced[float] | None = None
    queue_bytes: Sourced[int] | None = None  # what a threshold in percent is a percentage of
    cell_bytes: Sourced[int] | None = None


@dataclass(frozen=True)
class SwitchConfig:
    format: str  # sonic, nvue-yaml, nvue-set, eos, nxos, junos, os10 or tc
    markings: list[Marking]  # all that are declared, attached or not, and whether or not they mark
    ports: dict[str, PortQos]  # the front-panel ports that have QoS settings, or ALL_PORTS alone
    buffers: Buffers = Buffers()
    warnings: list[str] = field(default_factory=list)  # those that only this vendor's reader can know of
    interfaces: dict[str, Interface] = field(default_factory=dict)  # by the names in `ports`
    hostname: str | None = None


@dataclass(frozen=True)
class NicConfig:
    format: str
    settings: dict[str, Sourced[str]]  # by a scenario's dotted key, such as nic.cc.increase_interval, with its unit
    warnings: list[str] = field(default_factory=list)
