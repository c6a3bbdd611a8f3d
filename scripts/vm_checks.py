"""What vm-test runs in its guest. It keeps each result in the current folder, and exits with 1 if any run is wrong."""

import platform
import sys
from collections.abc import Iterator
from pathlib import Path

import emu
from emu.errors import EmuError
from emu.result_schema.run import Run
from emu.results.storage import ResultFolder

INCAST = {"pattern": "incast", "from": "h1..h3", "to": "h4", "size": "500KB"}
# Its ACKs, which are not ECT, share the incast's queues.
TCP_AGAINST_IT = {"pattern": "flow", "from": "h4", "to": "h1", "size": "100KB", "transport": "tcp", "dscp": 26}
# RED in three switches in a row, in slices, behind gates that shut, and with frames that it may not mark.
RED_ACCOUNTING = {
    "name": "red-accounting",
    "fabric": {"leaves": 2, "spines": 1, "hosts_per_leaf": [2, 2]},
    "switch": {"slices": 2, "ecn": {"marker": "red", "kmin": "10KB", "kmax": "80KB"}, "pfc": {"xoff": "60KB"}},
    "nic": {"cc": "none"},
    "traffic": [INCAST],
    "expect": ["drops == 0", "ports.spine1>leaf2.pauses > 0", "ports.leaf1>spine1.ce_marks > 0"],
    "variants": {
        "marked-once": {"expect": ["ports.leaf2>h4.ce_marks > 0"]},
        "not-ect": {"traffic": [INCAST, TCP_AGAINST_IT], "switch.ecn.kmax": "10KB"},
    },
}


def wrongs(run: Run) -> Iterator[str]:
    """Being slow may make a run invalid. It never loses a packet, nor miscounts."""
    if lost := run.fidelity["lost_packets"] + run.fidelity["stray_frames"]:
        yield f"{lost:,} packets were lost or went astray"
    if not run.valid:
        return
    yield from (f"expected {each.expect}, and found {each.found}" for each in run.expectations if not each.met)
    if run.summary.unfinished:
        yield "traffic was left unfinished"
    received = sum(flow.ce_received for flow in run.flows)
    if all(flow.fct_us for flow in run.flows) and received != run.summary.ce_marks:
        yield f"switches counted {run.summary.ce_marks:,} marks, and {received:,} arrived"


def verdict(run: Run) -> str:
    if found := list(wrongs(run)):
        return f"FAILED: {'; '.join(found)}"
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
            failed |= any(wrongs(run))
    return int(failed)


if __name__ == "__main__":
    try:
        sys.exit(main())
    except EmuError as error:
        print(f"emu: {error}", file=sys.stderr)
        sys.exit(error.exit_status)
