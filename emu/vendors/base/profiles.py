"""Joins what a configuration declares to the ports that attach it, for the systems that work by named policies.

A declared `Marking` is known by its identity: a port attaches it by holding that very object.
"""

from dataclasses import replace

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import ALL_PORTS, ConfigValue, Marking, PortQos
from emu.vendors.base.warnings import Warnings

_STANDS_IN = "The file seems to be only a part, so it is taken to be in force"


def attach(
    declared: list[Marking],
    ports: dict[str, PortQos],
    spare: PortQos,
    warnings: Warnings,
    is_whole: bool,
    unnamed: PortQos | None = None,
) -> tuple[list[Marking], dict[str, PortQos]]:
    """Fills in each marking's ports and queues.

    A file that names its switch and its ports is whole. In any other, what is declared stands in if no port has it.
    `spare` is what a port would have if it attached the PFC that the file declares, and `unnamed` what the
    switch-wide settings give it.
    """
    others = {ALL_PORTS: unnamed} if unnamed and ports and ALL_PORTS not in ports else {}
    placed = {id(marking): _placed(marking, ports) or _placed(marking, others) or marking for marking in declared}
    markings = list(placed.values())
    ports = {
        name: replace(port, markings={queue: placed[id(marking)] for queue, marking in port.markings.items()})
        for name, port in ports.items()
    }
    has_marking = any(port.markings for port in (ports | others).values())
    has_pfc = any(port.lossless for port in ports.values())
    stands_in = not is_whole or ALL_PORTS in ports or not ports or warnings.has_undefined
    spare_markings = {} if has_marking else _declared_by_queue(markings, warnings, stands_in)
    needs_pfc = bool(spare.lossless) and not has_pfc
    if needs_pfc:
        priorities = ", ".join(map(str, sorted(spare.lossless)))
        message = f"PFC is declared for priority {priorities}, but nothing attaches it to a port that has PFC on"
        warnings.add(message + f". {_STANDS_IN}" * stands_in, is_doubt=True)
        needs_pfc = stands_in
    if (spare_markings or needs_pfc) and not (has_marking or has_pfc):
        classifying = max([spare, *ports.values()], key=_classified_dscps)
        ports = {name: _on_link_of(port, classifying) for name, port in ports.items()} or {ALL_PORTS: classifying}
    if spare_markings:
        ports = {name: replace(port, markings=spare_markings) for name, port in ports.items()}
    if needs_pfc:
        ports = {name: _with_pfc_of(spare, port) for name, port in ports.items()}
    return markings, ports


def with_unnamed(config: SwitchConfig, declared: list[Marking], unnamed: PortQos) -> SwitchConfig:
    """Adds what a port has that the file does not name. `config` holds what `attach` made of `declared`."""
    if ALL_PORTS in config.ports or not (unnamed.markings or unnamed.lossless):
        return config
    placed = dict(zip(map(id, declared), config.markings, strict=True))
    markings = {queue: placed[id(marking)] for queue, marking in unnamed.markings.items()}
    return replace(config, unnamed=replace(unnamed, markings=markings))


def _placed(marking: Marking, ports: dict[str, PortQos]) -> Marking | None:
    uses = [(name, queue) for name, port in ports.items() for queue, held in port.markings.items() if held is marking]
    if not uses:
        return None
    queues = tuple(sorted({queue for _, queue in uses}))
    return replace(marking, queues=queues, ports=tuple(dict.fromkeys(name for name, _ in uses)))


def _declared_by_queue(markings: list[Marking], warnings: Warnings, stands_in: bool) -> dict[int, Marking]:
    chosen: dict[int, Marking] = {}
    for marking in sorted(markings, key=lambda marking: not marking.marks.value) if stands_in else ():
        for queue in marking.queues:
            chosen.setdefault(queue, marking)
    if markings:
        names = ", ".join(dict.fromkeys(marking.profile or "(unnamed)" for marking in chosen.values() or markings))
        outcome = _STANDS_IN if chosen else "No queue uses it"
        warnings.add(f"the marking profile {names} is declared, but nothing attaches it to a port. {outcome}")
    return chosen


def _classified_dscps(port: PortQos) -> int:
    return sum(queue.line is not None for queue in port.queue_of_dscp.values())


def _on_link_of(port: PortQos, qos: PortQos) -> PortQos:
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


def broadcom_alpha(index: ConfigValue[int]) -> ConfigValue[float]:
    """Junos and OS10 give a dynamic threshold as 0 to 10. That this is the chip's own scale is an assumption."""
    return ConfigValue(2.0 ** (index.value - 7), default=f"Broadcom's scale of 1/128 to 8, for line {index.line}")
