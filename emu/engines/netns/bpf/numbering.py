"""The names and numbers of a port's kernel objects. The BPF program computes the same numbers.

Interface indices are unique across namespaces, because the program finds a port by its interface index.
"""

from emu.engines.netns.bpf import layout


def veth_name(port: int) -> str:
    return f"eth{port}"


def veth_ifindex(port: int) -> int:
    return layout.FIRST_IFINDEX + 2 * port


def macvlan_name(port: int) -> str:
    return f"port{port}"


def macvlan_ifindex(port: int) -> int:
    return veth_ifindex(port) + 1


def htb_class_id(priority: int, buffer_slice: int) -> int:
    return layout.FIRST_CLASS + priority * layout.SLICES + buffer_slice


def routing_table(port: int) -> int:
    """The table that sends everything out of this port. The same number is the fwmark that selects the table."""
    return layout.FIRST_TABLE + port
