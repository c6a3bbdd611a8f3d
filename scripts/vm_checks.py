"""What vm-test runs in its guest. It keeps each result in the current folder, and exits with 1 if any run is wrong."""

import platform
import sys
from collections.abc import Iterator
from pathlib import Path

import emu
from emu.errors import EmuError
from emu.result_schema.run import Run
from emu.results.folders import ResultFolder

INCAST = {"pattern": "incast", "from": "h1..h3", "to": "h4", "size": "500KB"}
# This flow's ACKs are not ECN-capable, and share the incast's queues.
REVERSE_TCP_FLOW = {"pattern": "flow", "from": "h4", "to": "h1", "size": "100KB", "transport": "tcp", "dscp": 26}
# RED on three switches in a row, with buffer slices, PFC pauses, and frames that it may not mark.
RED_ACCOUNTING = {
    "name": "red-accounting",
    "fabric": {"leaves": 2, "spines": 1, "hosts_per_leaf": [2, 2]},
    "switch": {"slices": 2, "ecn": {"marker": "red", "kmin": "10KB", "kmax": "80KB"}, "pfc": {"xoff": "60KB"}},
    "nic": {"cc": "none"},
    "traffic": [INCAST],
    "expect": ["drops == 0", "ports.spine1>leaf2.pauses > 0", "ports.leaf1>spine1.ce_marks > 0"],
    "variants": {
        "marked-once": {"expect": ["ports.leaf2>h4.ce_marks > 0"]},
        "not-ect": {"traffic": [INCAST, REVERSE_TCP_FLOW], "switch.ecn.kmax": "10KB"},
    },
}


def find_problems(run: Run) -> Iterator[str]:
    """A slow guest may make a run invalid, but that never excuses a lost packet."""
    if lost := run.fidelity["lost_packets"] + run.fidelity["stray_frames"]:
        yield f"{lost:,} packets were lost or reached the wrong host"
    if not run.valid:
        return
    yield from (f"expected {check.expect}, and found {check.found}" for check in run.expectations if not check.met)
    if run.summary.unfinished:
        yield "traffic was left unfinished"
    received = sum(flow.ce_received for flow in run.flows)
    if all(flow.fct_us for flow in run.flows) and received != run.summary.ce_marks:
        yield f"switches counted {run.summary.ce_marks:,} marks, and {received:,} arrived"


def verdict(run: Run) -> str:
    if problems := list(find_problems(run)):
        return f"FAILED: {'; '.join(problems)}"
    if not run.valid:
        return f"declared invalid: {'; '.join(run.faults)}"
    shares = " ".join(f"{flow.share:.1%}" for flow in run.flows)
    return f"in range: shares {shares}, {run.summary.ce_marks:,} marks"


def main() -> int:
    print(f"Linux {platform.release()}", flush=True)
    failed = False
    for experiment in (
        emu.load("incast-6to1", variants=["ecn-pfc", "pfc-only"]),
        emu.load("kernel-red"),
        emu.load(RED_ACCOUNTING),
    ):
        result = emu.run(experiment, engine="netns")
        ResultFolder(Path(result.name)).save(result)
        for run in result.runs:
            print(f"{result.name} {run.variant}: {verdict(run)}", flush=True)
            failed |= any(find_problems(run))
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EmuError as error:
        print(f"emu: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
