"""The state that Linux commands leave a network device in."""

from collections import defaultdict
from dataclasses import dataclass, field

from emu.vendors.base.model import ConfigValue
from emu.vendors.parsing.tree import ConfigNode

TRAFFIC_CLASSES = 8  # traffic classes on a port
ClassId = tuple[int, int]  # major and minor


@dataclass(frozen=True)
class Qdisc:
    line: int
    kind: str
    parent: ClassId | None  # None at the root
    handle: int | None
    options: list[str]
    is_show_output: bool  # from `tc qdisc show`, which omits some options
    noted_queue: int | None  # from a comment that `emu export` writes, for when the parent is not in the file


@dataclass
class Device:
    qdiscs: dict[ClassId | None, Qdisc] = field(default_factory=dict)  # by parent
    # The tables have dcb's names, and are by priority, DSCP or traffic class. Flags and "is strict" are 0 or 1.
    tables: dict[str, dict[int, ConfigValue[int]]] = field(default_factory=lambda: defaultdict(dict))
    default_priority: ConfigValue[int] | None = None
    nic_trust: ConfigValue[str] | None = None  # mlnx_qos's: pcp or dscp
    # From `ip link` and `ethtool`: mtu, speed, alias and state.
    link: ConfigNode = field(default_factory=lambda: ConfigNode("link"))
