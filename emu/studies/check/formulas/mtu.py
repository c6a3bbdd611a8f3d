"""Whether the traffic's largest packets fit every port that they may cross, in the scenario and in the files."""

from collections import defaultdict
from collections.abc import Iterator

from emu.core import roce, tcp
from emu.plan.connections import ConnectionPlan
from emu.plan.enums import Transport
from emu.plan.model import Plan
from emu.studies.check.formulas.design import Design, FilePort
from emu.studies.check.formulas.file_ports import carries_roce, names_by_file
from emu.studies.check.formulas.findings import by_formula, has, named
from emu.studies.schema.check import Finding
from emu.vendors.apply.roles import TO_SWITCHES
from emu.wording import listed

_ROCE_MTUS_BYTES = (4096, 2048, 1024, 512, 256)


def check(design: Design) -> Iterator[Finding]:
    """Listed only if at fault."""
    by_size: dict[int, list[ConnectionPlan]] = defaultdict(list)
    for connection in design.plan.connections:
        if connection.transport is not Transport.RAW:  # a probe's frames are there to try the sizes
            by_size[_packet_bytes(connection)].append(connection)
    of_roce = [
        size_bytes for size_bytes, alike in by_size.items() if any(each.transport is Transport.ROCE for each in alike)
    ]
    if of_roce and "switch.port_mtu" not in design.changed_keys:
        yield from _in_files(design, max(of_roce))
        yield from _not_in_files(design, max(of_roce))
    for size_bytes, alike in sorted(by_size.items(), reverse=True):
        crossing = design.crossing_of(alike)
        crossed = [design.plan.ports[index] for index in crossing.outlets | crossing.inlets]
        if small := [port for port in crossed if port.mtu_bytes < size_bytes + port.tunnel_bytes]:
            subject = has([design.title_of(port) for port in small])
            needed_bytes = size_bytes + max(port.tunnel_bytes for port in small)
            mtu_bytes = min(port.mtu_bytes for port in small)
            yield _too_small(design.plan, subject, mtu_bytes, needed_bytes, [port.name for port in small])


def _packet_bytes(connection: ConnectionPlan) -> int:
    """Its largest IP packet, as its NIC sends it."""
    nic = connection.nic
    payload_bytes = min(nic.mtu_bytes, connection.size_bytes or nic.mtu_bytes)
    if connection.transport is Transport.TCP:
        return int(tcp.wire_bytes(payload_bytes, 0)) + nic.tunnel_bytes - nic.framing_bytes
    payload_bytes = min(payload_bytes, connection.message_bytes)
    return int(roce.wire_bytes(connection.verb, payload_bytes, nic.tunnel_bytes)) - nic.framing_bytes


def _in_files(design: Design, packet_bytes: int) -> Iterator[Finding]:
    ports = [port for port in design.file_ports if port.facts["mtu_bytes"]]

    def needed_bytes(port: FilePort) -> int:
        return packet_bytes + roce.VXLAN_BYTES * (bool(design.plan.tenants) and port.role in TO_SWITCHES)

    def fits(port: FilePort) -> bool:
        return bool(port.facts["mtu_bytes"] >= needed_bytes(port))

    def subject(some: list[FilePort]) -> str:
        places = [f"{named(names)} in {file}" for file, names in names_by_file(some).items()]
        return f"{', and '.join(places)} {'has' if len(some) == 1 else 'have'}"

    small = [port for port in ports if not fits(port)]
    sure = [port for port in small if carries_roce(port, ports, fits)]
    if some := sure or small:
        mtu_bytes, names = min(port.facts["mtu_bytes"] for port in some), [port.name for port in some]
        finding = _too_small(design.plan, subject(some), mtu_bytes, max(map(needed_bytes, some)), names)
        unsure = {"verdict": "warn", "finding": f"{finding.finding} The file does not say whether RoCE goes there."}
        yield finding if sure else finding.model_copy(update=unsure)
    # Jumbo MTUs that differ by a few bytes harm nothing.
    largest_bytes = max((port.facts["mtu_bytes"] for port in ports), default=0)
    full_bytes = int(roce.wire_bytes(roce.WRITE_FIRST, _ROCE_MTUS_BYTES[0], 0)) - design.roce[0].nic.framing_bytes
    if odd := [port for port in ports if fits(port) and port.facts["mtu_bytes"] < full_bytes <= largest_bytes]:
        words = (
            f"{subject(odd)} a smaller MTU than the other links, {odd[0].facts['mtu_bytes']:,} bytes. This traffic "
            f"fits, but a RoCE MTU of {_ROCE_MTUS_BYTES[0]} would not."
        )
        yield by_formula("mtu", "warn", words, "Give each the MTU of the other links.", ports=[p.name for p in odd])


def _not_in_files(design: Design, packet_bytes: int) -> Iterator[Finding]:
    if design.origins.gives(None, "switch.port_mtu"):
        return
    small = [port for port in design.file_ports if (port.facts["doubtful_mtu_bytes"] or packet_bytes) < packet_bytes]
    for file, names in names_by_file(small).items():
        finding = (
            f"{file} gives no MTU for {listed(names)}. The system's default, {small[0].facts['doubtful_mtu_bytes']:,} "
            f"bytes, would drop the traffic's packets of {packet_bytes:,}."
        )
        remedy = "Import the whole configuration, or give --set switch.port_mtu=SIZE."
        yield by_formula("mtu", "warn", finding, remedy, ports=names)


def _too_small(plan: Plan, subject: str, mtu_bytes: int, needed_bytes: int, names: list[str]) -> Finding:
    tunnel = " with VXLAN's headers" * bool(plan.vni or plan.tenants)
    finding = (
        f"{subject} an MTU that allows IP packets of {mtu_bytes:,} bytes. The traffic's have {needed_bytes:,}{tunnel}, "
        "and are dropped."
    )
    payload_bytes = max(each.nic.mtu_bytes for each in plan.connections)
    nic = plan.connections[0].nic
    header_bytes = int(roce.wire_bytes(roce.WRITE_FIRST, 0, nic.tunnel_bytes)) - nic.framing_bytes
    header_bytes += roce.VXLAN_BYTES * bool(plan.tenants)
    fitting = [size for size in _ROCE_MTUS_BYTES if size < payload_bytes and size + header_bytes <= mtu_bytes]
    remedy = f"Raise the IP MTU of each to at least {needed_bytes:,}"
    remedy += f", or lower the NICs' RoCE MTU (nic.mtu) to {fitting[0]}." if fitting else "."
    return by_formula("mtu", "fail", finding, remedy, ports=names, mtu_bytes=mtu_bytes, needed_bytes=needed_bytes)
