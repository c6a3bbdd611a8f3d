"""Shows progress on standard error: a bar in a terminal, and otherwise a line per run and one every 15 seconds."""

import time

from rich import progress as rich

from emu.engines.progress import Progress
from emu.report.terminal import make_console, print_line, safe_text

_MAX_BARS = 10
_LINE_INTERVAL_S = 15


class TerminalProgress(Progress):
    def __init__(self) -> None:
        self._console = make_console(stderr=True)
        self._next_line_s = 0.0
        self._bars = rich.Progress(
            rich.TextColumn("{task.description}", markup=False),
            rich.BarColumn(),
            rich.TaskProgressColumn(),
            rich.TimeElapsedColumn(),
            console=self._console,
            refresh_per_second=4,
            redirect_stdout=False,
        )

    def __enter__(self) -> "TerminalProgress":
        return self

    def __exit__(self, *_: object) -> None:
        if self._bars.live.is_started:
            self._bars.stop()
            self._console.print()

    def note(self, sentence: str) -> None:
        print_line(self._console, sentence)

    def begin(self, label: str) -> None:
        for finished in self._bars.task_ids[: 1 - _MAX_BARS]:
            self._bars.remove_task(finished)
        self._bars.add_task(safe_text(label).plain, total=1.0)
        if self._console.is_terminal:
            self._bars.start()
        else:
            self._next_line_s = time.monotonic() + _LINE_INTERVAL_S
            self.note(f"Running {label}")

    def advance(self, fraction: float) -> None:
        self._bars.update(self._bars.task_ids[-1], completed=fraction)
        if not self._console.is_terminal and time.monotonic() >= self._next_line_s:
            self._next_line_s = time.monotonic() + _LINE_INTERVAL_S
            self.note(f"  {fraction:.0%} done")
