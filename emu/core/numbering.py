"""How ports and queue pairs are numbered, so that finding the other end of one takes no table.

Link n joins ports 2n and 2n + 1. Connection n has queue pair 2n at its source, and 2n + 1 at its destination.
A `sender` that is an integer, as in `Packet.sender`, is such a queue pair number, for TCP and probes too.
The BPF switch relies on the same numbering of ports.
"""


def link_of(port: int) -> int:
    return port >> 1


def peer_port(port: int) -> int:
    """The port at the other end of the link."""
    return port ^ 1


def source_queue_pair(connection: int) -> int:
    return 2 * connection


def destination_queue_pair(connection: int) -> int:
    return 2 * connection + 1


def connection_index(queue_pair: int) -> int:
    return queue_pair >> 1


def peer_queue_pair(queue_pair: int) -> int:
    """The queue pair at the other end of the connection."""
    return queue_pair ^ 1


def is_at_destination(queue_pair: int) -> bool:
    return queue_pair & 1 == 1
