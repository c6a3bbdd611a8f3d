"""`emu run --live`: rates, queues and pauses as they move, on standard error."""

import time

from rich.console import Group
from rich.live import Live

from emu.engines.progress import Progress
from emu.plan.model import Plan
from emu.recording.model import LiveSample
from emu.report import live
from emu.report.terminal import as_rich_table, make_console, print_line, safe_text
from emu.scenario.units import format_time

_FRAME_S = 0.1
_SHORTEST_RUN_S = 4.0  # sim would often be over before anyone saw it
_LINES_BESIDE_ROWS = 9
_COLUMNS_BESIDE_BARS = 48
_WIDEST_BAR = 20
_LEAST_FULL_BAR_BYTES = 100_000


class LiveProgress(Progress):
    is_live = True

    def __init__(self) -> None:
        self._console = make_console(stderr=True)
        self._live = Live(console=self._console, auto_refresh=False, transient=True, redirect_stdout=False)
        self._label = ""
        self._fraction = 0.0
        self._started_s = self._next_frame_s = 0.0
        self._is_paced = False
        self._deepest_bytes = 0
        self._plan: Plan | None = None
        self._before: LiveSample | None = None

    def __enter__(self) -> "LiveProgress":
        self._live.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._live.stop()

    def note(self, sentence: str) -> None:
        print_line(self._console, sentence)

    def begin(self, label: str) -> None:
        self._label = label
        self._live.update(safe_text(f"{label}: building the fabric"), refresh=True)

    def watch(self, plan: Plan, in_virtual_time: bool) -> None:
        self._plan, self._is_paced = plan, in_virtual_time
        self._before = None
        self._deepest_bytes = _LEAST_FULL_BAR_BYTES
        self._started_s = time.monotonic()

    def advance(self, fraction: float) -> None:
        self._fraction = fraction
        if self._is_paced:
            time.sleep(max(self._started_s + min(fraction, 1) * _SHORTEST_RUN_S - time.monotonic(), 0))

    def wants_live_sample(self) -> bool:
        return time.monotonic() >= self._next_frame_s

    def show(self, glimpse: LiveSample) -> None:
        plan, before, now = self._plan, self._before, glimpse.snapshot
        self._before, self._next_frame_s = glimpse, time.monotonic() + _FRAME_S
        if plan is None or before is None or now.time_ps <= before.snapshot.time_ps:
            return
        rows = max(self._console.height - _LINES_BESIDE_ROWS, 2)
        cells = min(max((self._console.width - _COLUMNS_BESIDE_BARS) // 2, 1), _WIDEST_BAR)
        flows = live.flow_table(plan, before, glimpse, rows // 2, cells)
        self._deepest_bytes = max(self._deepest_bytes, *now.queue_peak_bytes)
        busiest = live.busiest_ports(plan, now, rows - len(flows.rows))
        ports = live.port_table(busiest, before.snapshot, now, self._deepest_bytes, cells)
        title = f"{self._label}  {live.bar(self._fraction, cells)}  {format_time(now.time_ps)} of fabric time"
        self._live.update(
            Group(safe_text(title, "bold"), "", as_rich_table(flows), "", as_rich_table(ports)), refresh=True
        )
