"""Opens a stored study or result, whichever a folder holds."""

from pathlib import Path

from emu.result_schema.result import StoredResult
from emu.results.storage import RESULT_FILE, load_record, load_result
from emu.studies.schema.check import CheckResult
from emu.studies.schema.sweep import SweepResult
from emu.studies.schema.tune import TuneResult

_STUDIES: tuple[type[CheckResult | SweepResult | TuneResult], ...] = (CheckResult, SweepResult, TuneResult)


def load_study_or_result(path: Path) -> CheckResult | SweepResult | TuneResult | StoredResult:
    """Whatever a command stored in this folder, or in this file."""
    for study in _STUDIES:
        if path.name == study.file or (not (path / RESULT_FILE).exists() and (path / study.file).exists()):
            return load_record(study, path if path.name == study.file else path / study.file)
    return load_result(path)
