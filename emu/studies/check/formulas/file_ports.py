"""Examines every port of the imported files, whether or not the scenario has it or its traffic crosses it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence

from emu.studies.check.formulas.design import MARK_DRIVEN, Design, FilePort
from emu.studies.check.formulas.findings import by_formula, has, named
from emu.studies.schema.check import CheckVerdict, Finding
from emu.vendors.apply.roles import SURELY_ROCE, Role
from emu.vendors.base.model import ALL_PORTS
from emu.wording import counted, listed

_Test = Callable[[FilePort], bool]
_DESCRIBE = "Give each a description that names its neighbour or its use, such as spine1, gpu or mgmt."


def check(design: Design) -> Iterator[Finding]:
    ports = design.file_ports
    lacks = _lacks(design)
    sure = [port for port in ports if lacks[id(port)] and carries_roce(port, ports, lambda each: not lacks[id(each)])]
    unsure = [port for port in ports if lacks[id(port)] and port not in sure and port.role is not Role.UNKNOWN]
    groups: tuple[tuple[CheckVerdict, list[FilePort], str], ...] = (
        ("fail", sure, "Give each the QoS settings of the other links."),
        ("warn", unsure, "If they carry RoCE, give each the QoS settings of the other links."),
    )
    for verdict, faulty, remedy in groups:
        if faulty:
            finding = " ".join(_sentences(faulty, lacks, ", unlike the other links"))
            yield by_formula("ports", verdict, finding, remedy, ports=[port.name for port in faulty])
    alike = [port for port in ports if not lacks[id(port)]]
    by_tag = [port for port in alike if port.facts["trust"] == "vlan" and port.facts["lossless"]]
    if by_tag and not all(each.nic.vlan_priorities for each in design.roce):
        file, names = next(iter(names_by_file(by_tag).items()))
        finding = f"In {file}, {has(names)} no trust in the DSCP. It is assumed that the NICs tag RoCE's frames."
        remedy = "If they do, give --set nic.vlan_priority=PRIORITY. If not, have the ports trust the DSCP."
        yield by_formula("ports", "warn", finding, remedy, ports=names)
    if len(alike) > 1:
        finding = f"No link lacks what the others have, of the {len(alike)} that may carry RoCE."
        yield by_formula("ports", "pass", finding)


def check_roles(design: Design) -> Iterator[Finding]:
    """A port's role matters where its settings differ from the others'."""
    unknown = [port for port in design.file_ports if port.role is Role.UNKNOWN and port.name != ALL_PORTS]
    if not unknown:
        return
    lacks = _lacks(design)
    lacking = [port for port in unknown if lacks[id(port)]]
    odd = _odd_ones([port for port in unknown if not lacks[id(port)]])
    sentences = [f"{each} The file does not say what is there." for each in _sentences(lacking, lacks, "")]
    for file, names in names_by_file(odd).items():
        sentences.append(
            f"In {file}, {has(names)} other thresholds or another MTU than the ports of the same speed, and no known "
            "role, so the scenario's ports are matched with them in order."
        )
    if sentences:
        finding = f"The role of {counted(len(lacking + odd), 'port')} is unknown. {' '.join(sentences)}"
        yield by_formula("port-roles", "warn", finding, _DESCRIBE, ports=[port.name for port in lacking + odd])
    names = [port.name for port in unknown]
    finding = f"The role of {listed(names)} is unknown, but ports of one speed have the same settings."
    yield by_formula("port-roles", "pass", finding, ports=names)


def carries_roce(port: FilePort, ports: Sequence[FilePort], is_sound: _Test) -> bool:
    """Whether it plainly does. Storage or servers whose ports all lack the settings may well use TCP."""
    if port.is_modelled or port.role in SURELY_ROCE:
        return True
    is_plain = port.role not in (Role.UNKNOWN, Role.PEER_LINK)
    return is_plain and any(each.role is port.role and is_sound(each) for each in ports)


def names_by_file(ports: Sequence[FilePort]) -> dict[str, list[str]]:
    names = defaultdict(list)
    for port in ports:
        every = "every port that is not named" if port.is_unnamed else "every port"
        names[port.file].append(every if port.name == ALL_PORTS else port.name)
    return names


def _lacks(design: Design) -> dict[int, tuple[str, ...]]:
    """By each port's id, what it lacks of that which some other link has, and which --set does not give to all."""
    ports, changed = design.file_ports, design.changed_keys
    tests: dict[str, _Test] = {}
    if "switch.pfc" not in changed and "switch.pfc.priorities" not in changed:
        tests["no PFC for RoCE"] = lambda port: bool(port.facts["lossless"])
    if "switch.ecn" not in changed and any(each.nic.algorithm in MARK_DRIVEN for each in design.roce):
        tests["no ECN marking for RoCE"] = lambda port: bool(port.facts["marks"])
    tests = {words: test for words, test in tests.items() if any(map(test, ports))}

    def classification(port: FilePort) -> Iterator[str]:
        if port.facts["ignores_dscp"]:
            yield "no trust in the DSCP"
        elif port.facts["ingress_queue"] != port.facts["queue"]:
            yield f"a DSCP map that sends RoCE to queue {port.facts['ingress_queue']}, not {port.facts['queue']}"

    return {id(p): (*(words for words, test in tests.items() if not test(p)), *classification(p)) for p in ports}


def _sentences(ports: Sequence[FilePort], lacks: dict[int, tuple[str, ...]], ending: str) -> Iterator[str]:
    for faults in dict.fromkeys(lacks[id(port)] for port in ports):
        for file, names in names_by_file([port for port in ports if lacks[id(port)] == faults]).items():
            yield f"In {file}, {has(names)} {named(faults)}{ending}."


def _odd_ones(ports: Sequence[FilePort]) -> list[FilePort]:
    def settings(port: FilePort) -> str:
        marking = port.facts["marking"]
        return repr([port.facts["mtu_bytes"], marking and [marking[key]["value"] for key in ("kmin", "kmax", "pmax")]])

    by_speed: dict[tuple[str, int | None], Counter[str]] = defaultdict(Counter)
    for port in ports:
        by_speed[port.file, port.facts["rate_bps"]][settings(port)] += 1
    return [port for port in ports if settings(port) != by_speed[port.file, port.facts["rate_bps"]].most_common()[0][0]]
