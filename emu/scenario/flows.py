"""Expands traffic entries into flows, each with a name, a path and a queue pair's settings."""

from collections import Counter
from collections.abc import Sequence

from emu.core import roce
from emu.core.seeds import derive
from emu.nic.settings import QueuePairSettings
from emu.scenario.document import KeyPath, SettingError
from emu.scenario.fields import read_nodes
from emu.scenario.limits import MAX_FLOWS, MAX_MESSAGE_BYTES
from emu.scenario.plan import FlowPlan
from emu.scenario.routing import Router
from emu.scenario.schema import Scenario, Traffic
from emu.scenario.units import exact_time

_ENDLESS_MESSAGE_BYTES = 2**20
_FIRST_UDP_PORT = 0xC000
_UDP_PORTS = 0x4000


def plan_flows(scenario: Scenario, hosts: Sequence[str], router: Router, nic: QueuePairSettings) -> list[FlowPlan]:
    flows: list[FlowPlan] = []
    names: set[str] = set()
    repeats: Counter[tuple[str, str]] = Counter()
    for position, entry, src, dst in _expand(scenario, dict.fromkeys(hosts)):
        if not router.reaches(src, dst):
            raise SettingError(
                f"{dst} is unreachable from {src}: add a spine or a link that joins them", ("traffic", position, "to")
            )
        name = _name(entry, src, dst, names, ("traffic", position, "name"))
        names.add(name)
        # Counting on from a hashed start keeps one pair's connections on distinct ports.
        pair = (min(src, dst), max(src, dst))
        repeats[pair] += 1
        udp_port = _FIRST_UDP_PORT + (derive(scenario.seed, "port", *pair) + repeats[pair]) % _UDP_PORTS
        drawn_psn = derive(scenario.seed, "psn", *pair, udp_port) & roce.PSN_MASK
        flows.append(
            FlowPlan(
                index=len(flows),
                name=name,
                src=src,
                dst=dst,
                verb=roce.VERBS[entry.verb],
                size_bytes=entry.size,
                message_bytes=entry.message_size or min(entry.size or _ENDLESS_MESSAGE_BYTES, MAX_MESSAGE_BYTES),
                start_ps=entry.start,
                rate_bps=entry.rate,
                nic=nic,
                first_psn=drawn_psn if entry.first_psn is None else entry.first_psn,
                udp_port=udp_port,
                path=router.path(src, dst, udp_port),
                return_path=router.path(dst, src, udp_port),
            )
        )
    return flows


def _expand(scenario: Scenario, hosts: dict[str, None]) -> list[tuple[int, Traffic, str, str]]:
    if not scenario.traffic:
        raise SettingError("there is no traffic: add an entry such as {pattern: flow, from: h1, to: h2}", ("traffic",))
    flows = []
    for position, entry in enumerate(scenario.traffic):
        path = ("traffic", position)
        _check_times(scenario, entry, path)
        senders = _hosts(entry.senders, hosts, (*path, "from"))
        receivers = _hosts(entry.receivers, hosts, (*path, "to"))
        if len(receivers) > 1:
            raise SettingError("an entry has one receiver: write an entry for each", (*path, "to"))
        if len(senders) > 1 and entry.pattern == "flow":
            raise SettingError("a flow has one sender: use `pattern: incast` for several", (*path, "from"))
        if receivers[0] in senders:
            raise SettingError(f"{receivers[0]} would send to itself: take it out of `from`", (*path, "from"))
        flows += [(position, entry, sender, receivers[0]) for sender in senders]
        if len(flows) > MAX_FLOWS:
            raise SettingError(f"the traffic passes the limit of {MAX_FLOWS:,} flows", path)
    return flows


def _check_times(scenario: Scenario, entry: Traffic, path: KeyPath) -> None:
    if scenario.duration is None:
        if entry.size is None:
            raise SettingError("without a size this never ends: give it a size, or the scenario a duration", path)
    elif entry.start >= scenario.duration:
        raise SettingError(
            f"a flow starts at {exact_time(entry.start)}, but the run ends at {exact_time(scenario.duration)}: "
            "start it sooner or lengthen the duration",
            (*path, "start"),
            ("duration",),
        )


def _hosts(value: object, hosts: dict[str, None], path: KeyPath) -> list[str]:
    try:
        names = read_nodes(value)
    except ValueError as error:
        raise SettingError(f"expected hosts such as h1, h1..h6 or [h1, h3]: {error}", path) from None
    for name in names:
        if name not in hosts:
            known = list(hosts)
            listed = ", ".join(known) if len(known) <= 12 else f"{known[0]} to {known[-1]}"
            hint = "write a range as h1..h6" if "-" in name or ".." in name else f"the hosts are {listed or 'none'}"
            raise SettingError(f"unknown host {name}: {hint}", path)
    return names


def _name(entry: Traffic, src: str, dst: str, taken: set[str], path: KeyPath) -> str:
    if entry.name is not None and entry.pattern == "flow":
        if entry.name in taken:
            raise SettingError(f"another flow is named '{entry.name}': rename one", path)
        return entry.name
    name = stem = f"{src}-{dst}" if entry.name is None else f"{entry.name}-{src}"
    repeat = 1
    while name in taken:
        repeat += 1
        name = f"{stem}-{repeat}"
    return name
