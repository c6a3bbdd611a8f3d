"""Runs a scenario's variants on an engine, and keeps each result as soon as it exists."""

import platform
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime, timezone
from importlib import metadata
from pathlib import Path

from emu import __version__
from emu.errors import CannotRunError, InputError
from emu.netns import engine as netns
from emu.progress import Progress
from emu.results import verdicts
from emu.results.explanation import explain
from emu.results.metrics import measure
from emu.results.model import Result, Run
from emu.results.storage import CAPTURES_FOLDER, ResultFolder, unique_slugs
from emu.scenario.expect import matching
from emu.scenario.fields import suggest
from emu.scenario.loading import Variant
from emu.scenario.plan import Plan
from emu.wire.capture import CaptureRequest

_LIBRARIES = ("mininet", "pyroute2", "scapy")


@dataclass(frozen=True)
class CaptureOptions:
    ports: Sequence[str]  # NODE>PEER, or a node for both directions of its links; none means all
    whole_frames: bool
    limit_bytes: int

    def request(self, plan: Plan, path: Path) -> CaptureRequest:
        names = [port.name for port in plan.ports]
        chosen = set()
        for pattern in self.ports or ["*"]:
            patterns = [pattern] if ">" in pattern else [f"{pattern}>*", f"*>{pattern}"]
            found = {name for each in patterns for name in matching(each, names)}
            if not found:
                raise InputError(f"--pcap-ports {pattern}: the fabric has no such port: {suggest(pattern, names)}")
            chosen |= found
        ports = tuple(port.index for port in plan.ports if port.name in chosen)
        return CaptureRequest(path, ports, self.whole_frames, self.limit_bytes)


class Runner:
    def __init__(
        self, variants: list[Variant], engine: str, dilation: int | None, capture: CaptureOptions | None
    ) -> None:
        """Refuses at once whatever is wrong with the options."""
        self._variants = variants
        self._dilation = dilation
        self._capture = capture
        for variant in variants:
            if capture:
                capture.request(variant.plan, Path())
            netns.check_plan(variant.plan, dilation)
        if engine == "sim":
            raise CannotRunError("this release has no sim engine: use --engine netns")
        self.result = Result(
            name=variants[0].scenario.name,
            description=variants[0].scenario.description,
            created=datetime.now(timezone.utc).isoformat(timespec="seconds"),
            versions=_versions(),
            runs=[],
        )

    def run(self, folder: ResultFolder | None, progress: Progress) -> None:
        """Fills `result`, which holds the finished runs even if this is interrupted."""
        factors = [netns.prepare(variant.plan, self._dilation) for variant in self._variants]
        wall_s = sum(map(netns.expected_wall_s, (variant.plan for variant in self._variants), factors))
        slowdown = f"{min(factors):,}" + (f" to {max(factors):,}" if len(set(factors)) > 1 else "")
        progress.note(
            f"Running on netns, {slowdown} times slower than the fabric. Expected wall time: {_duration(wall_s)}."
        )
        for variant, stem in zip(self._variants, unique_slugs([v.name for v in self._variants]), strict=True):
            progress.begin(variant.name)
            self.result.runs.append(self._run_one(variant, f"{CAPTURES_FOLDER}/{stem}.pcapng", folder, progress))
            progress.advance(1.0)
            for run, its_variant in zip(self.result.runs, self._variants, strict=False):
                verdicts.judge(run, its_variant.expectations, self.result.runs)
            self.result.complete = len(self.result.runs) == len(self._variants)
            if folder:
                folder.save(self.result)

    def _run_one(self, variant: Variant, capture_file: str, folder: ResultFolder | None, progress: Progress) -> Run:
        with folder.writing(capture_file) if folder and self._capture else nullcontext() as path:
            request = self._capture.request(variant.plan, path.absolute()) if path and self._capture else None
            recording = netns.run(variant.plan, self._dilation, request, progress)
        run = measure(variant, "netns", recording, capture_file)
        run.explanation = explain(variant.plan, recording, run)
        return run


def _duration(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"


def _versions() -> dict[str, str]:
    versions = {"emu": __version__, "python": platform.python_version(), "kernel": platform.release()}
    for library in _LIBRARIES:
        try:
            versions[library] = metadata.version(library)
        except metadata.PackageNotFoundError:
            continue
    return versions
