"""`emu doctor`."""

import typer

from emu.cli.shared.output import JsonFlag, print_json
from emu.compiled import interpreted_reason
from emu.engines.base import Requirement
from emu.engines.registry import NETNS
from emu.errors import CannotRunError
from emu.report.terminal import make_console, print_line


def _rows(checks: list[Requirement]) -> list[dict[str, object]]:
    return [vars(check) | {"ok": check.problem is None} for check in checks]


def doctor(as_json: JsonFlag = False) -> None:
    """Check that this machine can run the netns engine, and say what to do if not."""
    diagnosis = NETNS.diagnose()
    checks, optional, cost_s = list(diagnosis.required), list(diagnosis.optional), diagnosis.packet_cost_s
    if as_json:
        print_json(
            {
                "format": 1,
                "netns": diagnosis.can_run,
                "compiled": interpreted_reason() is None,
                "checks": _rows(checks),
                "optional": _rows(optional),
                "packet_cost_us": cost_s and cost_s * 1e6,
            }
        )
    else:
        console = make_console()
        for check in checks + optional:
            name = check.name + " (optional)" * (check in optional)
            if check.problem:
                print_line(console, f"missing  {name}: {check.problem}", "yellow" if check in optional else "red")
                print_line(console, f"         To mend that, {check.remedy}")
            else:
                print_line(console, f"ok       {name}")
        reason = interpreted_reason()
        print_line(
            console, f"slow     the hot path is interpreted: {reason}" if reason else "ok       the compiled hot path"
        )
        if cost_s is None:
            print_line(console, "\nThe sim engine can run here, and the netns engine cannot.")
        else:
            print_line(console, f"\nBoth engines can run here. A packet takes netns {cost_s * 1e6:.0f} us of CPU time.")
    if not diagnosis.can_run:
        raise typer.Exit(CannotRunError.exit_status)
