"""Builds a run's namespaces, links, qdiscs and routes."""
