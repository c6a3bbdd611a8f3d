"""Tells the values that somebody gave for a port from those that are assumed."""

from functools import cache

from emu.plan.ports import PortPlan
from emu.planner.experiment import Variant
from emu.planner.overrides import Overrides
from emu.planner.topology import Link, Topology
from emu.scenario.merging import merge_setting
from emu.scenario.shipped import is_shipped
from emu.scenario.yaml_tree import Precedence, YamlNode


class Origins:
    def __init__(self, tree: YamlNode, variant: Variant | None, has_files: bool) -> None:
        """Without a variant, which could not be built, no port is known."""
        self._tree = tree
        self.has_files = has_files
        self._overrides = variant and _overrides_of(variant)
        self._with_overrides = cache(self._lay_overrides)
        self._is_shipped = cache(is_shipped)

    def gives(self, port: PortPlan | None, *keys: str) -> bool:
        """Whether any of these keys has a real value at this port, or with None anywhere."""
        if port is not None and self._overrides:
            trees = [self._with_overrides(self._overrides.matching_overrides(port))]
        else:
            trees = [self._tree, *(self._with_overrides((n,)) for n in range(len(self._entries)))]
        nodes = (tree.find(tuple(key.split("."))) for tree in trees for key in keys)
        return any(node is not None and self._is_real(node) for node in nodes)

    def assumes(self, port: PortPlan, *keys: str) -> bool:
        """Whether a default stands in for what a real switch has. Without files, the scenario is the design."""
        return self.has_files and not self.gives(port, *keys)

    def _is_real(self, node: YamlNode) -> bool:
        """A shipped scenario knows nothing of the user's switch."""
        is_borrowed = self.has_files and self._is_shipped(node.source)
        return node.value not in (None, "auto") and not node.is_assumed and not is_borrowed

    @property
    def _entries(self) -> list[YamlNode]:
        overrides = self._tree.find(("overrides",))
        return overrides.as_list() if overrides else []

    def _lay_overrides(self, positions: tuple[int, ...]) -> YamlNode:
        tree = self._tree
        for entry in (self._entries[position].value for position in positions):
            for key, node in entry.items() if isinstance(entry, dict) else ():
                tree = merge_setting(tree, key, node, Precedence.OVERRIDE)
        return tree


def _overrides_of(variant: Variant) -> Overrides:
    plan = variant.plan
    ports = [port for port in plan.links if port.node not in plan.reducers]
    links = [Link((port.node, port.peer), port.rate_bps, port.delay_ps, port.loss) for port in ports]
    return Overrides(variant.scenario, Topology(list(plan.hosts), [each.name for each in plan.switches], links), None)
