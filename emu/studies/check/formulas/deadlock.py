"""Whether the routes let ports wait for each other in a cycle."""

from collections.abc import Iterator

from emu.plan.pfc_dependencies import find_cycle, pause_dependencies
from emu.studies.check.formulas.design import Design
from emu.studies.check.formulas.findings import by_formula
from emu.studies.schema.check import Finding
from emu.wording import listed


def check(design: Design) -> Iterator[Finding]:
    plan = design.plan
    if not any(port.pfc for port in plan.ports):
        return
    cycle = [plan.ports[index] for index, _ in find_cycle(pause_dependencies(plan))]
    names = [port.name for port in cycle]
    if not cycle:
        yield by_formula("deadlock", "pass", "No port waits, by way of others, for itself.", cycle=None)
        return
    finding = f"The routes make a cycle of ports that each wait for the next under PFC: {', '.join(names)}."
    remedy = "Route so that no cycle forms, as up-then-down routing does."
    if guarded := [port.name for port in cycle if port.watchdog]:
        finding += f" The watchdog of {listed(guarded)} breaks a deadlock, by dropping packets."
        yield by_formula("deadlock", "warn", finding, remedy, cycle=names)
    else:
        yield by_formula("deadlock", "fail", finding, f"{remedy} A PFC watchdog limits the harm.", cycle=names)
