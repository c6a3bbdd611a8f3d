"""One run as plain data, so that any process can do it, on this machine or another."""

import sys
import tempfile
from contextlib import redirect_stdout
from dataclasses import dataclass, field, replace
from pathlib import Path

from emu.engines.progress import Progress
from emu.engines.registry import SIM
from emu.errors import CannotRunError, EmuError
from emu.planner.experiment import Variant, plan_variants
from emu.result_schema.result import Run
from emu.results import verdicts
from emu.runner.runner import run_variant
from emu.scenario.source import ScenarioSource, Setting
from emu.scenario.yaml_tree import YamlNode
from emu.sudo import as_caller, is_input_file
from emu.version import __version__
from emu.wire.capture import CaptureOptions


@dataclass(frozen=True)
class RunFailure:
    message: str
    exit_status: int


RunOutcome = Run | RunFailure


@dataclass(frozen=True)
class RunSpec:
    source: ScenarioSource
    variant: str
    settings: tuple[Setting, ...]
    engine: str = SIM.name
    dilation: int | None = None
    capture: tuple[CaptureOptions, Path, str] | None = None  # with the result's folder, and the file's name in it
    files: dict[str, bytes] = field(default_factory=dict)  # by the key that names each, for a machine without them
    has_full_series: bool = True  # if not, its series have few samples, which can halve the time of a short run
    version: str = __version__

    def with_settings(self, source: str, values: dict[str, object]) -> "RunSpec":
        settings = tuple((key, YamlNode.from_python(value, source)) for key, value in values.items())
        return replace(self, settings=self.settings + settings)

    def with_seed(self, seed: int) -> "RunSpec":
        return self.with_settings("--seed", {"seed": seed})

    def load(self) -> Variant:
        return plan_variants(self.source, [self.variant], self.settings)[0]

    def tree(self) -> YamlNode:
        return self.source.tree(self.variant, self.settings)

    def named_files(self) -> dict[str, Path]:
        """The data files that it reads, by the key that names each. One that is missing fails the job later."""
        try:
            return {key: path for key, path in self.source.data_files(self.tree()).items() if is_input_file(path)}
        except EmuError:
            return {}


def execute(job: RunSpec) -> RunOutcome:
    """Never raises: one job's failure must not end the others."""
    try:
        if job.version != __version__:
            raise CannotRunError(f"a worker has emu {__version__}, and this command {job.version}: install the same")
        # What a user's controller prints must not reach the command's JSON.
        with redirect_stdout(sys.stderr):
            variant = _load_with_files(job) if job.files else job.load()
            if not job.has_full_series:
                variant = replace(variant, plan=replace(variant.plan, max_samples=0))
            run = run_variant(variant, job.engine, job.dilation, job.capture, Progress())
        verdicts.judge(run, variant, [run])
        return run
    except EmuError as error:
        return RunFailure(str(error), error.exit_status)
    except Exception as error:
        return RunFailure(f"the run failed: {error!r}", CannotRunError.exit_status)


def _load_with_files(job: RunSpec) -> Variant:
    tree = job.tree()
    with as_caller():  # who must be able to read them
        scratch = tempfile.TemporaryDirectory()
    with scratch as folder:
        paths: dict[str, object] = {}
        for number, (key, content) in enumerate(job.files.items()):
            path = Path(folder, str(number), job.source.data_files(tree)[key].name)
            with as_caller():
                path.parent.mkdir()
                path.write_bytes(content)
            paths[key] = str(path)
        return job.with_settings("a shipped file", paths).load()
