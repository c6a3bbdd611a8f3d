"""Checks whether the routes allow a PFC deadlock: a cycle of ports in which each waits for the next."""

from collections.abc import Iterator

from emu.plan.pfc_dependencies import find_cycle, pause_dependencies
from emu.studies.check.formulas.findings import formula_finding
from emu.studies.check.formulas.inputs import FormulaInputs
from emu.studies.schema.check import Finding
from emu.wording import listed


def check(inputs: FormulaInputs) -> Iterator[Finding]:
    plan = inputs.plan
    if not any(port.pfc for port in plan.ports):
        return
    cycle = [plan.ports[index] for index, _ in find_cycle(pause_dependencies(plan))]
    names = [port.name for port in cycle]
    if not cycle:
        yield formula_finding(
            "deadlock", "pass", "No: the routes form no cycle of ports that could pause each other.", cycle=None
        )
        return
    finding = f"Yes: the routes form a cycle in which each port can be paused by the next: {', '.join(names)}."
    remedy = "Change the routes so that they form no cycle. Up-down routing never forms one."
    if with_watchdog := [port.name for port in cycle if port.watchdog]:
        finding += f" The PFC watchdog of {listed(with_watchdog)} breaks a deadlock by dropping packets."
        yield formula_finding("deadlock", "warn", finding, remedy, cycle=names)
    else:
        yield formula_finding("deadlock", "fail", finding, f"{remedy} A PFC watchdog limits the harm.", cycle=names)
