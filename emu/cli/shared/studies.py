"""What check, sweep and tune share."""

from dataclasses import replace

from emu.cli.shared.options import RunOptions
from emu.cli.shared.output import print_json
from emu.compiled import interpreted_reason
from emu.engines.progress import Progress
from emu.engines.registry import BOTH, SIM, select_engines
from emu.errors import InputError
from emu.report.studies.terminal import print_study
from emu.report.terminal import make_console, print_line
from emu.results.storage import CAPTURES_FOLDER, ResultFolder
from emu.runner.pool import ProcessPool, WorkerPool, usable_cores
from emu.runner.runner import check_options
from emu.runner.spec import RunSpec
from emu.scenario.merging import ImportedSettings
from emu.studies.schema.check import CheckResult
from emu.studies.schema.sweep import SweepResult
from emu.studies.schema.tune import TuneResult


def job_of(options: RunOptions, scenario: str, imports: ImportedSettings | None = None) -> RunSpec:
    """The first variant unless another is named, on sim unless netns is."""
    check_options(options.engine.value, 1 if options.seeds is None else options.seeds, options.dilation)
    options.capture()
    if len(options.variant or ()) > 1:
        raise InputError("--variant: this command takes one variant at a time")
    source = options.source(scenario, imports)
    engine = SIM.name if options.engine.value == BOTH else select_engines(options.engine.value, auto=SIM)[0].name
    return RunSpec(
        source, (options.variant or source.variant_names)[0], tuple(options.changes()), engine, options.dilation
    )


def captured(job: RunSpec, options: RunOptions, folder: ResultFolder | None, stem: str) -> RunSpec:
    capture = options.capture()
    return (
        replace(job, capture=(capture, folder.path, f"{CAPTURES_FOLDER}/{stem}.pcapng")) if capture and folder else job
    )


def workers_for(uses_netns: bool, count: int | None, progress: Progress) -> WorkerPool:
    """Runs on netns go one at a time, or each would disturb the other's timers."""
    if reason := interpreted_reason():
        progress.note(f"The hot path is interpreted, and so much slower: {reason}.")
    return WorkerPool() if uses_netns else ProcessPool(count or usable_cores())


def present(
    study: CheckResult | SweepResult | TuneResult, folder: ResultFolder | None, as_json: bool, is_stored: bool = False
) -> None:
    console = make_console(stderr=as_json)
    report = None
    try:
        if folder and not is_stored:
            folder.write(study.file, study.model_dump_json().encode())
        if folder:
            from emu.report.studies.files import write_study

            report = write_study(study, folder)
    finally:
        if as_json:
            print_json(study.model_dump(mode="json"))
        else:
            print_study(console, study)
    if report:
        print_line(console, f"\nReport: {report}")
