"""Readers for the files that a scenario can name: topologies, traces and distributions of flow sizes."""
