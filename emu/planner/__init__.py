"""Turns a Scenario into a Plan: topology, routes, ports, buffers and connections."""
