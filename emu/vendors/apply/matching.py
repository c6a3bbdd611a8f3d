"""Matches the ports of a scenario's switches with those of an imported file: by neighbour, then by role and speed.

A port that the file has none left for takes the settings that are most usual among ports like it. If the file
names no port like it, it takes the switch-wide settings.
"""

from collections import Counter, defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from functools import cache

from emu.core.time import SECOND
from emu.plan.ports import PortPlan
from emu.planner.topology import METRES_PER_SECOND, is_host
from emu.vendors.apply.config_ports import PanelPort
from emu.vendors.apply.roles import SURELY_ROCE, TO_HOSTS, TO_SWITCHES, WITHOUT_ROCE, Role, plain_name, tier_in
from emu.vendors.base.model import ALL_PORTS, PortQos

# For each role of a scenario's port, the roles of the file's ports that it may be, the likeliest first.
_FITTING = {
    Role.HOST: ((Role.GPU, Role.HOST, Role.DOWNLINK), (Role.UNKNOWN,), (Role.STORAGE,)),
    Role.STORAGE: ((Role.STORAGE,), (Role.GPU, Role.HOST, Role.DOWNLINK), (Role.UNKNOWN,)),
    Role.UPLINK: ((Role.UPLINK,), (Role.SWITCH,), (Role.UNKNOWN,)),
    Role.DOWNLINK: ((Role.DOWNLINK,), (Role.SWITCH,), (Role.UNKNOWN,)),
    Role.SWITCH: ((Role.SWITCH, Role.UPLINK, Role.DOWNLINK), (Role.PEER_LINK,), (Role.UNKNOWN,)),
}
_Pool = tuple[
    Role, int | None, float | None, bool
]  # role, speed, cable, and whether they lack RoCE and may not need it


@dataclass(frozen=True)
class Match:
    port: PortPlan
    source: PanelPort  # whose settings it has
    # neighbour, description, speed or order if the source is its own; else `likeness`, `default` if it stands for the
    # ports that the file does not name, or `all` if the file names none
    matched_by: str

    @property
    def is_own(self) -> bool:
        return self.matched_by not in ("likeness", "default", "all")


def cable_m_of(port: PortPlan) -> float:
    return port.delay_ps * METRES_PER_SECOND / SECOND


class Matcher:
    def __init__(self, ports: Sequence[PortPlan], storage_hosts: Container[str]) -> None:
        """`ports` are all of a fabric's, those of hosts too."""
        self.ports_of: dict[str, list[PortPlan]] = defaultdict(list)
        for port in ports:
            if not is_host(port.node):
                self.ports_of[port.node].append(port)
        self._storage_hosts = storage_hosts
        self._plain_name = cache(plain_name)
        self._tiers = self._find_tiers()

    def matches(self, switch: str, panel: Sequence[PanelPort], unnamed: PanelPort | None = None) -> list[Match]:
        ports = self.ports_of[switch]
        if panel[0].name == ALL_PORTS:
            return [Match(port, panel[0], "all") for port in ports]
        in_use = [each for each in panel if each.role not in WITHOUT_ROCE or each.is_set_up] or panel
        roles = [self._role_of(port) for port in ports]
        # A leaf's file that is laid over a spine too has none of the spine's ports, and nor has a spine's a leaf's.
        has_hosts = any(role in TO_HOSTS for role in roles)
        known = {each.role for each in in_use}
        is_for_hosts = not known.isdisjoint(TO_HOSTS)
        is_for_switches = Role.DOWNLINK in known and known.isdisjoint((*TO_HOSTS, Role.UNKNOWN, Role.UPLINK))
        is_its_file = not (is_for_switches if has_hosts else is_for_hosts)
        found = self._by_neighbour(ports, roles, in_use) if is_its_file else {}
        taken = {match.source for match in found.values()}
        pools = _Pools(in_use, ports)
        waiting = [(port, role) for port, role in zip(ports, roles, strict=True) if port.index not in found]
        best = {port.index: pools.best(role, port.rate_bps, round(cable_m_of(port))) for port, role in waiting}
        of_hosts = {best[port.index][1] for port, role in waiting if role in TO_HOSTS}
        link_counts = Counter(best[port.index][1] for port, role in waiting if role not in TO_HOSTS)
        all_rates_bps = {port.rate_bps for port in ports}
        host_rates_bps = {port.rate_bps for port in ports if is_host(port.peer)}
        for port, role in sorted(waiting, key=lambda pair: pair[1] in TO_HOSTS):
            members, usual = best[port.index]
            is_fitting = is_its_file and any(usual.role in group for group in _FITTING[role])
            if role not in TO_HOSTS and usual in of_hosts:  # as is usual, the links to switches have the last ports
                members = members[-link_counts[usual] :] if len(members) > link_counts[usual] else []
            own = next((each for each in members if each not in taken), None) if is_fitting else None
            rates_bps = host_rates_bps if role in TO_HOSTS else all_rates_bps
            if unnamed and _is_unnamed(port, role, own or usual, own is not None, unnamed, rates_bps):
                found[port.index] = Match(port, unnamed, "default")
                continue
            if own is None:
                found[port.index] = Match(port, usual, "likeness")
                continue
            taken.add(own)
            by_speed = "speed" if own.rate_bps == port.rate_bps else "order"
            found[port.index] = Match(port, own, by_speed if own.role is Role.UNKNOWN else "description")
        return [found[port.index] for port in ports]

    def _by_neighbour(
        self, ports: Sequence[PortPlan], roles: Sequence[Role], panel: Sequence[PanelPort]
    ) -> dict[int, Match]:
        waiting: dict[str, list[tuple[PortPlan, Role]]] = defaultdict(list)
        for port, role in zip(ports, roles, strict=True):
            waiting[self._plain_name(port.peer)].append((port, role))
        found = {}
        for each in panel:
            names = [name for name in each.neighbour_names & waiting.keys() if waiting[name]]
            if not names or each.role in WITHOUT_ROCE:
                continue
            queue = waiting[max(sorted(names), key=len)]
            if each.role is not Role.PEER_LINK or queue[0][1] is Role.SWITCH:
                port, _ = queue.pop(0)
                found[port.index] = Match(port, each, "neighbour")
        return found

    def _role_of(self, port: PortPlan) -> Role:
        if is_host(port.peer):
            return Role.STORAGE if port.peer in self._storage_hosts else Role.HOST
        near, far = self._tiers.get(port.node, 0), self._tiers.get(port.peer, 0)
        return Role.SWITCH if near == far else Role.UPLINK if far > near else Role.DOWNLINK

    def _find_tiers(self) -> dict[str, int]:
        """By the distance from the hosts. A leaf without any is known by its name."""
        tiers = {
            switch: 1
            for switch, ports in self.ports_of.items()
            if any(is_host(port.peer) for port in ports) or tier_in(switch) == 1
        }
        frontier = list(tiers)
        for switch in frontier:
            for port in self.ports_of[switch]:
                if port.peer in self.ports_of and port.peer not in tiers:
                    tiers[port.peer] = tiers[switch] + 1
                    frontier.append(port.peer)
        return tiers


def _is_unnamed(
    port: PortPlan, role: Role, nearest: PanelPort, is_free: bool, unnamed: PanelPort, rates_bps: Container[int]
) -> bool:
    """Whether the file's nearest port is of another kind. `rates_bps` are those of the scenario's rivals for it."""
    is_storage = nearest.role is Role.STORAGE and role is not Role.STORAGE
    has_other_speed = nearest.rate_bps not in (None, port.rate_bps)
    is_anothers = has_other_speed and nearest.rate_bps in rates_bps and nearest.role not in TO_SWITCHES
    if not unnamed.is_set_up:  # the file may be an excerpt, with one port as the pattern for the rest
        has_own_policy = nearest.role is Role.UNKNOWN and nearest.qos.markings != unnamed.qos.markings
        return (is_storage and has_other_speed) or (is_anothers and has_own_policy)
    if is_storage:
        return not (is_free and nearest.rate_bps == port.rate_bps)
    if is_anothers or nearest.role in WITHOUT_ROCE:
        return True
    if _without_link(nearest.qos) == _without_link(unnamed.qos):
        return False
    if nearest.role is Role.UNKNOWN:
        return has_other_speed or not (is_free or nearest.rate_bps)
    is_link = role not in TO_HOSTS and nearest.role in TO_SWITCHES
    return not (is_link or any(nearest.role in group for group in _FITTING[role]))


def _without_link(qos: PortQos) -> PortQos:
    return replace(qos, rate_bps=None, mtu_bytes=None, max_frame_bytes=None, watchdog=None)


class _Pools:
    """The file's ports, in groups that can take each other's place."""

    def __init__(self, panel: Sequence[PanelPort], ports: Sequence[PortPlan]) -> None:
        """`ports` are those of the scenario's switch."""
        self._members: dict[_Pool, list[PanelPort]] = defaultdict(list)
        set_up = [each for each in panel if each.is_set_up]
        roce_roles = {each.role for each in set_up} - {Role.UNKNOWN} | set(SURELY_ROCE)
        if not any(each.role in (*TO_HOSTS, Role.UNKNOWN) for each in set_up):
            roce_roles.add(Role.HOST)
        for each in panel:
            is_doubtful = not each.is_set_up and each.role not in roce_roles
            self._members[each.role, each.rate_bps, each.cable_m, is_doubtful].append(each)
        self._set_up_rates_bps = {each.rate_bps for each in set_up}
        self._has_the_files_speeds = not self._set_up_rates_bps.isdisjoint(port.rate_bps for port in ports)
        # Ports that name their hosts and no speed are taken to have that of most hosts.
        usual = Counter(port.rate_bps for port in ports if is_host(port.peer)).most_common(1)
        has_unstated = any(each.role in (Role.GPU, Role.HOST) and not each.rate_bps for each in set_up)
        self._unstated_rate_bps = usual[0][0] if usual and has_unstated else None
        self.best = cache(self._best)

    def _best(self, role: Role, rate_bps: int, cable_m: int) -> tuple[list[PanelPort], PanelPort]:
        """Those that fit such a port best, and the most usual of them."""
        members = self._members[min(self._members, key=lambda pool: self._distance(pool, role, rate_bps, cable_m))]
        counts = Counter(each.kind for each in members)
        return members, max(members, key=lambda each: (counts[each.kind], each.is_set_up))

    def _distance(self, pool: _Pool, role: Role, rate_bps: int, cable_m: int) -> tuple[float, ...]:
        its_role, its_rate_bps, its_cable_m, is_doubtful = pool
        rank = next((n for n, group in enumerate(_FITTING[role]) if its_role in group), None)
        if rank is None and role not in TO_HOSTS and its_role in TO_SWITCHES:
            rank = 1  # as a leaf's uplink is to the spine's port at its other end
        # A port without RoCE is the scenario's only if the speeds leave no other choice.
        is_only_choice = self._has_the_files_speeds and self._set_up_rates_bps.isdisjoint((rate_bps, None))
        is_out = its_role in WITHOUT_ROCE or (is_doubtful and not (is_only_choice and its_rate_bps == rate_bps))
        speed_gap = 0.5 if its_rate_bps is None else abs(its_rate_bps - rate_bps)
        # Hosts differ by speed, so theirs goes before the role.
        is_rivalled = its_role is Role.UNKNOWN and rate_bps == self._unstated_rate_bps
        fit = (role in TO_HOSTS and (speed_gap > 0 or is_rivalled), rank or 0, speed_gap)
        # The shortest cable that is as long as the scenario's, or else the longest.
        cable_gap_m = (its_cable_m or 0) - cable_m
        return is_out, rank is None, *fit, its_role is not Role.GPU, cable_gap_m < -0.5, abs(cable_gap_m)
