"""Opens a stored study or result, whichever a folder holds."""

from pathlib import Path

from emu.result_schema.result import StoredResult
from emu.results.folders import RESULT_FILE, load_model, load_result
from emu.studies.schema.check import CheckResult
from emu.studies.schema.sweep import SweepResult
from emu.studies.schema.tune import TuneResult

_STUDY_TYPES: tuple[type[CheckResult | SweepResult | TuneResult], ...] = (CheckResult, SweepResult, TuneResult)


def load_study_or_result(path: Path) -> CheckResult | SweepResult | TuneResult | StoredResult:
    """`path` is a folder that a command wrote, or the JSON file in it."""
    for study_type in _STUDY_TYPES:
        if path.name == study_type.file or (not (path / RESULT_FILE).exists() and (path / study_type.file).exists()):
            return load_model(study_type, path if path.name == study_type.file else path / study_type.file)
    return load_result(path)
