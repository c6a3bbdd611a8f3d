"""DCQCN's notification point: the receiver answers ECN marks with congestion notification packets (CNPs).

A queue pair sends at most one CNP per `cnp_interval_ps`. A mark inside that interval is ignored, or reported at the
interval's end if the controller defers CNPs.
"""

from mypy_extensions import i64

from emu.core.events import Timer
from emu.core.time import NEVER
from emu.datapath.nic.endpoint import Endpoint


class NotificationPoint(Timer):
    """Sends a CNP when it fires."""

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__()
        self._endpoint = endpoint
        self._next_cnp_allowed_ps: i64 = 0
        self.ce_received: i64 = 0

    def on_mark(self) -> None:
        self.ce_received += 1
        controller = self._endpoint.controller
        events = self._endpoint.events
        if not controller.wants_cnps or self.due_ps != NEVER:
            return
        if events.now_ps >= self._next_cnp_allowed_ps:
            self.fire()
        elif controller.defers_cnps:
            events.schedule(self, self._next_cnp_allowed_ps)

    def fire(self) -> None:
        endpoint = self._endpoint
        self._next_cnp_allowed_ps = endpoint.events.now_ps + endpoint.controller.cnp_interval_ps
        endpoint.nic.send_control(endpoint.make_cnp())
