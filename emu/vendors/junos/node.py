"""A node of the Junos configuration tree."""

from dataclasses import dataclass, field

from emu.vendors.base.model import UnreadStatement
from emu.vendors.parsing.tree import ConfigNode


@dataclass
class JunosNode(ConfigNode):
    is_active: bool = True  # False after `deactivate`
    inherited_from: tuple[str, ...] = ()  # the group that supplied the node, and then the path where that is applied
    # Statements that continue from this node with a keyword that the schema lacks, each with its remaining words.
    unknown: list[tuple[tuple[str, ...], UnreadStatement]] = field(default_factory=list)
