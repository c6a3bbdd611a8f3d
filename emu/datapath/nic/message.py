"""Messages, and the source that a queue pair draws them from."""

from __future__ import annotations

from mypy_extensions import i64


class WorkRequest:
    """What an application asks for."""

    def __init__(self, verb: i64, size_bytes: i64) -> None:
        self.verb = verb
        self.size_bytes = size_bytes


class Message:
    """Posted work. It takes a sequence number per data packet: `first_seq` up to, but not including, `end_seq`."""

    def __init__(self, work: WorkRequest, address: i64, first_seq: i64, mtu_bytes: i64) -> None:
        self.work = work
        self.verb = work.verb
        self.size_bytes = work.size_bytes
        self.address = address  # the bytes of all earlier messages
        self.first_seq = first_seq
        self.end_seq = first_seq + (work.size_bytes + mtu_bytes - 1) // mtu_bytes
        self.next: Message | None = None


class WorkSource:
    def next_work(self) -> WorkRequest | None:
        """None if there is none for now."""
        raise NotImplementedError

    def on_complete(self, work: WorkRequest) -> None:
        """The oldest outstanding message was acknowledged, or read in full."""

    def on_received(self) -> None:
        """A SEND from the peer has arrived whole, or the bytes that an endpoint's reader awaited."""

    def on_failure(self) -> None:
        """The queue pair ran out of retries, and sends no more."""
