"""`emu doctor`."""

import typer

from emu.cli.common import JsonFlag, print_json
from emu.errors import CannotRunError
from emu.netns.engine import survey
from emu.report.terminal import make_console, print_line


def doctor(as_json: JsonFlag = False) -> None:
    """Check that this machine can run the netns engine, and say what to do if not."""
    checks, cost = survey(timed=True)
    if as_json:
        rows = [vars(check) | {"ok": check.problem is None} for check in checks]
        print_json(
            {"format": 1, "netns": cost is not None, "checks": rows, "packet_cost_us": cost and cost.steady_s * 1e6}
        )
    else:
        console = make_console()
        for check in checks:
            if check.problem:
                print_line(console, f"missing  {check.name}: {check.problem}", "red")
                print_line(console, f"         To mend that, {check.remedy}")
            else:
                print_line(console, f"ok       {check.name}")
        if cost:
            print_line(
                console, f"\nThe netns engine can run here. A packet takes it {cost.steady_s * 1e6:.0f} us of CPU time."
            )
    if cost is None:
        raise typer.Exit(CannotRunError.exit_status)
