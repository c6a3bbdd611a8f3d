"""What check, sweep and tune share."""

from dataclasses import replace

from emu.cli.common import print_json
from emu.cli.options import RunOptions
from emu.compiled import interpreted_reason
from emu.engines.progress import Progress
from emu.engines.registry import BOTH, SIM, select_engines
from emu.errors import InputError
from emu.report.studies.terminal import print_study
from emu.report.terminal import make_console, print_line
from emu.results.storage import CAPTURES_FOLDER, ResultFolder
from emu.runner.job import Job
from emu.runner.pool import LocalPool, Workers, usable_cores
from emu.runner.runner import check_options
from emu.scenario.merging import ImportedSettings
from emu.studies.records import Check, Sweep, Tuning


def job_of(options: RunOptions, scenario: str, imports: ImportedSettings | None = None) -> Job:
    """The first variant unless another is named, on sim unless netns is."""
    check_options(options.engine.value, 1 if options.seeds is None else options.seeds, options.dilation)
    options.capture()
    if len(options.variant or ()) > 1:
        raise InputError("--variant: this command takes one variant at a time")
    source = options.source(scenario, imports)
    engine = SIM.name if options.engine.value == BOTH else select_engines(options.engine.value, auto=SIM)[0].name
    return Job(source, (options.variant or source.variant_names)[0], tuple(options.changes()), engine, options.dilation)


def captured(job: Job, options: RunOptions, folder: ResultFolder | None, stem: str) -> Job:
    capture = options.capture()
    return (
        replace(job, capture=(capture, folder.path, f"{CAPTURES_FOLDER}/{stem}.pcapng")) if capture and folder else job
    )


def workers_for(uses_netns: bool, count: int | None, progress: Progress) -> Workers:
    """Runs on netns go one at a time, or each would disturb the other's timers."""
    if reason := interpreted_reason():
        progress.note(f"The hot path is interpreted, and so much slower: {reason}.")
    return Workers() if uses_netns else LocalPool(count or usable_cores())


def present(study: Check | Sweep | Tuning, folder: ResultFolder | None, as_json: bool, is_stored: bool = False) -> None:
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
