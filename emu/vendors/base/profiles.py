"""Joins what a configuration declares to the ports that attach it, for the systems that work by named policies.

A declared `Marking` is known by its identity: a port attaches it by holding that very object.
"""

import json
from collections.abc import Iterable
from dataclasses import replace

from emu.vendors.base.config import SwitchConfig
from emu.vendors.base.model import ALL_PORTS, ConfigValue, Marking, PortQos

_STANDS_IN = "The file seems to be only a part, so it is taken to be in force"


class Warnings(list[str]):
    """Holds each message once, as a sentence, however many ports give rise to it."""

    def __init__(self) -> None:
        super().__init__()
        self.doubts: list[str] = []  # those that put PFC in doubt
        self.has_undefined = False

    def add(self, message: str, is_doubt: bool = False) -> None:
        sentence = f"{message[0].upper()}{message[1:]}."
        if sentence not in self:
            self.append(sentence)
            self.doubts += [sentence] * is_doubt

    def undefined(self, kind: str, name: str, line: int | None) -> None:
        self.has_undefined = True
        start = f"The {kind} {name} is used but not defined"
        if not any(message.startswith(start) for message in self):
            self.add(f"{start} (line {line}): the file may be cut short")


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


def encode_rows(rows: Iterable[Iterable[object]]) -> str:
    """A table of names as one value of `Marking.address`."""
    return json.dumps([[str(cell) for cell in row] for row in rows])


def decode_rows(marking: Marking, key: str) -> list[list[str]]:
    rows: list[list[str]] = json.loads(marking.vendor_data.get(key, "[]"))
    return rows


def whole_percent(pmax: ConfigValue[float | None]) -> int:
    """Never 0, which would turn marking off, unless that is what the file itself had."""
    if pmax.value is None:
        return 100
    return 0 if pmax.value == 0 and pmax.line else min(max(round(pmax.value * 100), 1), 100)


def broadcom_alpha(index: ConfigValue[int]) -> ConfigValue[float]:
    """Junos and OS10 give a dynamic threshold as 0 to 10. That this is the chip's own scale is an assumption."""
    return ConfigValue(2.0 ** (index.value - 7), default=f"Broadcom's scale of 1/128 to 8, for line {index.line}")
