"""What is wrong or left open in a switch's configuration, whoever made the switch."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator

from emu.scenario.schema.scenario import DEFAULT_CNP_DSCP, DEFAULT_DSCP
from emu.vendors.apply.roles import WITHOUT_ROCE, roles_of
from emu.vendors.apply.switch import ImportedSwitch, assumed_values, dscps_of, lossless_priority, marking_of, traits
from emu.vendors.base.model import ALL_PORTS, UNNAMED_PORTS, Marking, PortQos
from emu.vendors.base.units import is_kilobytes, option_for
from emu.vendors.base.warnings import MINOR_START
from emu.wording import counted, listed, ranges

_OPEN_VALUES = (  # each with emu's default, and the scenario's keys that give it
    ("dynamic pause threshold (alpha)", "0.125", ("switch.pfc.alpha", "switch.pfc.xoff")),
    ("headroom", "computed from the link", ("switch.pfc.headroom",)),
    ("size of the buffer", "emu's default", ("switch.buffer", "switch.pool")),
    ("MTU", "jumbo frames, or in a whole file the system's default", ("switch.port_mtu",)),
    ("PFC watchdog", "off", ("switch.pfc.watchdog",)),
)
_ROUNDING = "Spectrum rounds thresholds up to 64 cells. emu does too if --cell or switch.cell gives their size."


def notes_of(switch: ImportedSwitch, gives: Callable[[str], bool]) -> list[str]:
    """For a run: the warnings, without what is minor and what the scenario settles. `gives` says that of a key."""
    notes = [each for each in _faults(switch) if not each.startswith(MINOR_START)]
    notes = [each for each in notes if each != _ROUNDING or not gives("switch.cell")]
    absent = not_given(switch)
    assumed = [
        f"{name} ({default})" for name, default, keys in _OPEN_VALUES if name in absent and not any(map(gives, keys))
    ]
    return notes + [f"Not in the file or the scenario, and so assumed: {'; '.join(assumed)}."] * bool(assumed)


def warnings_of(switch: ImportedSwitch) -> list[str]:
    absent = [f"{setting} ({default})" for setting, default in not_given(switch).items()]
    assumed = f"Not in the file, and so assumed unless the scenario gives them: {'; '.join(absent)}."
    return _faults(switch) + [assumed] * bool(absent)


def _faults(switch: ImportedSwitch) -> list[str]:
    found = [*switch.config.warnings, *_queues(switch), *_classification(switch), *_differences(switch)]
    for marking in switch.config.markings:
        if marking.marks.value:
            found += _open_values(switch, marking)
    return list(dict.fromkeys(found))


def not_given(switch: ImportedSwitch) -> dict[str, str]:
    """What a run with PFC needs and the file leaves open, each with emu's default."""
    ports, buffers = [port for port in switch.typical_ports if port.lossless], switch.config.buffers
    given = (
        any(port.alpha or port.xoff_bytes for port in ports),
        any(port.headroom_bytes for port in ports),
        buffers.pool_bytes is not None,
        any(port.max_frame_bytes for port in switch.config.ports.values()),
        any(port.watchdog for port in ports),
    )
    rows = zip(_OPEN_VALUES, given, strict=True)
    return {name: default for (name, default, _), is_given in rows if ports and not is_given}


def class_of(port: PortQos, dscp: int) -> str:
    """Where the port puts this DSCP, and how it treats it there."""
    queue = port.queue_of_dscp[dscp].value
    priority = lossless_priority(port, queue)
    loss = "lossy" if priority is None else "lossless" + f" as priority {priority}" * (priority != queue)
    treatment = [loss, "marked" if marking_of(port, queue) else "not marked"]
    return f"queue {queue} ({', '.join(treatment + ['strict'] * (queue in port.strict_queues))})"


def name_of(marking: Marking) -> str:
    queues = f"queue{'s' * (len(marking.queues) > 1)} {ranges(marking.queues)}" if marking.queues else "no queue"
    return f"the profile {marking.profile} ({queues})" if marking.profile else f"the marking of {queues}"


def _at(line: int | None) -> str:
    return f" (line {line})" if line else ""


def _on(switch: ImportedSwitch, names: list[str]) -> str:
    return "" if len(names) == len(switch.config.ports) else f" on {listed(names)}"


def _queues(switch: ImportedSwitch) -> Iterator[str]:
    faults: dict[tuple[str, str], list[str]] = defaultdict(list)
    unpaused: dict[tuple[int, ...], list[str]] = defaultdict(list)
    for name, port in switch.config.ports.items():
        lossless = sorted({queue.value for queue in port.lossless.values()})
        for queue in lossless:
            for fault in _lossless_faults(port, queue):
                faults[f"Queue {queue} is lossless", fault].append(name)
        is_roce_safe = any(marking_of(port, queue) and dscps_of(port, queue) for queue in lossless)
        queues = tuple(q for q in sorted(port.markings) if marking_of(port, q) and q not in lossless)
        if queues and not is_roce_safe:
            unpaused[queues].append(name)
    for (subject, fault), names in faults.items():
        yield f"{subject}{_on(switch, names)}, but {fault}."
    for queues, names in unpaused.items():
        subject = f"Queue {queues[0]} has" if len(queues) == 1 else f"Queues {ranges(queues)} have"
        yield f"{subject} ECN marking without PFC{_on(switch, names)}: RoCE there is dropped when the buffer fills."
    for marking in switch.config.markings:
        if not marking.marks.value and not marking.drops.value:
            yield (
                f"There is no marking by {name_of(marking)}: it has thresholds, but is not enabled"
                f"{_at(marking.marks.line)}."
            )


def _lossless_faults(port: PortQos, queue: int) -> Iterator[str]:
    marking = port.markings.get(queue)
    consequence = "so senders get no CNPs, and only pauses slow them"
    if marking is None:
        yield f"has no ECN marking profile, {consequence}"
    elif not marking.marks.value:
        yield f"has no marking: ECN is not enabled in {name_of(marking)}{_at(marking.marks.line)}, {consequence}"
    if marking and marking.drops.value:
        yield f"{name_of(marking)} drops its packets{_at(marking.drops.line)}. emu does not model those drops"
    if not dscps_of(port, queue):
        yield "no DSCP maps to it"


def _classification(switch: ImportedSwitch) -> Iterator[str]:
    port = switch.typical
    if not port.lossless:
        return
    if port.trusts_vlan_priority:
        yield (
            "The ports classify by VLAN priority and ignore the DSCP, so NICs must tag their frames. emu takes the "
            "tag's priority to be the DSCP's top three bits."
        )
    roce_queue = port.queue_of_dscp[DEFAULT_DSCP]
    if lossless_priority(port, roce_queue.value) is None:
        lossless = sorted(dscp for queue in port.lossless.values() for dscp in dscps_of(port, queue.value))
        yield (
            f"DSCP {DEFAULT_DSCP}, RoCE's usual one, maps to a lossy class, queue {roce_queue.value}"
            f"{_at(roce_queue.line)}." + f" NICs must send DSCP {ranges(lossless)} to be lossless." * bool(lossless)
        )
    cnp_queue = port.queue_of_dscp[DEFAULT_CNP_DSCP]
    if lossless_priority(port, cnp_queue.value) is not None:
        yield (
            f"DSCP {DEFAULT_CNP_DSCP}, which CNPs usually carry, maps to the lossless queue {cnp_queue.value}"
            f"{_at(cnp_queue.line)}, where a pause can hold them."
        )


def _differences(switch: ImportedSwitch) -> Iterator[str]:
    """Thresholds that go with the speed are by design, and so is a management port without RoCE."""
    typical, roles = traits(switch.typical), roles_of(switch.config)
    rates = {port.rate_bps for port in switch.typical_ports}
    differing: dict[tuple[str, Hashable], list[str]] = defaultdict(list)
    for name, port in switch.config.ports.items():
        for trait, value in traits(port).items():
            is_by_speed = trait == "marking" and bool(value) and port.rate_bps not in rates
            if value != typical[trait] and name != ALL_PORTS and roles[name] not in WITHOUT_ROCE and not is_by_speed:
                differing[trait, value if trait == "PFC" else None].append(name)
    usual = f"the {counted(len(switch.groups[0]), 'port')} like {switch.groups[0][0]}" if switch.groups else ""
    if switch.typical is switch.config.unnamed:
        usual = UNNAMED_PORTS
    for (trait, _), names in differing.items():
        detail = f"another {trait} than"
        if trait == "PFC":
            own, others = switch.config.ports[names[0]].lossless, switch.typical.lossless
            detail = (f"PFC on priority {ranges(own)}" if own else "no PFC") + f", against {ranges(others)} on"
        yield f"Ports differ: {listed(names)} {'has' if len(names) == 1 else 'have'} {detail} {usual}."


def _open_values(switch: ImportedSwitch, marking: Marking) -> Iterator[str]:
    unit = marking.kmin.value.unit
    if switch.unit_sizes.bytes_per(unit) is None:
        yield f"The thresholds of {name_of(marking)} are in {unit}. To get bytes, give {option_for(unit)}."
    elif switch.unit_sizes.bytes_per(top_unit := marking.kmax.value.unit) is None:
        yield f"Kmax of {name_of(marking)} is in {top_unit}. To get bytes, give {option_for(top_unit)}."
    elif is_kilobytes(unit) and switch.unit_sizes.kbyte_bytes == 1024:
        yield "A kbyte is taken as 1,024 bytes, which the vendor does not confirm. For 1,000, give --kbyte 1000."
    if marking.pmax.value is None:
        yield (
            f"The file gives no probability for {name_of(marking)}. A run takes 100%, unless you give "
            "--set switch.ecn.pmax=P."
        )
    if marking.pmax.value is not None and (assumed := assumed_values(marking)):
        values = {
            "kmin": f"Kmin ({marking.kmin.value.amount:,.0f} {unit})",
            "kmax": f"Kmax ({marking.kmax.value.amount:,.0f} {unit})",
            "pmax": f"Pmax ({marking.pmax.value:.0%})",
        }
        yield (
            f"The file sets only some values of {name_of(marking)}. The default is assumed for "
            f"{listed([values[key] for key in assumed])}."
        )
    if (
        marking.kmin.value.step_cells
        and unit == "bytes"
        and not switch.vendor.driver.may_run_in_software
        and not switch.unit_sizes.cell_bytes
    ):
        yield _ROUNDING
    if marking.weight and marking.weight.value:
        yield (
            f"With a weight of {marking.weight.value}{_at(marking.weight.line)}, {name_of(marking)} marks on an "
            "average of the queue, and so later than emu, which marks on its present depth."
        )
