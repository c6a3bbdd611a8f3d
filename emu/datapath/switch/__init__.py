"""The sim engine's switches and links.

`fabric` puts them together, and `hops` follows a packet through a switch. Three decisions are behind interfaces:
`load_balancer` chooses the egress port, `admission` decides whether the packet may queue, and `marker` sets ECN.
"""
