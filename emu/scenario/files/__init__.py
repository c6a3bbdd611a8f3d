"""Readers for the files that a scenario can name: topologies, flow lists and size distributions."""
