"""The commands, and the one place where an error becomes a message and an exit status."""

import sys
from typing import Annotated

import typer

from emu.cli import (
    check,
    compare,
    doctor,
    export,
    import_config,
    inspect,
    lab,
    list_scenarios,
    nccl,
    report,
    run,
    shell,
    sweep,
    tune,
)
from emu.cli.shared.streams import guarded_streams
from emu.errors import EmuError
from emu.report.terminal import make_console, print_line
from emu.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command("run")(run.run)
app.command("list")(list_scenarios.list_scenarios)
app.command("shell")(shell.shell)
app.command("report")(report.report)
app.command("compare")(compare.compare)
app.command("import")(import_config.import_config)
app.command("check")(check.check)
app.command("sweep")(sweep.sweep)
app.command("tune")(tune.tune)
app.command("export")(export.export)
app.command("nccl")(nccl.nccl)
app.command("inspect")(inspect.inspect)
app.add_typer(lab.app, name="lab")
app.command("doctor")(doctor.doctor)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"emu {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version.")] = False,
) -> None:
    """See what ECN, PFC and DCQCN do to a RoCEv2 fabric, packet by packet."""


def run_app() -> None:
    try:
        with guarded_streams():
            app(prog_name="emu")
    except EmuError as error:
        print_line(make_console(stderr=True), f"emu: {error}")
        sys.exit(error.exit_status)
