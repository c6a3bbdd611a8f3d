"""What the checks by formula judge: a Plan, the ports that its traffic may cross, and the files that it came from."""

from collections import defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from emu.core.numbering import peer_port
from emu.plan import forwarding
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.plan.ports import PortPlan
from emu.plan.queue_pair import QueuePairSettings
from emu.planner.router import Router
from emu.results.metrics.measure import feeding_ports
from emu.studies.check.formulas.findings import doubted
from emu.studies.check.formulas.value_sources import Origins
from emu.studies.schema.check import Finding
from emu.vendors.apply.roles import WITHOUT_ROCE, Role

MARK_DRIVEN = ("dcqcn", "dctcp")


@dataclass(frozen=True)
class FilePort:
    """An entry of a switch file's `roce.interfaces`."""

    file: str
    name: str
    role: Role
    facts: dict[str, Any]
    is_modelled: bool  # whether a port of the scenario has its settings
    is_unnamed: bool = False  # it stands for the ports that the file does not name


@dataclass
class Crossing:
    """The switch ports that the data of connections with the same settings may cross, by index."""

    nic: QueuePairSettings
    inlets: dict[int, None] = field(default_factory=dict)
    outlets: dict[int, None] = field(default_factory=dict)


@dataclass(frozen=True)
class Design:
    plan: Plan
    imports: list[dict[str, Any]]
    origins: Origins
    changed_keys: Container[str]  # those that the variant or --set gives everywhere, above the files

    @cached_property
    def roce(self) -> list[ConnectionPlan]:
        return [each for each in self.plan.connections if each.transport is Transport.ROCE]

    @cached_property
    def feeders(self) -> dict[int, dict[int, int]]:
        return feeding_ports(self.plan)

    @cached_property
    def first_users(self) -> dict[int, ConnectionPlan]:
        """By the index of each switch port that RoCE's data leaves by."""
        users: dict[int, ConnectionPlan] = {}
        for connection in self.roce:
            for _, index in forwarding.consecutive_ports(self.plan, connection):
                users.setdefault(index, connection)
        return users

    @cached_property
    def crossings(self) -> list[Crossing]:
        by_nic: dict[int, list[ConnectionPlan]] = defaultdict(list)
        for connection in self.roce:
            by_nic[id(connection.nic)].append(connection)
        return [self.crossing_of(alike) for alike in by_nic.values()]

    @cached_property
    def _router(self) -> Router:
        return Router(self.plan.ports, self.plan.seed)

    def crossing_of(self, connections: Sequence[ConnectionPlan]) -> Crossing:
        """Every shortest path counts, since another hash would choose another."""
        plan, crossing = self.plan, Crossing(connections[0].nic)
        sending: dict[int, None] = {}
        seen = set()
        for each in connections:
            sending |= dict.fromkeys(forwarding.possible_ports(plan, each))
            last = plan.ports[each.path[-1]].node
            frontier = [] if each.has_explicit_route else [plan.ports[each.path[0]].peer]
            for switch in frontier:
                if switch not in (last, each.dst) and (switch, last) not in seen:
                    seen.add((switch, last))
                    onward = self._router.next_hops(switch, each.dst)
                    sending |= dict.fromkeys(port.index for port in onward)
                    frontier += [port.peer for port in onward]
        crossing.outlets = {index: None for index in sending if plan.ports[index].switch}
        crossing.inlets = {peer_port(index): None for index in sending if plan.ports[peer_port(index)].switch}
        return crossing

    @cached_property
    def file_ports(self) -> list[FilePort]:
        """All that may carry RoCE, whether or not the scenario has them."""
        found = []
        for document in self.imports:
            if "roce" not in document or document["roce"]["changes_marking_only"]:
                continue
            modelled = {row["settings_of"] for row in document["mapping"]}
            unnamed = {row["settings_of"] for row in document["mapping"] if row["matched_by"] == "default"}
            for name, facts in document["roce"]["interfaces"].items():
                port = FilePort(document["file"], name, Role(facts["role"]), facts, name in modelled, name in unnamed)
                found += [port] * (port.role not in WITHOUT_ROCE or port.is_modelled)
        return found

    @cached_property
    def _file_names(self) -> dict[str, str]:
        rows = ((document["file"], row) for document in self.imports for row in document.get("mapping", ()))
        return {row["port"]: f"{row['interface']} in {file}" for file, row in rows if row["interface"]}

    def title_of(self, port: PortPlan) -> str:
        """Its name, and the file's for it."""
        return f"{port.name} ({self._file_names[port.name]})" if port.name in self._file_names else port.name

    def for_known_nics(self, findings: Iterable[Finding]) -> list[Finding]:
        """The formulas take the NICs to answer marks as the model's do, which a programmable one need not."""
        file = next((document["file"] for document in self.imports if document.get("is_programmable")), None)
        if file is None:
            return list(findings)
        reason = (
            f"The NICs in {file} have programmable congestion control, so they may run another algorithm than "
            "the modelled one."
        )
        return [doubted(finding, reason, "Find out on the NICs which algorithm runs.") for finding in findings]
