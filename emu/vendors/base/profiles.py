"""Resolves which ports use which declared profiles, for the systems that attach named policies to ports.

A declared `Marking` is known by its identity: a port attaches it by holding that very object.
"""

from dataclasses import replace

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import ALL_PORTS, Marking, PortQos
from emu.vendors.base.warnings import Warnings

_ASSUMED_ATTACHED = "The file seems to be an excerpt, so emu assumes that it is attached"


def resolve_profiles(
    declared: list[Marking],
    ports: dict[str, PortQos],
    fallback: PortQos,
    warnings: Warnings,
    is_complete: bool,
    unnamed: PortQos | None = None,
) -> tuple[list[Marking], dict[str, PortQos]]:
    """Fills in each marking's ports and queues, and returns the markings and the ports.

    A file is complete if it names its switch and its ports. In an excerpt, marking or PFC that is declared but attached
    to no port is assumed to be on every port. `fallback` is what a port would have if it attached the declared PFC.
    `unnamed` is what the switch-wide settings give a port.
    """
    others = {ALL_PORTS: unnamed} if unnamed and ports and ALL_PORTS not in ports else {}
    resolved = {
        id(marking): _with_users(marking, ports) or _with_users(marking, others) or marking for marking in declared
    }
    markings = list(resolved.values())
    ports = {
        name: replace(port, markings={queue: resolved[id(marking)] for queue, marking in port.markings.items()})
        for name, port in ports.items()
    }
    has_marking = any(port.markings for port in (ports | others).values())
    has_pfc = any(port.lossless for port in ports.values())
    assume_attached = not is_complete or ALL_PORTS in ports or not ports or warnings.has_undefined_name
    fallback_markings = {} if has_marking else _declared_by_queue(markings, warnings, assume_attached)
    needs_pfc = bool(fallback.lossless) and not has_pfc
    if needs_pfc:
        priorities = ", ".join(map(str, sorted(fallback.lossless)))
        message = f"PFC is declared for priority {priorities}, but nothing attaches it to a port that has PFC on"
        warnings.add(message + f". {_ASSUMED_ATTACHED}" * assume_attached, affects_pfc=True)
        needs_pfc = assume_attached
    if (fallback_markings or needs_pfc) and not (has_marking or has_pfc):
        classifying = max([fallback, *ports.values()], key=_classified_dscps)
        ports = {name: _with_link_of(port, classifying) for name, port in ports.items()} or {ALL_PORTS: classifying}
    if fallback_markings:
        ports = {name: replace(port, markings=fallback_markings) for name, port in ports.items()}
    if needs_pfc:
        ports = {name: _with_pfc_of(fallback, port) for name, port in ports.items()}
    return markings, ports


def with_unnamed_ports(config: SwitchConfig, declared: list[Marking], unnamed: PortQos) -> SwitchConfig:
    """Adds the settings of a port that the file does not name. `config.markings` are `declared`, resolved."""
    if ALL_PORTS in config.ports or not (unnamed.markings or unnamed.lossless):
        return config
    resolved = dict(zip(map(id, declared), config.markings, strict=True))
    markings = {queue: resolved[id(marking)] for queue, marking in unnamed.markings.items()}
    return replace(config, unnamed=replace(unnamed, markings=markings))


def _with_users(marking: Marking, ports: dict[str, PortQos]) -> Marking | None:
    """The marking with the ports and queues that use it, or None if none does."""
    uses = [
        (name, queue)
        for name, port in ports.items()
        for queue, attached in port.markings.items()
        if attached is marking
    ]
    if not uses:
        return None
    queues = tuple(sorted({queue for _, queue in uses}))
    return replace(marking, queues=queues, ports=tuple(dict.fromkeys(name for name, _ in uses)))


def _declared_by_queue(markings: list[Marking], warnings: Warnings, assume_attached: bool) -> dict[int, Marking]:
    chosen: dict[int, Marking] = {}
    for marking in sorted(markings, key=lambda marking: not marking.marks.value) if assume_attached else ():
        for queue in marking.queues:
            chosen.setdefault(queue, marking)
    if markings:
        names = ", ".join(dict.fromkeys(marking.profile or "(unnamed)" for marking in chosen.values() or markings))
        outcome = _ASSUMED_ATTACHED if chosen else "No queue uses it"
        warnings.add(f"the marking profile {names} is declared, but nothing attaches it to a port. {outcome}")
    return chosen


def _classified_dscps(port: PortQos) -> int:
    return sum(queue.line is not None for queue in port.queue_of_dscp.values())


def _with_link_of(port: PortQos, qos: PortQos) -> PortQos:
    return replace(
        qos,
        rate_bps=port.rate_bps,
        cable_m=port.cable_m,
        mtu_bytes=port.mtu_bytes,
        max_frame_bytes=port.max_frame_bytes,
    )


def _with_pfc_of(source: PortQos, port: PortQos) -> PortQos:
    return replace(
        port,
        lossless=source.lossless,
        alpha=source.alpha,
        xoff_bytes=source.xoff_bytes,
        xon_bytes=source.xon_bytes,
        headroom_bytes=source.headroom_bytes,
        watchdog=source.watchdog,
    )
