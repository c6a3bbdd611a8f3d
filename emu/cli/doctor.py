"""`emu doctor`."""

import typer

from emu.cli.common import JsonFlag, print_json
from emu.compiled import interpreted_reason
from emu.engines.netns.engine import survey, survey_evpn, survey_red, survey_tcp
from emu.engines.netns.preflight.requirements import Check
from emu.errors import CannotRunError
from emu.report.terminal import make_console, print_line


def _rows(checks: list[Check]) -> list[dict[str, object]]:
    return [vars(check) | {"ok": check.problem is None} for check in checks]


def doctor(as_json: JsonFlag = False) -> None:
    """Check that this machine can run the netns engine, and say what to do if not."""
    checks, cost = survey(timed=True)
    optional = [*survey_evpn(), survey_tcp(), survey_red()] if cost else []
    if as_json:
        print_json(
            {
                "format": 1,
                "netns": cost is not None,
                "compiled": interpreted_reason() is None,
                "checks": _rows(checks),
                "optional": _rows(optional),
                "packet_cost_us": cost and cost.steady_s * 1e6,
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
        if cost is None:
            print_line(console, "\nThe sim engine can run here, and the netns engine cannot.")
        else:
            print_line(
                console, f"\nBoth engines can run here. A packet takes netns {cost.steady_s * 1e6:.0f} us of CPU time."
            )
    if cost is None:
        raise typer.Exit(CannotRunError.exit_status)
