"""Messages, and the source that a queue pair draws them from."""

from __future__ import annotations

from mypy_extensions import i64


class Message:
    """One work request. It takes a sequence number per data packet: `first_seq` up to, but not including, `end_seq`."""

    def __init__(self, address: i64, size_bytes: i64, first_seq: i64, mtu_bytes: i64) -> None:
        self.address = address  # the bytes of all earlier messages
        self.size_bytes = size_bytes
        self.first_seq = first_seq
        self.end_seq = first_seq + (size_bytes + mtu_bytes - 1) // mtu_bytes
        self.next: Message | None = None


class MessageSource:
    def next_message_bytes(self) -> i64:
        """The size of the next message, or 0 if there is none for now."""
        raise NotImplementedError

    def on_complete(self, size_bytes: i64) -> None:
        """The oldest outstanding message was acknowledged, or read in full."""

    def on_failure(self) -> None:
        """The queue pair ran out of retries, and sends no more."""
